//! Builds rows as Spark does, and measures what Spark's own shuffle would make of them.

pub mod shapes;

use faro_format::codec::Decoder;
use faro_format::page;

/// One field of a row.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Word(u64),
    Bytes(Vec<u8>),
    /// A decimal of more than 18 digits, which reserves sixteen bytes even when it is null.
    BigDecimal(Option<i128>),
}

impl Value {
    pub fn int(value: i32) -> Self {
        Self::Word((value as u32).into())
    }

    pub fn long(value: i64) -> Self {
        Self::Word(value as u64)
    }

    pub fn double(value: f64) -> Self {
        Self::Word(value.to_bits())
    }

    pub fn text(value: impl ToString) -> Self {
        Self::Bytes(value.to_string().into_bytes())
    }

    /// An array of longs, none of them null.
    pub fn array(items: &[u64]) -> Self {
        let words = [&[items.len() as u64], &vec![0; items.len().div_ceil(64)][..], items].concat();
        Self::Bytes(words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }
}

/// An `UnsafeRow`.
pub fn row(values: &[Value]) -> Vec<u8> {
    let slots = values.len().div_ceil(64) * 8;
    let mut row = vec![0; slots + values.len() * 8];
    for (field, value) in values.iter().enumerate() {
        let mut append = |bytes: &[u8], reserved: usize| {
            let offset = row.len();
            row.extend_from_slice(bytes);
            row.resize(offset + reserved, 0);
            (offset << 32 | bytes.len()) as u64
        };
        let slot = match value {
            Value::Null => 0,
            Value::Word(word) => *word,
            Value::Bytes(bytes) => append(bytes, bytes.len().next_multiple_of(8)),
            Value::BigDecimal(None) => append(&[], 16),
            Value::BigDecimal(Some(number)) => {
                let sign_bits = number.leading_zeros().max(number.leading_ones());
                append(&number.to_be_bytes()[(sign_bits as usize - 1) / 8..], 16)
            }
        };
        row[slots + field * 8..][..8].copy_from_slice(&slot.to_le_bytes());
        row[field / 8] |= u8::from(matches!(value, Value::Null | Value::BigDecimal(None))) << (field % 8);
    }
    row
}

/// The bytes of LZ4 over 32 KiB chunks of rows that each follow their length, without the chunks' own headers.
pub fn spark_lz4(rows: &[&[u8]]) -> usize {
    let mut stream = Vec::with_capacity(rows.iter().map(|row| row.len() + 4).sum());
    for row in rows {
        stream.extend_from_slice(&(row.len() as u32).to_be_bytes());
        stream.extend_from_slice(row);
    }
    stream.chunks(32 << 10).map(|chunk| lz4_flex::block::compress(chunk).len().min(chunk.len())).sum()
}

/// The records of `payload`, decoded into a page that is full of other bytes.
pub fn decode(decoder: &mut Decoder, payload: &[u8]) -> Vec<Vec<u8>> {
    const TAG: u32 = 0xfedc_ba98;
    let mut page = vec![0xa5; decoder.decoded_len(payload).unwrap()];
    decoder.decode(payload, TAG, &mut page).unwrap();
    assert!(page::entries(&page).all(|entry| entry.tag == TAG && !entry.continues));
    assert_eq!(page::entries(&page).map(|entry| page::entry_size(entry.bytes.len())).sum::<usize>(), page.len());
    page::entries(&page).map(|entry| entry.bytes.to_vec()).collect()
}
