//! Finds the nulls and the strings of each field, and writes the columns.

use super::{NULLABLE, PADDED_STRINGS, STRINGS, Shape, transpose};
use crate::codec::bits::word_at;
use crate::codec::ints::{self, Search};
use crate::codec::plan::Aim;
use crate::codec::scratch::{Column, EncodeScratch, room};
use crate::codec::strings::{Form, Strings, len_of, offset_of, padded_len_of, span};
use crate::codec::{Kind, bitmap};
use crate::page::ENTRY_HEADER;
use crate::varint;

/// Rows that can be written as columns: each is whole words, and at least its fixed part. Only rows with fields
/// have tails.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub rows: &'a [&'a [u8]],
    /// The sum of their lengths.
    pub bytes: usize,
    shape: Shape,
}

impl<'a> Block<'a> {
    pub fn new(rows: &'a [&'a [u8]], fields: u32) -> Option<Self> {
        let shape = Shape::new(fields);
        let (mut bytes, mut odd, mut short) = (0, 0, false);
        for row in rows {
            (bytes, odd, short) = (bytes + row.len(), odd | row.len() & 7, short | (row.len() < shape.bytes()));
        }
        let stray = fields == 0 && bytes > 0;
        (odd == 0 && !short && !stray && !rows.is_empty()).then_some(Self { rows, bytes, shape })
    }
}

/// What suited one column in earlier blocks.
#[derive(Clone)]
struct Hint {
    search: Search,
    form: Option<Form>,
}

#[derive(Default)]
pub struct Encoder {
    matrix: Vec<u64>,
    /// One for each word of the fixed part, and one for the unclaimed tails.
    hints: Vec<Hint>,
}

impl Encoder {
    /// Makes the next block try every encoding of every column.
    pub fn forget(&mut self) {
        self.hints.clear();
    }

    pub fn encode(&mut self, block: Block<'_>, aim: Aim, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
        let Block { rows, bytes, shape } = block;
        let (count, fixed) = (rows.len(), shape.bytes() as u64);
        let has_tails = bytes > count * shape.bytes();
        if has_tails {
            Kind::RowsWithTails.put(bytes + count * ENTRY_HEADER, out);
            varint::put(out, count as u64);
        } else {
            Kind::FixedRows.put(bytes + count * ENTRY_HEADER, out);
        }
        self.hints.resize(shape.words() + 1, Hint { search: aim.search(), form: None });
        let matrix = room(&mut self.matrix, count * shape.words());
        transpose::to_columns(rows, matrix);
        let (nulls, slots) = matrix.split_at_mut(count * shape.null_words);
        let ends = has_tails.then(|| scratch.columns.collect(rows.iter().map(|row| row.len() as u64)));
        let mut writer = Writer { rows, fixed, ends, aim, scratch, out };

        let mut nullable = 0;
        for field in (0..shape.fields).rev() {
            let (nulls, slots) = (&mut nulls[field / 64 * count..][..count], &mut slots[field * count..][..count]);
            if field + 1 == shape.fields || field % 64 == 63 {
                nullable = union(nulls);
            }
            let bit = nullable & 1 << (field % 64);
            let present = if bit == 0 { None } else { writer.lift_nulls(nulls, bit, slots) };
            writer.field(slots, present, &mut self.hints[shape.null_words + field]);
        }
        for word in (0..shape.null_words).rev() {
            ints::encode(&nulls[word * count..][..count], &mut self.hints[word].search, writer.scratch, writer.out);
        }
        if let Some(mut ends) = writer.ends {
            if union(&ends) != fixed {
                ends.iter_mut().for_each(|end| *end = span(fixed, *end - fixed));
                out.push(STRINGS);
                Strings { rows, spans: &ends }.encode(&mut self.hints[shape.words()].form, aim, scratch, out);
            }
            scratch.columns.give(ends);
        }
    }
}

/// Whether `slot` names bytes between the fixed part and `end`.
#[inline(always)]
fn points_into(slot: u64, fixed: u64, end: u64) -> bool {
    (offset_of(slot) & 7 == 0) & (offset_of(slot) >= fixed) & (offset_of(slot) + len_of(slot) <= end)
}

