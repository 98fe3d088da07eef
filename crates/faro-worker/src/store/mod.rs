//! The index of all that a worker holds, and every decision about it. Nothing here does I/O or waits for it.
//!
//! One lock orders admission, sealing, flushing, release and expiry. So an acknowledged batch is in exactly one of
//! `open`, `sealed` and `stored`, and a push that loses the race with a release or a shutdown is refused.

mod files;
mod flushing;
mod lease;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use faro_format::{AppId, BootId};
use faro_net::message::{Refusal, RefusalCode, Renew};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::pool::{Pool, Pressure};
use crate::segment::resident::{self, Batch, Resident};
use crate::segment::{Found, ReplicaId};
use crate::settings::Budget;
use crate::{DiskState, DiskStats, Settings, Stats};
use files::{DiskRecord, File};
pub use files::{FileName, Stored};
pub use flushing::Flush;
use lease::Lease;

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
    /// Fires when pushes that are waiting may have to be refused.
    pub admission: Notify,
    boot: BootId,
    budget: Budget,
    lease: Duration,
    flush_after: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    leases: BTreeMap<AppId, Lease>,
    open: BTreeMap<ReplicaId, (Vec<Batch>, Unflushed)>,
    sealed: BTreeMap<SegmentId, (Arc<Resident>, Unflushed)>,
    stored: BTreeMap<SegmentId, Arc<Stored>>,
    /// When each shuffle was last fetched from.
    fetched: BTreeMap<(AppId, u64), Instant>,
    disks: Vec<DiskRecord>,
    /// The memory that `stored` takes.
    index: usize,
    next_segment: u64,
    next_file: u64,
    stopping: bool,
    stats: Stats,
}

/// What decides when data in memory is flushed.
#[derive(Clone, Copy)]
struct Unflushed {
    since: Instant,
    len: usize,
    footprint: usize,
    /// A disk is writing it.
    flushing: bool,
}

impl Store {
    /// An empty store over the disks of these names.
    pub fn new(settings: &Settings, budget: Budget, boot: BootId, pool: Arc<Pool>, disks: Vec<String>) -> Self {
        let state = State { disks: disks.into_iter().map(DiskRecord::new).collect(), ..State::default() };
        let (work, admission) = Default::default();
        let (lease, flush_after) = (settings.lease, settings.flush_after);
        Self { pool, work, admission, boot, budget, lease, flush_after, state: Mutex::new(state) }
    }

    /// Takes in a file of an earlier run, and starts its application's lease afresh.
    pub fn adopt(&self, disk: usize, name: FileName, len: u64, segments: Vec<Found>) {
        let mut state = self.state.lock();
        state.hear(name.replica.app);
        state.disks[disk].files.insert(name, File { len, appendable: false });
        state.disks[disk].used += len;
        for found in segments {
            state.next_segment = state.next_segment.max(found.header.number + 1);
            // A write that failed or hung may have left a copy, whole or not, besides the one that replaced it.
            let twin = state.stored.get(&(name.replica, found.header.number));
            if twin.is_none_or(|twin| twin.table.extents().len() < found.table.extents().len()) {
                state.record(&self.pool, disk, name, found);
            }
        }
    }

    /// Extends the lease of `app`.
    pub fn hear(&self, app: AppId) {
        self.state.lock().hear(app);
    }

    /// Extends the lease of the replica's application, and refuses if its shuffle is released.
    pub fn check_live(&self, replica: ReplicaId) -> Result<(), Refusal> {
        self.state.lock().check_live(replica)
    }

    /// Refuses if a push to `replica` would be.
    pub fn admit(&self, replica: ReplicaId) -> Result<(), Refusal> {
        self.state.lock().admit(replica, self.budget)
    }

