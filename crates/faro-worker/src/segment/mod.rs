//! Segments: sealed batches of one replica, ordered for reading.
//!
//! A *run* is the blocks of one batch for one partition. A segment lays its runs end to end, stably sorted by
//! partition and then map, and the runs of one partition are an *extent*. Offsets count bytes of that order from the
//! segment's first block, and mean the same in memory and on disk. A segment never changes.
//!
//! The parsers are public for tools and fuzzers. They take any bytes, never panic, and allocate no more than a small
//! multiple of their input.

mod format;
pub(crate) mod resident;
mod scan;

use std::ops::Range;

use faro_format::AppId;
use faro_net::message::ReplicaKey;

pub use format::{Directory, FormatError, HEADER_LEN, Header, MAX_SEGMENT, VERSION};
pub use scan::{Found, Scan, ScanError, scan};

pub use crate::store::FileName;

/// A replica, among those of all applications.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplicaId {
    /// Whose it is.
    pub app: AppId,
    /// Which of that application's.
    pub key: ReplicaKey,
}

/// The blocks that a fetch asks for.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub partitions: Range<u64>,
    pub maps: Range<u64>,
}

/// The runs of one partition in one segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The partition.
    pub partition: u32,
    /// The map of the first run.
    pub min_map: u32,
    /// The map of the last run.
    pub max_map: u32,
    /// Where its blocks end, and the next extent's begin.
    pub end: u32,
    /// Where its run directory ends among the segment's directories. Zero until the segment is encoded.
    pub directory_end: u32,
}

/// A segment's extents, in ascending order of partition. None is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table(Box<[Extent]>);

impl Table {
    /// The extents.
    pub fn extents(&self) -> &[Extent] {
        &self.0
    }

    /// Where the blocks of extent `index` are.
    pub fn blocks(&self, index: usize) -> Range<u32> {
        self.before(index).end..self.0[index].end
    }

    /// Where the run directory of extent `index` is, among the segment's directories.
    pub fn directory(&self, index: usize) -> Range<u32> {
        self.before(index).directory_end..self.0[index].directory_end
    }

    fn before(&self, index: usize) -> Extent {
        index.checked_sub(1).map_or_else(Extent::default, |before| self.0[before])
    }

    /// The extents of `partitions` that end after the offset `from`.
    fn within(&self, partitions: &Range<u64>, from: u32) -> Range<usize> {
        let first =
            self.0.partition_point(|extent| u64::from(extent.partition) < partitions.start || extent.end <= from);
        first..self.0.partition_point(|extent| u64::from(extent.partition) < partitions.end).max(first)
    }

    /// A bound on the bytes that [`Table::select`] yields.
    pub(crate) fn bound(&self, wanted: &Selection, from: u32) -> usize {
        let within = self.within(&wanted.partitions, from);
        if within.is_empty() {
            0
        } else {
            (self.blocks(within.start).start.max(from)..self.0[within.end - 1].end).len()
        }
    }

    /// The wanted bytes from the offset `from` on, as each extent's index and range. For an extent that holds both
    /// wanted and unwanted maps, `cut` finds the range.
    pub(crate) fn select<'a>(
        &'a self,
        wanted: &'a Selection,
        from: u32,
        mut cut: impl FnMut(usize) -> Range<u32> + 'a,
    ) -> impl Iterator<Item = (usize, Range<u32>)> + 'a {
        self.within(&wanted.partitions, from).filter_map(move |index| {
            let (min, max) = (u64::from(self.0[index].min_map), u64::from(self.0[index].max_map));
            if max < wanted.maps.start || min >= wanted.maps.end {
                return None;
            }
            let range = if min >= wanted.maps.start && max < wanted.maps.end { self.blocks(index) } else { cut(index) };
            Some((index, range.start.max(from)..range.end)).filter(|(_, range)| !range.is_empty())
        })
    }
}
