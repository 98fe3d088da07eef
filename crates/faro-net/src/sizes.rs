//! A shuffle's size, out of what its workers say of their replicas.
//!
//! The copies of a slot's epoch hold the same data, so only the fullest counts. Epochs hold different data, and add up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::status::ReplicaStatus;

/// A shuffle's data, counted once. Empty partitions are left out of everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// How many partitions have data.
    pub count: u64,
    /// Their size as stored.
    pub bytes: u64,
    /// The size of their records before encoding, if it is known of all.
    pub raw_bytes: Option<u64>,
    /// The id and size of those that workers listed, largest first. There is at least one.
    pub partitions: Vec<(u32, u64)>,
    /// Workers listed only the largest and a sample of the rest.
    pub sampled: bool,
}

impl Sizes {
    /// `None` if no replica lists a partition.
    pub fn of<'a>(replicas: impl IntoIterator<Item = &'a ReplicaStatus>) -> Option<Self> {
        let mut fullest = BTreeMap::new();
        for replica in replicas {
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
        let mut partitions: Vec<_> = sizes.into_iter().collect();
        partitions.sort_by_key(|&(_, bytes)| Reverse(bytes));
        let raw = |replica: &&ReplicaStatus| (replica.raw_bytes > 0 || replica.bytes == 0).then_some(replica.raw_bytes);
        (!partitions.is_empty()).then(|| Self {
            count: counts.values().sum::<u64>().max(partitions.len() as u64),
            bytes: fullest.values().map(|replica| replica.bytes).sum(),
            raw_bytes: fullest.values().map(raw).sum(),
            sampled: fullest.values().any(|replica| replica.partition_count > replica.partitions.len() as u64),
            partitions,
        })
    }

    /// The median partition's size, which is an estimate if they are sampled.
    pub fn median(&self) -> u64 {
        self.partitions[self.partitions.len() / 2].1
    }
}
