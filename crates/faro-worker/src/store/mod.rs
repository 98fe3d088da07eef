//! The index of all that a worker holds, and every decision about it. Nothing here does I/O or waits for it.
//!
//! One lock orders admission, sealing, flushing, release and expiry. So an acknowledged batch is in exactly one of
//! `backlog` and `stored`, and a push that loses the race with a release or a shutdown is refused. No step under that
//! lock takes longer for the shuffles that it does not concern.

mod admission;
mod backlog;
mod files;
mod flushing;
mod lease;
mod ledger;
mod partitions;
mod registry;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use faro_format::{AppId, BootId};
use faro_net::message::Push;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::guest::Guest;
use crate::pool::{Pool, Pressure};
use crate::refusal::Refused;
use crate::segment::resident::{Batch, Resident};
use crate::segment::{Found, ReplicaId};
use crate::settings::Budget;
use crate::{DiskState, Settings, Stats};
use admission::Evictions;
use backlog::{Backlog, Form};
use files::{DiskRecord, File};
pub use files::{FileName, Stored};
pub use flushing::Flush;
use ledger::{Ledger, Usage};

/// A replica and a segment's number. Numbers grow with time, across restarts too.
type SegmentId = (ReplicaId, u64);

/// Where a segment is at one moment. Either form stays readable for as long as it is held.
pub enum Segment {
    Memory(Arc<Resident>),
    Disk(Arc<Stored>),
}

/// All that a worker holds.
pub struct Store {
    /// The memory of batches and indexes.
    pub pool: Arc<Pool>,
    /// Fires when flushers may have work, or have finished some.
    pub work: Notify,
    /// Fires when pushes that are waiting may have to be refused, or a drain may be over.
    pub admission: Notify,
    /// Has a permit when a shuffle may have come or gone.
    holdings: Notify,
    boot: BootId,
    budget: Budget,
    lease: Duration,
    flush_after: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ledger: Ledger,
    /// No lease was last extended before this.
    all_heard_since: Option<Instant>,
    evictions: Evictions,
    backlog: Backlog,
    stored: BTreeMap<SegmentId, Arc<Stored>>,
    /// The shuffles that have been read and may have segments in `backlog`, by when a read of them last began.
    read: BTreeSet<(Instant, AppId, u64)>,
    disks: Vec<DiskRecord>,
    next_segment: u64,
    next_file: u64,
    /// When a drain ends at the latest.
    drain: Option<Instant>,
    stopping: bool,
    stats: Stats,
}

impl Store {
    /// An empty store over the disks of these names.
    pub fn new(settings: &Settings, budget: Budget, boot: BootId, pool: Arc<Pool>, disks: Vec<String>) -> Self {
        let stats = Stats { memory_limit: settings.memory, index_limit: budget.index as u64, ..Stats::default() };
        let state = State { disks: disks.into_iter().map(DiskRecord::new).collect(), stats, ..State::default() };
        let (work, admission, holdings) = Default::default();
        let (lease, flush_after) = (settings.lease, settings.flush_after);
        Self { pool, work, admission, holdings, boot, budget, lease, flush_after, state: Mutex::new(state) }
    }

    /// Takes in a file of an earlier run, and starts its application's lease afresh.
    pub fn adopt(&self, disk: usize, name: FileName, len: u64, segments: Vec<Found>) {
        let (mut state, ReplicaId { app, key }) = (self.state.lock(), name.replica);
        state.ledger.open(app);
        state.ledger.edit(app, |app| app.lease.heard = Instant::now());
        state.disks[disk].files.insert(name, File { len, appendable: false });
        state.disks[disk].used += len;
        for found in segments {
            let id = (name.replica, found.header.number);
            state.next_segment = state.next_segment.max(id.1 + 1);
            // A write that failed or hung may have left a copy, whole or not, besides the one that replaced it.
            let twin = state.stored.get(&id);
            if twin.is_none_or(|twin| twin.table.extents().len() < found.table.extents().len()) {
                let (old, stored) = (twin.map(|twin| twin.usage()), Stored::new(&self.pool, disk, name, found));
                state.ledger.edit(app, |app| _ = app.swap(key, old.unwrap_or_default(), stored.usage(), None));
                state.stored.insert(id, Arc::new(stored));
            }
        }
    }

