//! One application's connections from this process: to its master and to each worker.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use faro_format::AppId;
use faro_net::message::{Locate, Location, RefusalCode, Reply, Request, Slot};
use faro_net::{Address, Env, Health, NetError, Peer, Session};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::timeout_at;

use super::Ticket;
use super::credentials::Credentials;
use super::pace::Pace;
use crate::{Error, ErrorKind, Result};

/// How long a task that needs the master waits for it to be reachable again.
const MASTER_WAIT: Duration = Duration::from_secs(30);

pub struct Links {
    env: Env,
    app: AppId,
    pub credentials: Credentials,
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
        let credentials = Credentials::new(app, ticket)?;
        let master = Peer::new(env.clone(), ticket.master.parse().map_err(unusable)?, credentials.to_master.clone());
        let (master_reached, workers, pace) = Default::default();
        Ok(Self { env, app, credentials, prefix: prefix.to_owned(), master, master_reached, workers, pace })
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
        let peer = self.master.sibling(address, self.credentials.to_workers.clone());
        workers.insert(location.address.clone(), peer.clone());
        peer
    }

    /// Calls a worker. One that rejects this process's pass is called once more, if the master has another by now.
    pub async fn call(
        &self,
        worker: &Arc<Peer>,
        request: &Request,
        payload: &[u8],
    ) -> Result<(Reply, Bytes), NetError> {
        let shown = self.credentials.serial();
        let result = worker.call(request, payload).await;
        if shown.is_some() && result.as_ref().is_err_and(NetError::is_rejection) {
            if self.credentials.serial() == shown {
                self.greet_master().await.ok();
            }
            if self.credentials.serial() != shown {
                return worker.call(request, payload).await;
            }
        }
        result
    }

    async fn greet_master(&self) -> Result<(), NetError> {
        let (_, welcome) = Session::open(&self.env, self.master.address(), &self.credentials.to_master).await?;
        let replaced = welcome.pass.map_or(Ok(()), |pass| self.credentials.to_workers.replace_pass(*pass));
        replaced.map_err(|error| NetError::Malformed(error.to_string()))
    }

    /// Proves, once, that the master can be reached. A firewall would otherwise show only when a worker fails.
    pub async fn check_master(&self) -> Result<()> {
        let reach = async || match self.greet_master().await {
            // The system accepts connections for a driver that is merely paused.
            Ok(()) | Err(NetError::Silent(_)) => Ok(()),
            Err(error) => Err(self.unreachable(&error)),
        };
        self.master_reached.get_or_try_init(reach).await.copied()
    }

    /// Asks the master about a slot.
    pub async fn locate(&self, request: Locate) -> Result<Slot> {
        let whole_slot = |reply| match reply {
            Reply::Located(slot) if super::routes::is_whole(&slot) => Some(slot),
            _ => None,
        };
        self.ask_master(&Request::Locate(request), whole_slot).await
    }

    /// What `read` makes of the master's reply. It waits a while for a master that is away.
    pub async fn ask_master<T>(&self, request: &Request, read: impl Fn(Reply) -> Option<T>) -> Result<T> {
        let deadline = tokio::time::Instant::now() + MASTER_WAIT;
        loop {
            let error = match self.master.call(request, &[]).await.map(|(reply, _)| read(reply)) {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => NetError::unexpected_reply(),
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
        let advice = format!("tasks must reach that port, which {prefix}master.port can fix for a firewall");
        Error::new(ErrorKind::Unavailable, format_args!("cannot reach the Faro master at {address}: {error}; {advice}"))
    }
}
