//! Answers fetches. The cursor holds all of a read's state, so the worker keeps nothing between them.
//!
//! A chunk comes from consecutive segments that are all in memory or all on one disk. It therefore needs at most one
//! buffer, from a pool that neither pushes nor other disks can take.

mod directories;
mod disk;
mod memory;
mod payload;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::{Buf, BufMut};
use faro_format::BootId;
use faro_format::block::{MAX_BATCH, MAX_BLOCK};
use faro_net::message::{Chunk, Fetch};
use tokio::time::Instant;

use crate::disk::watchdog::{self, BRISK, Progress, Watched};
use crate::disk::{Disk, Lane, READERS};
use crate::guest::Guest;
use crate::pool::Pool;
use crate::refusal::{Cause, Refused};
use crate::segment::resident::Resident;
use crate::segment::{ReplicaId, Selection};
use crate::settings::Budget;
use crate::share::Turns;
use crate::store::{Segment, Store, Stored};
use directories::Directories;
pub use payload::Payload;

/// The most segments that one chunk draws on.
const MAX_SEGMENTS: usize = 256;

/// The reads that a disk is given at once. The spare ones keep its threads busy while turns change hands.
const READ_TURNS: usize = 2 * READERS;

/// What a read of one more segment costs a disk, as the bytes that it could have read instead.
const SEEK: usize = 64 << 10;

/// An offset in a segment.
#[derive(Clone, Copy)]
struct Place {
    segment: u64,
    offset: u32,
}

/// How far a read has come.
#[derive(Clone, Copy)]
struct Cursor {
    /// A crash loses segments and their numbers are used again, so a cursor is good for one run.
    boot: BootId,
    next: Place,
    /// Segments from this number on were sealed after the read began.
    end: u64,
}

impl Cursor {
    const LEN: usize = 28;

    fn parse(mut bytes: &[u8]) -> Option<Self> {
        (bytes.len() == Self::LEN).then(|| Self {
            boot: BootId(bytes.get_u64_le()),
            next: Place { segment: bytes.get_u64_le(), offset: bytes.get_u32_le() },
            end: bytes.get_u64_le(),
        })
    }

    fn to_bytes(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(Self::LEN);
        out.put_u64_le(self.boot.0);
        out.put_u64_le(self.next.segment);
        out.put_u32_le(self.next.offset);
        out.put_u64_le(self.end);
        out
    }
}

/// The segments that one chunk draws on, each with the place to start from.
#[derive(Default)]
struct Plan {
    memory: Vec<(Place, Arc<Resident>)>,
    disk: Vec<(Place, Arc<Stored>)>,
    /// No more than this many of their bytes are wanted.
    bound: usize,
    /// Where the read goes on after them.
    rest: Option<Place>,
}

struct Source {
    disk: Arc<Watched>,
    buffers: Arc<Pool>,
    turns: Arc<Turns>,
    directories: Arc<Directories>,
}

/// The fetch service.
pub struct Fetcher {
    store: Arc<Store>,
    boot: BootId,
    /// The longest chunk that needs a buffer.
    buffered: usize,
    /// For gathering small runs that are in memory.
    buffers: Arc<Pool>,
    disks: Vec<Source>,
}

impl Fetcher {
    /// Serves `store`, whose disks are `disks`.
    pub fn new(store: Arc<Store>, boot: BootId, budget: Budget, disks: &[Arc<Watched>]) -> io::Result<Self> {
        let source = |disk: &Arc<Watched>| {
            let directories = Arc::new(Directories::new(budget.directories));
            Ok(Source {
                disk: disk.clone(),
                buffers: Pool::new(budget.fetch)?,
                turns: Turns::new(READ_TURNS),
                directories,
            })
        };
        let disks = disks.iter().map(source).collect::<io::Result<_>>()?;
        Ok(Self { store, boot, buffered: budget.fetch / 4, buffers: Pool::new(budget.fetch)?, disks })
    }

