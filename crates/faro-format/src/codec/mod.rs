//! Packs the records of one block into a payload, and unpacks a payload into a [page].
//!
//! Any bytes survive the round trip, whatever the layout says of them, and no payload makes the decoder panic or
//! allocate past the limits stated here. `docs/codec.md` describes the bytes.

/// Compiles a function for each generation of vector instructions, and picks one at run time.
macro_rules! vectorized {
    ($($function:item)*) => {$(
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    )*};
}

mod alphabet;
mod bitmap;
mod bits;
mod bytes;
mod dictionary;
mod framed;
mod input;
mod ints;
mod plan;
mod records;
mod rows;
mod scratch;
mod strings;
mod translate;

use self::input::Input;
use self::scratch::{DecodeScratch, EncodeScratch};
use crate::page::{self, MAX_PIECE};
use crate::varint;

/// The most page bytes, by [`page::entry_size`], that the records of one block add up to.
pub const MAX_DECODED: usize = page::entry_size(MAX_PIECE);

/// The longest payload.
pub const MAX_PAYLOAD: usize = MAX_DECODED + 64;

/// What the engine knows about its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Spark SQL rows: a null bitmap, `fields` slots of eight bytes and a variable tail.
    Rows {
        /// Columns in a row.
        fields: u32,
    },
    /// Opaque records, each read back as one entry.
    Records,
    /// Opaque records that delimit themselves. A block's records are read back joined, as one entry.
    Stream,
    /// Flink's records: frames, which open with the big-endian length of the rest. Neighbouring frames may be read back
    /// joined. A record that is no frame is an entry of its own.
    Framed,
}

/// How much CPU to spend on fewer bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// For when the CPU is the limit.
    Fast,
    /// For when the link is.
    Dense,
}

/// A payload that no encoder wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a block's payload cannot be decoded: {0}")]
pub struct DecodeError(&'static str);

type Result<T, E = DecodeError> = std::result::Result<T, E>;

/// Fails with `reason` unless `condition` holds.
#[inline]
fn ensure(condition: bool, reason: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(DecodeError(reason)) }
}

/// How the body of a payload holds its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Records = 0,
    FixedRows = 1,
    RowsWithTails = 2,
    Frames = 3,
}

impl Kind {
    /// Opens a payload. Page lengths are multiples of eight, so the kind rides in the low bits of a halved one.
    fn put(self, decoded_len: usize, out: &mut Vec<u8>) {
        varint::put(out, decoded_len as u64 >> 1 | self as u64);
    }

    fn take(input: &mut Input<'_>) -> Result<(Self, usize)> {
        let head = input.count(MAX_DECODED >> 1 | 3)?;
        let kind = match head & 3 {
            0 => Self::Records,
            1 => Self::FixedRows,
            2 => Self::RowsWithTails,
            _ => Self::Frames,
        };
        Ok((kind, head >> 2 << 3))
    }
}

/// Encodes the blocks of one attempt, reusing its scratch memory.
pub struct Encoder {
    layout: Layout,
    planner: plan::Planner,
    opaque: records::Opaque,
    framed: framed::Encoder,
    scratch: EncodeScratch,
}

impl Encoder {
    /// An encoder for records of `layout`.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            planner: plan::Planner::default(),
            opaque: records::Opaque::default(),
            framed: framed::Encoder::default(),
            scratch: EncodeScratch::default(),
        }
    }

    /// Appends the payload for `records`, of which there is at least one, within [`MAX_DECODED`].
    pub fn encode(&mut self, records: &[&[u8]], effort: Effort, out: &mut Vec<u8>) {
        match self.layout {
            Layout::Rows { fields } => self.planner.encode(records, fields, effort, &mut self.scratch, out),
            Layout::Framed => self.framed.encode(records, effort, &mut self.scratch, out),
            opaque => self.opaque.encode(records, opaque == Layout::Stream, effort, &mut self.scratch, out),
        }
    }
}

/// Decodes blocks, reusing its scratch memory.
pub struct Decoder {
    layout: Layout,
    rows: rows::Decoder,
    framed: framed::Decoder,
    scratch: DecodeScratch,
}

impl Decoder {
    /// A decoder for what an [`Encoder`] of the same `layout` wrote.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            rows: rows::Decoder::default(),
            framed: framed::Decoder::default(),
            scratch: DecodeScratch::default(),
        }
    }

    /// The exact page bytes that `payload` decodes to: at most [`MAX_DECODED`]. Takes constant time.
    pub fn decoded_len(&self, payload: &[u8]) -> Result<usize, DecodeError> {
        Ok(Kind::take(&mut Input::new(payload))?.1)
    }

    /// Writes the records of `payload` as entries with `tag` into `out`, which is [`Self::decoded_len`] long and
    /// holds any bytes beforehand.
    pub fn decode(&mut self, payload: &[u8], tag: u32, out: &mut [u8]) -> Result<(), DecodeError> {
        let mut input = Input::new(payload);
        let (kind, len) = Kind::take(&mut input)?;
        ensure(len == out.len(), "the page has another length")?;
        match (kind, self.layout) {
            (Kind::Records, _) => records::decode(&mut input, tag, &mut self.scratch, out)?,
            (Kind::Frames, Layout::Framed) => self.framed.decode(&mut input, tag, &mut self.scratch, out)?,
            (Kind::FixedRows | Kind::RowsWithTails, Layout::Rows { fields }) => {
                self.rows.decode(&mut input, kind, fields, tag, &mut self.scratch, out)?
            }
            _ => return Err(DecodeError("a kind of payload that its layout does not have")),
        }
        ensure(input.rest().is_empty(), "bytes after the end")
    }
}
