//! The sizes of a replica's partitions, added up from its indexes on request and outside the store's lock.

use std::cmp::Reverse;
use std::sync::Arc;

use faro_net::status::ReplicaStatus;
use rustc_hash::FxHashMap;

use super::Stored;
use crate::segment::resident::{Resident, Runs};

/// The index of some of a replica's blocks.
pub enum Part {
    Batch(Runs),
    Sealed(Arc<Resident>),
    Stored(Arc<Stored>),
}

/// `replica` with the sizes of up to `most` partitions. Of more, an eighth are the largest and the rest are spread
/// evenly over the others.
pub fn measure(replica: ReplicaStatus, parts: &[Part], most: usize) -> ReplicaStatus {
    let mut sizes = FxHashMap::<u32, u64>::default();
    for part in parts {
        let mut at = 0;
        let mut add =
            |partition, end| *sizes.entry(partition).or_default() += u64::from(end - std::mem::replace(&mut at, end));
        match part {
            Part::Batch(runs) => runs.iter().for_each(|&(partition, end)| add(partition, end)),
            Part::Sealed(sealed) => sealed.table().extents().iter().for_each(|it| add(it.partition, it.end)),
            Part::Stored(stored) => stored.table.extents().iter().for_each(|it| add(it.partition, it.end)),
        }
    }
    let mut sizes: Vec<_> = sizes.into_iter().collect();
    let partition_count = sizes.len() as u64;
    if sizes.len() > most {
        let largest = most.div_ceil(8);
        sizes.select_nth_unstable_by_key(largest, |&(partition, size)| (Reverse(size), partition));
        let (mut rest, sampled) = (sizes.split_off(largest), most - largest);
        rest.sort_unstable();
        sizes.extend((0..sampled).map(|step| rest[step * rest.len() / sampled]));
    }
    sizes.sort_unstable();
    let (partitions, sizes) = sizes.into_iter().unzip();
    ReplicaStatus { partition_count, partitions, sizes, ..replica }
}
