//! The remote store: every batch goes to each worker of its slot's placement, and is read back from any of them.

pub(crate) mod credentials;
mod fetch;
mod ledger;
mod links;
mod pace;
mod push;
mod routes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use faro_format::block::Seed;
use faro_format::{AppId, AttemptId, MapIndex, ShuffleId, SlotId};
use faro_master::{Master, ShuffleKey};
use faro_net::message::{Hello, Slot};
use faro_net::{Env, Pass};
use parking_lot::Mutex;

use self::links::Links;
use self::routes::Route;
use crate::reader::Intake;
use crate::store::{Dealing, Sink, Store};
use crate::{Result, Settings, ShuffleHandle};

/// Past this many open shuffles, those that no task is using are dropped: not every engine tells its tasks' processes
/// of a release. That costs only what was learnt of their later epochs.
const REMEMBERED: usize = 64;

/// The remote store's part of a handle: the way to the master, and the first placements.
#[derive(Clone, prost::Message)]
pub(crate) struct Ticket {
    #[prost(message, required, tag = "1")]
    pub pass: Hello,
    #[prost(string, tag = "2")]
    pub master: String,
    #[prost(uint32, tag = "3")]
    pub replicas: u32,
    #[prost(message, repeated, tag = "4")]
    pub slots: Vec<Slot>,
    /// Present if the master speaks TLS.
    #[prost(bytes = "vec", optional, tag = "14")]
    pub master_certificate: Option<Vec<u8>>,
    /// What tasks show workers, if the application has credentials.
    #[prost(message, optional, tag = "15")]
    pub task_pass: Option<Pass>,
}

/// Where tasks find a master, and its certificate if it speaks TLS.
pub(crate) struct Door {
    pub address: String,
    pub certificate: Option<Vec<u8>>,
}

impl Ticket {
    pub fn new(master: &Master, door: &Door, replicas: usize, slots: Vec<Slot>) -> Self {
        Self {
            pass: master.pass(),
            master: door.address.clone(),
            replicas: replicas as u32,
            slots,
            master_certificate: door.certificate.clone(),
            task_pass: master.task_pass(),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.pass.app_id().is_some() && !self.slots.is_empty() && self.slots.iter().all(routes::is_whole)
    }
}

/// The shuffles that this process's tasks have opened. Tasks share them, and with them what each has learnt.
pub(crate) struct RemoteStores {
    env: Env,
    worker_wait: Duration,
    prefix: String,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    apps: BTreeMap<AppId, Arc<Links>>,
    shuffles: BTreeMap<(ShuffleKey, AppId), Arc<RemoteStore>>,
}

impl RemoteStores {
    pub fn new(env: Env, settings: &Settings) -> Self {
        Self { env, worker_wait: settings.worker_wait, prefix: settings.prefix.clone(), open: Mutex::default() }
    }

    pub fn open(&self, handle: &ShuffleHandle, ticket: &Ticket) -> Result<Arc<RemoteStore>> {
        let id = handle.id();
        let app = ticket.pass.app_id().expect("checked when the handle was made");
        let seed = Seed::new(app, ShuffleId(ticket.slots[0].stored_as));
        let Open { apps, shuffles } = &mut *self.open.lock();
        // An id that was released and registered again names another shuffle, which has another seed.
        if let Some(store) = shuffles.get(&(id, app)).filter(|store| store.seed == seed) {
            return Ok(store.clone());
        }
        let links = match apps.get(&app) {
            Some(links) => links.clone(),
            None => Arc::new(Links::new(self.env.clone(), app, ticket, &self.prefix)?),
        };
        links.credentials.learn(ticket)?;
        apps.insert(app, links.clone());
        if shuffles.len() >= REMEMBERED {
            shuffles.retain(|_, store| Arc::strong_count(store) > 1);
            apps.retain(|_, links| Arc::strong_count(links) > 1);
        }
        let store = Arc::new(RemoteStore {
            id,
            is_declared: handle.spec.declared,
            seed,
            dealing: Dealing::new(handle.spec.partitions, ticket.slots.len() as u32),
            replicas: ticket.replicas as usize,
            worker_wait: self.worker_wait,
            routes: (0..)
                .zip(&ticket.slots)
                .map(|(slot, first)| Route::new(handle.spec, SlotId(slot), first.clone()))
                .collect(),
            links,
            forgotten: AtomicBool::new(false),
        });
        shuffles.insert((id, app), store.clone());
        Ok(store)
    }

    pub fn forget(&self, id: ShuffleKey) {
        for (_, store) in self.open.lock().shuffles.extract_if((id, AppId(0))..=(id, AppId(u128::MAX)), |_, _| true) {
            store.forgotten.store(true, Ordering::Relaxed);
        }
    }
}

/// One shuffle on the workers.
pub(crate) struct RemoteStore {
    id: ShuffleKey,
    is_declared: bool,
    seed: Seed,
    dealing: Dealing,
    replicas: usize,
    worker_wait: Duration,
    routes: Vec<Route>,
    links: Arc<Links>,
    /// The engine has released it. Tasks that begin later get another store, so those that have this one are stragglers.
    forgotten: AtomicBool,
}

impl RemoteStore {
    /// Where one attempt's batches go.
    pub(crate) fn sink(self: Arc<Self>, map: MapIndex, attempt: AttemptId) -> Box<dyn Sink> {
        Box::new(push::Pusher::new(self, map, attempt))
    }

    /// Offers `intake` the blocks of `slot` until it misses none, or there is nothing more to try.
    pub(crate) async fn fetch(&self, slot: SlotId, chunk: u32, intake: &mut Intake) -> Result<()> {
        fetch::fetch(self, slot, chunk, intake).await
    }

    fn route(&self, slot: SlotId) -> &Route {
        &self.routes[slot.0 as usize]
    }

    /// What the checksums of the blocks that workers hold under `view` are mixed with.
    fn seed_of(&self, view: &Slot) -> Seed {
        Seed::new(self.links.app(), ShuffleId(view.stored_as))
    }
}

impl Store for RemoteStore {
    fn dealing(&self) -> Dealing {
        self.dealing
    }

    fn seed(&self) -> Seed {
        self.seed
    }
}
