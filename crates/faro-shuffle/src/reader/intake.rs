//! Decides which of the blocks on offer are delivered, and knows what is still missing.
//!
//! It keeps one counter for each pair: the sequence of the block that it expects next. A block behind it is a
//! duplicate, one ahead of it must be asked for again, and one of an unknown pair is a losing attempt's. So blocks may
//! be offered from any copy, in any order and any number of times, and each is delivered once and in order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytes::Bytes;
use faro_format::block::{self, Block, Seed};
use faro_format::{AttemptId, MapIndex, PartitionId};
use rustc_hash::FxHashMap;
use tokio::sync::mpsc;

use super::{Delivery, Input, Item};
use crate::cipher::Opener;

/// Once the pieces of unfinished records hold this much, only the first of them grows. The others are put off, and
/// later fetched by name. Memory then holds about one large record, however many maps wrote one.
const UNFINISHED_BUDGET: usize = 16 << 20;

type Pair = (AttemptId, PartitionId);

struct Expected {
    map: MapIndex,
    sequence: u32,
}

/// Ranges that cover some pairs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Selection {
    pub partitions: Range<u64>,
    pub maps: Range<u64>,
}

pub(crate) struct Intake {
    /// The pairs whose last block has not come.
    open: FxHashMap<Pair, Expected>,
    unfinished: BTreeMap<Pair, Vec<Bytes>>,
    unfinished_bytes: usize,
    put_off: BTreeSet<Pair>,
    accepted: u64,
    opener: Option<Opener>,
    /// Where [`Self::offer`] delivers. The local store takes what [`Self::admit`] gives.
    deliveries: Option<mpsc::Sender<Delivery>>,
}

impl Intake {
    pub fn new(inputs: &[Input], opener: Option<Opener>, deliveries: Option<mpsc::Sender<Delivery>>) -> Self {
        let open =
            inputs.iter().map(|input| ((input.attempt, input.partition), Expected { map: input.map, sequence: 0 }));
        let (unfinished, put_off) = Default::default();
        Self { open: open.collect(), unfinished, unfinished_bytes: 0, put_off, accepted: 0, opener, deliveries }
    }

    /// Delivers the blocks of `chunk` that are due, waiting while the reader is behind. Returns whether all were intact.
    pub async fn offer(&mut self, chunk: &Bytes, seed: Seed) -> bool {
        let mut delivery = Delivery::default();
        let intact = self.admit(chunk, seed, &mut delivery);
        if let Some(deliveries) = self.deliveries.as_ref().filter(|_| delivery.blocks > 0) {
            // The reader is gone only when this task is being aborted.
            deliveries.send(delivery).await.ok();
        }
        intact
    }

    /// Adds the blocks of `chunk` that are due to `delivery`. Returns whether all were intact.
    pub fn admit(&mut self, chunk: &Bytes, seed: Seed, delivery: &mut Delivery) -> bool {
        let (mut intact, before) = (true, delivery.blocks);
        for block in block::blocks(chunk) {
            match block {
                Ok(block) if block.is_intact(seed) => intact &= self.consider(&block, chunk, delivery),
                _ => intact = false,
            }
        }
        self.accepted += delivery.blocks - before;
        intact
    }

    /// Returns false for a block that is due and does not decrypt.
    fn consider(&mut self, block: &Block<'_>, chunk: &Bytes, delivery: &mut Delivery) -> bool {
        let header = block.header;
        let pair = (header.attempt, header.partition);
        let Some(expected) = self.open.get_mut(&pair).filter(|expected| expected.sequence == header.sequence) else {
            return true;
        };
        let begun = self.unfinished.contains_key(&pair);
        if header.continues
            && self.unfinished_bytes >= UNFINISHED_BUDGET
            && self.unfinished.keys().next() != Some(&pair)
        {
            self.put_off.insert(pair);
            return true;
        }
        let payload = match &mut self.opener {
            Some(opener) => opener.open(&header, block.payload),
            None => Some(chunk.slice_ref(block.payload)),
        };
        let Some(payload) = payload else { return false };
        if header.continues || begun {
            self.put_off.remove(&pair);
            // A copy, so that a small piece does not keep its whole chunk alive.
            self.unfinished.entry(pair).or_default().push(Bytes::copy_from_slice(&payload));
            self.unfinished_bytes += payload.len();
            if !header.continues {
                let pieces = self.unfinished.remove(&pair).unwrap_or_default();
                self.unfinished_bytes -= pieces.iter().map(Bytes::len).sum::<usize>();
                delivery.items.push_back(Item::Pieces((expected.map, header.partition), pieces));
            }
        } else if !payload.is_empty() {
            delivery.items.push_back(Item::Block((expected.map, header.partition), payload));
        }
        expected.sequence += 1;
        delivery.blocks += 1;
        delivery.bytes += block.bytes.len() as u64;
        if header.last && !header.continues {
            self.open.remove(&pair);
        }
        true
    }

    pub fn is_complete(&self) -> bool {
        self.open.is_empty()
    }

    /// Whether it needs more of `pair`.
    pub fn is_open(&self, pair: Pair) -> bool {
        self.open.contains_key(&pair)
    }

    pub fn first_open(&self) -> Option<Pair> {
        self.open.keys().min().copied()
    }

    /// The map of each pair that it needs more of.
    pub fn open_maps(&self) -> impl Iterator<Item = MapIndex> {
        self.open.values().map(|expected| expected.map)
    }

    pub fn has_put_off(&self) -> bool {
        !self.put_off.is_empty()
    }

    /// How many blocks it has accepted.
    pub fn accepted(&self) -> u64 {
        self.accepted
    }

    /// What covers all the missing pairs, or `None` if the input is complete.
    pub fn missing(&self) -> Option<Selection> {
        cover(self.open.iter())
    }

    /// What to ask for after a first pass: one pair at a time while large records are put off, and then all the rest.
    pub fn missing_first(&self) -> Option<Selection> {
        match self.put_off.first() {
            Some(put_off) => {
                cover(self.open.get_key_value(self.unfinished.keys().next().unwrap_or(put_off)).into_iter())
            }
            None => self.missing(),
        }
    }

    /// What is missing, in words, or `None` if the input is complete.
    pub fn shortfall(&self) -> Option<String> {
        let ((attempt, partition), Expected { map, sequence }) = self.open.iter().min_by_key(|(pair, _)| **pair)?;
        let others = match self.open.len() - 1 {
            0 => String::new(),
            others => format!(", and {others} more map outputs are incomplete"),
        };
        Some(format!(
            "no copy is left of block {sequence} of partition {partition} from map {map} (attempt {attempt}){others}"
        ))
    }
}

/// The shortest range that covers both.
pub(crate) fn hull<T: Ord>(a: Range<T>, b: Range<T>) -> Range<T> {
    a.start.min(b.start)..a.end.max(b.end)
}

fn cover<'a>(pairs: impl Iterator<Item = (&'a Pair, &'a Expected)>) -> Option<Selection> {
    let one = |id: u32| u64::from(id)..u64::from(id) + 1;
    pairs
        .map(|((_, partition), expected)| Selection { partitions: one(partition.0), maps: one(expected.map.0) })
        .reduce(|a, b| Selection { partitions: hull(a.partitions, b.partitions), maps: hull(a.maps, b.maps) })
}
