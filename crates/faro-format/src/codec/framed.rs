//! Frames: records that open with the big-endian length of the rest, as Flink's do.
//!
//! The frames at the front of a block that share a [`Shape`] go as rows, without what the shape implies. The other
//! records go as one run of bytes. Neighbouring frames are read back joined, and a record that is no frame alone.

use super::input::Input;
use super::plan::Planner;
use super::records::{self, Opaque};
use super::scratch::{DecodeScratch, EncodeScratch, room};
use super::{DecodeError, Effort, Kind, MAX_DECODED, Result, ensure, rows};
use crate::page::{self, ENTRY_HEADER, entry_header, entry_size};
use crate::varint;

const PREFIX: usize = 4;

/// What precedes a SQL row in its frame: the frame's length, a tag, and the row's length.
const ENVELOPE: usize = PREFIX + 1 + 4;

/// Fewer frames than this do not repay the description of their columns.
const MIN_ROWS: usize = 8;

/// Longer frames of one length are more likely to be text or binaries than numbers.
const MAX_FIXED: usize = 256;

/// How the frames of a run become rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// Each is an envelope with this tag around a row.
    Enveloped { tag: u8 },
    /// Each has a body of this length. Its big-endian words, counted from its end, are the row.
    Fixed { body: usize },
}

const ENVELOPED: u8 = 0;
const FIXED: u8 = 1;

fn length_at(record: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_be_bytes(*record.get(at..)?.first_chunk()?) as usize)
}

fn is_frame(record: &[u8]) -> bool {
    length_at(record, 0).is_some_and(|len| len == record.len() - PREFIX)
}

fn enveloped_row(record: &[u8], tag: u8) -> Option<&[u8]> {
    let row = record.get(ENVELOPE..)?;
    let whole = !row.is_empty() && row.len() % 8 == 0;
    (whole && record[..ENVELOPE] == envelope(tag, row.len())).then_some(row)
}

#[inline(always)]
fn envelope(tag: u8, row_len: usize) -> [u8; ENVELOPE] {
    let ([a, b, c, d], [e, f, g, h]) =
        (((row_len + ENVELOPE - PREFIX) as u32).to_be_bytes(), (row_len as u32).to_be_bytes());
    [a, b, c, d, tag, e, f, g, h]
}

/// The words before the tail of `row`, judging by the first byte that one of them points to.
fn fixed_words(row: &[u8]) -> usize {
    let words = row.as_chunks::<8>().0;
    let (mut fixed, mut index) = (words.len(), 1);
    while index < fixed {
        let slot = u64::from_le_bytes(words[index]);
        let (offset, len) = ((slot >> 32) as usize, slot as u32 as usize);
        if offset % 8 == 0 && offset / 8 > index && len > 0 && offset + len <= row.len() {
            fixed = fixed.min(offset / 8);
        }
        index += 1;
    }
    fixed
}

/// The most fields whose slots and null bits fit in `words`.
fn fields_in(words: usize) -> u32 {
    (words - words.div_ceil(65)) as u32
}

#[derive(Default)]
pub struct Encoder {
    planner: Planner,
    /// The number of fields that the planner's choices are for.
    fields: u32,
    opaque: Opaque,
    words: Vec<u8>,
    lengths: Vec<u64>,
}

impl Encoder {
    pub fn encode(&mut self, records: &[&[u8]], effort: Effort, scratch: &mut EncodeScratch, out: &mut Vec<u8>) {
        let mut words = std::mem::take(&mut self.words);
        if let Some((shape, rows)) = leading_rows(records, &mut words) {
            self.encode_with_rows(records, shape, &rows, effort, scratch, out);
        } else {
            self.measure_runs(records);
            self.opaque.encode_runs(records, &self.lengths, effort, scratch, out);
        }
        self.words = words;
    }

    fn encode_with_rows(
        &mut self,
        records: &[&[u8]],
        shape: Shape,
        rows: &[&[u8]],
        effort: Effort,
        scratch: &mut EncodeScratch,
        out: &mut Vec<u8>,
    ) {
        let (front, rest) = records.split_at(rows.len());
        let joined: usize = front.iter().map(|record| record.len()).sum();
        self.measure_runs(rest);
        let rest_len: usize = self.lengths.iter().map(|&len| entry_size(len as usize)).sum();
        Kind::Frames.put(entry_size(joined) + rest_len, out);
        varint::put(out, joined as u64);
        let words = match shape {
            Shape::Enveloped { tag } => {
                out.extend([ENVELOPED, tag]);
                let shortest = rows.iter().map(|row| row.len() / 8).min().unwrap_or(0);
                rows.iter().take(MIN_ROWS).map(|row| fixed_words(row)).fold(shortest, usize::min)
            }
            Shape::Fixed { body } => {
                out.push(FIXED);
                varint::put(out, body as u64);
                body.div_ceil(8)
            }
        };
        let fields = fields_in(words);
        if std::mem::replace(&mut self.fields, fields) != fields {
            self.planner = Planner::default();
        }
        varint::put(out, fields.into());
        self.planner.encode(rows, fields, effort, scratch, out);
        if !rest.is_empty() {
            self.opaque.encode_runs(rest, &self.lengths, effort, scratch, out);
        }
    }

    /// Notes the length of each entry that `records` are read back as.
    fn measure_runs(&mut self, records: &[&[u8]]) {
        let runs = records.chunk_by(|one, next| is_frame(one) && is_frame(next));
        self.lengths.clear();
        self.lengths.extend(runs.map(|run| run.iter().map(|record| record.len() as u64).sum::<u64>()));
    }
}

