//! The sizes of a shuffle's partitions, in a summary whose size does not grow with their number.
//!
//! The copies of a slot's epoch hold the same data, so only the fullest counts. Epochs hold different data, and add up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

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
        let mut fullest = BTreeMap::new();
        for &replica in replicas {
            let kept = fullest.entry((replica.slot, replica.epoch)).or_insert(replica);
            if (replica.bytes, replica.raw_bytes) > (kept.bytes, kept.raw_bytes) {
                *kept = replica;
            }
        }
        let (mut sizes, mut counts) = (BTreeMap::<u32, u64>::new(), BTreeMap::<u32, u64>::new());
        for replica in fullest.values() {
            for (&id, &size) in replica.partitions.iter().zip(&replica.sizes) {
                *sizes.entry(id).or_default() += size;
            }
            let count = counts.entry(replica.slot).or_default();
            *count = replica.partition_count.max(*count);
        }

        let last = *sizes.last_key_value()?.0;
        let column_width = last / COLUMNS + 1;
        let mut columns = vec![None; (last / column_width) as usize + 1];
        let mut by_size: Vec<_> = sizes.into_iter().map(|(id, bytes)| Partition { id, bytes }).collect();
        by_size.sort_by_key(|partition| Reverse(partition.bytes));
        for partition in &by_size {
            columns[(partition.id / column_width) as usize].get_or_insert(*partition);
        }
        let raw = |replica: &&ReplicaStatus| (replica.raw_bytes > 0 || replica.bytes == 0).then_some(replica.raw_bytes);
        Some(Self {
            count: counts.values().sum::<u64>().max(by_size.len() as u64),
            bytes: fullest.values().map(|replica| replica.bytes).sum(),
            raw_bytes: fullest.values().map(raw).sum(),
            median: by_size[by_size.len() / 2].bytes,
            largest: by_size.iter().take(NAMED).copied().collect(),
            sampled: fullest.values().any(|replica| replica.partition_count > replica.partitions.len() as u64),
            column_width,
            columns,
        })
    }
}
