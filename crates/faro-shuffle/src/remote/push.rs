//! Pushes one attempt's batches. Slots proceed side by side; within a slot, a batch leaves only once every copy of the
//! one before is acknowledged. A batch that a worker fails goes whole to the next epoch, and earlier ones stay put.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use faro_format::block::{self, Seed};
use faro_format::codec::Effort;
use faro_format::{AttemptId, MapIndex, SlotId};
use faro_net::NetError;
use faro_net::ledger::{Declare, Set, placement_number};
use faro_net::message::{Failure, Location, Push, RefusalCode, ReplicaKey, Reply, Request};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use roaring::RoaringBitmap;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::RemoteStore;
use crate::store::{Batch, Sink};
use crate::{Error, ErrorKind, LocalOutput, Result};

/// How often a slot that is short of copies asks the master for more.
const REGAIN_COPIES_EVERY: Duration = Duration::from_secs(2);

/// A batch tries this many placements at once, whatever the wait allows, and later ones after a pause.
const PROMPT_TRIES: u32 = 4;
const PAUSE: Duration = Duration::from_secs(1);

/// The link's pace is sampled over this many bytes, of batches large enough that latency does not hide it.
const SAMPLE_BYTES: usize = 2 << 20;
const SAMPLED_BATCH: usize = 128 << 10;

const RELEASED: &str = "the shuffle was released while this attempt ran";

struct Stored {
    key: ReplicaKey,
    len: usize,
    began: Instant,
    ended: Instant,
}

pub struct Pusher {
    store: Arc<RemoteStore>,
    map: MapIndex,
    attempt: AttemptId,
    batches: u64,
    /// For each slot, fires when its latest batch is stored.
    latest: Vec<Option<oneshot::Receiver<()>>>,
    /// A batch leaves this set only as an acknowledgement or an error. `None` follows an earlier batch's error.
    pending: JoinSet<Result<Option<Stored>>>,
    pending_bytes: usize,
    sample: (usize, Duration),
    busy_until: Instant,
    /// Those that took a batch.
    placements: RoaringBitmap,
    /// Kept, so that a commit which is cancelled and repeated goes on waiting for the same answer.
    declaration: Option<Shared<BoxFuture<'static, Result<()>>>>,
}

impl Pusher {
    pub(super) fn new(store: Arc<RemoteStore>, map: MapIndex, attempt: AttemptId) -> Self {
        let latest = store.routes.iter().map(|_| None).collect();
        let (batches, pending, pending_bytes, sample, placements, declaration) = Default::default();
        let busy_until = Instant::now();
        Self {
            store,
            map,
            attempt,
            batches,
            latest,
            pending,
            pending_bytes,
            sample,
            busy_until,
            placements,
            declaration,
        }
    }

    fn note(&mut self, Stored { key, len, began, ended }: Stored) {
        self.placements.insert(placement_number(key.slot, key.epoch));
        self.pending_bytes -= len;
        if len >= SAMPLED_BATCH {
            self.sample.0 += len;
            self.sample.1 += ended.saturating_duration_since(began.max(self.busy_until));
            self.busy_until = self.busy_until.max(ended);
        }
        if self.sample.0 >= SAMPLE_BYTES {
            let (bytes, took) = std::mem::take(&mut self.sample);
            self.store.links.pace.note(bytes, took);
        }
    }
}

#[async_trait]
impl Sink for Pusher {
    fn send(&mut self, Batch { slot, blocks: batch, raw_bytes }: Batch) {
        let (stored, latest) = oneshot::channel();
        let earlier = self.latest[slot.0 as usize].replace(latest);
        let (map, attempt, label) = (self.map.0, self.attempt.0, Some(self.store.id.0));
        let header = Push { map, attempt, batch: self.batches, label, raw_bytes, ..Push::default() };
        let store = self.store.clone();
        self.batches += 1;
        self.pending_bytes += batch.len();
        self.pending.spawn(async move {
            if let Some(earlier) = earlier
                && earlier.await.is_err()
            {
                return Ok(None);
            }
            let began = Instant::now();
            let key = push(&store, slot, header, &batch).await?;
            stored.send(()).ok();
            Ok(Some(Stored { key, len: batch.len(), began, ended: Instant::now() }))
        });
    }

    async fn settle(&mut self, bytes: usize) -> Result<()> {
        loop {
            let ended =
                if self.pending_bytes > bytes { self.pending.join_next().await } else { self.pending.try_join_next() };
            match ended {
                Some(ended) => ended??.into_iter().for_each(|stored| self.note(stored)),
                None if self.pending_bytes > bytes => {
                    return Err(Error::new(ErrorKind::Unavailable, "a batch was dropped"));
                }
                None => return Ok(()),
            }
        }
    }

