//! Orders and combines any number of records within a budget, for writers and readers alike.
//!
//! Records gather in a [`Table`]. When the pool grants no more, the table is sorted and spilled as a run, and in the
//! end the runs are merged. The sort is stable. At most two files are open, however many runs there are.

mod merge;
mod spill;
mod table;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::merge::Merge;
use self::spill::{Run, SpillFile};
use self::table::{SortedTable, Table};
use super::pool::Grant;
use super::record::{self, Record};
use super::{Canceller, Combiner, KeyOrder};
use crate::Result;

/// What a sorter uses even if it is granted nothing.
const FLOOR: usize = 256 << 10;

/// What a writer or a reader has had to put on disk for want of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpillStats {
    /// How many times its memory was emptied to disk.
    pub runs: u64,
    /// The passes over those runs before the final merge, for want of the memory to merge all at once.
    pub passes: u64,
    /// The bytes written, those of the passes included.
    pub bytes: u64,
}

/// How records are ordered and combined. With no order, equal keys are brought together by their hashes.
#[derive(Clone, Default)]
pub(super) struct Rules {
    pub order: Option<Arc<dyn KeyOrder>>,
    pub combiner: Option<Arc<dyn Combiner>>,
}

impl Rules {
    pub fn is_empty(&self) -> bool {
        self.order.is_none() && self.combiner.is_none()
    }

    #[inline]
    fn prefix(&self, key: &[u8]) -> u64 {
        self.order.as_ref().map_or_else(|| hash(key), |order| order.prefix(key))
    }

    /// Compares keys whose prefixes are equal. Keys that combine must be neighbours, even if the order ties others.
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let order = self.order.as_ref().map_or(Ordering::Equal, |order| order.compare(a, b));
        if self.combiner.is_some() { order.then_with(|| a.cmp(b)) } else { order }
    }
}

/// Seeded, because the keys of one partition share the high bits of their plain hash.
#[inline]
fn hash(key: &[u8]) -> u64 {
    xxh3_64_with_seed(key, 1)
}

/// After an error it is of no more use.
pub(super) struct Sorter {
    rules: Rules,
    table: Table,
    dir: Arc<Path>,
    file: Option<SpillFile>,
    runs: Vec<Run>,
    stats: SpillStats,
    spilled_records: u64,
    canceller: Canceller,
    grant: Grant,
}

impl Sorter {
    pub fn new(rules: Rules, grant: Grant, dir: Arc<Path>, canceller: Canceller) -> Self {
        let (table, runs, stats) = Default::default();
        Self { rules, table, dir, file: None, runs, stats, spilled_records: 0, canceller, grant }
    }

