//! The records that wait to be encoded. They stay in the pages they came in; only pointers to them are sorted.

use std::ops::Range;

use faro_format::PartitionId;
use faro_format::page::{self, MAX_PIECE};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::MAX_RECORD;
use crate::prefetch::{LINE, prefetch};

const OFFSET_BITS: u32 = 19;
const MAX_PAGE_LEN: usize = 8 << OFFSET_BITS;
const MAX_PAGES: usize = 1 << (31 - OFFSET_BITS);

/// How many cache lines ahead of the entry being read are on their way, and at most how much of each entry.
const PREFETCH_LINES: usize = 64;
const PREFETCH_BYTES: usize = 512;

/// What [`Buffer::gather`] found.
pub struct Gathered {
    /// The records' bytes, with four more each for a length.
    pub raw: usize,
    /// It is one piece of a longer record.
    pub piece: bool,
    /// That record goes on in the next block.
    pub continues: bool,
}

/// Where an entry lies: its page, its offset in words, and whether it is a piece of a longer record.
#[derive(Clone, Copy, Default)]
struct Pointer(u32);

impl Pointer {
    const PIECE: u32 = 1 << 31;

    fn is_piece(self) -> bool {
        self.0 & Self::PIECE != 0
    }

    fn page(self) -> usize {
        ((self.0 & !Self::PIECE) >> OFFSET_BITS) as usize
    }

    fn offset(self) -> usize {
        (self.0 as usize % (1 << OFFSET_BITS)) * 8
    }
}

/// The record whose next piece is still to come.
struct Unfinished {
    partition: u32,
    len: usize,
    hash: u64,
}

pub struct Buffer {
    partitions: u32,
    pages: Vec<Vec<u8>>,
    page_memory: usize,
    /// The partition of each entry, and where it is, in order of arrival.
    arrivals: Vec<(u32, Pointer)>,
    /// Once sorted, the entries by partition, and where each partition's end.
    sorted: Vec<Pointer>,
    ends: Vec<u32>,
    mean_entry: usize,
    /// Pages that came while the others were being sent.
    late: Vec<Vec<u8>>,
    unfinished: Option<Unfinished>,
    records: u64,
    digest: Option<u64>,
}

impl Buffer {
    pub fn new(partitions: u32, digest: bool) -> Self {
        Self {
            partitions,
            pages: Vec::new(),
            page_memory: 0,
            arrivals: Vec::new(),
            sorted: Vec::new(),
            ends: Vec::new(),
            mean_entry: 0,
            late: Vec::new(),
            unfinished: None,
            records: 0,
            digest: digest.then_some(0),
        }
    }

    /// Checks and indexes a page. After an error the buffer is of no more use.
    pub fn push(&mut self, page: Vec<u8>) -> Result<(), String> {
        let number = if self.is_sorted() { self.late.len() } else { self.pages.len() };
        if number >= MAX_PAGES || page.len() > MAX_PAGE_LEN {
            return Err(format!("over {MAX_PAGES} pages came with no room made, or one is over {MAX_PAGE_LEN} bytes"));
        }
        let mut offset = 0;
        for entry in page::entries(&page) {
            if entry.tag >= self.partitions {
                return Err(format!(
                    "a record is for partition {}, but there are {}",
                    entry.tag as i32, self.partitions
                ));
            }
            let mut pointer = Pointer((number << OFFSET_BITS | (offset / 8)) as u32);
            if entry.continues || self.unfinished.is_some() || entry.bytes.len() > MAX_PIECE {
                self.count_piece(entry)?;
                pointer.0 |= Pointer::PIECE;
            } else {
                self.records += 1;
                if let Some(digest) = &mut self.digest {
                    *digest = digest.wrapping_add(xxh3_64_with_seed(entry.bytes, entry.tag.into()));
                }
            }
            self.arrivals.push((entry.tag, pointer));
            offset += page::entry_size(entry.bytes.len());
        }
        if offset < page.len() {
            return Err("a page ends inside an entry".into());
        }
        if offset > 0 {
            self.page_memory += page.capacity();
            if self.is_sorted() { &mut self.late } else { &mut self.pages }.push(page);
        }
        Ok(())
    }

