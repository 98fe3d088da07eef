//! A running worker: how it starts, and how it stops.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use faro_format::{BootId, WorkerId};
use faro_net::message::Welcome;
use faro_net::server::accept_loop;
use faro_net::{Address, Env};
use faro_registry::Membership;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::disk::watchdog::Watched;
use crate::fetch::Fetcher;
use crate::flush::Flusher;
use crate::pool::Pool;
use crate::registration::Registration;
use crate::service::Service;
use crate::share::Threads;
use crate::store::Store;
use crate::{Disk, DiskStats, Monitor, Settings, StartError, Stats, monitor, recover};

/// How often the worker looks at the clock.
const TICK: Duration = Duration::from_secs(1);

/// A tick that is this late means that the worker did not run for some of it.
const LATE: Duration = Duration::from_millis(250);

/// How long a stopping worker waits for a sick disk. It fits in the 30 s that Kubernetes allows by default.
const STOP_PATIENCE: Duration = Duration::from_secs(20);

/// Why a worker that stopped may have lost acknowledged data.
#[derive(Debug, thiserror::Error)]
pub enum ShutdownError {
    /// These bytes were still in memory.
    #[error("{} was lost, because no disk would take it", ByteSize(*.0))]
    Unflushed(u64),
    /// This disk's files may not survive a power cut.
    #[error("cannot sync the disk {0}: {1}")]
    Sync(String, io::Error),
}

/// A worker. Dropping it is a crash: what is only in memory is lost.
pub struct Worker {
    address: Address,
    service: Arc<Service>,
    flushers: Vec<Flusher>,
    tasks: JoinSet<()>,
    membership: Option<Membership>,
}

impl Worker {
    /// Takes in what earlier runs left on `disks`, and starts to serve on the current Tokio runtime.
    pub async fn start(settings: Settings, env: Env, disks: Vec<Arc<dyn Disk>>) -> Result<Self, StartError> {
        let budget = settings.budget(disks.len())?;
        let unbound = |error| StartError::Listen(settings.listen.clone(), error);
        let listener = env.network.listen(&settings.listen).await.map_err(unbound)?;
        let bound = listener.local_addr().map_err(unbound)?;
        if !settings.insecure && settings.gate.is_open() && !bound.ip().to_canonical().is_loopback() {
            return Err(StartError::Exposed(settings.listen));
        }
        let registration = Registration::new(&settings, bound)?;

        let disks: Vec<_> = disks.into_iter().map(|disk| Arc::new(Watched::new(disk))).collect();
        let id = recover::identify(&disks, WorkerId(env.entropy.draw() as u64)).await?;
        let boot = BootId(env.entropy.draw() as u64);
        let pool = Pool::new(budget.push).map_err(StartError::Memory)?;
        let names = disks.iter().map(|disk| disk.name().to_owned()).collect();
        let store = Arc::new(Store::new(&settings, budget, boot, pool, names));
        let numbered = || disks.iter().cloned().enumerate();
        let loads: JoinSet<_> = numbered().map(|(index, disk)| recover::load(store.clone(), index, disk)).collect();
        loads.join_all().await.into_iter().collect::<Result<(), _>>()?;

        let fetcher = Fetcher::new(store.clone(), boot, budget, &disks).map_err(StartError::Memory)?;
        let flushers: Vec<_> =
            numbered().map(|(index, disk)| Flusher::new(&settings, store.clone(), index, disk)).collect();
        let mut tasks = JoinSet::new();
        for flusher in &flushers {
            flusher.check().await;
            tasks.spawn(flusher.clone().run());
        }
        let lease_ms = u64::try_from(settings.lease.as_millis()).unwrap_or(u64::MAX);
        let (node, zone, version) = (settings.node.clone(), settings.zone.clone(), env!("CARGO_PKG_VERSION").into());
        let address = registration.advertised();
        let welcome =
            Welcome { worker: id.0, boot: boot.0, lease_ms, node, zone, version, address, ..Welcome::default() };
        let monitor = Monitor::new(welcome.clone(), store.clone(), fetcher.pools().cloned().collect());
        let (gate, threads) = (settings.gate.clone(), Threads::new(Handle::current().metrics().num_workers()));
        let service = Arc::new(Service { env, gate, welcome, store, fetcher, monitor, threads });
        tasks.spawn(keep_house(service.clone()));
        let shared = service.clone();
        tasks.spawn(accept_loop(listener, move |connection| shared.clone().serve(connection)));
        let membership = registration.join(id, service.store.clone()).await?;
        Ok(Self { address: Address::new(settings.listen.host(), bound.port()), service, flushers, tasks, membership })
    }