    /// Makes `batch` readable.
    pub fn push(&self, replica: ReplicaId, batch: Batch) -> Result<(), Refusal> {
        let mut state = self.state.lock();
        state.admit(replica, self.budget)?;
        state.stats.pushes += 1;
        state.stats.pushed_bytes += batch.len() as u64;
        if batch.len() > 0 {
            let fresh = || (Vec::new(), Unflushed { since: Instant::now(), len: 0, footprint: 0, flushing: false });
            let (batches, size) = state.open.entry(replica).or_insert_with(fresh);
            size.len += batch.len();
            size.footprint += batch.footprint();
            batches.push(batch);
            if size.footprint >= self.budget.segment {
                state.seal(replica);
            }
        }
        drop(state);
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
    pub fn snapshot(&self, replica: ReplicaId) -> Result<u64, Refusal> {
        let mut state = self.state.lock();
        state.check_live(replica)?;
        state.seal(replica);
        state.fetched.insert((replica.app, replica.key.shuffle), Instant::now());
        Ok(state.next_segment)
    }

    /// The first segment of `replica` whose number is `from` or more.
    pub fn segment(&self, replica: ReplicaId, from: u64) -> Option<(u64, Segment)> {
        let state = self.state.lock();
        let range = (replica, from)..=(replica, u64::MAX);
        let sealed = state.sealed.range(range.clone()).next().map(|(id, held)| (id.1, Segment::Memory(held.0.clone())));
        let stored = state.stored.range(range).next().map(|(id, stored)| (id.1, Segment::Disk(stored.clone())));
        sealed.into_iter().chain(stored).min_by_key(|(number, _)| *number)
    }

    /// Extends the lease of `app`, and frees what `renew` releases.
    pub fn renew(&self, app: AppId, renew: Renew) {
        let mut state = self.state.lock();
        if state.hear(app).apply(renew) {
            state.sweep(app);
            self.wake_all();
        }
    }

    /// Gives every lease back `pause`, a time in which the worker could hear nobody.
    pub fn excuse(&self, pause: Duration) {
        for lease in self.state.lock().leases.values_mut() {
            lease.heard = (lease.heard + pause).min(Instant::now());
        }
    }

    /// Frees the data of applications whose leases had lapsed by `now`.
    pub fn expire(&self, now: Instant) {
        let mut state = self.state.lock();
        let lapsed: Vec<_> = state.leases.extract_if(.., |_, lease| now - lease.heard >= self.lease).collect();
        for (app, _) in lapsed {
            if state.sweep(app) {
                tracing::warn!("application {app} was silent for its lease of {:?}: deleted its data", self.lease);
                self.wake_all();
            }
        }
    }

    /// Refuses all further pushes, and has everything flushed.
    pub fn stop(&self) {
        self.state.lock().stopping = true;
        self.wake_all();
    }

    /// Adds to the counts.
    pub fn count(&self, add: impl FnOnce(&mut Stats)) {
        add(&mut self.state.lock().stats);
    }

    /// The counts, and the state now.
    pub fn stats(&self) -> Stats {
        let state = self.state.lock();
        let disk = |disk: &DiskRecord| DiskStats { name: disk.name.clone(), state: disk.state, used: disk.used };
        Stats {
            applications: state.leases.values().filter(|lease| !lease.stopped).count() as u64,
            waiting_pushes: self.pool.waiting() as u64,
            memory_used: self.pool.used() as u64,
            unflushed_bytes: state.unflushed_bytes(),
            disks: state.disks.iter().map(disk).collect(),
            ..state.stats.clone()
        }
    }

    fn wake_all(&self) {
        self.work.notify_waiters();
        self.admission.notify_waiters();
    }
}

impl State {
    fn hear(&mut self, app: AppId) -> &mut Lease {
        let lease = self.leases.entry(app).or_insert_with(Lease::new);
        if !lease.stopped {
            lease.heard = Instant::now();
        }
        lease
    }

    fn check_live(&mut self, ReplicaId { app, key }: ReplicaId) -> Result<(), Refusal> {
        let reason = match self.hear(app) {
            lease if lease.stopped => "the application has stopped",
            lease if lease.is_released(key.shuffle) => "the shuffle is released",
            _ => return Ok(()),
        };
        Err(Refusal::new(RefusalCode::Released, reason))
    }

