//! Batches and segments in memory. Blocks stay where the socket put them: only an index is sorted.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use faro_format::block::{Seed, blocks};
use faro_format::checksum;
use rustc_hash::FxHashMap;

use super::{Directory, Extent, Found, Header, ReplicaId, Table};
use crate::pool::{Buffer, Charge, Pool};

/// The heap that a batch takes besides its runs.
const BATCH_OVERHEAD: usize = 256;

/// The heap that a run takes at the peak, while its batch's list and its segment's both exist.
const RUN_OVERHEAD: usize = size_of::<(u32, u32)>() + size_of::<Run>();

/// The partition of each run of a batch, and where in the batch it ends.
pub type Runs = Arc<[(u32, u32)]>;

/// A pushed batch whose blocks are all intact.
pub struct Batch {
    source: Source,
    runs: Runs,
}

struct Source {
    map: u32,
    bytes: Arc<Buffer>,
    _index: Charge,
}

impl Batch {
    /// Verifies the blocks that `map` pushed, and charges their index to `pool`.
    pub fn new(map: u32, bytes: Buffer, seed: Seed, pool: &Arc<Pool>) -> Result<Self, String> {
        let mut runs: Vec<(u32, u32)> = Vec::new();
        let mut end = 0;
        for block in blocks(&bytes) {
            let block = block.map_err(|error| format!("{error} at byte {end}"))?;
            if !block.is_intact(seed) {
                return Err(format!("the block at byte {end} fails its checksum"));
            }
            end += block.bytes.len() as u32;
            match runs.last_mut() {
                Some(run) if run.0 == block.header.partition.0 => run.1 = end,
                _ => runs.push((block.header.partition.0, end)),
            }
        }
        let index = pool.charge(BATCH_OVERHEAD + runs.len() * RUN_OVERHEAD);
        Ok(Self { source: Source { map, bytes: Arc::new(bytes), _index: index }, runs: runs.into() })
    }

    /// The length of its blocks.
    pub fn len(&self) -> usize {
        self.source.bytes.len()
    }

    /// Its runs.
    pub fn runs(&self) -> Runs {
        self.runs.clone()
    }

    /// The memory that it takes, index included.
    pub fn footprint(&self) -> usize {
        self.len() + BATCH_OVERHEAD + self.runs.len() * RUN_OVERHEAD
    }
}

/// A segment in memory. Its first user sorts it, so that sealing takes no time under the store's lock.
pub type Resident = LazyLock<Layout, Box<dyn FnOnce() -> Layout + Send>>;

/// The segment of `batches`, which are in order of arrival.
pub fn seal(batches: Vec<Batch>) -> Arc<Resident> {
    Arc::new(LazyLock::new(Box::new(move || Layout::new(batches))))
}

#[derive(Clone, Copy, Default)]
struct Run {
    source: u32,
    /// Where it begins in its source.
    at: u32,
    /// Where it begins in the segment.
    start: u32,
}

/// Where each byte of a segment is.
pub struct Layout {
    sources: Vec<Source>,
    /// In the segment's order, and then one more that marks its end.
    runs: Vec<Run>,
    table: Table,
}

impl Layout {
    /// A counting sort by partition, over batches that are sorted by map.
    fn new(mut batches: Vec<Batch>) -> Self {
        batches.sort_by_key(|batch| batch.source.map);
        // For each partition, first how many runs and bytes it has, and then where its next ones go.
        let mut places = FxHashMap::<u32, (Extent, u32, u32)>::default();
        for batch in &batches {
            let (map, mut at) = (batch.source.map, 0);
            for &(partition, end) in batch.runs.iter() {
                let first = || (Extent { partition, min_map: map, ..Extent::default() }, 0, 0);
                let (extent, runs, bytes) = places.entry(partition).or_insert_with(first);
                (extent.max_map, *runs, *bytes, at) = (map, *runs + 1, *bytes + (end - at), end);
            }
        }
        let mut ordered: Vec<_> = places.values_mut().collect();
        ordered.sort_unstable_by_key(|place| place.0.partition);
        let (mut total_runs, mut total_bytes) = (0, 0);
        let extents = ordered.into_iter().map(|(extent, runs, bytes)| {
            (*runs, *bytes, total_runs, total_bytes) =
                (total_runs, total_bytes, total_runs + *runs, total_bytes + *bytes);
            Extent { end: total_bytes, ..*extent }
        });
        let table = Table(extents.collect());
        let mut runs = vec![Run { start: total_bytes, ..Run::default() }; total_runs as usize + 1];
        for (source, batch) in (0..).zip(&batches) {
            let mut at = 0;
            for &(partition, end) in batch.runs.iter() {
                let (_, run, start) = places.get_mut(&partition).expect("every partition was counted");
                runs[*run as usize] = Run { source, at, start: *start };
                (*run, *start, at) = (*run + 1, *start + (end - at), end);
            }
        }
        Self { sources: batches.into_iter().map(|batch| batch.source).collect(), runs, table }
    }

