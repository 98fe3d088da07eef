//! Chooses a column's encoding from one pass of statistics, and writes it.

use super::{ASCENDING, BASED, DECIMAL, DELTAS, DICTIONARY, MAX_DEPTH, RUNS, SHIFTED, SIGNED, SPARSE, decimal};
use crate::codec::bitmap;
use crate::codec::bits::{Frame, width_of};
use crate::codec::input::put_signed;
use crate::codec::scratch::{Column, EncodeScratch};
use crate::varint;

/// Shorter columns are just packed: a transform would save a byte or two, and double their time.
const MIN_TRANSFORMED: usize = 16;

/// The bits that a transform's own header is taken to cost.
const TRANSFORM_BITS: usize = 48;

/// Whether to look for a dictionary, the one encoding whose size no statistic foretells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// Take one that saves this many bits a value. A search that finds none turns into `Never`.
    Saving(usize),
    Never,
}

/// Appends `values`, which may be none.
pub fn encode(values: &[u64], search: &mut Search, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
    Writer { scratch, out }.column(values, search, 0);
}

/// Appends numbers below `entries`.
pub fn encode_codes(codes: &[u64], entries: usize, out: &mut Vec<u8>) {
    Frame::low(width_of(entries as u64 - 1)).pack(codes, out);
}

/// The signed extremes of a column, and the bits in which its values differ.
#[derive(Clone, Copy)]
struct Range {
    min: i64,
    max: i64,
    varying: u64,
}

impl Range {
    #[inline(always)]
    fn of(values: &[u64]) -> Self {
        let first = values.first().copied().unwrap_or(0);
        let (mut min, mut max, mut varying) = (first as i64, first as i64, 0);
        for &value in values {
            (min, max, varying) = (min.min(value as i64), max.max(value as i64), varying | value ^ first);
        }
        Self { min, max, varying }
    }

    fn span(self) -> u64 {
        self.max.wrapping_sub(self.min) as u64
    }

    /// The frame that packs `len` such values into the fewest bytes, its own description included.
    fn frame(self, len: usize) -> Frame {
        let shift = self.varying.trailing_zeros() % 64;
        let shift = if shift as usize * len > 16 { shift } else { 0 };
        let based = Frame { base: self.min as u64, shift, width: width_of(self.span() >> shift) };
        let plain = Frame::low(if self.min < 0 { 64 } else { width_of(self.max as u64) });
        let base_bits = (width_of(self.min.unsigned_abs()) as usize / 7 + 1) * 8;
        if (plain.width - based.width) as usize * len <= base_bits { plain } else { based }
    }
}

/// How the values of a column follow each other.
struct Steps {
    min: i64,
    max: i64,
    repeats: usize,
    zeros: usize,
}

vectorized! {
    fn range_of(values: &[u64]) -> Range {
        Range::of(values)
    }

    fn steps_of(values: &[u64]) -> Steps {
        let (mut min, mut max, mut repeats, mut zeros) = (i64::MAX, i64::MIN, 0, usize::from(values[0] == 0));
        for (&before, &value) in values.iter().zip(&values[1..]) {
            let step = value.wrapping_sub(before) as i64;
            (min, max) = (min.min(step), max.max(step));
            repeats += usize::from(step == 0);
            zeros += usize::from(value == 0);
        }
        Steps { min, max, repeats, zeros }
    }

    /// Sets the bit of each value's high part, moved up by its position.
    fn mark_high_parts(values: &[u64], low_bits: u32, bitmap: &mut [u64]) {
        bitmap.fill(0);
        // The current word stays in a register, since reading it back from memory would stall each step.
        let (first, mut word, mut last_index) = (values[0], 0, 0);
        for (position, value) in values.iter().enumerate() {
            let bit = (value.wrapping_sub(first) >> low_bits) as usize + position;
            word = std::hint::select_unpredictable(bit / 64 == last_index, word, 0) | 1 << (bit % 64);
            last_index = bit / 64;
            bitmap[last_index] = word;
        }
    }
}

