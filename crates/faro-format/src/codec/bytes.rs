//! Runs of bytes whose length the reader knows: a tag, then the bytes as they are or compressed.
//!
//! No run takes more than one byte over its length, whichever method is asked for.

use lz4_flex::block::{CompressTable, compress_into_with_table, decompress_into, get_maximum_output_size};
use zstd::zstd_safe::{CCtx, DCtx, compress_bound};

use super::alphabet::{self, Alphabet};
use super::input::Input;
use super::scratch::room;
use super::{DecodeError, Effort, MAX_PAYLOAD, Result, ensure};
use crate::varint;

const RAW: u8 = 0;
const LZ4: u8 = 1;
const ZSTD: u8 = 2;
const ALPHABET: u8 = 3;

const ZSTD_LEVEL: i32 = 1;

/// Shorter runs are not worth clearing a compressor's tables for.
const MIN_COMPRESSED: usize = 32;

/// Below this, zstd's frame and tables cost more than its entropy coding saves over LZ4.
const MIN_ZSTD: usize = 256;

#[derive(Clone)]
pub enum Method {
    Raw,
    Lz4,
    Zstd,
    Alphabet(Box<Alphabet>),
}

impl From<Effort> for Method {
    fn from(effort: Effort) -> Self {
        match effort {
            Effort::Fast => Self::Lz4,
            Effort::Dense => Self::Zstd,
        }
    }
}

#[derive(Default)]
pub struct Compressor {
    buffer: Vec<u8>,
    /// For inputs that 16 bits can address, and for longer ones.
    lz4: [Option<CompressTable>; 2],
    zstd: Option<CCtx<'static>>,
}

impl Compressor {
    pub fn encode(&mut self, bytes: &[u8], method: &Method, out: &mut Vec<u8>) {
        let start = out.len();
        match method {
            _ if bytes.len() < MIN_COMPRESSED => {}
            Method::Raw => {}
            Method::Zstd if bytes.len() >= MIN_ZSTD => put_if_shorter(ZSTD, self.zstd(bytes), bytes, out),
            Method::Lz4 | Method::Zstd => put_if_shorter(LZ4, self.lz4(bytes), bytes, out),
            Method::Alphabet(alphabet) => {
                out.push(ALPHABET);
                alphabet.encode(bytes, out);
            }
        }
        if !(1..=bytes.len()).contains(&(out.len() - start)) {
            out.truncate(start);
            put_raw(&[bytes], out);
        }
    }

    pub fn lz4(&mut self, bytes: &[u8]) -> Option<&[u8]> {
        let long = bytes.len() >= u16::MAX.into();
        let table = self.lz4[usize::from(long)].get_or_insert_with(CompressTable::small);
        let buffer = room(&mut self.buffer, get_maximum_output_size(bytes.len()));
        compress_into_with_table(bytes, buffer, table).ok().map(|len| &buffer[..len])
    }

    fn zstd(&mut self, bytes: &[u8]) -> Option<&[u8]> {
        let buffer = room(&mut self.buffer, compress_bound(bytes.len()));
        self.zstd.get_or_insert_with(CCtx::create).compress(buffer, bytes, ZSTD_LEVEL).ok().map(|len| &buffer[..len])
    }
}

/// Writes `parts` as one run, as they are.
pub fn put_raw(parts: &[&[u8]], out: &mut Vec<u8>) {
    out.push(RAW);
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

fn put_if_shorter(tag: u8, compressed: Option<&[u8]>, bytes: &[u8], out: &mut Vec<u8>) {
    if let Some(compressed) = compressed.filter(|compressed| compressed.len() < bytes.len()) {
        out.push(tag);
        varint::put(out, compressed.len() as u64);
        out.extend_from_slice(compressed);
    }
}

#[derive(Default)]
pub struct Decompressor {
    zstd: Option<DCtx<'static>>,
}

impl Decompressor {
    /// Fills `out` from the run at the front of `input`.
    pub fn decode(&mut self, input: &mut Input<'_>, out: &mut [u8]) -> Result<()> {
        match input.byte()? {
            RAW => out.copy_from_slice(input.bytes(out.len())?),
            ALPHABET => alphabet::decode(input, out)?,
            tag @ (LZ4 | ZSTD) => {
                let len = input.count(MAX_PAYLOAD)?;
                let compressed = input.bytes(len)?;
                // In one pass zstd uses `out` as its window, so a frame's header cannot make it allocate.
                let written = match tag {
                    LZ4 => decompress_into(compressed, out).ok(),
                    _ => self.zstd.get_or_insert_with(DCtx::create).decompress(out, compressed).ok(),
                };
                ensure(written == Some(out.len()), "compressed bytes are damaged")?;
            }
            _ => return Err(DecodeError("an unknown compression")),
        }
        Ok(())
    }

    /// The run of `len` bytes at the front of `input`, in place if it is not compressed.
    pub fn view<'a, 'b: 'a>(&mut self, input: &mut Input<'b>, len: usize, spare: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if input.skip(RAW) {
            return input.bytes(len);
        }
        let bytes = room(spare, len);
        self.decode(input, bytes)?;
        Ok(bytes)
    }
}
