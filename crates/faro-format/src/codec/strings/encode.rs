//! Writes a column of strings in the form that suited it last, or tries every form when there is none.

use super::{DICTIONARY, JOINED, MAX_RAGGED_WORDS, MAX_WORDS, WORDS, len_of, offset_of, padded_len_of};
use crate::codec::alphabet::Alphabet;
use crate::codec::bits::word_at;
use crate::codec::bytes::Method;
use crate::codec::dictionary::SPREAD;
use crate::codec::ints::{self, Search};
use crate::codec::plan::Aim;
use crate::codec::scratch::{Column, EncodeScratch, room};
use crate::varint;

/// The longest copy of constant size.
const MAX_WINDOW: usize = 128;

/// The entries of a smaller dictionary are left uncompressed.
const MIN_COMPRESSED_ENTRIES: usize = 16;

#[derive(Clone)]
pub enum Form {
    Joined(Method),
    Words,
    Dictionary,
}

/// One string of each row. Each starts at a multiple of eight, and is followed by zeros up to the next.
#[derive(Clone, Copy)]
pub struct Strings<'a> {
    pub rows: &'a [&'a [u8]],
    pub spans: &'a [u64],
}

struct Lengths {
    each: Column,
    min: usize,
    max: usize,
    total: usize,
}

vectorized! {
    fn measure(spans: &[u64], mut each: Column) -> Lengths {
        let (mut min, mut max, mut total) = (u64::MAX, 0, 0);
        for (len, &span) in each.iter_mut().zip(spans) {
            *len = len_of(span);
            (min, max, total) = (min.min(*len), max.max(*len), total + *len);
        }
        Lengths { each, min: min as usize, max: max as usize, total: total as usize }
    }

    fn mix(words: &[u64], hashes: &mut [u64]) {
        for (hash, word) in hashes.iter_mut().zip(words) {
            *hash = hash.wrapping_mul(SPREAD).rotate_left(29) ^ word;
        }
    }
}

