//! Each disk's flusher: it writes segments, deletes released files, and decides whether the disk takes data.
//!
//! A flusher waits only for its own disk, so a sick disk holds up nothing else. A segment leaves memory only after
//! its write has succeeded.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use tokio::time::{Instant, timeout};

use crate::disk::watchdog::{self, BRISK, PATIENT, Progress, Watched};
use crate::disk::{Access, Disk, Lane};
use crate::segment::Found;
use crate::store::{FileName, Flush, Store};
use crate::{DiskState, Settings, recover};

/// How often a disk is examined.
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// How often an idle flusher looks for data that has aged or been read.
const NAP: Duration = Duration::from_millis(250);

/// A disk with less room than this is full.
const LEAST_ROOM: u64 = 1 << 20;

/// The most that one call frees.
const DELETE_STEP: u64 = 256 << 20;

/// What is written to find out whether a disk has recovered.
const PROBE_FILE: &str = "worker.probe";

/// How much of a disk the worker may use.
#[derive(Clone, Copy)]
struct Limits {
    reserve: Option<u64>,
    cap: Option<u64>,
}

impl Limits {
    /// Fails as a full disk does, unless `disk`, of which the worker has `used` some, has room for `len` more.
    /// Returns all the room that it has.
    fn check(self, disk: &dyn Disk, used: u64, len: u64) -> io::Result<u64> {
        let space = disk.space()?;
        let reserve = self.reserve.unwrap_or((space.total / 20).min(1 << 30));
        let free = space.free.saturating_sub(reserve);
        let reason = match self.cap {
            Some(cap) if used + len > cap => format!("it has reached its cap of {}", ByteSize(cap)),
            _ if free < len => {
                format!("{} is free, and its reserve is {}", ByteSize(space.free), ByteSize(reserve))
            }
            cap => return Ok(cap.map_or(free, |cap| free.min(cap - used))),
        };
        Err(io::Error::new(ErrorKind::StorageFull, reason))
    }
}

/// The writer of one disk.
#[derive(Clone)]
pub struct Flusher {
    store: Arc<Store>,
    index: usize,
    disk: Arc<Watched>,
    limits: Limits,
    nap: Duration,
}

impl Flusher {
    /// The flusher of `disk`, which the store knows by `index`.
    pub fn new(settings: &Settings, store: Arc<Store>, index: usize, disk: Arc<Watched>) -> Self {
        let limits = Limits { reserve: settings.disk_reserve, cap: settings.disk_cap };
        Self { store, index, disk, limits, nap: settings.flush_after.clamp(Duration::from_millis(10), NAP) }
    }

    /// Works until dropped.
    pub async fn run(self) {
        let (mut checked, mut can_delete) = (Instant::now(), true);
        loop {
            if self.disk.is_hung() {
                self.report(Err(watchdog::hung()));
                self.disk.until_hung(false).await;
            }
            let work = self.store.work.notified();
            let check = checked.elapsed() >= CHECK_EVERY;
            if can_delete || check {
                can_delete = self.delete().await;
            }
            if check {
                self.check().await;
                checked = Instant::now();
            }
            match self.store.next_flush(self.index) {
                Some(flush) => self.flush(flush).await,
                None => {
                    timeout(self.nap, work).await.ok();
                    self.store.wake(self.index);
                }
            }
        }
    }

    /// Finds out whether the disk takes data. One that did not must have room for what is waiting, and pass a write.
    pub async fn check(&self) {
        let ((state, used), limits) = (self.store.disk(self.index), self.limits());
        let sick = state != DiskState::Writable;
        let room = if sick { self.store.largest_unflushed().max(LEAST_ROOM) } else { LEAST_ROOM };
        let check = move |disk: &dyn Disk, _: &Progress| {
            let free = limits.check(disk, used, room)?;
            if sick {
                let file = disk.open(PROBE_FILE, Access::Create)?;
                let written = file.write(0, 4096, &mut [&[0; 4096][..]].into_iter()).and_then(|()| file.sync());
                written.and(disk.remove(PROBE_FILE))?;
            }
            Ok(free)
        };
        let free = self.disk.run(Lane::Write, if sick { PATIENT } else { BRISK }, check).await;
        self.report(free.map(|free| self.store.set_ceiling(self.index, used + free)));
    }

