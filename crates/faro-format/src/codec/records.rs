//! Opaque records: their count, a column of their lengths, and their bytes as one run.
//!
//! This holds any records in fewer bytes than their page entries take, plus a small constant.

use super::input::Input;
use super::ints::{self, Search};
use super::scratch::{DecodeScratch, EncodeScratch};
use super::{Effort, Kind, Result, ensure};
use crate::page::{ENTRY_HEADER, entry_header, entry_size};
use crate::varint;

/// Records up to this long are moved by one copy of this size, which spares a call and its branches.
const SHORT: usize = 32;

pub fn encode(records: &[&[u8]], effort: Effort, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
    let lengths = scratch.columns.collect(records.iter().map(|record| record.len() as u64));
    write(&lengths, records, effort, scratch, out);
    scratch.columns.give(lengths);
}

/// Encodes `records` as one.
pub fn encode_joined(records: &[&[u8]], effort: Effort, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
    write(&[records.iter().map(|record| record.len() as u64).sum()], records, effort, scratch, out);
}

fn write(lengths: &[u64], parts: &[&[u8]], effort: Effort, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
    Kind::Records.put(lengths.iter().map(|&len| entry_size(len as usize)).sum(), out);
    varint::put(out, lengths.len() as u64);
    ints::encode(lengths, &mut Search::Never, scratch, out);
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
