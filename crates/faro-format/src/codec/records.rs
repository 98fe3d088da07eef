//! Opaque records: their count, a column of their lengths, and their bytes as one run.
//!
//! This holds any records in fewer bytes than their page entries take, plus a small constant.

use super::input::Input;
use super::ints::{self, Search};
use super::scratch::{DecodeScratch, EncodeScratch};
use super::{Effort, Kind, Result, bytes, ensure};
use crate::page::{ENTRY_HEADER, entry_header, entry_size};
use crate::varint;

/// Records up to this long are moved by one copy of this size, which spares a call and its branches.
const SHORT: usize = 32;

/// A block of at least this many bytes shows whether compressing pays.
const TELLING: usize = 4 << 10;

/// The part of a block that compressing must save. LZ4 is for records that are cheap to make, so it has to earn its time.
fn worthwhile_part(compression: Effort) -> usize {
    if compression == Effort::Fast { 2 } else { 5 }
}

/// After a block on which it did not pay, this many times its bytes go as they are.
const RESPITE: usize = 32;

/// Encodes the blocks of a layout that has no columns, and stops compressing for a while when that saves little.
#[derive(Default)]
pub struct Opaque {
    respite: usize,
}

impl Opaque {
    /// If `joined`, the records become one.
    pub fn encode(
        &mut self,
        records: &[&[u8]],
        joined: bool,
        effort: Effort,
        scratch: &mut EncodeScratch,
        out: &mut Vec<u8>,
    ) {
        if joined {
            put_lengths(&[records.iter().map(|record| record.len() as u64).sum()], scratch, out);
        } else {
            put_each_length(records, scratch, out);
        }
        // A serializer costs several times what zstd does, so LZ4 would save little here and leave half as much again.
        self.put_bytes(records, effort, Effort::Dense, scratch, out);
    }

    /// The bytes of `records` become records of `lengths`.
    pub fn encode_runs(
        &mut self,
        records: &[&[u8]],
        lengths: &[u64],
        effort: Effort,
        scratch: &mut EncodeScratch,
        out: &mut Vec<u8>,
    ) {
        put_lengths(lengths, scratch, out);
        self.put_bytes(records, effort, effort, scratch, out);
    }

    fn put_bytes(
        &mut self,
        records: &[&[u8]],
        effort: Effort,
        compression: Effort,
        scratch: &mut EncodeScratch,
        out: &mut Vec<u8>,
    ) {
        let len: usize = records.iter().map(|record| record.len()).sum();
        if effort == Effort::Fast && self.respite >= len {
            self.respite -= len;
            return bytes::put_raw(records, out);
        }
        let start = out.len();
        compress(records, compression, scratch, out);
        let futile = len >= TELLING && out.len() - start > len - len / worthwhile_part(compression);
        self.respite = if futile { len * RESPITE } else { 0 };
    }
}

pub fn encode(records: &[&[u8]], effort: Effort, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
    put_each_length(records, scratch, out);
    compress(records, effort, scratch, out);
}

fn put_each_length(records: &[&[u8]], scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
    let lengths = scratch.columns.collect(records.iter().map(|record| record.len() as u64));
    put_lengths(&lengths, scratch, out);
    scratch.columns.give(lengths);
}

fn put_lengths(lengths: &[u64], scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
    Kind::Records.put(lengths.iter().map(|&len| entry_size(len as usize)).sum(), out);
    varint::put(out, lengths.len() as u64);
    ints::encode(lengths, &mut Search::Never, scratch, out);
}

fn compress(parts: &[&[u8]], effort: Effort, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
    let bytes = if let [only] = parts {
        only
    } else {
        scratch.joined.clear();
        parts.iter().for_each(|part| scratch.joined.extend_from_slice(part));
        &scratch.joined[..]
    };
    scratch.compressor.encode(bytes, &effort.into(), out);
}

pub fn decode(input: &mut Input<'_>, tag: u32, scratch: &mut DecodeScratch, mut page: &mut [u8]) -> Result<()> {
    let mut lengths = scratch.columns.take(input.count(page.len() / ENTRY_HEADER)?);
    ints::decode(input, &mut scratch.columns, &mut lengths)?;
    let entries = lengths.iter().map(|&len| entry_size(len.min(page.len() as u64) as usize) as u64);
    ensure(entries.sum::<u64>() == page.len() as u64, "the records do not fill the page")?;
    if let [len] = *lengths {
        page[..ENTRY_HEADER].copy_from_slice(&entry_header(len as u32, tag));
        scratch.decompressor.decode(input, &mut page[ENTRY_HEADER..][..len as usize])?;
    } else {
        let mut bytes = scratch.decompressor.view(input, lengths.iter().sum::<u64>() as usize, &mut scratch.heap)?;
        for len in lengths.iter().map(|&len| len as usize) {
            let (header, body) = page.split_at_mut(ENTRY_HEADER);
            header.copy_from_slice(&entry_header(len as u32, tag));
            match (body.first_chunk_mut::<SHORT>(), bytes.first_chunk()) {
                (Some(target), Some(source)) if len <= SHORT => *target = *source,
                _ => body[..len].copy_from_slice(&bytes[..len]),
            }
            (page, bytes) = (&mut body[len.next_multiple_of(8)..], &bytes[len..]);
        }
    }
    scratch.columns.give(lengths);
    Ok(())
}
