//! The sizes of a shuffle's partitions, in a summary whose size does not grow with their number.

use faro_net::Sizes;
use faro_net::status::ReplicaStatus;
use serde::Serialize;

/// The most bars in the picture.
const COLUMNS: u32 = 400;

/// How many of the largest partitions are named.
const NAMED: usize = 5;

/// A shuffle's data, counted once, by partition. Empty partitions are left out of everything.
#[derive(Clone, Debug, Serialize)]
pub struct Partitions {
    /// How many have data.
    pub count: u64,
    /// Their size as stored.
    pub bytes: u64,
    /// The size of their records before encoding, if it is known of all.
    pub raw_bytes: Option<u64>,
    /// The median size.
    pub median: u64,
    /// The largest few, largest first.
    pub largest: Vec<Partition>,
    /// Workers listed only the largest and a sample of the rest, so `median` and `columns` are estimates.
    pub sampled: bool,
    /// How many neighbouring partitions a column stands for.
    pub column_width: u32,
    /// The picture: column `i` starts at partition `i * column_width`.
    pub columns: Vec<Column>,
}

/// One partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Partition {
    /// Its id.
    pub id: u32,
    /// Its size.
    pub bytes: u64,
}

/// The largest of some neighbouring partitions, if any has data. A mean would hide the one that matters.
pub type Column = Option<Partition>;

impl Partitions {
    /// `None` if no replica lists a partition.
    pub(super) fn new(replicas: &[&ReplicaStatus]) -> Option<Self> {
        let sizes = Sizes::of(replicas.iter().copied())?;
        let by_size: Vec<_> = sizes.partitions.iter().map(|&(id, bytes)| Partition { id, bytes }).collect();
        let last = by_size.iter().map(|partition| partition.id).max()?;
        let column_width = last / COLUMNS + 1;
        let mut columns = vec![None; (last / column_width) as usize + 1];
        for partition in &by_size {
            columns[(partition.id / column_width) as usize].get_or_insert(*partition);
        }
        Some(Self {
            count: sizes.count,
            bytes: sizes.bytes,
            raw_bytes: sizes.raw_bytes,
            median: sizes.median(),
            largest: by_size.iter().take(NAMED).copied().collect(),
            sampled: sizes.sampled,
            column_width,
            columns,
        })
    }
}