/// The frames at the front as rows, if they are most of the block. `words` holds those that have to be rewritten.
fn leading_rows<'a>(records: &[&'a [u8]], words: &'a mut Vec<u8>) -> Option<(Shape, Vec<&'a [u8]>)> {
    let enough = |count: usize| count >= MIN_ROWS.max(records.len() / 2);
    let first = records.first()?;
    let tag = *first.get(PREFIX)?;
    if enveloped_row(first, tag).is_some() {
        let mut rows = Vec::with_capacity(records.len());
        rows.extend(records.iter().map_while(|record| enveloped_row(record, tag)));
        return enough(rows.len()).then_some((Shape::Enveloped { tag }, rows));
    }
    let body = first.len() - PREFIX;
    if !(8..=MAX_FIXED).contains(&body) {
        return None;
    }
    let count = records.iter().take_while(|record| record.len() == first.len() && is_frame(record)).count();
    if !enough(count) {
        return None;
    }
    let row_len = body.next_multiple_of(8);
    let words = room(words, count * row_len);
    for (record, row) in records.iter().zip(words.chunks_exact_mut(row_len)) {
        to_words(&record[PREFIX..], row.as_chunks_mut().0);
    }
    Some((Shape::Fixed { body }, words.chunks_exact(row_len).collect()))
}

/// Reverses the bytes of each word of `body`, which has at least eight. Only the first word may be short.
#[inline(always)]
fn to_words(body: &[u8], row: &mut [[u8; 8]]) {
    let (head, whole) = body.as_rchunks::<8>();
    if let Some(first) = body.first_chunk().filter(|_| !head.is_empty()) {
        row[0] = (u64::from_be_bytes(*first) >> (64 - 8 * head.len())).to_le_bytes();
    }
    for (word, bytes) in row.iter_mut().rev().zip(whole.iter().rev()) {
        *word = u64::from_be_bytes(*bytes).to_le_bytes();
    }
}

#[inline(always)]
fn from_words(row: &[[u8; 8]], body: &mut [u8]) {
    let head = body.len() % 8;
    if let Some(first) = body.first_chunk_mut().filter(|_| head > 0) {
        *first = (u64::from_le_bytes(row[0]) << (64 - 8 * head)).to_be_bytes();
    }
    for (bytes, word) in body.as_rchunks_mut::<8>().1.iter_mut().rev().zip(row.iter().rev()) {
        *bytes = u64::from_le_bytes(*word).to_be_bytes();
    }
}

#[derive(Default)]
pub struct Decoder {
    columns: rows::Decoder,
    /// The rows as a page, on their way into frames.
    rows: Vec<u8>,
}

impl Decoder {
    /// Reads the body of a payload of [`Kind::Frames`].
    pub fn decode(
        &mut self,
        input: &mut Input<'_>,
        tag: u32,
        scratch: &mut DecodeScratch,
        page: &mut [u8],
    ) -> Result<()> {
        let joined = input.count(MAX_DECODED)?;
        let (entry, rest) =
            page.split_at_mut_checked(entry_size(joined)).ok_or(DecodeError("the frames overrun the page"))?;
        let shape = match input.byte()? {
            ENVELOPED => Shape::Enveloped { tag: input.byte()? },
            FIXED => Shape::Fixed { body: input.count(MAX_FIXED)? },
            _ => return Err(DecodeError("an unknown shape of frames")),
        };
        let fields = input.count(joined / 8)? as u32;
        let (kind, len) = Kind::take(input)?;
        ensure(len <= joined * 2, "the rows outgrow their frames")?;
        let rows = room(&mut self.rows, len);
        match kind {
            Kind::Records => records::decode(input, 0, scratch, rows)?,
            Kind::FixedRows | Kind::RowsWithTails => self.columns.decode(input, kind, fields, 0, scratch, rows)?,
            Kind::Frames => return Err(DecodeError("frames inside frames")),
        }
        entry[..ENTRY_HEADER].copy_from_slice(&entry_header(joined as u32, tag));
        let unfilled = frame(rows, shape, &mut entry[ENTRY_HEADER..][..joined]);
        ensure(unfilled == Some(0), "the rows do not fill their frames")?;
        if !rest.is_empty() {
            ensure(Kind::take(input)? == (Kind::Records, rest.len()), "the records do not fill the page")?;
            records::decode(input, tag, scratch, rest)?;
        }
        Ok(())
    }
}

/// Writes each row of the page `rows` as a frame, and returns the bytes of `out` that are left. `None` is a misfit.
fn frame(rows: &[u8], shape: Shape, mut out: &mut [u8]) -> Option<usize> {
    match shape {
        Shape::Enveloped { tag } => {
            for page::Entry { bytes: row, .. } in page::entries(rows) {
                let frame = out.split_off_mut(..ENVELOPE + row.len())?;
                frame[..ENVELOPE].copy_from_slice(&envelope(tag, row.len()));
                frame[ENVELOPE..].copy_from_slice(row);
            }
        }
        Shape::Fixed { body } => {
            for entry in rows.chunks_exact(entry_size(body)) {
                let frame = out.split_off_mut(..PREFIX + body)?;
                frame[..PREFIX].copy_from_slice(&(body as u32).to_be_bytes());
                from_words(entry[ENTRY_HEADER..].as_chunks().0, &mut frame[PREFIX..]);
            }
        }
    }
    Some(out.len())
}
