//! The segments that are only in memory, in the orders in which they are flushed.
//!
//! A segment *waits* unless a disk is writing it, and exactly those that wait are in `by_age` and `by_size`. Only a
//! replica's last segment can be open.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use faro_format::AppId;
use tokio::time::Instant;

use super::{SegmentId, segments_of};
use crate::segment::ReplicaId;
use crate::segment::resident::{self, Batch, Resident};
use crate::share::{Party, Ranking, Shares};

/// Under pressure, a holder that has less than this fraction of the most is left in memory.
const SMALL: u64 = 4;

/// The most applications of one tenant that are weighed for one flush.
const RIVALS: usize = 32;

/// A segment in memory.
pub enum Form {
    /// It takes more batches.
    Open(Vec<Batch>),
    Sealed(Arc<Resident>),
}

struct Entry {
    form: Form,
    tenant: Arc<str>,
    since: Instant,
    len: u64,
    footprint: u64,
}

/// The footprint of what waits, in all and by part.
#[derive(Default)]
struct Waiting<K> {
    total: u64,
    parts: Ranking<K>,
}

#[derive(Default)]
pub struct Backlog {
    entries: BTreeMap<SegmentId, Entry>,
    bytes: u64,
    by_age: BTreeSet<(Instant, SegmentId)>,
    by_size: BTreeMap<AppId, Waiting<SegmentId>>,
    tenants: BTreeMap<Arc<str>, Waiting<AppId>>,
    shares: Shares,
}

impl Backlog {
    /// The size of all its blocks.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The open segment of `replica`.
    pub fn open(&self, replica: ReplicaId) -> Option<SegmentId> {
        let (&id, entry) = self.entries.range((replica, 0)..=(replica, u64::MAX)).next_back()?;
        matches!(entry.form, Form::Open(_)).then_some(id)
    }

    /// Adds `batch` to the segment `id`, which is open or new. Returns the footprint of that.
    pub fn add(&mut self, id: SegmentId, tenant: &Arc<str>, batch: Batch) -> u64 {
        self.set_waiting(id, false);
        let (form, since) = (Form::Open(Vec::new()), Instant::now());
        let entry =
            self.entries.entry(id).or_insert(Entry { form, tenant: tenant.clone(), since, len: 0, footprint: 0 });
        let Form::Open(batches) = &mut entry.form else { unreachable!("a sealed segment never changes") };
        self.bytes += batch.len() as u64;
        entry.len += batch.len() as u64;
        entry.footprint += batch.footprint() as u64;
        batches.push(batch);
        let footprint = entry.footprint;
        self.set_waiting(id, true);
        footprint
    }

    /// Seals the segment `id`, unless it is sealed.
    pub fn seal(&mut self, id: SegmentId) -> Option<Arc<Resident>> {
        let form = &mut self.entries.get_mut(&id)?.form;
        let sealed = match form {
            Form::Open(batches) => resident::seal(std::mem::take(batches)),
            Form::Sealed(sealed) => sealed.clone(),
        };
        *form = Form::Sealed(sealed.clone());
        Some(sealed)
    }

    /// The segments among `ids`.
    pub fn range(&self, ids: RangeInclusive<SegmentId>) -> impl Iterator<Item = (SegmentId, &Form)> {
        self.entries.range(ids).map(|(&id, entry)| (id, &entry.form))
    }

    /// Drops the segments among `ids`.
    pub fn remove(&mut self, ids: RangeInclusive<SegmentId>) {
        while let Some((&id, entry)) = self.entries.range(ids.clone()).next() {
            self.bytes -= entry.len;
            self.set_waiting(id, false);
            self.entries.remove(&id);
        }
        if self.entries.is_empty() {
            self.shares = Shares::default();
        }
    }

    /// Says whether the segment `id` waits for a disk.
    pub fn set_waiting(&mut self, id: SegmentId, waits: bool) {
        let Some(entry) = self.entries.get(&id) else { return };
        let aged = (entry.since, id);
        if !if waits { self.by_age.insert(aged) } else { self.by_age.remove(&aged) } {
            return;
        }
        let (from, to) = if waits { (0, entry.footprint) } else { (entry.footprint, 0) };
        let (from, to) = resize(&mut self.by_size, &id.0.app, id, from, to);
        resize(&mut self.tenants, &entry.tenant, id.0.app, from, to);
    }

    /// The segment that has waited longest, and since when.
    pub fn oldest(&self) -> Option<(Instant, SegmentId)> {
        self.by_age.first().copied()
    }

    /// A segment of this shuffle that waits.
    pub fn waiting_in(&self, app: AppId, shuffle: u64) -> Option<SegmentId> {
        let mut entries = self.entries.range(segments_of(app, &(shuffle..=shuffle)));
        entries.find(|&(&id, entry)| self.by_age.contains(&(entry.since, id))).map(|(&id, _)| id)
    }

    /// The footprint of the largest segment that waits.
    pub fn largest(&self) -> u64 {
        self.by_size.values().filter_map(|app| app.parts.largest().next()).max().map_or(0, |largest| largest.0)
    }

    /// The segment to flush because memory is short, which is charged to its application's share of the disks.
    ///
    /// Those that hold much take turns by the byte, each with its largest segment, for the longest extents.
    pub fn take_turn(&mut self) -> Option<SegmentId> {
        let most = self.tenants.values().map(|tenant| tenant.total).max()?;
        let rivals =
            self.tenants.iter().filter(|(_, tenant)| tenant.total >= most / SMALL).flat_map(|(name, tenant)| {
                let most = tenant.parts.largest().next().map_or(0, |largest| largest.0);
                let large = tenant.parts.largest().take(RIVALS).take_while(move |&(size, _)| size >= most / SMALL);
                large.map(|(_, app)| Party { tenant: name.clone(), app })
            });
        let party = rivals.min_by_key(|party| self.shares.rank(party))?;
        let (footprint, id) = self.by_size.get(&party.app)?.parts.largest().next()?;
        self.shares.charge(&party, footprint);
        Some(id)
    }
}

/// Changes the size of one `part` of `holder`. Returns the holder's total before and after.
fn resize<H: Clone + Ord, K: Copy + Default + Ord>(
    holders: &mut BTreeMap<H, Waiting<K>>,
    holder: &H,
    part: K,
    from: u64,
    to: u64,
) -> (u64, u64) {
    let waiting = holders.entry(holder.clone()).or_default();
    let (before, after) = (waiting.total, waiting.total + to - from);
    waiting.total = after;
    waiting.parts.resize(part, from, to);
    if after == 0 {
        holders.remove(holder);
    }
    (before, after)
}