vectorized! {
    fn union(values: &[u64]) -> u64 {
        values.iter().fold(0, |union, value| union | value)
    }

    fn nulls_are_zero(nulls: &[u64], bit: u64, slots: &[u64]) -> bool {
        nulls.iter().zip(slots).fold(0, |any, (nulls, &slot)| any | if nulls & bit == 0 { 0 } else { slot }) == 0
    }

    /// How many of `slots` point into their tails, and how many of those name all the rest of it but its padding.
    fn count_pointers(slots: &[u64], fixed: u64, ends: &[u64]) -> (usize, usize) {
        let (mut pointing, mut snug) = (0, 0);
        for (&slot, &end) in slots.iter().zip(ends) {
            pointing += usize::from(points_into(slot, fixed, end));
            snug += usize::from((slot != 0) & (offset_of(slot) + padded_len_of(slot) == end));
        }
        (pointing, snug)
    }

    /// Takes the strings of `slots` off the ends of their tails.
    fn claim(slots: &[u64], ends: &mut [u64]) {
        for (end, &slot) in ends.iter_mut().zip(slots) {
            *end = if slot == 0 { *end } else { offset_of(slot) };
        }
    }
}

fn padding_is_zero(rows: &[&[u8]], slots: &[u64]) -> bool {
    let padding = rows.iter().zip(slots).fold(0, |any, (row, &slot)| {
        // The word before an empty string or a null stands in for its last word, and is masked away.
        let last_word = word_at(row, (offset_of(slot) + padded_len_of(slot)).saturating_sub(8) as usize);
        any | last_word & !(u64::MAX >> (slot.wrapping_neg() % 8 * 8))
    });
    padding == 0
}

struct Writer<'a> {
    rows: &'a [&'a [u8]],
    fixed: u64,
    /// Where the unclaimed part of each row ends, if any row has a tail.
    ends: Option<Column>,
    aim: Aim,
    scratch: &'a mut EncodeScratch,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    /// Moves a field's `bit` out of `nulls` into a bitmap of its own, unless a null has something in its slot.
    fn lift_nulls(&mut self, nulls: &mut [u64], bit: u64, slots: &[u64]) -> Option<Column> {
        if !nulls_are_zero(nulls, bit, slots) {
            return None;
        }
        let mut present = self.scratch.columns.take(bitmap::words(slots.len()));
        bitmap::mark_clear(nulls, bit, false, &mut present);
        nulls.iter_mut().for_each(|nulls| *nulls &= !bit);
        self.out.push(NULLABLE);
        ints::encode(&present, &mut Search::Never, self.scratch, self.out);
        Some(present)
    }

    fn field(&mut self, slots: &mut [u64], present: Option<Column>, hint: &mut Hint) {
        let marks = present.as_deref();
        if !self.strings(slots, marks, hint) {
            self.ints(slots, marks, &mut hint.search);
        }
        present.into_iter().for_each(|present| self.scratch.columns.give(present));
    }

    fn pick(&mut self, values: &[u64], present: &[u64]) -> Column {
        let mut picked = self.scratch.columns.take(bitmap::count(present));
        bitmap::pick(values, present, &mut picked);
        picked
    }

    fn ints(&mut self, values: &[u64], present: Option<&[u64]>, search: &mut Search) {
        let Some(present) = present else { return ints::encode(values, search, self.scratch, self.out) };
        let picked = self.pick(values, present);
        ints::encode(&picked, search, self.scratch, self.out);
        self.scratch.columns.give(picked);
    }

    /// Writes the field as strings, if every slot that is `present` points into its tail.
    fn strings(&mut self, slots: &mut [u64], present: Option<&[u64]>, hint: &mut Hint) -> bool {
        let Some(ends) = &mut self.ends else { return false };
        let first = slots.iter().position(|&slot| slot != 0);
        if !first.is_some_and(|row| points_into(slots[row], self.fixed, ends[row])) {
            return false;
        }
        let (pointing, snug) = count_pointers(slots, self.fixed, ends);
        if pointing != present.map_or(slots.len(), bitmap::count) {
            return false;
        }
        let excess = (snug != pointing || !padding_is_zero(self.rows, slots)).then(|| {
            self.scratch.columns.collect(slots.iter_mut().zip(&**ends).map(|(slot, end)| {
                let excess = if *slot == 0 { 0 } else { end - offset_of(*slot) - len_of(*slot) };
                *slot += excess;
                excess
            }))
        });
        claim(slots, ends);
        self.out.push(if excess.is_some() { PADDED_STRINGS } else { STRINGS });
        if let Some(present) = present {
            let (spans, mut rows) = (self.pick(slots, present), Vec::with_capacity(pointing));
            bitmap::for_each(present, |_, row| rows.push(self.rows[row]));
            Strings { rows: &rows, spans: &spans }.encode(&mut hint.form, self.aim, self.scratch, self.out);
            self.scratch.columns.give(spans);
        } else {
            Strings { rows: self.rows, spans: slots }.encode(&mut hint.form, self.aim, self.scratch, self.out);
        }
        if let Some(excess) = excess {
            self.ints(&excess, present, &mut Search::Never);
            self.scratch.columns.give(excess);
        }
        true
    }
}