    #[cold]
    fn count_piece(&mut self, entry: page::Entry<'_>) -> Result<(), String> {
        let first = Unfinished { partition: entry.tag, len: 0, hash: entry.tag.into() };
        let mut record = self.unfinished.take().unwrap_or(first);
        record.len += entry.bytes.len();
        if record.partition != entry.tag || entry.bytes.len() > MAX_PIECE {
            return Err(format!("a record's pieces must go to one partition, and be at most {MAX_PIECE} bytes each"));
        }
        if record.len > MAX_RECORD {
            return Err(format!("a record is over the limit of {MAX_RECORD} bytes"));
        }
        if self.digest.is_some() {
            record.hash = xxh3_64_with_seed(entry.bytes, record.hash);
        }
        if entry.continues {
            self.unfinished = Some(record);
        } else {
            self.records += 1;
            self.digest = self.digest.map(|digest| digest.wrapping_add(record.hash));
        }
        Ok(())
    }

    /// Orders the entries by partition, keeping their order within each. A counting sort: two passes, no comparisons.
    pub fn sort(&mut self) {
        self.ends.resize(self.partitions as usize + 1, 0);
        for &(partition, _) in &self.arrivals {
            self.ends[partition as usize + 1] += 1;
        }
        for index in 1..self.ends.len() {
            self.ends[index] += self.ends[index - 1];
        }
        self.sorted.resize(self.arrivals.len(), Pointer::default());
        self.mean_entry = self.pages.iter().map(Vec::len).sum::<usize>() / self.sorted.len().max(1);
        for (partition, pointer) in self.arrivals.drain(..) {
            let end = &mut self.ends[partition as usize];
            self.sorted[*end as usize] = pointer;
            *end += 1;
        }
    }

    /// Whether a flush is under way: [`Self::sort`] was called, and [`Self::clear`] not yet.
    pub fn is_sorted(&self) -> bool {
        !self.ends.is_empty()
    }

    /// Where the entries of `partition` are in the sorted order.
    pub fn positions(&self, partition: PartitionId) -> Range<usize> {
        let index = partition.0 as usize;
        index.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[index] as usize
    }

    /// Puts in `records` the first entries at `positions` that make one block: a piece alone, or whole records of up to
    /// `limit` page bytes.
    pub fn gather<'a>(&'a self, positions: Range<usize>, limit: usize, records: &mut Vec<&'a [u8]>) -> Gathered {
        records.clear();
        records.reserve(positions.len().min(limit / page::ENTRY_HEADER));
        // Sorted entries lie all over the buffer, so each is asked for well before it is read. That runs on into the
        // next partition, which matters when each has only a few.
        let reach = self.mean_entry.clamp(page::ENTRY_HEADER, PREFETCH_BYTES);
        let mut ahead = self.sorted.iter().skip(positions.start + PREFETCH_LINES / reach.div_ceil(LINE));
        let (mut size, mut raw) = (0, 0);
        for &pointer in &self.sorted[positions] {
            if let Some(ahead) = ahead.next() {
                prefetch(self.pages[ahead.page()].as_ptr().wrapping_add(ahead.offset()), reach);
            }
            let entry =
                page::first_entry(&self.pages[pointer.page()][pointer.offset()..]).expect("checked when pushed");
            size += page::entry_size(entry.bytes.len());
            if (size > limit || pointer.is_piece()) && !records.is_empty() {
                break;
            }
            records.push(entry.bytes);
            raw += 4 + entry.bytes.len();
            if pointer.is_piece() {
                return Gathered { raw, piece: true, continues: entry.continues };
            }
        }
        Gathered { raw, piece: false, continues: false }
    }

    /// Drops the sorted entries.
    pub fn clear(&mut self) {
        self.pages = std::mem::take(&mut self.late);
        self.page_memory = self.pages.iter().map(Vec::capacity).sum();
        self.sorted.clear();
        self.ends.clear();
    }

    /// Gives back the index's spare memory.
    pub fn shrink(&mut self) {
        self.arrivals.shrink_to_fit();
        self.sorted.shrink_to_fit();
    }

    /// Whether entries have come since the last [`Self::sort`].
    pub fn has_arrivals(&self) -> bool {
        !self.arrivals.is_empty()
    }

    /// The bytes that the entries hold now, and will need to be sorted.
    pub fn memory(&self) -> usize {
        self.page_memory + self.arrivals.len() * (size_of::<(u32, Pointer)>() + size_of::<Pointer>())
    }

    pub fn is_out_of_pages(&self) -> bool {
        self.pages.len() >= MAX_PAGES - 1
    }

    pub fn is_inside_record(&self) -> bool {
        self.unfinished.is_some()
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn digest(&self) -> u64 {
        self.digest.unwrap_or(0)
    }
}
