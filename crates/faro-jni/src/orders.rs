//! The orders behind `faro.core.KeyOrder`: those of keys as Hadoop serializes them.
//!
//! Bytes that no serializer would write are ordered somehow, and never cause a panic.

use std::cmp::Ordering;

use faro_shuffle::{Bytewise, KeyOrder};

const SIGN: u64 = 1 << 63;

/// Bytes after a variable-length integer.
pub struct AfterVarInt;

/// Bytes after four others.
pub struct AfterInt;

/// A number of at most 64 bits, which the function maps to an unsigned one in the same order.
pub struct Number<F>(pub F);

/// The length of the variable-length integer that begins with `first`.
fn var_int_len(first: u8) -> usize {
    match first {
        0x80..=0x87 => usize::from(0x89 - first),
        0x88..=0x8f => usize::from(0x91 - first),
        _ => 1,
    }
}

fn after_var_int(key: &[u8]) -> &[u8] {
    key.first().and_then(|&first| key.get(var_int_len(first)..)).unwrap_or_default()
}

fn after_int(key: &[u8]) -> &[u8] {
    key.get(4..).unwrap_or_default()
}

/// A big-endian signed integer of any fixed width.
pub fn signed(key: &[u8]) -> u64 {
    Bytewise.prefix(key) ^ SIGN
}

/// A variable-length integer: one signed byte, or a byte for the sign and the length followed by the magnitude.
pub fn var_int(key: &[u8]) -> u64 {
    let Some((&first, rest)) = key.split_first() else { return 0 };
    let magnitude = rest.iter().fold(0, |high, &byte| high << 8 | u64::from(byte));
    SIGN ^ match first {
        0x80..=0x87 => !magnitude,
        0x88..=0x8f => magnitude,
        _ => i64::from(first.cast_signed()).cast_unsigned(),
    }
}

impl KeyOrder for AfterVarInt {
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        after_var_int(a).cmp(after_var_int(b))
    }

    fn prefix(&self, key: &[u8]) -> u64 {
        Bytewise.prefix(after_var_int(key))
    }
}

impl KeyOrder for AfterInt {
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        after_int(a).cmp(after_int(b))
    }

    fn prefix(&self, key: &[u8]) -> u64 {
        Bytewise.prefix(after_int(key))
    }
}

impl<F: Fn(&[u8]) -> u64 + Send + Sync> KeyOrder for Number<F> {
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        self.prefix(a).cmp(&self.prefix(b))
    }

    fn prefix(&self, key: &[u8]) -> u64 {
        self.0(key)
    }
}
