//! Reads columns of strings into one heap, from which the rows are then put together.

use super::{DICTIONARY, JOINED, MAX_RAGGED_WORDS, MAX_WORDS, WORDS, span};
use crate::codec::input::Input;
use crate::codec::scratch::{DecodeScratch, room};
use crate::codec::{DecodeError, Result, ensure, ints};

/// No string starts before this, so that no span is zero, which stands for a null.
const START: usize = 8;

/// The part of [`DecodeScratch::heap`] that one block uses.
pub struct Heap {
    len: usize,
    limit: usize,
}

/// What [`Heap::decode`] knows of the strings it read.
struct Lengths {
    max: usize,
    total: usize,
}

vectorized! {
    fn max_and_sum(values: &[u64]) -> (u64, u64) {
        values.iter().fold((0, 0), |(max, sum), &value| (value.max(max), value.wrapping_add(sum)))
    }
}

impl Heap {
    /// A heap for a block of `page_len` bytes. Only padding strings to words makes them take more than in the page.
    pub fn new(page_len: usize) -> Self {
        Self { len: START, limit: START + page_len * MAX_RAGGED_WORDS }
    }

    /// Fills `spans` with the places of a column's strings in the heap, and returns a bound on their lengths.
    pub fn decode(&mut self, input: &mut Input<'_>, scratch: &mut DecodeScratch, spans: &mut [u64]) -> Result<usize> {
        match input.byte()? {
            JOINED => self.joined(input, scratch, spans),
            WORDS => self.words(input, scratch, spans),
            DICTIONARY => {
                let mut entries = scratch.columns.take(input.count(spans.len())?);
                ints::decode_codes(input, entries.len(), spans)?;
                let longest = self.joined(input, scratch, &mut entries)?;
                ints::look_up(&entries, spans)?;
                scratch.columns.give(entries);
                Ok(longest)
            }
            _ => Err(DecodeError("an unknown form of strings")),
        }
    }

    fn lengths(&self, input: &mut Input<'_>, scratch: &mut DecodeScratch, lengths: &mut [u64]) -> Result<Lengths> {
        ints::decode(input, &mut scratch.columns, lengths)?;
        let (max, total) = max_and_sum(lengths);
        ensure(max.max(total) <= self.limit as u64, "strings are longer than their page")?;
        Ok(Lengths { max: max as usize, total: total as usize })
    }

    /// The next `len` bytes of the heap, and their offset.
    fn grow<'a>(&mut self, len: usize, heap: &'a mut Vec<u8>) -> Result<(u64, &'a mut [u8])> {
        let start = self.len;
        ensure(len <= self.limit - start, "strings are longer than their page")?;
        self.len += len;
        Ok((start as u64, &mut room(heap, self.len)[start..]))
    }

    fn joined(&mut self, input: &mut Input<'_>, scratch: &mut DecodeScratch, spans: &mut [u64]) -> Result<usize> {
        let lengths = self.lengths(input, scratch, spans)?;
        let (mut offset, bytes) = self.grow(lengths.total, &mut scratch.heap)?;
        scratch.decompressor.decode(input, bytes)?;
        for len in spans {
            (*len, offset) = (span(offset, *len), offset + *len);
        }
        Ok(lengths.max)
    }

    fn words(&mut self, input: &mut Input<'_>, scratch: &mut DecodeScratch, spans: &mut [u64]) -> Result<usize> {
        let longest = self.lengths(input, scratch, spans)?.max;
        let stride = longest.div_ceil(8);
        ensure(stride <= MAX_WORDS, "strings have too many words")?;
        let (offset, bytes) = self.grow(spans.len() * stride * 8, &mut scratch.heap)?;
        let mut words = scratch.columns.take(spans.len());
        for index in 0..stride {
            ints::decode(input, &mut scratch.columns, &mut words)?;
            for (string, word) in bytes.as_chunks_mut().0.chunks_exact_mut(stride).zip(&*words) {
                string[index] = word.to_le_bytes();
            }
        }
        scratch.columns.give(words);
        for (position, len) in spans.iter_mut().enumerate() {
            *len = span(offset + (position * stride * 8) as u64, *len);
        }
        Ok(longest)
    }
}
