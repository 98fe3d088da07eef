//! What writers and readers ask of the place where a shuffle's blocks are kept.

use async_trait::async_trait;
use faro_format::block::Seed;
use faro_format::codec::Effort;
use faro_format::{PartitionId, SlotId};

use crate::{LocalOutput, Result};

/// One shuffle in either store.
pub(crate) trait Store: Send + Sync {
    /// How its partitions are dealt to slots.
    fn dealing(&self) -> Dealing;

    /// What its blocks' checksums are mixed with.
    fn seed(&self) -> Seed;
}

/// Blocks of one attempt for one slot, in order of partition.
pub(crate) struct Batch {
    pub slot: SlotId,
    pub blocks: Vec<u8>,
    /// The size of their records before encoding.
    pub raw_bytes: u64,
}

/// Takes one attempt's batches. Dropping it abandons those that are not yet stored.
#[async_trait]
pub(crate) trait Sink: Send {
    /// Begins to store a batch, after all earlier ones of its slot.
    fn send(&mut self, batch: Batch);

    /// Waits until at most `bytes` of batches are not yet stored. Safe to cancel.
    async fn settle(&mut self, bytes: usize) -> Result<()>;

    /// Stores the rest, after which the attempt can be read. Safe to cancel and to repeat, with the same
    /// [weights](crate::MapOutput::weights).
    async fn commit(&mut self, weights: &[u64]) -> Result<Option<LocalOutput>>;

    /// How hard it is worth trying for fewer bytes.
    fn effort(&self) -> Effort;

    /// The bytes of the batches that it holds, if it would rather hold them until the commit than store them sooner.
    fn kept(&self) -> Option<usize> {
        None
    }
}

/// Deals groups of consecutive partitions to slots in turn, so that one wave of reducers spreads over all slots while
/// a reader of a few neighbours needs only one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dealing {
    partitions: u32,
    slots: u32,
    group: u32,
}

impl Dealing {
    const LARGEST_GROUP: u32 = 8;
    const GROUPS_PER_SLOT: u32 = 32;

    pub fn new(partitions: u32, slots: u32) -> Self {
        Self { partitions, slots, group: (partitions / (slots * Self::GROUPS_PER_SLOT)).clamp(1, Self::LARGEST_GROUP) }
    }

    pub fn slots(self) -> u32 {
        self.slots
    }

    pub fn slot(self, partition: PartitionId) -> SlotId {
        SlotId(partition.0 / self.group % self.slots)
    }

    /// The partitions of `slot`, ascending.
    pub fn partitions(self, slot: SlotId) -> impl Iterator<Item = PartitionId> + Send {
        let starts = (slot.0 * self.group..self.partitions).step_by((self.group * self.slots) as usize);
        starts.flat_map(move |start| start..self.partitions.min(start + self.group)).map(PartitionId)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_partition_is_in_exactly_the_slot_that_it_is_dealt_to() {
        for (partitions, slots) in [(0, 1), (1, 1), (3, 3), (200, 3), (2001, 3), (100_000, 128)] {
            let dealing = Dealing::new(partitions, slots);
            let mut all = Vec::new();
            for slot in (0..slots).map(SlotId) {
                assert!(dealing.partitions(slot).all(|partition| dealing.slot(partition) == slot));
                assert!(dealing.partitions(slot).is_sorted());
                all.extend(dealing.partitions(slot).map(|partition| partition.0));
            }
            all.sort_unstable();
            assert!(all.into_iter().eq(0..partitions));
        }
    }
}
