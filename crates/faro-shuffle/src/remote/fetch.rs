//! Fetches one slot for one reader.
//!
//! It reads one copy of each epoch, which is all that an ordinary task does. If pairs are then missing, it asks every
//! copy of every epoch for them, round after round, until a round on fresh placements brings nothing and no worker is
//! worth waiting for. Only then is the data lost. Nothing but block names carries over from one copy to another.

use std::sync::Arc;
use std::time::Duration;

use faro_format::{SlotId, WorkerId};
use faro_net::message::{Fetch, RefusalCode, Reply, Request, Slot};
use faro_net::{Health, NetError, Peer};
use futures_util::future::select_all;
use tokio::time::{Instant, timeout_at};

use super::RemoteStore;
use crate::reader::{Intake, Selection};
use crate::{Error, ErrorKind, Result};

/// While waiting for a worker, how often the master is asked whether it has returned at another address.
const ASK_AGAIN: Duration = Duration::from_secs(1);

/// A block may have been damaged on its way and not where it is kept, so it is asked for again this often.
const REREADS: u32 = 3;

/// A worker that holds a copy, and the way to where it was last seen.
type Source = (WorkerId, Arc<Peer>);

/// Why a copy may not have given all that it should.
enum Trouble {
    Corrupt,
    Failed(NetError),
}

struct Fetcher<'a> {
    store: &'a RemoteStore,
    slot: SlotId,
    /// The bytes asked for at a time.
    chunk: u32,
    intake: &'a mut Intake,
    /// What went wrong in this round, and where.
    troubles: Vec<(Arc<Peer>, Trouble)>,
    /// The copies that the first pass took for sound.
    relied_on: Vec<Arc<Peer>>,
}

pub(super) async fn fetch(store: &RemoteStore, slot: SlotId, chunk: u32, intake: &mut Intake) -> Result<()> {
    store.links.check_master().await?;
    let mut fetcher = Fetcher { store, slot, chunk, intake, troubles: Vec::new(), relied_on: Vec::new() };
    let incomplete = fetcher.first_pass().await?;
    let mut causes: Vec<_> = fetcher.troubles.iter().map(describe).collect();
    if let Some(view) = incomplete {
        if causes.is_empty() && !fetcher.intake.has_put_off() {
            let workers: Vec<_> = fetcher.relied_on.iter().map(|worker| worker.address().to_string()).collect();
            causes.push(format!("blocks are missing or corrupt on worker {}", workers.join(" or ")));
        }
        fetcher.repair(view).await?;
    }
    if !causes.is_empty() {
        tracing::warn!("shuffle {}, slot {slot}: {}; read on from a sound copy", store.id, causes.join("; "));
    }
    Ok(())
}

