//! The messages by which tasks keep and consult their master's ledger of finished attempts.
//!
//! Spark carries a status of each map to its reducers. Other engines say only which attempt won, so attempts declare to
//! the master which partitions they wrote, and readers ask it. Only a job's own jar speaks these, never a worker.

use roaring::RoaringBitmap;

use crate::frame::MAX_HEADER;

/// Every number in a [`Set`] is below this, so that the least compressible one still fits a frame's header.
pub const SET_LIMIT: u32 = 1 << 22;
const _: () = assert!(SET_LIMIT as usize / 8 <= MAX_HEADER / 2);

/// The most attempts that one request names.
pub const ATTEMPTS_AT_ONCE: usize = 1 << 14;

/// The most slots of one shuffle. More would spread it wider, but cut each map's output into smaller batches.
pub const MAX_SLOTS: u32 = 128;

/// The number by which a [`Set`] names one epoch of one slot. The first epochs of all slots make one run.
pub fn placement_number(slot: u32, epoch: u32) -> u32 {
    epoch * MAX_SLOTS + slot
}

/// A set of numbers, in the portable form of a Roaring bitmap.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Set {
    #[prost(bytes = "vec", tag = "1")]
    roaring: Vec<u8>,
}

impl Set {
    /// Encodes `numbers`, as runs where that is shorter.
    pub fn new(mut numbers: RoaringBitmap) -> Self {
        numbers.optimize();
        let mut roaring = Vec::with_capacity(numbers.serialized_size());
        numbers.serialize_into(&mut roaring).expect("a vector takes any bytes");
        Self { roaring }
    }

    /// The numbers, if they are well formed and all below `limit`.
    pub fn below(&self, limit: u32) -> Option<RoaringBitmap> {
        RoaringBitmap::deserialize_from(&self.roaring[..]).ok().filter(|numbers| numbers.max() < Some(limit))
    }
}

/// Says that all of an attempt's batches are stored.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Declare {
    /// The engine's id for the shuffle.
    #[prost(uint64, tag = "1")]
    pub shuffle: u64,
    /// The attempt.
    #[prost(uint64, tag = "2")]
    pub attempt: u64,
    /// Those for which it wrote a record.
    #[prost(message, required, tag = "3")]
    pub partitions: Set,
    /// The [`placement_number`]s of the epochs that took its batches.
    #[prost(message, required, tag = "4")]
    pub placements: Set,
}

/// Asks which pairs have data.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Consult {
    /// The engine's id for the shuffle.
    #[prost(uint64, tag = "1")]
    pub shuffle: u64,
    /// The pairs in question, which are numbered from zero in this order. They are at most [`SET_LIMIT`].
    #[prost(message, repeated, tag = "2")]
    pub stretches: Vec<Stretch>,
}

/// Neighbouring partitions of one attempt.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Stretch {
    /// The attempt.
    #[prost(uint64, tag = "1")]
    pub attempt: u64,
    /// The first partition.
    #[prost(uint32, tag = "2")]
    pub start: u32,
    /// How many.
    #[prost(uint32, tag = "3")]
    pub len: u32,
}

/// The answer to a [`Consult`].
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Declared {
    /// The numbers of the pairs that have data.
    #[prost(message, required, tag = "1")]
    pub pairs: Set,
    /// The attempts that never finished, or were withdrawn.
    #[prost(uint64, repeated, tag = "2")]
    pub unknown: Vec<u64>,
}

/// Says that a reader found no copy of some attempts' data.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Loss {
    /// The engine's id for the shuffle.
    #[prost(uint64, tag = "1")]
    pub shuffle: u64,
    /// The attempts.
    #[prost(uint64, repeated, tag = "2")]
    pub attempts: Vec<u64>,
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn a_set_comes_back_whole_and_is_small_when_it_is_full_or_empty() {
        for (step, most_bytes) in [(1, 1000), (2, MAX_HEADER * 3 / 5), (SET_LIMIT as usize, 30)] {
            let numbers: RoaringBitmap = (0..SET_LIMIT).step_by(step).collect();
            let set = Set::new(numbers.clone());
            assert!(set.encoded_len() < most_bytes, "{} bytes at a step of {step}", set.encoded_len());
            assert_eq!(set.below(SET_LIMIT), Some(numbers));
        }
        assert_eq!(Set::new(RoaringBitmap::new()).below(0), Some(RoaringBitmap::new()));
    }

    #[test]
    fn a_set_that_is_absent_cut_short_or_out_of_range_is_not_taken_for_an_empty_one() {
        let mut set = Set::new([3, 9].into());
        assert_eq!(set.below(9), None);
        while set.roaring.pop().is_some() {
            assert_eq!(set.below(10), None);
        }
    }
}
