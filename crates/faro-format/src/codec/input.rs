//! Reads a payload from front to back. Every read is checked, because a payload may hold anything.

use super::{DecodeError, Result, ensure};
use crate::varint;

const CUT_SHORT: DecodeError = DecodeError("it is cut short");

/// The part of a payload that is still to be read.
pub struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    pub fn new(payload: &'a [u8]) -> Self {
        Self(payload)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or(CUT_SHORT)
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.0.split_off_first().copied().ok_or(CUT_SHORT)
    }

    /// Takes the next byte if it is `marker`.
    pub fn skip(&mut self, marker: u8) -> bool {
        self.0.first() == Some(&marker) && self.byte().is_ok()
    }

    /// A varint of at most `limit`.
    pub fn count(&mut self, limit: usize) -> Result<usize> {
        let count = varint::take(&mut self.0).ok_or(CUT_SHORT)?;
        ensure(count <= limit, "a count is past its limit")?;
        Ok(count)
    }

    /// What [`put_signed`] wrote.
    pub fn signed(&mut self) -> Result<u64> {
        let zigzag: u64 = varint::take(&mut self.0).ok_or(CUT_SHORT)?;
        Ok(zigzag >> 1 ^ (zigzag & 1).wrapping_neg())
    }
}

/// Appends a two's complement `value` as a zigzag varint.
pub fn put_signed(out: &mut Vec<u8>, value: u64) {
    varint::put(out, value << 1 ^ (value as i64 >> 63) as u64);
}