impl Fetcher<'_> {
    /// Reads one sound copy of each epoch. Returns a fresh view if pairs are still missing.
    async fn first_pass(&mut self) -> Result<Option<Arc<Slot>>> {
        let route = self.store.route(self.slot);
        let (mut view, mut passed) = (route.view(), 0);
        loop {
            for epoch in passed..view.epochs.len() {
                for (id, worker) in self.copies(&view, epoch) {
                    let Some(missing) = self.intake.missing() else { return Ok(None) };
                    if self.read(&view, epoch, (id, worker.clone()), missing).await? {
                        self.relied_on.push(worker);
                        break;
                    }
                }
            }
            if self.intake.is_complete() {
                return Ok(None);
            }
            let fresh = self.refresh().await?;
            passed = if fresh.stored_as == view.stored_as { view.epochs.len() } else { 0 };
            view = fresh;
            if passed == view.epochs.len() {
                return Ok(Some(view));
            }
        }
    }

    async fn repair(&mut self, mut view: Arc<Slot>) -> Result<()> {
        let (mut stalled_since, mut rereads) = (None, 0);
        loop {
            let before = self.intake.accepted();
            self.troubles.clear();
            for epoch in 0..view.epochs.len() {
                for (id, worker) in self.copies(&view, epoch) {
                    let Some(missing) = self.intake.missing_first() else { return Ok(()) };
                    self.read(&view, epoch, (id, worker), missing).await?;
                }
            }
            let Some(shortfall) = self.intake.shortfall() else { return Ok(()) };
            if self.intake.accepted() > before {
                (stalled_since, rereads) = (None, 0);
                continue;
            }
            if rereads < REREADS && self.troubles.iter().any(|(_, trouble)| matches!(trouble, Trouble::Corrupt)) {
                rereads += 1;
                continue;
            }
            let waited = self.wait_for_a_worker(*stalled_since.get_or_insert_with(Instant::now)).await;
            let fresh = self.refresh().await?;
            if !waited && (fresh.stored_as, &fresh.epochs) == (view.stored_as, &view.epochs) {
                return Err(Error::new(ErrorKind::Lost, format_args!("{shortfall}: {}", self.causes_in(&view))));
            }
            view = fresh;
        }
    }

    /// Waits a while, if a worker that failed this round may still return. The wait for one that is down counts from
    /// when this process first missed it, so that its tasks do not each wait afresh.
    async fn wait_for_a_worker(&self, stalled_since: Instant) -> bool {
        let (mut deadline, mut down) = (None, Vec::new());
        for (worker, trouble) in &self.troubles {
            let since = match (trouble, worker.health()) {
                (Trouble::Corrupt, _) => continue,
                (_, Health::Up) => stalled_since,
                (_, Health::Down { since, .. }) => {
                    down.push(Box::pin(worker.up()));
                    since.min(stalled_since)
                }
            };
            deadline = deadline.max(Some(since + self.store.worker_wait));
        }
        let Some(deadline) = deadline.filter(|deadline| Instant::now() < *deadline) else { return false };
        let returned =
            async { if down.is_empty() { std::future::pending().await } else { drop(select_all(down).await) } };
        timeout_at(deadline.min(Instant::now() + ASK_AGAIN), returned).await.ok();
        true
    }

    /// The workers of an epoch that still exist, those known to be down last.
    fn copies(&self, view: &Slot, epoch: usize) -> Vec<Source> {
        let mut workers: Vec<_> = view.epochs[epoch]
            .workers
            .iter()
            .filter(|at| !at.replaced)
            .map(|at| (WorkerId(at.worker), self.store.links.worker(at)))
            .collect();
        workers.sort_by_cached_key(|(_, worker)| worker.health() != Health::Up);
        workers
    }

    /// Offers the intake what one copy has of `wanted`. Returns whether the copy gave no trouble.
    async fn read(&mut self, view: &Slot, epoch: usize, (id, worker): Source, wanted: Selection) -> Result<bool> {
        let (key, seed) = (self.store.route(self.slot).key(view, epoch), self.store.seed_of(view));
        let (partitions, maps) = (wanted.partitions.into(), wanted.maps.into());
        let (mut cursor, mut trouble) = (Some(Vec::new()), None);
        while let Some(from) = cursor.take().filter(|_| !self.intake.is_complete()) {
            let request = Request::Fetch(Fetch {
                key,
                partitions,
                maps,
                cursor: from.clone(),
                max_bytes: self.chunk,
                worker: id.0,
            });
            match self.store.links.call(&worker, &request, &[]).await {
                Ok((Reply::Chunk(chunk), blocks)) if chunk.cursor.as_ref() != Some(&from) => {
                    if !self.intake.offer(&blocks, seed).await {
                        trouble = Some(Trouble::Corrupt);
                    }
                    cursor = chunk.cursor;
                }
                Ok(_) => trouble = Some(Trouble::Failed(NetError::unexpected_reply())),
                // The master says whether the shuffle is gone, or has been written again under another id.
                Err(error) if error.refusal() == Some(RefusalCode::Released) => {}
                Err(error) if error.is_denial() => {
                    let cause = format_args!("cannot fetch from worker {}: {error}", worker.address());
                    return Err(Error::new(ErrorKind::Setting, cause));
                }
                Err(error) => trouble = Some(Trouble::Failed(error)),
            }
        }
        let sound = trouble.is_none();
        self.troubles.extend(trouble.map(|trouble| (worker, trouble)));
        Ok(sound)
    }

    async fn refresh(&self) -> Result<Arc<Slot>> {
        self.store.route(self.slot).refresh(&self.store.links).await
    }

    /// What each worker of `view` did in this round.
    fn causes_in(&self, view: &Slot) -> String {
        let mut addresses: Vec<_> = view.epochs.iter().flat_map(|epoch| &epoch.workers).map(|at| &at.address).collect();
        addresses.sort();
        addresses.dedup();
        let cause = |address: &&String| {
            let trouble = self.troubles.iter().find(|(worker, _)| worker.address().to_string() == **address);
            trouble.map_or(format!("worker {address} has no intact copy"), describe)
        };
        addresses.iter().map(cause).collect::<Vec<_>>().join("; ")
    }
}

fn describe((worker, trouble): &(Arc<Peer>, Trouble)) -> String {
    match trouble {
        Trouble::Corrupt => format!("worker {} sent a corrupt block", worker.address()),
        Trouble::Failed(error) => format!("worker {}: {error}", worker.address()),
    }
}
