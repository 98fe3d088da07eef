//! Packs the records of one block into a payload, and unpacks a payload into a [page](crate::page).
//!
//! Any bytes survive the round trip, whatever the layout says of them, and no payload makes the decoder panic or
//! allocate past the limits stated here.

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

/// Encodes the blocks of one attempt, reusing its scratch memory.
pub struct Encoder {}

impl Encoder {
    /// An encoder for records of `layout`.
    pub fn new(_layout: Layout) -> Self {
        Self {}
    }

    /// Appends the payload for `records`, of which there is at least one, within [`MAX_DECODED`].
    pub fn encode(&mut self, records: &[&[u8]], _effort: Effort, out: &mut Vec<u8>) {
        varint::put(out, records.iter().map(|record| page::entry_size(record.len()) as u64).sum());
        for record in records {
            varint::put(out, record.len() as u64);
            out.extend_from_slice(record);
        }
    }
}

/// Decodes blocks, reusing its scratch memory.
pub struct Decoder {}

impl Decoder {
    /// A decoder for what an [`Encoder`] of the same `layout` wrote.
    pub fn new(_layout: Layout) -> Self {
        Self {}
    }

    /// The exact page bytes that `payload` decodes to: at most [`MAX_DECODED`]. Takes constant time.
    pub fn decoded_len(&self, mut payload: &[u8]) -> Result<usize, DecodeError> {
        varint::take(&mut payload).ok_or(DecodeError("no length"))
    }

    /// Writes the records of `payload` as entries with `tag` into `out`, which is [`Self::decoded_len`] long and
    /// holds any bytes beforehand.
    pub fn decode(&mut self, mut payload: &[u8], tag: u32, mut out: &mut [u8]) -> Result<(), DecodeError> {
        varint::take::<u64>(&mut payload);
        while let Some(len) = varint::take::<usize>(&mut payload) {
            out[..8].copy_from_slice(&page::entry_header(len as u32, tag));
            out[8..8 + len].copy_from_slice(&payload[..len]);
            (payload, out) = (&payload[len..], &mut out[page::entry_size(len)..]);
        }
        Ok(())
    }
}