#[derive(Clone, Copy)]
enum Transform {
    Ascending { low_bits: u32 },
    Deltas,
    Runs,
    Sparse,
}

/// The transform that is expected to beat packing by a bit a value, and the bits that the better of the two takes.
fn best_transform(values: &[u64], range: Range, width: u32) -> (Option<Transform>, usize) {
    let (len, width, steps) = (values.len(), width as usize, steps_of(values));
    let low_bits = (range.span() / len as u64).checked_ilog2().unwrap_or(0);
    // Steps that wrap can all look positive, but not within a span below 2^63.
    let ascends = steps.min >= 0 && range.span() >> 63 == 0;
    let high_bits = (range.span() >> low_bits) as usize + len;
    let candidates = [
        (Transform::Deltas, len * width_of(steps.max.wrapping_sub(steps.min) as u64) as usize),
        (Transform::Sparse, len.min((len - steps.zeros) * 64) + (len - steps.zeros) * width),
        (Transform::Runs, len.min((len - steps.repeats) * 64) + (len - steps.repeats) * width),
        (Transform::Ascending { low_bits }, if ascends { len * low_bits as usize + high_bits } else { len * 64 }),
    ];
    match candidates.into_iter().min_by_key(|&(_, bits)| bits) {
        Some((transform, bits)) if bits + (len / 2).max(TRANSFORM_BITS) < len * width => (Some(transform), bits),
        _ => (None, len * width),
    }
}

