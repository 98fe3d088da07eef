//! A sorter's records in memory. They stay where they were put, and only their entries are sorted.
//!
//! It can say what an insertion will allocate before it does. Locations rise in order of arrival, which makes the sort
//! stable. With a combiner, a hash index folds each small value into the one that its key already has.

use hashbrown::HashTable;

use super::{Rules, hash};
use crate::prefetch::prefetch;
use crate::records::record::{self, Record, Span};

/// A new chunk is an eighth of those before it, within these bounds, or just the record that needs it.
const SMALLEST_CHUNK: usize = 16 << 10;
const LARGEST_CHUNK: usize = 1 << 20;

const FEWEST_ENTRIES: usize = 512;

/// Combining in place copies the value, so one that keeps growing would take quadratic time. A longer one is left for
/// the sorted output to combine.
const LONGEST_COMBINED: usize = 256;

/// How many records ahead of the one being read are on their way to the cache, and how much of each.
const PREFETCH_RECORDS: usize = 16;
const PREFETCH_BYTES: usize = 128;

/// A key's prefix, the record's chunk and its offset there, as one number so that comparing takes no branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u128);

impl Entry {
    fn new(prefix: u64, location: u64) -> Self {
        Self(u128::from(prefix) << 64 | u128::from(location))
    }

    fn prefix(self) -> u64 {
        (self.0 >> 64) as u64
    }

    fn chunk(self) -> usize {
        (self.0 >> 32) as u32 as usize
    }

    fn offset(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Half of a key's hash, and the position of its latest entry.
#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    entry: u32,
}

fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[derive(Default)]
struct Arena {
    chunks: Vec<Vec<u8>>,
    memory: usize,
}

impl Arena {
    /// The chunk that `size` more bytes would add, if any.
    #[inline]
    fn growth(&self, size: usize) -> usize {
        match self.chunks.last() {
            Some(last) if last.capacity() - last.len() >= size => 0,
            _ => (self.memory / 8).next_power_of_two().clamp(SMALLEST_CHUNK, LARGEST_CHUNK).max(size),
        }
    }

    /// Stores a record of `size` bytes, and returns its location.
    #[inline]
    fn push(&mut self, record: Record<'_>, size: usize) -> u64 {
        if let growth @ 1.. = self.growth(size) {
            self.chunks.push(Vec::with_capacity(growth));
            self.memory += growth;
        }
        let last = self.chunks.len() - 1;
        let offset = self.chunks[last].len();
        record::put(record, &mut self.chunks[last]);
        (last as u64) << 32 | offset as u64
    }

    #[inline]
    fn span(&self, entry: Entry) -> Span {
        Span::parse(&self.chunks[entry.chunk()], entry.offset()).expect("an entry points at a record")
    }

    #[inline]
    fn get(&self, entry: Entry) -> Record<'_> {
        self.span(entry).of(&self.chunks[entry.chunk()])
    }
}

#[derive(Default)]
pub struct Table {
    arena: Arena,
    entries: Vec<Entry>,
    index: HashTable<Slot>,
    combined: Vec<u8>,
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether the entries could not grow again and still be counted in a [`Slot`].
    pub fn is_out_of_entries(&self) -> bool {
        self.entries.len() >= 1 << 31
    }

    pub fn memory(&self) -> usize {
        self.arena.memory + self.entries.capacity() * size_of::<Entry>() + self.index.allocation_size()
    }

    /// The most memory that it would hold while taking a record of `size` bytes, if that is more than it holds now.
    #[inline]
    pub fn memory_to_take(&self, size: usize, rules: &Rules) -> Option<usize> {
        let combines = rules.combiner.is_some();
        let mut growth = self.arena.growth(if combines { size + LONGEST_COMBINED + 1 } else { size });
        if self.entries.len() == self.entries.capacity() {
            growth += (self.entries.len() + self.more_entries()) * size_of::<Entry>();
        }
        if combines && self.index.len() == self.index.capacity() {
            growth += 2 * self.index.allocation_size();
        }
        (growth > 0).then(|| self.memory() + growth)
    }

    #[inline]
    pub fn insert(&mut self, record: Record<'_>, size: usize, rules: &Rules) {
        if rules.combiner.is_some() && self.combine(record, rules) {
            return;
        }
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve_exact(self.more_entries());
        }
        self.entries.push(Entry::new(rules.prefix(record.0), self.arena.push(record, size)));
    }

    fn more_entries(&self) -> usize {
        (self.entries.len() / 2).max(FEWEST_ENTRIES)
    }

    /// Folds the value into its key's latest entry if it can. If not, indexes the entry that is about to be added.
    fn combine(&mut self, (key, value): Record<'_>, rules: &Rules) -> bool {
        let Self { arena, entries, index, combined } = self;
        let next = Slot { hash: hash(key) as u32, entry: entries.len() as u32 };
        let is_key = |slot: &Slot| slot.hash == next.hash && arena.get(entries[slot.entry as usize]).0 == key;
        let Some(slot) = index.find_mut(widen(next.hash), is_key) else {
            index.insert_unique(widen(next.hash), next, |slot| widen(slot.hash));
            return false;
        };
        let entry = &mut entries[slot.entry as usize];
        let span = arena.span(*entry);
        let held = &mut arena.chunks[entry.chunk()][span.value..span.end];
        let Some(combiner) = rules.combiner.as_ref().filter(|_| held.len() <= LONGEST_COMBINED) else {
            *slot = next;
            return false;
        };
        (*held).clone_into(combined);
        combiner.combine(key, combined, value);
        if combined.len() == held.len() {
            held.copy_from_slice(combined);
        } else {
            let record = (key, &combined[..]);
            *entry = Entry::new(entry.prefix(), arena.push(record, record::size(record)));
        }
        if combined.capacity() > SMALLEST_CHUNK {
            *combined = Vec::new();
        }
        true
    }

    pub fn sort(self, rules: &Rules) -> SortedTable {
        let Self { arena, mut entries, .. } = self;
        entries.sort_unstable();
        for tied in entries.chunk_by_mut(|a, b| a.prefix() == b.prefix()).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by(|a, b| rules.compare(arena.get(*a).0, arena.get(*b).0).then(a.cmp(b)));
        }
        SortedTable { arena, entries, taken: 0 }
    }
}

pub struct SortedTable {
    arena: Arena,
    entries: Vec<Entry>,
    taken: usize,
}

impl SortedTable {
    #[inline]
    pub fn advance(&mut self) -> bool {
        if let Some(ahead) = self.entries.get(self.taken + PREFETCH_RECORDS) {
            prefetch(self.arena.chunks[ahead.chunk()].as_ptr().wrapping_add(ahead.offset()), PREFETCH_BYTES);
        }
        let more = self.taken < self.entries.len();
        self.taken += usize::from(more);
        more
    }

    #[inline]
    pub fn current(&self) -> Record<'_> {
        self.arena.get(self.entries[self.taken - 1])
    }
}
