//! Reads a column. Each inner column is no longer than its parent, which with the depth limit bounds the memory.

use super::{ASCENDING, BASED, DECIMAL, DELTAS, DICTIONARY, MAX_DEPTH, RUNS, SHIFTED, SIGNED, SPARSE, decimal};
use crate::codec::bits::{Frame, mask, width_of};
use crate::codec::input::Input;
use crate::codec::scratch::{Column, Columns};
use crate::codec::{DecodeError, Result, bitmap, ensure};

/// Fills `out` from the column at the front of `input`.
pub fn decode(input: &mut Input<'_>, columns: &mut Columns, out: &mut [u64]) -> Result<()> {
    Reader { input, columns }.column(out, 0)
}

/// A bitmap over `len` values that was written as a column of its words.
pub fn decode_bitmap(input: &mut Input<'_>, columns: &mut Columns, len: usize) -> Result<Column> {
    Reader { input, columns }.bitmap(len, 0)
}

/// Fills `out` with numbers for a dictionary of `entries`. A number past its end is left for the lookup to refuse.
pub fn decode_codes(input: &mut Input<'_>, entries: usize, out: &mut [u64]) -> Result<()> {
    ensure(entries > 0, "an empty dictionary")?;
    Frame::low(width_of(entries as u64 - 1)).unpack(input, out)
}

/// Replaces each of `codes` by its entry.
pub fn look_up(entries: &[u64], codes: &mut [u64]) -> Result<()> {
    for code in codes {
        *code = *entries.get(*code as usize).ok_or(DecodeError("a code is past its dictionary"))?;
    }
    Ok(())
}

vectorized! {
    fn add_high_parts(high: &[u64], low_bits: u32, values: &mut [u64]) {
        bitmap::for_each(high, |rank, bit| values[rank] = values[rank].wrapping_add(((bit - rank) as u64) << low_bits));
    }
}

struct Reader<'a, 'b> {
    input: &'a mut Input<'b>,
    columns: &'a mut Columns,
}

impl Reader<'_, '_> {
    fn column(&mut self, out: &mut [u64], depth: u32) -> Result<()> {
        match self.input.byte()? {
            width @ ..BASED => Frame::low(width.into()).unpack(self.input, out),
            tag @ BASED..SHIFTED => self.based(0, (tag - BASED).into(), out),
            SHIFTED => {
                let (shift, width) = (self.bit_count(63)?, self.bit_count(64)?);
                self.based(shift, width, out)
            }
            tag => {
                ensure(depth < MAX_DEPTH && !out.is_empty(), "transforms nest too deep")?;
                self.transform(tag, out, depth + 1)
            }
        }
    }

    fn transform(&mut self, tag: u8, out: &mut [u64], depth: u32) -> Result<()> {
        match tag {
            ASCENDING => self.ascending(out)?,
            DELTAS => {
                let mut sum = self.input.signed()?;
                out[0] = 0;
                self.column(&mut out[1..], depth)?;
                for value in out {
                    sum = sum.wrapping_add(*value);
                    *value = sum;
                }
            }
            RUNS | SPARSE => {
                let marked = self.bitmap(out.len(), depth)?;
                let picked = self.child(bitmap::count(&marked), depth)?;
                if tag == RUNS {
                    repeat(&picked, &marked, out)?;
                } else {
                    bitmap::spread(&picked, &marked, out);
                }
                self.columns.give(picked);
                self.columns.give(marked);
            }
            DICTIONARY => {
                let count = self.input.count(out.len())?;
                decode_codes(self.input, count, out)?;
                let entries = self.child(count, depth)?;
                look_up(&entries, out)?;
                self.columns.give(entries);
            }
            SIGNED => {
                let kept = mask(self.bit_count(64)?);
                self.column(out, depth)?;
                out.iter_mut().for_each(|value| *value &= kept);
            }
            DECIMAL => {
                let digits = self.input.count(decimal::MAX_DIGITS)?;
                self.column(out, depth)?;
                decimal::restore(out, digits);
            }
            _ => return Err(DecodeError("an unknown kind of column")),
        }
        Ok(())
    }

    fn bit_count(&mut self, limit: usize) -> Result<u32> {
        Ok(self.input.count(limit)? as u32)
    }

    fn based(&mut self, shift: u32, width: u32, out: &mut [u64]) -> Result<()> {
        Frame { base: self.input.signed()?, shift, width }.unpack(self.input, out)
    }

    fn child(&mut self, len: usize, depth: u32) -> Result<Column> {
        let mut column = self.columns.take(len);
        self.column(&mut column, depth)?;
        Ok(column)
    }

    fn bitmap(&mut self, len: usize, depth: u32) -> Result<Column> {
        let bitmap = self.child(bitmap::words(len), depth)?;
        ensure(bitmap.get(len / 64).is_none_or(|last| last >> (len % 64) == 0), "a bitmap is too long")?;
        Ok(bitmap)
    }

    fn ascending(&mut self, out: &mut [u64]) -> Result<()> {
        let (low_bits, base) = (self.bit_count(63)?, self.input.signed()?);
        let high_bytes = self.input.count(out.len())?;
        Frame { base, shift: 0, width: low_bits }.unpack(self.input, out)?;
        let (whole, rest) = self.input.bytes(high_bytes)?.as_chunks();
        let mut high = self.columns.take(whole.len() + 1);
        high.iter_mut().zip(whole).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        high[whole.len()] = rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        ensure(bitmap::count(&high) == out.len(), "an ascending column has another length")?;
        add_high_parts(&high, low_bits, out);
        self.columns.give(high);
        Ok(())
    }
}

/// Fills `out` with each of `picked` from its mark up to the next.
fn repeat(picked: &[u64], marked: &[u64], out: &mut [u64]) -> Result<()> {
    ensure(marked[0] & 1 == 1, "no run starts a column")?;
    let mut runs = 0;
    for (values, word) in out.chunks_mut(64).zip(marked) {
        for (bit, value) in values.iter_mut().enumerate() {
            runs += (word >> bit & 1) as usize;
            *value = picked[runs - 1];
        }
    }
    Ok(())
}