impl Strings<'_> {
    /// Appends the column, and leaves in `form` the one that it took.
    pub fn encode(self, form: &mut Option<Form>, aim: Aim, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
        let lengths = measure(self.spans, scratch.columns.take(self.spans.len()));
        if !form.as_ref().is_some_and(|form| self.write(form, &lengths, aim, scratch, out)) {
            *form = self.write_best(&lengths, aim, scratch, out);
        }
        scratch.columns.give(lengths.each);
    }

    fn write_best(self, lengths: &Lengths, aim: Aim, scratch: &mut EncodeScratch, out: &mut Vec<u8>) -> Option<Form> {
        let alphabet = Alphabet::fit(self.join(lengths, &mut scratch.joined));
        let packed = alphabet.map_or(Method::Raw, |alphabet| Method::Alphabet(Box::new(alphabet)));
        // The first wins a tie. A compressor is quick on noise, and gains at once when the noise ends.
        let forms = [Form::Words, Form::Joined(aim.effort().into()), Form::Joined(packed), Form::Dictionary];
        let (start, mut best) = (out.len(), None);
        for form in forms {
            let end = out.len();
            if !self.write(&form, lengths, aim, scratch, out) {
                continue;
            }
            let size = out.len() - end;
            // The slower forms must earn their time.
            let score = match (aim, &form) {
                (Aim::Speed, Form::Dictionary) => size + self.spans.len() / 2,
                (Aim::Speed, Form::Joined(Method::Lz4)) => size * 2,
                _ => size,
            };
            if best.as_ref().is_none_or(|&(least, _)| score < least) {
                out.drain(start..end);
                best = Some((score, form));
            } else {
                out.truncate(end);
            }
        }
        best.map(|(_, form)| form)
    }

    /// Appends the column in `form`, or nothing if it does not fit that form.
    fn write(self, form: &Form, lengths: &Lengths, aim: Aim, scratch: &mut EncodeScratch, out: &mut Vec<u8>) -> bool {
        let words = lengths.max.div_ceil(8);
        match form {
            Form::Joined(method) => {
                out.push(JOINED);
                self.write_joined(method, lengths, scratch, out);
                true
            }
            Form::Words if words <= MAX_RAGGED_WORDS || (words <= MAX_WORDS && words == lengths.min.div_ceil(8)) => {
                out.push(WORDS);
                self.write_words(lengths, scratch, out);
                true
            }
            Form::Dictionary if words <= MAX_RAGGED_WORDS => self.write_dictionary(lengths, aim, scratch, out),
            Form::Words | Form::Dictionary => false,
        }
    }

    fn write_joined(self, method: &Method, lengths: &Lengths, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
        ints::encode(&lengths.each, &mut Search::Never, scratch, out);
        scratch.compressor.encode(self.join(lengths, &mut scratch.joined), method, out);
    }

    fn write_words(self, lengths: &Lengths, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
        ints::encode(&lengths.each, &mut Search::Never, scratch, out);
        let mut words = scratch.columns.take(self.spans.len());
        for index in 0..lengths.max.div_ceil(8) {
            self.gather(index, &mut words);
            ints::encode(&words, &mut Search::Never, scratch, out);
        }
        scratch.columns.give(words);
    }

    fn write_dictionary(self, lengths: &Lengths, aim: Aim, scratch: &mut EncodeScratch, out: &mut Vec<u8>) -> bool {
        let count = self.spans.len();
        let mut words = scratch.columns.take(count * lengths.max.div_ceil(8));
        let mut hashes = scratch.columns.collect(lengths.each.iter().copied());
        for (index, words) in words.chunks_exact_mut(count).enumerate() {
            self.gather(index, words);
            mix(words, &mut hashes);
        }
        let mut codes = scratch.columns.take(count);
        // Equal hashes prove nothing, so every string is compared with the first that has its code. Given its words,
        // a hash tells the length, since each step of `mix` can be undone.
        let firsts = scratch.dictionary.build(&hashes, &mut codes).filter(|firsts| {
            let entries = &mut hashes[..firsts.len()];
            words.chunks_exact(count).all(|words| {
                entries.iter_mut().zip(*firsts).for_each(|(entry, &first)| *entry = words[first]);
                words.iter().zip(&*codes).all(|(&word, &code)| word == entries[code as usize])
            })
        });
        let entries: Option<(Vec<_>, Vec<_>)> =
            firsts.map(|firsts| firsts.iter().map(|&first| (self.rows[first], self.spans[first])).unzip());
        if let Some((rows, spans)) = &entries {
            out.push(DICTIONARY);
            varint::put(out, rows.len() as u64);
            ints::encode_codes(&codes, rows.len(), out);
            let lengths = measure(spans, scratch.columns.take(spans.len()));
            let method = if rows.len() < MIN_COMPRESSED_ENTRIES { Method::Raw } else { aim.effort().into() };
            Strings { rows, spans }.write_joined(&method, &lengths, scratch, out);
            scratch.columns.give(lengths.each);
        }
        [codes, hashes, words].into_iter().for_each(|column| scratch.columns.give(column));
        entries.is_some()
    }

    /// Word `index` of every string, or zero where a string is shorter.
    fn gather(self, index: usize, words: &mut [u64]) {
        let skipped = index as u64 * 8;
        for ((word, row), &span) in words.iter_mut().zip(self.rows).zip(self.spans) {
            // Lengths are often random, so a short string reads the row's first word in place of a branch.
            let inside = std::hint::select_unpredictable(skipped < padded_len_of(span), u64::MAX, 0);
            *word = word_at(row, ((offset_of(span) + skipped) & inside) as usize) & inside;
        }
    }

    /// The strings end to end.
    fn join<'b>(self, lengths: &Lengths, buffer: &'b mut Vec<u8>) -> &'b [u8] {
        let joined = room(buffer, MAX_WINDOW + lengths.total);
        match lengths.max {
            ..=16 => self.join_backwards::<16>(joined),
            17..=32 => self.join_backwards::<32>(joined),
            33..=48 => self.join_backwards::<48>(joined),
            49..=80 => self.join_backwards::<80>(joined),
            _ => self.join_backwards::<MAX_WINDOW>(joined),
        }
        &joined[MAX_WINDOW..]
    }

    /// Copies the `WINDOW` bytes that end with each string. A row has bytes before a string, but may have none after;
    /// going from the last string to the first, each copy overwrites what the one before took too much.
    fn join_backwards<const WINDOW: usize>(self, joined: &mut [u8]) {
        let mut end = joined.len();
        for (row, &span) in self.rows.iter().zip(self.spans).rev() {
            let (offset, len) = (offset_of(span) as usize, len_of(span) as usize);
            match (joined[..end].last_chunk_mut::<WINDOW>(), row[..offset + len].last_chunk()) {
                (Some(target), Some(source)) if len <= WINDOW => *target = *source,
                _ => joined[end - len..end].copy_from_slice(&row[offset..offset + len]),
            }
            end -= len;
        }
    }
}
