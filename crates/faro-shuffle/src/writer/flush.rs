//! Turns a sorted buffer into batches of blocks, one batch at a time, and numbers each partition's blocks.

use std::iter::Peekable;
use std::ops::Range;

use faro_format::block::{Header, MAX_BATCH, MAX_BLOCK, Seed};
use faro_format::codec::{Effort, Encoder, Layout};
use faro_format::{AttemptId, PartitionId, SlotId};

use super::buffer::{Buffer, Gathered};
use crate::ShuffleHandle;
use crate::cipher::Sealer;
use crate::store::{Batch, Dealing};

/// The raw bytes of a full block: enough to spread the codec's overhead, and still inside a core's cache.
const BLOCK: usize = 128 << 10;

/// A batch is sent once it is this long, while it is still in the cache.
const BATCH: usize = 1 << 20;
const _: () = assert!(BATCH + MAX_BLOCK <= MAX_BATCH);

/// What has been sent of one partition.
#[derive(Clone, Copy, Default)]
struct Sent {
    blocks: u32,
    raw: u64,
    encoded: u64,
}

/// How far the flush under way has come.
struct Progress {
    /// It ends the attempt, so each partition's last block says so.
    last: bool,
    slots_done: u32,
    partitions: Peekable<Box<dyn Iterator<Item = PartitionId> + Send>>,
    /// Entries already sent of the next of those partitions.
    entries_done: usize,
}

pub struct Packer {
    dealing: Dealing,
    blocks: BlockWriter,
    progress: Option<Progress>,
    ended: bool,
}

struct BlockWriter {
    attempt: AttemptId,
    seed: Seed,
    sealer: Option<Sealer>,
    records: Encoder,
    pieces: Encoder,
    payload: Vec<u8>,
    sent: Vec<Sent>,
}

impl Packer {
    pub fn new(handle: &ShuffleHandle, dealing: Dealing, seed: Seed, attempt: AttemptId) -> Self {
        let spec = handle.spec;
        let blocks = BlockWriter {
            attempt,
            seed,
            sealer: handle.secret.as_ref().map(|secret| Sealer::new(secret, attempt)),
            records: Encoder::new(spec.layout),
            pieces: Encoder::new(Layout::Records),
            payload: Vec::new(),
            sent: vec![Sent::default(); spec.partitions as usize],
        };
        Self { dealing, blocks, progress: None, ended: false }
    }

    /// The next batch, or `None` once the buffer is empty and, if this is the `last` flush, every partition is ended.
    pub fn next_batch(&mut self, buffer: &mut Buffer, last: bool, effort: Effort) -> Option<Batch> {
        // Attempts begin at different slots, so that a wave of them does not visit the workers in step.
        let (dealing, first) = (self.dealing, self.blocks.attempt.0 % u64::from(self.dealing.slots()));
        let nth_slot = |done: u32| SlotId((first as u32 + done) % dealing.slots());
        let partitions =
            |done| (Box::new(dealing.partitions(nth_slot(done))) as Box<dyn Iterator<Item = _> + Send>).peekable();
        loop {
            let Some(progress) = &mut self.progress else {
                if self.ended || !(last || buffer.has_arrivals()) {
                    return None;
                }
                buffer.sort();
                self.progress = Some(Progress { last, slots_done: 0, partitions: partitions(0), entries_done: 0 });
                continue;
            };
            let (blocks, raw_bytes) = self.blocks.fill(buffer, progress, effort);
            if !blocks.is_empty() {
                return Some(Batch { slot: nth_slot(progress.slots_done), blocks, raw_bytes });
            }
            progress.slots_done += 1;
            if progress.slots_done < dealing.slots() {
                progress.partitions = partitions(progress.slots_done);
            } else {
                self.ended = progress.last;
                self.progress = None;
                buffer.clear();
            }
        }
    }

    /// Each partition's weight (see [`super::MapOutput::weights`]), and the bytes of all blocks.
    pub fn sizes(&self) -> (Vec<u64>, u64) {
        // LZ4 leaves 40 to 46% of SQL rows, on TPC-H and on narrow rows of numbers alike.
        let weights = self.blocks.sent.iter().map(|sent| sent.encoded.max(sent.raw * 45 / 100));
        (weights.collect(), self.blocks.sent.iter().map(|sent| sent.encoded).sum())
    }
}

impl BlockWriter {
    /// The current slot's next batch, which is empty if the slot is done, and its raw size.
    fn fill(&mut self, buffer: &Buffer, progress: &mut Progress, effort: Effort) -> (Vec<u8>, u64) {
        let (mut batch, mut raw_bytes) = (Vec::new(), 0);
        let mut records = Vec::new();
        while batch.len() < BATCH
            && let Some(&partition) = progress.partitions.peek()
        {
            let Range { start, end } = buffer.positions(partition);
            let positions = start + progress.entries_done..end;
            let sent = &mut self.sent[partition.0 as usize];
            if positions.is_empty() && !(progress.last && sent.blocks > 0) {
                progress.partitions.next();
                continue;
            }
            let Gathered { raw, piece, continues } = buffer.gather(positions.clone(), BLOCK, &mut records);
            self.payload.clear();
            if !records.is_empty() {
                if piece { &mut self.pieces } else { &mut self.records }.encode(&records, effort, &mut self.payload);
            }
            let exhausted = records.len() == positions.len();
            let last = progress.last && exhausted;
            let before = batch.len();
            if before == 0 {
                batch.reserve((self.payload.len() * 64).clamp(4096, BATCH + BLOCK));
            }
            let header = Header { attempt: self.attempt, partition, sequence: sent.blocks, last, continues };
            if let Some(sealer) = &self.sealer {
                sealer.seal(&header, &mut self.payload);
            }
            header.write(self.seed, &self.payload, &mut batch);
            sent.blocks = sent.blocks.checked_add(1).expect("a pair has fewer than 2^32 blocks");
            sent.raw += raw as u64;
            raw_bytes += raw as u64;
            sent.encoded += (batch.len() - before) as u64;
            progress.entries_done += records.len();
            if exhausted {
                progress.partitions.next();
                progress.entries_done = 0;
            }
        }
        (batch, raw_bytes)
    }
}
