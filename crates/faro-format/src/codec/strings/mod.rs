//! Columns of byte strings: the text, binaries, big decimals or nested values of one field.
//!
//! A string is found by its span, `offset << 32 | length`, as in a Spark slot. A column takes one of three forms:
//! joined, as columns of words, or as a dictionary.

mod decode;
mod encode;

pub use decode::Heap;
pub use encode::{Form, Strings};

const JOINED: u8 = 0;
const WORDS: u8 = 1;
const DICTIONARY: u8 = 2;

/// Strings of differing sizes are cut into words only up to this many, which bounds what padding them can cost.
pub const MAX_RAGGED_WORDS: usize = 8;

/// Strings of one size are cut into words up to this many.
const MAX_WORDS: usize = 64;

#[inline(always)]
pub fn span(offset: u64, len: u64) -> u64 {
    offset << 32 | len
}

#[inline(always)]
pub fn offset_of(span: u64) -> u64 {
    span >> 32
}

#[inline(always)]
pub fn len_of(span: u64) -> u64 {
    span & 0xffff_ffff
}

/// The bytes that a string takes in its row.
#[inline(always)]
pub fn padded_len_of(span: u64) -> u64 {
    (len_of(span) + 7) & !7
}
