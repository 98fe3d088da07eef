//! Reading ahead, for shuffles whose blocks are so small that asking for one costs more than its bytes.
//!
//! When a process's readers move through the partitions in short strides, each takes the next partitions of a map along
//! with its own and leaves them on the shelf for those that follow. An attempt's output never changes, so nothing on
//! the shelf goes stale. It has a fixed budget, and anything on it may be dropped at any time.

use std::ops::Range;

use bytes::Bytes;
use faro_format::{AttemptId, block};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Piece;
use crate::ShuffleSpec;

/// The shelf takes this part of the process's native memory, up to a limit.
const SHARE: usize = 16;
const LARGEST_SHELF: usize = 64 << 20;

/// How many shuffles can be read ahead at once without displacing each other.
const SHUFFLES: usize = 3;

/// The most to take of one map: about what can be moved in the time that one more request would take.
const MOST_BYTES: usize = 32 << 10;
const MOST_PARTITIONS: u64 = 128;

/// Reading ahead must promise to save this many requests.
const LEAST_SAVED: u64 = 4;

/// How far a reader may read of each map, for the sake of the readers that follow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// The partition before which to stop. If that is not past the reader's own, it reads no more than it needs.
    pub end: u32,
    /// The most bytes of one map, the reader's own included.
    pub bytes: usize,
}

/// How this process has been reading one shuffle.
#[derive(Default)]
pub(super) struct Stride(Mutex<History>);

#[derive(Default)]
struct History {
    start: u32,
    partitions: u64,
    bytes: u64,
}

impl Stride {
    /// Notes that so many `partitions` of a map took `bytes`.
    pub fn note(&self, partitions: usize, bytes: u64) {
        let mut history = self.0.lock();
        history.partitions += partitions as u64;
        history.bytes += bytes;
    }

    /// The reach of a new reader of `partitions`.
    pub fn reach(&self, spec: &ShuffleSpec, partitions: Range<u32>, shelf: &Shelf) -> Reach {
        let mut history = self.0.lock();
        let stride = u64::from(std::mem::replace(&mut history.start, partitions.start).abs_diff(partitions.start));
        let bytes = (shelf.budget / SHUFFLES / spec.maps.max(1) as usize).min(MOST_BYTES);
        // With room to spare and ending on round numbers, so that all maps run out together and few readers wait.
        let fitting = (bytes as u64 * 2 / 3 * history.partitions / history.bytes.max(1)).min(MOST_PARTITIONS);
        let ahead = fitting.checked_ilog2().map_or(0, |power| 1 << power);
        if stride == 0 || ahead < LEAST_SAVED * stride.max(partitions.len() as u64) {
            return Reach::default();
        }
        let end = partitions.start + ahead as u32;
        Reach { end: spec.partitions.min(end - end % (ahead as u32 / 2)), bytes }
    }
}

/// Verified blocks of some consecutive partitions of one attempt.
struct Span {
    first: u32,
    /// Where each partition begins in the bytes, and where the last ends.
    offsets: Vec<u32>,
    bytes: Bytes,
    remote: bool,
}

impl Span {
    fn memory(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + size_of_val(self.offsets.as_slice())
    }
}

/// The last span that was read of each attempt, by its shuffle's nonce.
pub(super) struct Shelf {
    budget: usize,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    spans: FxHashMap<(u64, AttemptId), Span>,
    memory: usize,
}

impl Shelf {
    pub fn new(native_memory: usize) -> Self {
        Self { budget: (native_memory / SHARE).min(LARGEST_SHELF), stock: Mutex::default() }
    }

    /// Keeps a piece that is all of its partitions' blocks, each intact. One that is not what it says is left out.
    pub fn put(&self, nonce: u64, piece: &Piece) {
        let Range { start: first, end } = piece.partitions;
        if piece.bytes.len() > self.budget / SHUFFLES || u64::from(end - first) > MOST_PARTITIONS {
            return;
        }
        let (mut offsets, mut offset) = (Vec::with_capacity((end - first + 1) as usize), 0);
        for block in block::blocks(&piece.bytes).flatten() {
            let partition = block.header.partition.0;
            if !piece.partitions.contains(&partition) {
                return;
            }
            offsets.resize(offsets.len().max((partition - first + 1) as usize), offset);
            offset += block.bytes.len() as u32;
        }
        offsets.resize((end - first + 1) as usize, offset);
        let span = Span { first, offsets, bytes: piece.bytes.clone(), remote: piece.remote };
        let stock = &mut *self.stock.lock();
        if stock.memory + span.memory() > self.budget {
            *stock = Stock::default();
        }
        stock.memory += span.memory();
        stock.memory -= stock.spans.insert((nonce, piece.attempt), span).map_or(0, |old| old.memory());
    }

    /// What it has of some attempts' partitions. It gives all of an attempt's, or none.
    pub fn get(&self, nonce: u64, wanted: impl Iterator<Item = (AttemptId, Range<u32>)>) -> Vec<Piece> {
        let stock = self.stock.lock();
        let find = |(attempt, partitions): (AttemptId, Range<u32>)| {
            let span = stock.spans.get(&(nonce, attempt))?;
            let offset =
                |partition: u32| span.offsets.get(partition.checked_sub(span.first)? as usize).map(|at| *at as usize);
            let bytes = span.bytes.slice(offset(partitions.start)?..offset(partitions.end)?);
            Some(Piece { attempt, partitions, bytes, last: true, remote: span.remote })
        };
        wanted.filter_map(find).collect()
    }

    pub fn forget(&self, nonce: u64) {
        let Stock { spans, memory } = &mut *self.stock.lock();
        *memory -= spans.extract_if(|(of, _), _| *of == nonce).map(|(_, span)| span.memory()).sum::<usize>();
    }
}
