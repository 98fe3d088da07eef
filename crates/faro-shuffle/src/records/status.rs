//! What a finished map attempt wrote, and the inputs that a reader makes of the winning attempts.
//!
//! Empty is declared: a map in a reader's range that has no status is an error, never a map without records.

use std::collections::BTreeMap;
use std::ops::{Bound, Range, RangeBounds};

use prost::Message;

use super::{Shuffle, SpillStats, pack, unpack};
use crate::{AttemptId, Error, ErrorKind, Input, MapIndex, MapOutput, PartitionId, Result};

const WHAT: &str = "a map's status";

/// The output of one attempt of a map. The engine keeps one for each map, the winner, and hands those to readers.
///
/// ```
/// # use faro_shuffle::*;
/// # let manager = ShuffleManager::local(std::env::temp_dir(), BoundedPool::new(64 << 20))?;
/// # let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(2)))?;
/// let mut writer = manager.writer(&shuffle, 0)?;
/// writer.write(b"key", b"value")?;
/// let bytes = writer.finish()?.to_bytes();
///
/// // In the driver, or in the process that runs a reducer:
/// let status = MapStatus::from_bytes(&bytes)?;
/// assert_eq!((status.map(), status.records(), status.sizes().count()), (0, 1, 1));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MapStatus(Wire);

#[derive(Clone, PartialEq, Message)]
struct Wire {
    #[prost(fixed64, tag = "1")]
    shuffle: u64,
    #[prost(uint32, tag = "2")]
    map: u32,
    #[prost(fixed64, tag = "3")]
    attempt: u64,
    /// Those that have records, ascending.
    #[prost(uint32, repeated, tag = "4")]
    partitions: Vec<u32>,
    #[prost(uint64, repeated, tag = "5")]
    sizes: Vec<u64>,
    #[prost(uint64, repeated, tag = "6")]
    counts: Vec<u64>,
    #[prost(uint64, tag = "7")]
    bytes: u64,
    #[prost(uint64, tag = "8")]
    spilled_runs: u64,
    #[prost(uint64, tag = "9")]
    spill_passes: u64,
    #[prost(uint64, tag = "10")]
    spilled_bytes: u64,
}

/// What a writer knows when it has finished.
pub(super) struct Written {
    pub output: MapOutput,
    /// The records of every partition.
    pub counts: Vec<u64>,
    pub spills: SpillStats,
}

impl MapStatus {
    pub(super) fn new(shuffle: &Shuffle, map: u32, attempt: AttemptId, written: Written) -> Self {
        let Written { output, mut counts, spills } = written;
        let (partitions, sizes) = (0..).zip(output.weights).filter(|&(_, size)| size > 0).unzip();
        let local = output.local.unwrap_or_default();
        counts.retain(|&count| count > 0);
        counts.shrink_to_fit();
        Self(Wire {
            shuffle: shuffle.token,
            map,
            attempt: attempt.0,
            partitions,
            sizes,
            counts,
            bytes: output.bytes,
            spilled_runs: spills.runs + local.spills,
            spill_passes: spills.passes,
            spilled_bytes: spills.bytes + local.spilled_bytes,
        })
    }

    /// The map's index.
    pub fn map(&self) -> u32 {
        self.0.map
    }

    /// The records that it stored, after combining.
    pub fn records(&self) -> u64 {
        self.0.counts.iter().sum()
    }

    /// The bytes of one copy, as stored.
    pub fn bytes(&self) -> u64 {
        self.0.bytes
    }

    /// Each partition that has records, with how many.
    pub fn counts(&self) -> impl Iterator<Item = (u32, u64)> {
        self.0.partitions.iter().copied().zip(self.0.counts.iter().copied())
    }

    /// Each partition that has records, with a size to plan by: its bytes as stored, or 45% of its raw bytes if more.
    pub fn sizes(&self) -> impl Iterator<Item = (u32, u64)> {
        self.0.partitions.iter().copied().zip(self.0.sizes.iter().copied())
    }

    /// What the writer spilled: to combine or order its records, and in the local store to gather its partitions.
    pub fn spills(&self) -> SpillStats {
        SpillStats { runs: self.0.spilled_runs, passes: self.0.spill_passes, bytes: self.0.spilled_bytes }
    }

    /// The status as checksummed bytes, for [`Self::from_bytes`] in another process. They hold no secret.
    pub fn to_bytes(&self) -> Vec<u8> {
        pack(WHAT, &self.0)
    }

    /// The status that [`Self::to_bytes`] made.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        unpack(WHAT, bytes).map(Self)
    }
}

/// The pairs that have records among `partitions` and `maps`, each of which must have one winner.
pub(super) fn inputs<'a>(
    shuffle: &Shuffle,
    partitions: impl RangeBounds<u32>,
    maps: impl RangeBounds<u32>,
    winners: impl IntoIterator<Item = &'a MapStatus>,
) -> Result<Vec<Input>> {
    let partitions = within("partitions", partitions, shuffle.partitions())?;
    let mut maps = within("maps", maps, shuffle.maps())?;
    let mut chosen = BTreeMap::new();
    for MapStatus(status) in winners {
        if status.shuffle != shuffle.token {
            return Err(misuse(format!("the status given for map {} is of another shuffle", status.map)));
        }
        if maps.contains(&status.map) && chosen.insert(status.map, status).is_some_and(|other| other != status) {
            return Err(misuse(format!("two attempts of map {} are given; choose one", status.map)));
        }
    }
    if let Some(map) = maps.find(|map| !chosen.contains_key(map)) {
        return Err(misuse(format!("no status is given for map {map}")));
    }
    let pairs = chosen.into_values().flat_map(|status| {
        let place = |bound| status.partitions.partition_point(|&partition| partition < bound);
        let (map, attempt) = (MapIndex(status.map), AttemptId(status.attempt));
        let wanted = status.partitions[place(partitions.start)..place(partitions.end)].iter();
        wanted.map(move |&partition| Input { map, attempt, partition: PartitionId(partition) })
    });
    Ok(pairs.collect())
}

fn within(what: &str, range: impl RangeBounds<u32>, count: u32) -> Result<Range<u32>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => count,
    };
    if start > end || end > count {
        return Err(misuse(format!("{start}..{end} is not a range of its {count} {what}")));
    }
    Ok(start..end)
}

fn misuse(cause: String) -> Error {
    Error::new(ErrorKind::Misuse, cause)
}