    /// The pools of its buffers.
    pub fn pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        self.disks.iter().map(|source| &source.buffers).chain([&self.buffers])
    }

    /// The next chunk of `fetch`.
    pub async fn fetch(&self, guest: &Guest, fetch: &Fetch) -> Result<(Chunk, Payload), Refused> {
        let (replica, began) = (ReplicaId { app: guest.party.app, key: fetch.key }, Instant::now());
        let cursor = self.cursor(guest, replica, &fetch.cursor)?;
        let wanted = Selection { partitions: fetch.partitions.range(), maps: fetch.maps.range() };
        let limit = (fetch.max_bytes as usize).clamp(1, MAX_BATCH);
        let plan = self.plan(replica, cursor, &wanted, limit);
        let (rest, from_disk) = (plan.rest, !plan.disk.is_empty());
        let read = if from_disk {
            self.read_disk(guest, fetch.key.shuffle, plan, wanted, limit.min(self.buffered)).await
        } else {
            Ok(memory::read(&guest.party, &plan.memory, &wanted, limit, self.buffered, &self.buffers).await)
        };
        // A release meanwhile takes segments away, and what is left must not pass for all there is.
        self.store.check_live(guest, fetch.key.shuffle)?;
        let (payload, stopped) = read?;
        self.store.served(replica.app, fetch.key.shuffle, payload.remaining() as u64, from_disk, began);
        Ok((Chunk { cursor: stopped.or(rest).map(|next| Cursor { next, ..cursor }.to_bytes()) }, payload))
    }

    fn cursor(&self, guest: &Guest, replica: ReplicaId, bytes: &[u8]) -> Result<Cursor, Refused> {
        if bytes.is_empty() {
            let end = self.store.snapshot(guest, replica)?;
            return Ok(Cursor { boot: self.boot, next: Place { segment: 0, offset: 0 }, end });
        }
        let refused = match Cursor::parse(bytes) {
            Some(cursor) if cursor.boot == self.boot => return Ok(cursor),
            Some(_) => Cause::Stale.because("the worker has restarted since this read began"),
            None => Cause::Invalid.because("the cursor is not one that a worker gave"),
        };
        self.store.greet(guest).and(Err(refused))
    }

    fn plan(&self, replica: ReplicaId, cursor: Cursor, wanted: &Selection, limit: usize) -> Plan {
        let (mut plan, mut from) = (Plan::default(), cursor.next.segment);
        while let Some((number, segment)) = self.store.segment(replica, from).filter(|found| found.0 < cursor.end) {
            from = number + 1;
            let place = if number == cursor.next.segment { cursor.next } else { Place { segment: number, offset: 0 } };
            let bound = match &segment {
                Segment::Memory(resident) => resident.table().bound(wanted, place.offset),
                Segment::Disk(stored) => stored.table.bound(wanted, place.offset),
            };
            if bound == 0 {
                continue;
            }
            // A narrow range of maps may want little of what the bound counts, so the plan looks well past the limit.
            let room = plan.bound / 64 < limit && plan.memory.len() + plan.disk.len() < MAX_SEGMENTS;
            match segment {
                Segment::Memory(resident) if room && plan.disk.is_empty() => plan.memory.push((place, resident)),
                Segment::Disk(stored)
                    if room && plan.memory.is_empty() && plan.disk.last().is_none_or(|it| it.1.disk == stored.disk) =>
                {
                    plan.disk.push((place, stored));
                }
                _ => return Plan { rest: Some(place), ..plan },
            }
            plan.bound += bound;
        }
        plan
    }

    async fn read_disk(
        &self,
        guest: &Guest,
        shuffle: u64,
        plan: Plan,
        wanted: Selection,
        limit: usize,
    ) -> Result<(Payload, Option<Place>), Refused> {
        let Source { disk, buffers, turns, directories } = &self.disks[plan.disk[0].1.disk];
        let read = async {
            let buffer = buffers.request(&guest.party, plan.bound.min(limit.max(MAX_BLOCK))).await;
            let turn = turns.take(&guest.party, buffer.len() + plan.disk.len() * SEEK).await;
            let reader = disk::Reader::new(buffer, wanted, limit, directories.clone());
            let job = move |disk: &dyn Disk, progress: &Progress| {
                let _turn = turn;
                reader.read(disk, progress, &plan.disk)
            };
            disk.run(Lane::Read, BRISK, job).await
        };
        let read = tokio::select! {
            biased;
            () = disk.until_hung(true) => Err(watchdog::hung()),
            read = read => read,
        };
        let unavailable = |error| format!("the worker cannot read its disk {}: {error}", disk.name());
        let read = read.map_err(|error| Cause::Unreadable.because(unavailable(error)))?;
        self.store.count(|stats| stats.disk_reads += read.reads);
        for (stored, at) in read.damage {
            // The file of a released shuffle is missing for a good reason.
            self.store.check_live(guest, shuffle)?;
            if !stored.reported.swap(true, Relaxed) {
                let (disk, file) = (disk.name(), stored.file);
                tracing::warn!("{disk}/{file} is corrupt or cut short at byte {at}: serving what is intact");
                self.store.count(|stats| stats.damaged_segments += 1);
            }
        }
        Ok((read.payload, read.stopped))
    }
}