    /// Makes `batch` readable. Its header came at the time `began`.
    pub fn push(&self, guest: &Guest, header: &Push, batch: Batch, began: Instant) -> Result<(), Refused> {
        let (replica, len) = (ReplicaId { app: guest.party.app, key: header.key }, batch.len() as u64);
        let mut guard = self.state.lock();
        let state = &mut *guard;
        state.admit(guest, header.key.shuffle, len, self.budget.index as u64)?;
        state.stats.pushes += 1;
        state.stats.pushed_bytes += len;
        state.stats.push_latency.add(began.elapsed());
        if len > 0 {
            state.ledger.edit(replica.app, |app| {
                if !app.shuffles.contains_key(&header.key.shuffle) {
                    self.holdings.notify_one();
                }
                app.pushed_bytes += len;
                let (added, raw) = (Usage { held: len, index: 0 }, Some(header.raw_bytes).filter(|&raw| raw > 0));
                let shuffle = app.swap(header.key, Usage::default(), added, raw);
                shuffle.label = shuffle.label.or(header.label);
                state.read.extend(shuffle.read.map(|read| (read, replica.app, header.key.shuffle)));
            });
            let id = state.backlog.open(replica).unwrap_or_else(|| {
                state.next_segment += 1;
                (replica, state.next_segment - 1)
            });
            if state.backlog.add(id, &guest.party.tenant, batch) >= self.budget.segment as u64 {
                state.backlog.seal(id);
            }
        }
        drop(guard);
        self.relieve();
        Ok(())
    }

    /// Wakes the flushers if memory is short.
    pub fn relieve(&self) {
        if self.pool.pressure() == Pressure::High {
            self.work.notify_waiters();
        }
    }

    /// Seals what `replica` has been given so far. Returns a number above those of all its segments.
    pub fn snapshot(&self, guest: &Guest, replica: ReplicaId) -> Result<u64, Refused> {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        state.check_live(guest, replica.key.shuffle)?;
        state.backlog.open(replica).and_then(|id| state.backlog.seal(id));
        if let Some(shuffle) = state.ledger.shuffle(replica) {
            if let Some(before) = shuffle.read.replace(now) {
                state.read.remove(&(before, replica.app, replica.key.shuffle));
            }
            state.read.insert((now, replica.app, replica.key.shuffle));
        }
        Ok(state.next_segment)
    }

    /// The first sealed segment of `replica` whose number is `from` or more.
    pub fn segment(&self, replica: ReplicaId, from: u64) -> Option<(u64, Segment)> {
        let state = self.state.lock();
        let range = (replica, from)..=(replica, u64::MAX);
        let sealed = match state.backlog.range(range.clone()).next() {
            Some((id, Form::Sealed(sealed))) => Some((id.1, Segment::Memory(sealed.clone()))),
            _ => None,
        };
        let stored = state.stored.range(range).next().map(|(id, stored)| (id.1, Segment::Disk(stored.clone())));
        sealed.into_iter().chain(stored).min_by_key(|(number, _)| *number)
    }

    /// Counts a chunk of `len` bytes of `shuffle`, which was asked for at the time `began`.
    pub fn served(&self, app: AppId, shuffle: u64, len: u64, from_disk: bool, began: Instant) {
        let State { stats, ledger, .. } = &mut *self.state.lock();
        stats.fetches += 1;
        *(if from_disk { &mut stats.fetched_from_disk } else { &mut stats.fetched_from_memory }) += len;
        stats.fetch_latency.add(began.elapsed());
        if let Some(app) = ledger.apps.get_mut(&app)
            && let Some(held) = app.shuffles.get_mut(&shuffle)
        {
            held.fetched_bytes += len;
            app.fetched_bytes += len;
            app.newly_fetched.insert(shuffle);
        }
    }

    /// Adds to the counts.
    pub fn count(&self, add: impl FnOnce(&mut Stats)) {
        add(&mut self.state.lock().stats);
    }

    fn wake_all(&self) {
        self.work.notify_waiters();
        self.admission.notify_waiters();
        self.holdings.notify_one();
    }
}

impl State {
    fn can_write(&self) -> bool {
        self.disks.iter().any(|disk| disk.state == DiskState::Writable)
    }

    /// Drops all that is known of `app`. Returns how much it held.
    fn forget(&mut self, app: AppId) -> u64 {
        let held = self.ledger.apps.get(&app).map_or(0, |app| app.usage.held);
        self.sweep(app, 0..=u64::MAX);
        self.ledger.close(app);
        held
    }

    /// Drops these shuffles of `app`.
    fn sweep(&mut self, app: AppId, shuffles: RangeInclusive<u64>) {
        let segments = segments_of(app, &shuffles);
        let last = FileName { replica: segments.end().0, boot: BootId(u64::MAX), serial: u64::MAX };
        for disk in &mut self.disks {
            let files = disk.files.extract_if(FileName::first(segments.start().0)..=last, |_, _| true);
            disk.doomed.extend(files.map(|(name, file)| (name, file.len)));
        }
        self.backlog.remove(segments.clone());
        self.stored.extract_if(segments, |_, _| true).for_each(drop);
        self.ledger.edit(app, |account| {
            for (read, id) in account.shuffles.range(shuffles.clone()).filter_map(|(&id, it)| Some((it.read?, id))) {
                self.read.remove(&(read, app, id));
            }
            account.release(shuffles);
        });
    }
}

/// Every segment of these shuffles of `app`.
fn segments_of(app: AppId, shuffles: &RangeInclusive<u64>) -> RangeInclusive<SegmentId> {
    let (first, last) = ledger::keys(shuffles).into_inner();
    (ReplicaId { app, key: first }, 0)..=(ReplicaId { app, key: last }, u64::MAX)
}