    async fn commit(&mut self, weights: &[u64]) -> Result<Option<LocalOutput>> {
        self.settle(0).await?;
        if self.store.is_declared {
            let declaration = self.declaration.get_or_insert_with(|| {
                let written = (0..).zip(weights).filter(|(_, weight)| **weight > 0).map(|(partition, _)| partition);
                let (partitions, placements) = (Set::new(written.collect()), Set::new(self.placements.clone()));
                let declare = Declare { shuffle: self.store.id.0, attempt: self.attempt.0, partitions, placements };
                let store = self.store.clone();
                async move { store.tell(&Request::Declare(declare)).await.map_err(as_writer) }.boxed().shared()
            });
            declaration.clone().await?;
        }
        Ok(None)
    }

    fn effort(&self) -> Effort {
        self.store.links.pace.effort()
    }
}

/// Returns the placement of which every worker has acknowledged `batch`.
async fn push(store: &RemoteStore, slot: SlotId, header: Push, batch: &[u8]) -> Result<ReplicaKey> {
    let (links, route) = (&store.links, store.route(slot));
    links.check_master().await?;
    let view = route.view();
    let copies = view.epochs.last().map_or(0, |placement| placement.workers.len());
    if copies < store.replicas && route.claim_check(REGAIN_COPIES_EVERY) {
        // The push can go ahead without, so a master that is away neither fails it nor holds it up for long.
        timeout(PAUSE, route.advance(links, route.current(&view), Vec::new())).await.ok();
    }
    let mut view = route.view();
    let (mut first_failure, mut tries) = (None, 0);
    loop {
        tries += 1;
        let key = route.current(&view);
        let workers = &view.epochs[key.epoch as usize].workers;
        let batch = reseal(batch, store.seed, store.seed_of(&view));
        let replies =
            join_all(workers.iter().map(|location| push_to(store, location, Push { key, ..header }, &batch))).await;
        let failed: Vec<_> = workers.iter().zip(replies).filter_map(|(to, reply)| Some((to, reply.err()?))).collect();
        if failed.is_empty() {
            return Ok(key);
        }
        let causes: Vec<_> = failed.iter().map(|(to, error)| format!("worker {}: {error}", to.address)).collect();
        let fail = |kind, why: &str| Error::new(kind, format_args!("cannot push to {}; {why}", causes.join(" or to ")));
        if failed.iter().any(|(_, error)| error.is_denial()) {
            return Err(fail(ErrorKind::Setting, "no other worker is tried, since that would hide it"));
        }
        if store.forgotten.load(Ordering::Relaxed) {
            return Err(fail(ErrorKind::Unavailable, RELEASED));
        }
        if tries >= PROMPT_TRIES {
            if first_failure.is_some_and(|first: Instant| first.elapsed() >= store.worker_wait) {
                return Err(fail(ErrorKind::Unavailable, &format!("{tries} placements in a row have failed")));
            }
            sleep(PAUSE).await;
        }
        first_failure.get_or_insert_with(Instant::now);
        let at_fault = failed.iter().filter(|(_, error)| error.refusal() != Some(RefusalCode::Released));
        let failures = at_fault
            .map(|(to, error)| Failure {
                worker: to.worker,
                cause: error.to_string(),
                refused: error.refusal().is_some(),
            })
            .collect();
        let advanced = route.advance(links, key, failures).await.map_err(as_writer);
        view = advanced.map_err(|error| fail(error.kind(), &error.to_string()))?;
    }
}

/// The master's word that a shuffle is released means a loss only to readers.
fn as_writer(error: Error) -> Error {
    if error.kind() == ErrorKind::Lost { Error::new(ErrorKind::Unavailable, RELEASED) } else { error }
}

async fn push_to(store: &RemoteStore, location: &Location, header: Push, batch: &[u8]) -> Result<(), NetError> {
    let request = Request::Push(Push { boot: location.boot, ..header });
    match store.links.call(&store.links.worker(location), &request, batch).await? {
        (Reply::Done(()), _) => Ok(()),
        _ => Err(NetError::unexpected_reply()),
    }
}

/// The blocks of `batch` with checksums for `to`: a shuffle that is written again after its release has a new seed.
fn reseal(batch: &[u8], from: Seed, to: Seed) -> Cow<'_, [u8]> {
    if from == to {
        return batch.into();
    }
    let mut resealed = Vec::with_capacity(batch.len());
    for block in block::blocks(batch) {
        let block = block.expect("the writer made this batch");
        block.header.write(to, block.payload, &mut resealed);
    }
    resealed.into()
}
