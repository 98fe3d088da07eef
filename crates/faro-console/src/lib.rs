//! A worker's health checks, metrics and web console, on one HTTP port.
//!
//! It only reads. It runs on one thread of its own and bounds its connections and surveys, so whatever reaches the port
//! takes at most a core from the data path. `docs/monitoring.md` describes what it serves.

mod guard;
mod metrics;
pub mod overview;
mod routes;
mod server;
mod watch;

use std::io;

use faro_net::{Address, Env, Gate};
use faro_registry::Cluster;
use faro_worker::Monitor;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::guard::Guard;
use crate::watch::Watch;

/// Threads for looking names up, which a sick name server would otherwise multiply by the cluster's size.
const LOOKUP_THREADS: usize = 32;

/// What a console serves, and to whom.
pub struct Config {
    /// Where to listen; port 0 takes any free one.
    pub listen: Address,
    /// Without credentials, allows listening beyond loopback. With them, allows the token to arrive in clear from there.
    pub insecure: bool,
    /// The workers' credentials, or none.
    pub gate: Gate,
    /// The network.
    pub env: Env,
    /// The workers of this process, each with the address under which to show it.
    pub monitors: Vec<(Address, Monitor)>,
    /// Where the cluster's other workers are. No other address is ever asked.
    pub peers: Option<Cluster>,
}

/// Why a console did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The address cannot be listened on.
    #[error("cannot serve HTTP on {0}: {1}")]
    Listen(Address, io::Error),
    /// The address is beyond loopback, and nothing would guard it.
    #[error("anyone who reaches --http {0} could see every job's name and user; add --credentials, or --insecure")]
    Exposed(Address),
    /// The system gave no thread.
    #[error("cannot start the console's thread: {0}")]
    Thread(#[from] io::Error),
}

/// A running console. Dropping it stops it.
pub struct Console {
    address: Address,
    _stop: oneshot::Sender<()>,
}

impl Console {
    /// Starts to serve. `/healthz` vouches for the current Tokio runtime, which should be the workers'.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let workers = Handle::current();
        let (tell, told) = oneshot::channel();
        let (stop, stopped) = oneshot::channel();
        std::thread::Builder::new().name("faro-http".into()).spawn(move || {
            match Builder::new_current_thread().max_blocking_threads(LOOKUP_THREADS).enable_all().build() {
                Ok(runtime) => {
                    runtime.block_on(run(config, workers, tell, stopped));
                    runtime.shutdown_background();
                }
                Err(error) => drop(tell.send(Err(error.into()))),
            }
        })?;
        let address = told.await.map_err(io::Error::other)??;
        tracing::info!("serving the console and metrics on {address}");
        Ok(Self { address, _stop: stop })
    }

    /// Where it listens.
    pub fn address(&self) -> &Address {
        &self.address
    }
}

async fn run(
    config: Config,
    workers: Handle,
    tell: oneshot::Sender<Result<Address, StartError>>,
    stopped: oneshot::Receiver<()>,
) {
    let Config { listen, insecure, gate, env, monitors, peers } = config;
    let bind = async {
        let unbound = |error| StartError::Listen(listen.clone(), error);
        let listener = env.network.listen(&listen).await.map_err(unbound)?;
        let bound = listener.local_addr().map_err(unbound)?;
        Ok((Guard::new(gate.clone(), &listen, bound.ip(), insecure)?, listener, bound.port()))
    };
    let (guard, listener, port) = match bind.await {
        Ok(bound) => bound,
        Err(error) => return drop(tell.send(Err(error))),
    };
    tell.send(Ok(Address::new(listen.host(), port))).ok();

    let local = monitors.iter().map(|(_, monitor)| monitor.clone()).collect();
    let watch = Watch::new(env, gate.clone(), monitors, peers);
    let router = routes::router(guard, gate.clone(), local, workers, watch.clone());
    tokio::select! {
        _ = stopped => {}
        () = server::serve(listener, gate, router) => {}
        () = watch.rest_when_idle() => {}
    }
}
