//! One application's connections from this process: to its master and to each worker.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use faro_format::AppId;
use faro_net::message::{Hello, Locate, Location, RefusalCode, Reply, Request, Slot};
use faro_net::{Address, Env, Health, Identity, NetError, Peer, Session};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{timeout, timeout_at};

use super::Ticket;
use super::pace::Pace;
use crate::{Error, ErrorKind, Result};

/// How long a task that needs the master waits for it to be reachable again.
const MASTER_WAIT: Duration = Duration::from_secs(30);

/// How long a connection to a master that says nothing may take to open.
const KNOCK: Duration = Duration::from_secs(1);

pub struct Links {
    env: Env,
    app: AppId,
    pass: Identity,
    prefix: String,
    master: Arc<Peer>,
    master_reached: OnceCell<()>,
    workers: Mutex<BTreeMap<String, Arc<Peer>>>,
    pub pace: Pace,
}

impl Links {
    pub fn new(env: Env, app: AppId, ticket: &Ticket, prefix: &str) -> Result<Self> {
        let unusable =
            |error| Error::new(ErrorKind::Setting, format_args!("the driver's address is unusable: {error}"));
        let master = Peer::new(env.clone(), ticket.master.parse().map_err(unusable)?, ticket.pass.clone().into());
        let (master_reached, workers, pace) = Default::default();
        Ok(Self {
            env,
            app,
            pass: ticket.pass.clone().into(),
            prefix: prefix.to_owned(),
            master,
            master_reached,
            workers,
            pace,
        })
    }

    pub fn app(&self) -> AppId {
        self.app
    }

    pub fn worker(&self, location: &Location) -> Arc<Peer> {
        let mut workers = self.workers.lock();
        if let Some(peer) = workers.get(&location.address) {
            return peer.clone();
        }
        let address: Address = location.address.parse().expect("checked when the placement arrived");
        let peer = Peer::new(self.env.clone(), address, Hello::new(self.app).into());
        workers.insert(location.address.clone(), peer.clone());
        peer
    }

    /// Proves, once, that the master can be reached. A firewall would otherwise show only when a worker fails.
    pub async fn check_master(&self) -> Result<()> {
        let knock = || self.env.network.connect(self.master.address());
        let reach = async || match Session::open(&self.env, self.master.address(), &self.pass).await {
            Ok(_) => Ok(()),
            // The system accepts connections for a driver that is merely paused.
            Err(NetError::Silent(_)) if matches!(timeout(KNOCK, knock()).await, Ok(Ok(_))) => Ok(()),
            Err(error) => Err(self.unreachable(&error)),
        };
        self.master_reached.get_or_try_init(reach).await.copied()
    }

    /// Asks the master about a slot.
    pub async fn locate(&self, request: Locate) -> Result<Slot> {
        let request = Request::Locate(request);
        let deadline = tokio::time::Instant::now() + MASTER_WAIT;
        loop {
            let error = match self.master.call(&request, &[]).await {
                Ok((Reply::Located(slot), _)) if super::routes::is_whole(&slot) => return Ok(slot),
                Ok(_) => NetError::unexpected_reply(),
                Err(error) => error,
            };
            return Err(match (error.refusal(), self.master.health()) {
                (Some(RefusalCode::Released), _) => Error::new(ErrorKind::Lost, error),
                (Some(RefusalCode::Unavailable), _) => Error::new(ErrorKind::Unavailable, error),
                (_, Health::Down { since, .. })
                    if timeout_at(deadline.min(since + MASTER_WAIT), self.master.up()).await.is_ok() =>
                {
                    continue;
                }
                _ => self.unreachable(&error),
            });
        }
    }

    fn unreachable(&self, error: &NetError) -> Error {
        let (address, prefix) = (self.master.address(), &self.prefix);
        let advice =
            format!("tasks must reach that port on the driver, which {prefix}master.port can fix for a firewall");
        Error::new(ErrorKind::Unavailable, format_args!("cannot reach the Faro master at {address}: {error}; {advice}"))
    }
}