    fn admit(&mut self, replica: ReplicaId, budget: Budget) -> Result<(), Refusal> {
        self.check_live(replica)?;
        let reason = if self.stopping {
            "the worker is stopping".into()
        } else if !self.can_write() {
            let disks = self.disks.iter().map(|disk| match disk.state {
                DiskState::Full => format!("{} is full", disk.name),
                DiskState::Hung => format!("{} does not answer", disk.name),
                _ => format!("{} has failed", disk.name),
            });
            format!("the worker has no writable disk: {}", disks.collect::<Vec<_>>().join(", "))
        } else if self.index > budget.index {
            "the index of the worker's files has filled its share of --memory".into()
        } else {
            return Ok(());
        };
        Err(Refusal::new(RefusalCode::Unavailable, reason))
    }

    fn can_write(&self) -> bool {
        self.disks.iter().any(|disk| disk.state == DiskState::Writable)
    }

    /// Seals the open batches of `replica`, if it has any, and returns their segment's number.
    fn seal(&mut self, replica: ReplicaId) -> Option<u64> {
        let (batches, size) = self.open.remove(&replica)?;
        let number = self.next_segment;
        self.next_segment += 1;
        self.sealed.insert((replica, number), (resident::seal(batches), size));
        Some(number)
    }

    /// All data in memory: its replica, its segment's number if it is sealed, and its size.
    fn unflushed(&self) -> impl Iterator<Item = (ReplicaId, Option<u64>, &Unflushed)> {
        let sealed = self.sealed.iter().map(|(&(replica, number), (_, size))| (replica, Some(number), size));
        sealed.chain(self.open.iter().map(|(&replica, (_, size))| (replica, None, size)))
    }

    fn unflushed_bytes(&self) -> u64 {
        self.unflushed().map(|(.., size)| size.len as u64).sum()
    }

    fn record(&mut self, pool: &Arc<Pool>, disk: usize, file: FileName, Found { header, table }: Found) {
        let footprint = Stored::footprint(&table);
        let stored = Stored { disk, file, header, table, reported: false.into(), _index: pool.charge(footprint) };
        let replaced = self.stored.insert((header.replica, header.number), Arc::new(stored));
        self.index = self.index + footprint - replaced.map_or(0, |stored| Stored::footprint(&stored.table));
    }

    /// Drops the released shuffles of `app`, or all of them if it has no lease. Returns whether there were any.
    fn sweep(&mut self, app: AppId) -> bool {
        let lease = self.leases.get(&app);
        let gone = |shuffle| lease.is_none_or(|lease| lease.is_released(shuffle));
        let first = ReplicaId { app, ..ReplicaId::default() };
        let mut last = first;
        (last.key.shuffle, last.key.slot, last.key.epoch) = (u64::MAX, u32::MAX, u32::MAX);
        let segments = (first, 0)..=(last, u64::MAX);
        let mut found = self.open.extract_if(first..=last, |replica, _| gone(replica.key.shuffle)).count();
        found += self.sealed.extract_if(segments.clone(), |id, _| gone(id.0.key.shuffle)).count();
        for (_, stored) in self.stored.extract_if(segments, |id, _| gone(id.0.key.shuffle)) {
            self.index -= Stored::footprint(&stored.table);
        }
        self.fetched.extract_if((app, 0)..=(app, u64::MAX), |id, _| gone(id.1)).for_each(drop);
        let names = FileName::first(first)..=FileName { replica: last, boot: BootId(u64::MAX), serial: u64::MAX };
        for disk in &mut self.disks {
            for (name, file) in disk.files.extract_if(names.clone(), |name, _| gone(name.replica.key.shuffle)) {
                disk.doomed.push((name, file.len));
                found += 1;
            }
        }
        found > 0
    }
}