    #[inline]
    pub fn insert(&mut self, record: Record<'_>) -> Result<()> {
        let size = record::size(record);
        if let Some(needed) = self.table.memory_to_take(size, &self.rules) {
            self.make_room(needed, size)?;
        }
        self.table.insert(record, size, &self.rules);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted> {
        let source = if self.runs.is_empty() {
            Source::Table(std::mem::take(&mut self.table).sort(&self.rules))
        } else {
            self.spill()?;
            self.grant.grow(merge::memory(&self.runs).saturating_sub(self.grant.held()));
            while self.runs.len() > 2 && merge::memory(&self.runs) > self.budget() {
                self.merge_pass()?;
            }
            self.grant.shrink_to(merge::memory(&self.runs));
            Source::Merge(Merge::new(&self.runs, self.rules.clone())?)
        };
        let (records, Self { stats, spilled_records, grant, .. }) = (Combining::new(source, &self.rules), self);
        Ok(Sorted { records, stats, spilled_records, _grant: grant })
    }

    /// Gets `needed` bytes for the table, or empties it. An empty table takes any record, whatever the budget.
    #[cold]
    fn make_room(&mut self, needed: usize, size: usize) -> Result<()> {
        if !self.reserve(needed) && !self.table.is_empty() {
            self.spill()?;
            // Starting again from nothing is what lets consumers that came later have their share.
            self.grant.shrink_to(0);
            self.reserve(size);
        }
        Ok(())
    }

    /// Whether a table of `bytes`, and the frame through which it would be spilled, fit in what the pool grants.
    fn reserve(&mut self, bytes: usize) -> bool {
        let needed = bytes + spill::frame_size(bytes);
        if needed > self.grant.held() {
            self.grant.grow((needed + needed / 8).max(FLOOR) - self.grant.held());
        }
        needed <= self.budget() && !self.table.is_out_of_entries()
    }

    fn budget(&self) -> usize {
        self.grant.held().max(FLOOR)
    }

    fn spill(&mut self) -> Result<()> {
        let frame = spill::frame_size(self.table.memory());
        let sorted = std::mem::take(&mut self.table).sort(&self.rules);
        let run = self.write_run(Source::Table(sorted), frame)?;
        self.runs.push(run);
        self.stats.runs += 1;
        Ok(())
    }

    /// Merges neighbouring runs into a new file, as many at a time as fit, until those that are left fit all at once.
    fn merge_pass(&mut self) -> Result<()> {
        self.file = None;
        let (budget, runs) = (self.budget(), std::mem::take(&mut self.runs));
        let frame = spill::frame_size(budget);
        let mut rest = &runs[..];
        while !rest.is_empty() && merge::memory(&self.runs) + merge::memory(rest) > budget {
            let (group, later) = rest.split_at(merge::fan_in(rest, budget - frame));
            let run = self.write_run(Source::Merge(Merge::new(group, self.rules.clone())?), frame)?;
            self.runs.push(run);
            rest = later;
        }
        self.runs.extend_from_slice(rest);
        self.stats.passes += 1;
        Ok(())
    }

    fn write_run(&mut self, source: Source, frame: usize) -> Result<Run> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(SpillFile::create(self.dir.clone())?),
        };
        let mut records = Combining::new(source, &self.rules);
        let mut run = file.begin_run(frame, &self.canceller);
        while records.advance()? {
            run.push(records.current())?;
            self.spilled_records += 1;
        }
        let run = run.finish()?;
        self.stats.bytes += run.bytes();
        Ok(run)
    }
}

/// A sorter's output.
pub(super) struct Sorted {
    pub records: Combining,
    pub stats: SpillStats,
    /// Each as often as it was written.
    pub spilled_records: u64,
    _grant: Grant,
}

enum Source {
    Table(SortedTable),
    Merge(Merge),
}

impl Source {
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        match self {
            Self::Table(table) => Ok(table.advance()),
            Self::Merge(merge) => merge.advance(),
        }
    }

    #[inline]
    fn current(&self) -> Record<'_> {
        match self {
            Self::Table(table) => table.current(),
            Self::Merge(merge) => merge.current(),
        }
    }
}

/// Sorted records, with neighbours of one key combined if there is a combiner.
pub(super) struct Combining {
    source: Source,
    combiner: Option<Arc<dyn Combiner>>,
    key: Vec<u8>,
    value: Vec<u8>,
    /// The source stands at the first record of the next key.
    ahead: bool,
}

impl Combining {
    fn new(source: Source, rules: &Rules) -> Self {
        Self { source, combiner: rules.combiner.clone(), key: Vec::new(), value: Vec::new(), ahead: false }
    }

    /// Moves to the next record, and returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        let Some(combiner) = &self.combiner else { return self.source.advance() };
        if !(std::mem::take(&mut self.ahead) || self.source.advance()?) {
            return Ok(false);
        }
        let (key, value) = self.source.current();
        key.clone_into(&mut self.key);
        value.clone_into(&mut self.value);
        while self.source.advance()? {
            let (key, value) = self.source.current();
            if key != self.key {
                self.ahead = true;
                break;
            }
            combiner.combine(key, &mut self.value, value);
        }
        Ok(true)
    }

    /// The record that [`Self::advance`] moved to.
    #[inline]
    pub fn current(&self) -> Record<'_> {
        if self.combiner.is_some() { (&self.key, &self.value) } else { self.source.current() }
    }
}
