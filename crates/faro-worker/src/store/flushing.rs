//! The store's side of flushing: what goes to which disk next, and what follows from the outcome.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::ledger::Usage;
use super::{File, FileName, SegmentId, State, Store, Stored};
use crate::DiskState;
use crate::pool::Pressure;
use crate::segment::Found;
use crate::segment::resident::Resident;

/// A shuffle that was fetched from, but not for this long, has probably been read for the last time.
const SPENT_AFTER: Duration = Duration::from_secs(1);

/// A segment to append to a file.
#[derive(Clone)]
pub struct Flush {
    pub segment: Arc<Resident>,
    pub number: u64,
    pub file: FileName,
    /// The file's length. At zero it does not exist yet.
    pub position: u64,
    began: Instant,
}

impl Store {
    /// The next segment for `disk` to write, which it must answer with [`Store::flushed`]. With none, the disk counts
    /// as idle until [`Store::wake`].
    ///
    /// Data that has been read goes first, and under less pressure, since flushing the rest means reading it back. Of
    /// the idle disks, the one that holds least takes it.
    pub fn next_flush(&self, disk: usize) -> Option<Flush> {
        let state = &mut *self.state.lock();
        state.disks[disk].idle = true;
        let takers = state.disks.iter().enumerate().filter(|(_, it)| it.idle && it.state == DiskState::Writable);
        takers.min_by_key(|(_, it)| it.used).filter(|&(index, _)| index == disk)?;

        let (now, pressure) = (Instant::now(), if state.stopping { Pressure::High } else { self.pool.pressure() });
        let spent = if pressure == Pressure::None { None } else { state.spent(now) };
        let id = spent.or_else(|| match pressure {
            Pressure::High => state.backlog.take_turn(),
            _ => state.backlog.oldest().filter(|&(since, _)| now - since >= self.flush_after).map(|(_, id)| id),
        })?;
        let ((replica, number), segment) = (id, state.backlog.seal(id)?);
        state.backlog.set_waiting(id, false);

        let record = &mut state.disks[disk];
        record.idle = false;
        let mut files = record.files.range(FileName::first(replica)..).take_while(|(name, _)| name.replica == replica);
        let (file, position) =
            files.find(|(_, file)| file.appendable).map(|(&name, file)| (name, file.len)).unwrap_or_else(|| {
                state.next_file += 1;
                (FileName { replica, boot: self.boot, serial: state.next_file }, 0)
            });
        record.files.entry(file).or_insert(File { len: 0, appendable: true });
        // Another disk may have left the next segment to this one.
        self.work.notify_waiters();
        Some(Flush { segment, number, file, position, began: now })
    }

    /// Says that `disk` is no longer waiting for work.
    pub fn wake(&self, disk: usize) {
        self.state.lock().disks[disk].idle = false;
    }

    /// Takes the outcome of `flush`: the segment as it was written, or `None` if that failed and it needs another try.
    pub fn flushed(&self, disk: usize, flush: Flush, written: Option<Found>) {
        let state = &mut *self.state.lock();
        let (id, record) = ((flush.file.replica, flush.number), &mut state.disks[disk]);
        // A release during the write has doomed the file already.
        if let Some(file) = record.files.get_mut(&flush.file) {
            if let Some(found) = written {
                let len = found.header.end() - flush.position;
                file.len += len;
                record.used += len;
                state.stats.flushes += 1;
                state.stats.flushed_bytes += len;
                state.stats.flush_latency.add(flush.began.elapsed());
                let stored = Stored::new(&self.pool, disk, flush.file, found);
                let indexed = Usage { held: 0, ..stored.usage() };
                state.ledger.edit(id.0.app, |app| _ = app.swap(id.0.key, Usage::default(), indexed, Some(0)));
                state.stored.insert(id, Arc::new(stored));
                state.backlog.remove(id..=id);
            } else {
                file.appendable = false;
                if file.len == 0 {
                    record.files.remove(&flush.file);
                    record.doomed.push((flush.file, 0));
                }
                state.backlog.set_waiting(id, true);
            }
        }
        if state.ledger.usage.index > self.budget.index as u64 {
            self.admission.notify_waiters();
        }
        self.work.notify_waiters();
    }

    /// The state of `disk`, and the bytes on it.
    pub fn disk(&self, disk: usize) -> (DiskState, u64) {
        let record = &self.state.lock().disks[disk];
        (record.state, record.used)
    }

    /// Sets the state of `disk`. Returns whether that changed it.
    pub fn set_disk(&self, disk: usize, new: DiskState) -> bool {
        let changed = std::mem::replace(&mut self.state.lock().disks[disk].state, new) != new;
        if changed {
            self.wake_all();
        }
        changed
    }

    /// Says how many bytes `disk` may hold in all.
    pub fn set_ceiling(&self, disk: usize, ceiling: u64) {
        self.state.lock().disks[disk].ceiling = ceiling;
    }

    /// The files that `disk` is to delete, with their lengths. It must answer with [`Store::deleted`].
    pub fn doomed(&self, disk: usize) -> Vec<(FileName, u64)> {
        std::mem::take(&mut self.state.lock().disks[disk].doomed)
    }

    /// Says that `disk` freed this many bytes, and could not delete the files `left`.
    pub fn deleted(&self, disk: usize, freed: u64, left: Vec<(FileName, u64)>) {
        let record = &mut self.state.lock().disks[disk];
        record.used -= freed;
        record.doomed.extend(left);
    }

    /// The files on `disk` that this run wrote.
    pub fn written(&self, disk: usize) -> Vec<FileName> {
        self.state.lock().disks[disk].files.keys().copied().filter(|name| name.boot == self.boot).collect()
    }

    /// The length of the largest segment that is still to be flushed.
    pub fn largest_unflushed(&self) -> u64 {
        self.state.lock().backlog.largest()
    }

    /// The bytes that are still to be flushed, and whether any disk is writable.
    pub fn backlog(&self) -> (u64, bool) {
        let state = self.state.lock();
        (state.backlog.bytes(), state.can_write())
    }

    /// Whether [`Store::stop`] has been called.
    pub fn is_stopping(&self) -> bool {
        self.state.lock().stopping
    }
}

impl State {
    /// A waiting segment of the shuffle that was read longest ago, if that was probably for the last time.
    fn spent(&mut self, now: Instant) -> Option<SegmentId> {
        loop {
            let &(_, app, shuffle) = self.read.first().filter(|read| now - read.0 >= SPENT_AFTER)?;
            if let Some(id) = self.backlog.waiting_in(app, shuffle) {
                return Some(id);
            }
            self.read.pop_first();
        }
    }
}
