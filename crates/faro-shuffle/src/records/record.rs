//! The bytes of a keyed record: two varint lengths, the key, the value.
//!
//! They are the same in blocks, in a sorter's memory and in its spills, and they delimit themselves.

use faro_format::varint;

/// A key and its value.
pub type Record<'a> = (&'a [u8], &'a [u8]);

/// The bytes that [`put`] appends.
#[inline]
pub fn size((key, value): Record<'_>) -> usize {
    let with_length = |len: usize| (len | 1).ilog2() as usize / 7 + 1 + len;
    with_length(key.len()) + with_length(value.len())
}

#[inline]
pub fn put((key, value): Record<'_>, out: &mut Vec<u8>) {
    varint::put(out, key.len() as u64);
    varint::put(out, value.len() as u64);
    out.extend_from_slice(key);
    out.extend_from_slice(value);
}

/// Where a record lies in some bytes.
#[derive(Clone, Copy, Default)]
pub struct Span {
    key: usize,
    pub value: usize,
    pub end: usize,
}

impl Span {
    /// The record that begins at `start`, or `None` if there is no whole one.
    #[inline]
    pub fn parse(bytes: &[u8], start: usize) -> Option<Self> {
        let (key_len, value_len, rest) = match bytes.get(start..)? {
            [key @ ..0x80, value @ ..0x80, rest @ ..] => (usize::from(*key), usize::from(*value), rest),
            mut rest => (varint::take(&mut rest)?, varint::take(&mut rest)?, rest),
        };
        let key = bytes.len() - rest.len();
        (key_len.checked_add(value_len)? <= rest.len()).then(|| {
            let value = key + key_len;
            Self { key, value, end: value + value_len }
        })
    }

    #[inline]
    pub fn of(self, bytes: &[u8]) -> Record<'_> {
        (&bytes[self.key..self.value], &bytes[self.value..self.end])
    }
}
