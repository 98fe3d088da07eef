//! Reads the columns of a block, and puts its rows together in the page.
//!
//! Strings are copied field by field, and the fixed parts last. So a copy of constant size may run past its string
//! by as much as an entry's header and fixed part: whatever it covers is written afterwards.

use super::{NULLABLE, PADDED_STRINGS, STRINGS, Shape, transpose};
use crate::codec::input::Input;
use crate::codec::scratch::{DecodeScratch, room};
use crate::codec::strings::{Heap, len_of, offset_of, padded_len_of, span};
use crate::codec::{Kind, Result, bitmap, ensure, ints};
use crate::page::ENTRY_HEADER;

/// A column of the matrix that holds spans in the heap, until its strings are in the page.
struct Tail {
    column: usize,
    longest: usize,
    /// Where its part of [`Decoder::excess`] starts.
    excess: Option<usize>,
}

#[derive(Default)]
pub struct Decoder {
    /// The words of the fixed part, the unclaimed tails, and the entries' headers.
    matrix: Vec<u64>,
    /// From the last in a row to the first.
    tails: Vec<Tail>,
    excess: Vec<u64>,
    /// The fields with a bitmap of their own, and those bitmaps end to end.
    nullable: Vec<usize>,
    present: Vec<u64>,
}

vectorized! {
    fn add_padded_lengths(spans: &[u64], lengths: &mut [u64]) {
        lengths.iter_mut().zip(spans).for_each(|(len, &span)| *len += padded_len_of(span));
    }

    fn set_nulls(present: &[u64], bit: usize, nulls: &mut [u64]) {
        for (nulls, present) in nulls.chunks_mut(64).zip(present) {
            nulls.iter_mut().enumerate().for_each(|(row, nulls)| *nulls |= (!present >> row & 1) << bit);
        }
    }
}

impl Decoder {
    pub fn decode(
        &mut self,
        input: &mut Input<'_>,
        kind: Kind,
        fields: u32,
        tag: u32,
        scratch: &mut DecodeScratch,
        page: &mut [u8],
    ) -> Result<()> {
        let shape = Shape::new(fields);
        let most = page.len() / (ENTRY_HEADER + shape.bytes());
        let count = if kind == Kind::FixedRows { most } else { input.count(most)? };
        ensure(count > 0, "a block has no rows")?;
        self.read_columns(input, shape, count, &mut Heap::new(page.len()), scratch)?;

        let (matrix, headers) = self.matrix.split_at_mut(count * (shape.words() + 1));
        let headers = &mut headers[..count];
        headers.fill(shape.bytes() as u64);
        for tail in &self.tails {
            add_padded_lengths(&matrix[tail.column * count..][..count], headers);
        }
        let bytes = headers.iter().sum::<u64>() + (count * ENTRY_HEADER) as u64;
        ensure(bytes == page.len() as u64, "the rows do not fill the page")?;
        if !self.tails.is_empty() {
            let (fixed, mut start) = (shape.bytes() as u64, 0);
            let mut cursors = scratch.columns.collect(headers.iter().map(|len| {
                start += ENTRY_HEADER as u64 + len;
                span(fixed, start - len + fixed)
            }));
            for tail in self.tails.iter().rev() {
                let slots = &mut matrix[tail.column * count..][..count];
                copier(tail.longest, ENTRY_HEADER + shape.bytes())(&scratch.heap, slots, &mut cursors, page);
                if let Some(start) = tail.excess {
                    let excess = &self.excess[start..];
                    slots.iter_mut().zip(excess).for_each(|(slot, excess)| *slot = slot.wrapping_sub(*excess));
                }
            }
            scratch.columns.give(cursors);
        }
        headers.iter_mut().for_each(|header| *header |= u64::from(tag) << 32);
        transpose::to_entries(headers, &matrix[..count * shape.words()], page);
        Ok(())
    }