    /// Its extents.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Where the runs of `maps` are in extent `index`.
    pub fn cut(&self, index: usize, maps: &Range<u64>) -> Range<u32> {
        let runs = self.runs_in(&self.table.blocks(index));
        let first_from = |map| {
            let before = self.runs[runs.clone()].partition_point(|run| u64::from(self.map(run)) < map);
            self.runs[runs.start + before].start
        };
        first_from(maps.start)..first_from(maps.end)
    }

    /// The block that holds the byte at `offset`.
    pub fn block_at(&self, offset: u32) -> Range<u32> {
        let run = self.runs_in(&(offset..offset + 1)).start;
        let (mut start, end) = (self.runs[run].start, self.runs[run + 1].start);
        for block in self.slices(start..end).flat_map(blocks).flatten() {
            let next = start + block.bytes.len() as u32;
            if next > offset {
                return start..next;
            }
            start = next;
        }
        start..end
    }

    /// The bytes of `range`, as a part of one batch for each run.
    pub fn pieces(&self, range: Range<u32>) -> impl ExactSizeIterator<Item = (&Arc<Buffer>, Range<usize>)> {
        self.runs_in(&range).map(move |index| {
            let run = self.runs[index];
            let (start, end) = (run.start.max(range.start), self.runs[index + 1].start.min(range.end));
            let in_source = |offset: u32| (run.at + (offset - run.start)) as usize;
            (&self.sources[run.source as usize].bytes, in_source(start)..in_source(end))
        })
    }

    /// The bytes of `range`, a run at a time.
    pub fn slices(&self, range: Range<u32>) -> impl Iterator<Item = &[u8]> {
        self.pieces(range).map(|(bytes, range)| &bytes[range])
    }

    /// Prepares the segment for `position` in a file. Returns it as a scan would find it, and the bytes that go
    /// before its blocks.
    pub fn encode(&self, replica: ReplicaId, number: u64, position: u64) -> (Found, [Vec<u8>; 3]) {
        let (mut table, mut directories) = (self.table.clone(), Vec::new());
        for (index, extent) in table.0.iter_mut().enumerate() {
            let runs = self.runs_in(&self.table.blocks(index));
            let pairs = self.runs[runs.start..=runs.end].windows(2);
            let runs = pairs.map(|pair| (self.map(&pair[0]), (pair[0].start..pair[1].start).len()));
            Directory::put(extent, runs, &mut directories);
            extent.directory_end = directories.len() as u32;
        }
        let table_bytes = table.to_bytes();
        let header = Header {
            replica,
            number,
            position,
            table_len: table_bytes.len() as u32,
            directories_len: directories.len() as u32,
            blocks_len: table.0.last().map_or(0, |extent| extent.end),
            table_checksum: checksum(&table_bytes),
        };
        (Found { header, table }, [header.to_bytes(), table_bytes, directories])
    }

    /// The runs that overlap `range`, which is within the segment and not empty.
    fn runs_in(&self, range: &Range<u32>) -> Range<usize> {
        let first = self.runs.partition_point(|run| run.start <= range.start) - 1;
        first..first + self.runs[first..].partition_point(|run| run.start < range.end)
    }

    fn map(&self, run: &Run) -> u32 {
        self.sources[run.source as usize].map
    }
}
