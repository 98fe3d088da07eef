//! What this process knows of where a slot's batches go. It only moves forward, with one request in flight.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use faro_format::SlotId;
use faro_master::ShuffleKey;
use faro_net::Address;
use faro_net::message::{Failure, Locate, Location, ReplicaKey, Slot};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::links::Links;
use crate::{Result, ShuffleSpec};

/// Whether a description has an epoch, a worker in each, and an address for each worker.
pub fn is_whole(slot: &Slot) -> bool {
    let located = |location: &Location| location.address.parse::<Address>().is_ok();
    !slot.epochs.is_empty()
        && slot.epochs.iter().all(|epoch| !epoch.workers.is_empty() && epoch.workers.iter().all(located))
}

pub struct Route {
    shuffle: ShuffleKey,
    slot: SlotId,
    release_is_final: bool,
    /// The newest description, and when the master was last asked.
    known: Mutex<(Arc<Slot>, Instant)>,
    requests_begun: AtomicU64,
    /// Held during a request. It holds the number of the last one that was answered.
    turn: tokio::sync::Mutex<u64>,
}

impl Route {
    pub fn new(spec: ShuffleSpec, slot: SlotId, first: Slot) -> Self {
        let known = Mutex::new((Arc::new(first), Instant::now()));
        let (requests_begun, turn) = Default::default();
        Self { shuffle: spec.id, slot, release_is_final: spec.declared, known, requests_begun, turn }
    }

    pub fn view(&self) -> Arc<Slot> {
        self.known.lock().0.clone()
    }

    /// The name of one epoch's data under `view`.
    pub fn key(&self, view: &Slot, epoch: usize) -> ReplicaKey {
        ReplicaKey { shuffle: view.stored_as, slot: self.slot.0, epoch: epoch as u32 }
    }

    /// The name of the epoch that takes pushes under `view`.
    pub fn current(&self, view: &Slot) -> ReplicaKey {
        self.key(view, view.epochs.len() - 1)
    }

    /// A view that the master gave after this call began.
    pub async fn refresh(&self, links: &Links) -> Result<Arc<Slot>> {
        let begun = self.requests_begun.load(Ordering::SeqCst);
        self.ask(links, None, Vec::new(), |answered| answered > begun).await
    }

    /// Asks for an epoch after `from`, unless another task of this process has already got one.
    pub async fn advance(&self, links: &Links, from: ReplicaKey, failures: Vec<Failure>) -> Result<Arc<Slot>> {
        self.ask(links, Some(from), failures, |_| self.current(&self.view()) != from).await
    }

    async fn ask(
        &self,
        links: &Links,
        advance: Option<ReplicaKey>,
        failures: Vec<Failure>,
        needless: impl Fn(u64) -> bool,
    ) -> Result<Arc<Slot>> {
        let mut answered = self.turn.lock().await;
        if !needless(*answered) {
            let number = self.requests_begun.fetch_add(1, Ordering::SeqCst) + 1;
            let (shuffle, release_is_final) = (self.shuffle.0, self.release_is_final);
            let slot = links.locate(Locate { shuffle, slot: self.slot.0, advance, failures, release_is_final }).await?;
            *answered = number;
            let mut known = self.known.lock();
            if slot.version >= known.0.version {
                *known = (Arc::new(slot), Instant::now());
            }
        }
        Ok(self.view())
    }

    /// Claims the next check for more copies, if the last is longer ago than `interval`.
    pub fn claim_check(&self, interval: Duration) -> bool {
        let mut known = self.known.lock();
        let due = known.1.elapsed() >= interval;
        if due {
            known.1 = Instant::now();
        }
        due
    }
}