    fn read_columns(
        &mut self,
        input: &mut Input<'_>,
        shape: Shape,
        count: usize,
        heap: &mut Heap,
        scratch: &mut DecodeScratch,
    ) -> Result<()> {
        self.tails.clear();
        self.excess.clear();
        self.nullable.clear();
        self.present.clear();
        let matrix = room(&mut self.matrix, count * (shape.words() + 2));
        for field in (0..shape.fields).rev() {
            let column = shape.null_words + field;
            let slots = &mut matrix[column * count..][..count];
            let mut present = None;
            if input.skip(NULLABLE) {
                let (bitmap, start) = (ints::decode_bitmap(input, &mut scratch.columns, count)?, self.present.len());
                self.nullable.push(field);
                self.present.extend_from_slice(&bitmap);
                scratch.columns.give(bitmap);
                present = Some(&self.present[start..]);
            }
            let padded = input.skip(PADDED_STRINGS);
            if padded || input.skip(STRINGS) {
                let longest = read_present(present, scratch, slots, |scratch, out| heap.decode(input, scratch, out))?;
                let excess = padded.then_some(self.excess.len());
                if let Some(start) = excess {
                    read_ints(input, present, scratch, &mut room(&mut self.excess, start + count)[start..])?;
                }
                self.tails.push(Tail { column, longest, excess });
            } else {
                read_ints(input, present, scratch, slots)?;
            }
        }
        for word in (0..shape.null_words).rev() {
            ints::decode(input, &mut scratch.columns, &mut matrix[word * count..][..count])?;
        }
        for (index, field) in self.nullable.iter().enumerate() {
            let present = &self.present[index * bitmap::words(count)..];
            set_nulls(present, field % 64, &mut matrix[field / 64 * count..][..count]);
        }
        if input.skip(STRINGS) {
            let longest = heap.decode(input, scratch, &mut matrix[shape.words() * count..][..count])?;
            self.tails.push(Tail { column: shape.words(), longest, excess: None });
        }
        Ok(())
    }
}

fn read_ints(
    input: &mut Input<'_>,
    present: Option<&[u64]>,
    scratch: &mut DecodeScratch,
    out: &mut [u64],
) -> Result<()> {
    read_present(present, scratch, out, |scratch, out| ints::decode(input, &mut scratch.columns, out))
}

/// Has `read` fill the places of `out` that are `present`, and zeroes the others.
fn read_present<T>(
    present: Option<&[u64]>,
    scratch: &mut DecodeScratch,
    out: &mut [u64],
    read: impl FnOnce(&mut DecodeScratch, &mut [u64]) -> Result<T>,
) -> Result<T> {
    let Some(present) = present else { return read(scratch, out) };
    let mut picked = scratch.columns.take(bitmap::count(present));
    let result = read(scratch, &mut picked)?;
    bitmap::spread(&picked, present, out);
    scratch.columns.give(picked);
    Ok(result)
}

type Copier = fn(&[u8], &mut [u64], &mut [u64], &mut [u8]);

/// The copier with the smallest window that holds `longest` bytes, of those that overrun by at most `overrun`.
fn copier(longest: usize, overrun: usize) -> Copier {
    let copiers: [(usize, Copier); 6] = [
        (8, copy_strings::<8>),
        (16, copy_strings::<16>),
        (32, copy_strings::<32>),
        (48, copy_strings::<48>),
        (80, copy_strings::<80>),
        (128, copy_strings::<128>),
    ];
    let fitting = copiers.into_iter().find(|&(window, _)| longest <= window && window <= overrun);
    fitting.map_or(copy_strings::<0>, |(_, copier)| copier)
}

/// Copies one string to each row, and turns its span into the row's slot. A cursor is the offset of the next string
/// in its row, over its offset in the page. With a `WINDOW` of zero, strings are copied exactly.
fn copy_strings<const WINDOW: usize>(heap: &[u8], slots: &mut [u64], cursors: &mut [u64], page: &mut [u8]) {
    for (slot, cursor) in slots.iter_mut().zip(cursors) {
        let (from, len, padded) = (offset_of(*slot) as usize, len_of(*slot) as usize, padded_len_of(*slot));
        let to = len_of(*cursor) as usize;
        match (page.get_mut(to..to + WINDOW + 8), heap.get(from..from + WINDOW)) {
            (Some(target), Some(source)) if WINDOW > 0 && len <= WINDOW => {
                target[..WINDOW].copy_from_slice(source);
                target[len..len + 8].fill(0);
            }
            _ => copy_padded(&heap[from..from + len], &mut page[to..to + padded as usize]),
        }
        *slot = std::hint::select_unpredictable(*slot == 0, 0, span(offset_of(*cursor), len as u64));
        *cursor += span(padded, padded);
    }
}

fn copy_padded(string: &[u8], target: &mut [u8]) {
    if let Some(last_word) = target.last_chunk_mut() {
        *last_word = [0; 8];
        target[..string.len()].copy_from_slice(string);
    }
}