    /// Deletes what is released, and makes all that this run wrote survive a power cut. A hung disk has `patience` to
    /// answer.
    pub async fn finish(&self, patience: Duration) -> io::Result<()> {
        if !self.disk.is_hung() {
            self.delete().await;
        }
        let files = self.store.written(self.index);
        if files.is_empty() {
            return Ok(());
        }
        timeout(patience, self.disk.until_hung(false)).await.map_err(|_| watchdog::hung())?;
        let sync = move |disk: &dyn Disk, progress: &Progress| {
            for file in files {
                ignore_missing(disk.open(&file.to_string(), Access::Write).and_then(|file| file.sync()))?;
                progress.step();
            }
            ignore_missing(recover::sync_id(disk))?;
            disk.sync()
        };
        self.disk.run(Lane::Write, PATIENT, sync).await
    }

    /// A stopping worker has none: what it acknowledged would be lost, and is no more than its memory.
    fn limits(&self) -> Limits {
        if self.store.is_stopping() { Limits { reserve: Some(0), cap: None } } else { self.limits }
    }

    async fn flush(&self, flush: Flush) {
        let (limits, used, job) = (self.limits(), self.store.disk(self.index).1, flush.clone());
        let written =
            self.disk.run(Lane::Write, BRISK, move |disk, progress| write(disk, progress, &job, limits, used));
        let written = written.await.map_err(|error| self.report(Err(error))).ok();
        self.store.flushed(self.index, flush, written);
    }

    /// Returns whether every doomed file is gone.
    async fn delete(&self) -> bool {
        let doomed = self.store.doomed(self.index);
        if doomed.is_empty() {
            return true;
        }
        let mut files = doomed.clone();
        let delete = move |disk: &dyn Disk, progress: &Progress| {
            files.retain(|&(name, len): &(FileName, u64)| {
                ignore_missing(remove(disk, progress, &name.to_string(), len)).is_err()
            });
            Ok(files)
        };
        let total = |files: &[(_, u64)]| files.iter().map(|file| file.1).sum::<u64>();
        let left = self.disk.run(Lane::Write, BRISK, delete).await.unwrap_or_else(|_| doomed.clone());
        let done = left.is_empty();
        self.store.deleted(self.index, total(&doomed) - total(&left), left);
        done
    }

    fn report(&self, outcome: io::Result<()>) {
        let (state, what) = match outcome.as_ref().map_err(io::Error::kind) {
            Ok(()) => (DiskState::Writable, ""),
            Err(ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => (DiskState::Full, "is full"),
            Err(ErrorKind::TimedOut) => (DiskState::Hung, "is hung"),
            Err(_) => (DiskState::Failed, "has failed"),
        };
        if self.store.set_disk(self.index, state) {
            let name = self.disk.name();
            match outcome {
                Ok(()) => tracing::info!("the disk {name} has recovered, and takes data again"),
                Err(error) => tracing::warn!("the disk {name} {what} ({error}): it takes no data until it recovers"),
            }
        }
    }
}

fn write(disk: &dyn Disk, progress: &Progress, flush: &Flush, limits: Limits, used: u64) -> io::Result<Found> {
    let (found, head) = flush.segment.encode(flush.file.replica, flush.number, flush.position);
    let len = found.header.end() - flush.position;
    limits.check(disk, used, len)?;
    let file = disk.open(&flush.file.to_string(), if flush.position == 0 { Access::Create } else { Access::Write })?;
    let parts = head.iter().map(Vec::as_slice).chain(flush.segment.slices(0..found.header.blocks_len));
    let written = file.write(flush.position, len, &mut parts.inspect(|_| progress.step()));
    if written.is_err() {
        // This only frees the space: nothing is appended to the file again, and a restart ignores a torn tail.
        file.truncate(flush.position).ok();
    }
    written.map(|()| found)
}

/// Deletes a file of `len` bytes, a long one in steps that the watchdog can see.
fn remove(disk: &dyn Disk, progress: &Progress, name: &str, len: u64) -> io::Result<()> {
    for steps_left in (1..=len / DELETE_STEP).rev() {
        disk.open(name, Access::Write).and_then(|file| file.truncate(steps_left * DELETE_STEP)).ok();
        progress.step();
    }
    let removed = disk.remove(name);
    progress.step();
    removed
}

fn ignore_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