struct Writer<'a> {
    scratch: &'a mut EncodeScratch,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    fn column(&mut self, values: &[u64], search: &mut Search, depth: u32) {
        if values.len() < MIN_TRANSFORMED {
            return self.packed(values, Range::of(values).frame(values.len()));
        }
        let range = range_of(values);
        let frame = range.frame(values.len());
        if frame.width == 0 || depth == MAX_DEPTH {
            return self.packed(values, frame);
        }
        if self.signed(values, range, search, depth) || (frame.width > 32 && self.decimal(values, search, depth)) {
            return;
        }
        let (transform, bits) = best_transform(values, range, frame.width);
        match transform {
            Some(Transform::Runs) => self.runs(values, search, depth),
            Some(Transform::Sparse) => self.marked(SPARSE, values, values, search, depth),
            _ if self.dictionary(values, frame.width, bits, search, depth) => {}
            Some(Transform::Ascending { low_bits }) => self.ascending(values, range.span(), low_bits),
            Some(Transform::Deltas) => self.deltas(values, depth),
            None => self.packed(values, frame),
        }
    }

    fn child(&mut self, column: Column, search: &mut Search, depth: u32) {
        self.column(&column, search, depth + 1);
        self.scratch.columns.give(column);
    }

    fn packed(&mut self, values: &[u64], frame: Frame) {
        match frame {
            Frame { base: 0, shift: 0, width } => self.out.push(width as u8),
            Frame { base, shift, width } => {
                match shift {
                    0 => self.out.push(BASED + width as u8),
                    _ => self.out.extend([SHIFTED, shift as u8, width as u8]),
                }
                put_signed(self.out, base);
            }
        }
        frame.pack(values, self.out);
    }

    /// Spark does not extend the sign of a byte, short or int, so small numbers of both signs look far apart.
    fn signed(&mut self, values: &[u64], range: Range, search: &mut Search, depth: u32) -> bool {
        let bits = width_of(range.max as u64);
        if range.min < 0 || !matches!(bits, 8 | 16 | 32) || range.min >> (bits - 1) != 0 {
            return false;
        }
        let extend = |value: &u64| ((value << (64 - bits)) as i64 >> (64 - bits)) as u64;
        if values[..MIN_TRANSFORMED].iter().any(|value| (extend(value) as i64).unsigned_abs() >> (bits - 2) != 0) {
            return false;
        }
        self.out.extend([SIGNED, bits as u8]);
        let extended = self.scratch.columns.collect(values.iter().map(extend));
        self.child(extended, search, depth);
        true
    }

    fn decimal(&mut self, values: &[u64], search: &mut Search, depth: u32) -> bool {
        let Some(digits) = decimal::digits(&values[..MIN_TRANSFORMED]) else { return false };
        let mut integers = self.scratch.columns.take(values.len());
        if !decimal::scale(values, digits, &mut integers) {
            self.scratch.columns.give(integers);
            return false;
        }
        self.out.extend([DECIMAL, digits as u8]);
        self.child(integers, search, depth);
        true
    }

    /// Writes a dictionary if that saves enough against `bits`.
    fn dictionary(&mut self, values: &[u64], width: u32, bits: usize, search: &mut Search, depth: u32) -> bool {
        let Search::Saving(saving) = *search else { return false };
        let len = values.len();
        if bits <= len * (saving + 1) {
            return false;
        }
        let EncodeScratch { columns, dictionary, .. } = &mut *self.scratch;
        let mut codes = columns.take(len);
        let pays = |entries: usize| {
            entries * width as usize + len * (width_of(entries as u64 - 1) as usize + saving) + TRANSFORM_BITS < bits
        };
        let firsts = dictionary.build(values, &mut codes).filter(|firsts| pays(firsts.len()));
        match firsts.map(|firsts| columns.collect(firsts.iter().map(|&first| values[first]))) {
            Some(entries) => {
                self.out.push(DICTIONARY);
                varint::put(self.out, entries.len() as u64);
                encode_codes(&codes, entries.len(), self.out);
                self.child(entries, &mut Search::Never, depth);
            }
            None => *search = Search::Never,
        }
        self.scratch.columns.give(codes);
        *search != Search::Never
    }

    /// Elias-Fano: packed low bits, and high parts in unary.
    fn ascending(&mut self, values: &[u64], span: u64, low_bits: u32) {
        let high_bytes = ((span >> low_bits) as usize + values.len()).div_ceil(8);
        self.out.extend([ASCENDING, low_bits as u8]);
        put_signed(self.out, values[0]);
        varint::put(self.out, high_bytes as u64);
        Frame { base: values[0], shift: 0, width: low_bits }.pack(values, self.out);
        let mut high = self.scratch.columns.take(high_bytes.div_ceil(8));
        mark_high_parts(values, low_bits, &mut high);
        let end = self.out.len() + high_bytes;
        Frame::low(64).pack(&high, self.out);
        self.out.truncate(end);
        self.scratch.columns.give(high);
    }

    fn deltas(&mut self, values: &[u64], depth: u32) {
        self.out.push(DELTAS);
        put_signed(self.out, values[0]);
        let steps = values.iter().zip(&values[1..]).map(|(before, value)| value.wrapping_sub(*before));
        let steps = self.scratch.columns.collect(steps);
        self.child(steps, &mut Search::Never, depth);
    }

    fn runs(&mut self, values: &[u64], search: &mut Search, depth: u32) {
        let mut changes = self.scratch.columns.take(values.len());
        changes[0] = 1;
        for (change, (before, value)) in changes[1..].iter_mut().zip(values.iter().zip(&values[1..])) {
            *change = before ^ value;
        }
        self.marked(RUNS, values, &changes, search, depth);
        self.scratch.columns.give(changes);
    }

    /// Writes the bitmap of the `marks` that are not zero, and the values in those places.
    fn marked(&mut self, tag: u8, values: &[u64], marks: &[u64], search: &mut Search, depth: u32) {
        let mut marked = self.scratch.columns.take(bitmap::words(values.len()));
        bitmap::mark_clear(marks, u64::MAX, true, &mut marked);
        let mut picked = self.scratch.columns.take(bitmap::count(&marked));
        bitmap::pick(values, &marked, &mut picked);
        self.out.push(tag);
        self.child(marked, &mut Search::Never, depth);
        self.child(picked, search, depth);
    }
}