    /// Where it listens.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Its id, which its disks keep.
    pub fn id(&self) -> WorkerId {
        WorkerId(self.service.welcome.worker)
    }

    /// The id of this run.
    pub fn boot(&self) -> BootId {
        BootId(self.service.welcome.boot)
    }

    /// Its counts, and its state now.
    pub fn stats(&self) -> Stats {
        self.service.monitor.stats()
    }

    /// A view of it for metrics, probes and status.
    pub fn monitor(&self) -> Monitor {
        self.service.monitor.clone()
    }

    /// Returns a second after it drains and holds nothing, or is out of time. It is then to be
    /// [shut down](Worker::shutdown). Safe to cancel.
    pub async fn drained(&self) {
        let store = &self.service.store;
        loop {
            store.drained().await;
            // The request that ended the drain is still to be answered. And whoever watches must see the end, or could
            // not tell it from a crash.
            sleep(TICK).await;
            if store.is_drained() {
                return;
            }
        }
    }

    /// Refuses further pushes, flushes and syncs every acknowledged one, and stops. It serves fetches until then.
    ///
    /// The data may go past a directory's reserve and cap, and sick disks have 20 s to recover.
    pub async fn shutdown(mut self) -> Result<(), ShutdownError> {
        let store = &self.service.store;
        store.stop();
        let patience = flush_all(store).await;
        let stats = store.stats();
        let finish = |(flusher, disk): (Flusher, DiskStats)| async move {
            flusher.finish(patience).await.map_err(|error| ShutdownError::Sync(disk.name, error))
        };
        let synced = self.flushers.drain(..).zip(stats.disks).map(finish).collect::<JoinSet<_>>().join_all().await;
        self.tasks.shutdown().await;
        if let Some(membership) = self.membership.take() {
            membership.leave().await;
        }
        match stats.unflushed_bytes {
            0 => synced.into_iter().collect(),
            lost => Err(ShutdownError::Unflushed(lost)),
        }
    }
}

/// Waits until all is flushed, or until no disk is writable and none has taken anything for [`STOP_PATIENCE`]. Returns
/// what is left of that time.
async fn flush_all(store: &Store) -> Duration {
    let (mut patience, mut before) = (STOP_PATIENCE, u64::MAX);
    loop {
        let (work, began) = (store.work.notified(), Instant::now());
        let (left, can_write) = store.backlog();
        if left < before {
            (patience, before) = (STOP_PATIENCE, left);
        }
        if left == 0 || (patience.is_zero() && !can_write) {
            return patience;
        }
        timeout(TICK, work).await.ok();
        patience = patience.saturating_sub(began.elapsed().min(TICK));
    }
}

/// Ends lapsed leases, gauges the load and gives idle memory back.
async fn keep_house(service: Arc<Service>) {
    let (mut last, mut before) = (Instant::now(), service.store.stats());
    loop {
        sleep(TICK).await;
        let now = Instant::now();
        let tick = now - std::mem::replace(&mut last, now);
        // Nothing tells when in a late tick the worker ceased to run, so none of it counts against a lease.
        if tick < TICK + LATE {
            service.store.expire(now);
        } else {
            service.store.excuse(tick);
        }
        let after = service.store.stats();
        service.store.count(|stats| stats.busy = monitor::busy(&before, &after, tick));
        before = after;
        service.fetcher.pools().chain([&service.store.pool]).for_each(|pool| pool.tick());
    }
}
