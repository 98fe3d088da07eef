//! Inputs that several targets share. Most are built valid and then damaged, so that they get past checksums.

use faro_format::codec::{Decoder, Effort, Layout, MAX_DECODED};
use faro_format::page;
use libfuzzer_sys::arbitrary::{self, Arbitrary};

/// One change to some bytes.
#[derive(Arbitrary, Debug)]
pub enum Damage {
    Set(u16, u8),
    Insert(u16, u8),
    Remove(u16),
    Cut(u16),
}

/// Applies each of `changes` in turn.
pub fn damage(bytes: &mut Vec<u8>, changes: &[Damage]) {
    for change in changes {
        let place = |at: u16| usize::from(at).checked_rem(bytes.len());
        match *change {
            Damage::Set(at, byte) => place(at).into_iter().for_each(|at| bytes[at] = byte),
            Damage::Insert(at, byte) => bytes.insert(place(at).unwrap_or(0), byte),
            Damage::Remove(at) => drop(place(at).map(|at| bytes.remove(at))),
            Damage::Cut(at) => bytes.truncate(at.into()),
        }
    }
}

/// What the engine says of its records.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Shape {
    NarrowRows(u8),
    AnyRows(u32),
    Records,
    Stream,
    Framed,
}

impl Shape {
    pub fn layout(self) -> Layout {
        match self {
            Self::NarrowRows(fields) => Layout::Rows { fields: u32::from(fields % 8) },
            Self::AnyRows(fields) => Layout::Rows { fields },
            Self::Records => Layout::Records,
            Self::Stream => Layout::Stream,
            Self::Framed => Layout::Framed,
        }
    }
}

/// A field, and how it changes from row to row.
#[derive(Arbitrary, Debug)]
enum Field<'a> {
    Null,
    Word { first: u64, step: i16 },
    Decimal { first: i32, step: i8, digits: u8 },
    Text { bytes: &'a [u8], varies: bool },
}

#[derive(Arbitrary, Debug)]
enum Run<'a> {
    Bytes(&'a [u8]),
    Rows(Vec<Field<'a>>, u8),
}

/// The records of one block: any bytes, and runs of well-formed rows, which the codec takes apart into columns.
#[derive(Arbitrary, Debug)]
pub struct Records<'a> {
    dense: bool,
    runs: Vec<Run<'a>>,
}

impl Records<'_> {
    pub fn effort(&self) -> Effort {
        if self.dense { Effort::Dense } else { Effort::Fast }
    }

    /// At least one record, and no more than a block holds.
    pub fn build(&self, layout: Layout) -> Vec<Vec<u8>> {
        let width = if let Layout::Rows { fields } = layout { fields.min(130) as usize } else { 2 };
        let mut records = Vec::new();
        for run in self.runs.iter().take(16) {
            match run {
                Run::Bytes(bytes) => records.push(bytes.to_vec()),
                Run::Rows(fields, count) => records.extend((0..=*count).map(|index| row(fields, width, index))),
            }
        }
        let mut size = 0;
        records.retain(|record| {
            size += page::entry_size(record.len());
            size <= MAX_DECODED
        });
        records.resize(records.len().max(1), Vec::new());
        records
    }
}

fn row(fields: &[Field<'_>], width: usize, index: u8) -> Vec<u8> {
    let slots = width.div_ceil(64) * 8;
    let mut row = vec![0; slots + width * 8];
    for (at, field) in fields.iter().take(width).enumerate() {
        let slot = match *field {
            Field::Null => {
                row[at / 8] |= 1 << (at % 8);
                0
            }
            Field::Word { first, step } => first.wrapping_add_signed(i64::from(step) * i64::from(index)),
            Field::Decimal { first, step, digits } => {
                ((f64::from(first) + f64::from(step) * f64::from(index)) / 10f64.powi((digits % 8).into())).to_bits()
            }
            Field::Text { bytes, varies } => {
                let text = &bytes[if varies { usize::from(index) % (bytes.len() + 1) } else { 0 }..];
                let offset = row.len();
                row.extend_from_slice(text);
                row.resize(row.len().next_multiple_of(8), 0);
                (offset << 32 | text.len()) as u64
            }
        };
        row[slots + at * 8..][..8].copy_from_slice(&slot.to_le_bytes());
    }
    row
}

/// The page of `payload`, if it decodes, checked to be whole entries within the limit.
pub fn decode(decoder: &mut Decoder, payload: &[u8]) -> Option<Vec<u8>> {
    const TAG: u32 = 0x8765_4321;
    let len = decoder.decoded_len(payload).ok()?;
    assert!(len <= MAX_DECODED);
    let mut page = vec![0xa5; len];
    decoder.decode(payload, TAG, &mut page).ok()?;
    assert!(page::entries(&page).all(|entry| entry.tag == TAG && !entry.continues));
    assert_eq!(page::entries(&page).map(|entry| page::entry_size(entry.bytes.len())).sum::<usize>(), len);
    Some(page)
}
