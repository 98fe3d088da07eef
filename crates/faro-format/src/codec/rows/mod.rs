//! Spark SQL rows as columns: one for each word of the fixed part, from the last to the first.
//!
//! Types are unknown, so a field counts as strings when, in every row of the block, its slot points into the part of
//! the tail that no later field has claimed. What no field claims is one more column of strings. A wrong guess costs
//! bytes and never loses any.

mod decode;
mod encode;
mod transpose;

pub use decode::Decoder;
pub use encode::{Block, Encoder};

use super::ints::FIRST_FREE_TAG;

/// A bitmap of the rows that are not null follows, and the field's column holds only those.
const NULLABLE: u8 = FIRST_FREE_TAG;
/// The field is strings with zeros for padding.
const STRINGS: u8 = FIRST_FREE_TAG + 1;
/// The field is strings that keep their padding, then the bytes by which each exceeds the length in its slot.
const PADDED_STRINGS: u8 = FIRST_FREE_TAG + 2;

/// The fixed part of a row.
#[derive(Clone, Copy)]
struct Shape {
    fields: usize,
    null_words: usize,
}

impl Shape {
    fn new(fields: u32) -> Self {
        Self { fields: fields as usize, null_words: fields.div_ceil(64) as usize }
    }

    fn words(self) -> usize {
        self.null_words + self.fields
    }

    fn bytes(self) -> usize {
        self.words() * 8
    }
}
