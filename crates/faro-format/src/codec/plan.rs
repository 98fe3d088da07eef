//! Decides how much work a block of rows gets.
//!
//! Trying every encoding costs several times what writing one does, and the blocks of an attempt are much alike. So
//! now and then a block is a probe, which tries them all and measures them against LZ4, and the next blocks repeat
//! its choices. No block is written as columns that take more than its rows do.

use super::ints::Search;
use super::rows::{self, Block};
use super::scratch::EncodeScratch;
use super::{Effort, records};

/// The most blocks that follow a probe.
const PROBE_INTERVAL: u32 = 128;

/// The fewest blocks between a probe and one that is made because the sizes changed, so that mixed data stays fast.
const MIN_INTERVAL: u32 = 8;

/// A smaller block's size is mostly descriptors, and says little about its data.
const MIN_TELLING_BYTES: usize = 4 << 10;

/// Each column has a fixed cost, so fewer rows than this are quicker to compress whole.
const MIN_QUICK_ROWS: usize = 8;

/// The size of the chunks that Spark compresses.
const SAMPLE_BYTES: usize = 32 << 10;

/// What the columns of a block are chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// The quickest encodings, unless a slower one is much smaller.
    Speed,
    /// The smallest, short of zstd.
    Size,
    /// The smallest.
    Density,
}

impl Aim {
    pub fn effort(self) -> Effort {
        if self == Self::Density { Effort::Dense } else { Effort::Fast }
    }

    pub fn search(self) -> Search {
        Search::Saving(if self == Self::Speed { 8 } else { 1 })
    }
}

/// The outcome of a probe.
#[derive(Clone, Copy)]
struct Plan {
    effort: Effort,
    /// `None` writes the rows as opaque records.
    aim: Option<Aim>,
    rows: usize,
    /// Payload bytes for each byte of rows.
    ratio: f32,
    age: u32,
}

#[derive(Default)]
pub struct Planner {
    columns: rows::Encoder,
    plan: Option<Plan>,
}

impl Planner {
    pub fn encode(
        &mut self,
        rows: &[&[u8]],
        fields: u32,
        effort: Effort,
        scratch: &mut EncodeScratch,
        out: &mut Vec<u8>,
    ) {
        let Some(block) = Block::new(rows, fields) else { return records::encode(rows, effort, scratch, out) };
        let start = out.len();
        // What suits a few rows says little about many.
        let holds = |plan: &Plan| plan.effort == effort && plan.age < PROBE_INTERVAL && rows.len() <= plan.rows * 2;
        if let Some(plan) = self.plan.filter(holds) {
            self.plan = Some(Plan { age: plan.age + 1, ..plan });
            self.write(block, plan.aim, effort, scratch, out);
            let size = out.len() - start;
            let drifted = !(0.5..1.25).contains(&(ratio(size, block) / plan.ratio));
            let telling = block.bytes >= MIN_TELLING_BYTES && rows.len() * 2 >= plan.rows;
            if !(drifted && telling && plan.age >= MIN_INTERVAL) {
                if plan.aim.is_some() && size > block.bytes + 4 {
                    out.truncate(start);
                    records::encode(rows, effort, scratch, out);
                }
                return;
            }
            out.truncate(start);
        }
        let aim = self.probe(block, effort, scratch, out);
        self.plan = Some(Plan { effort, aim, rows: rows.len(), ratio: ratio(out.len() - start, block), age: 0 });
    }

    fn write(
        &mut self,
        block: Block<'_>,
        aim: Option<Aim>,
        effort: Effort,
        scratch: &mut EncodeScratch,
        out: &mut Vec<u8>,
    ) {
        match aim {
            Some(aim) => self.columns.encode(block, aim, scratch, out),
            None => records::encode(block.rows, effort, scratch, out),
        }
    }

    /// Appends the block in the way that suits it best, and returns that way.
    fn probe(
        &mut self,
        block: Block<'_>,
        effort: Effort,
        scratch: &mut EncodeScratch,
        out: &mut Vec<u8>,
    ) -> Option<Aim> {
        let start = out.len();
        if effort == Effort::Fast {
            self.columns.forget();
            self.columns.encode(block, Aim::Speed, scratch, out);
            if (out.len() - start) * 4 <= estimate_lz4(block, scratch) * 3 {
                return Some(Aim::Speed);
            }
            out.truncate(start);
            if block.rows.len() < MIN_QUICK_ROWS {
                records::encode(block.rows, effort, scratch, out);
                return None;
            }
        }
        let aim = if effort == Effort::Fast { Aim::Size } else { Aim::Density };
        self.columns.forget();
        self.columns.encode(block, aim, scratch, out);
        let end = out.len();
        records::encode(block.rows, effort, scratch, out);
        if end - start <= out.len() - end {
            out.truncate(end);
            Some(aim)
        } else {
            out.drain(start..end);
            None
        }
    }
}

fn ratio(size: usize, block: Block<'_>) -> f32 {
    size as f32 / block.bytes.max(1) as f32
}

/// What LZ4 would make of the rows, judging by the first of them.
fn estimate_lz4(block: Block<'_>, scratch: &mut EncodeScratch) -> usize {
    let sample = &mut scratch.joined;
    sample.clear();
    for row in block.rows {
        sample.extend_from_slice(&row[..row.len().min(SAMPLE_BYTES - sample.len())]);
        if sample.len() == SAMPLE_BYTES {
            break;
        }
    }
    let compressed = scratch.compressor.lz4(sample).map_or(sample.len(), <[u8]>::len).min(sample.len());
    compressed * block.bytes / sample.len().max(1)
}
