//! Columns of 64-bit words of unknown type. The reader knows how many there are.
//!
//! A column is a tag and either packed fields, or a transform and the simpler columns that it leaves. Transforms
//! nest at most [`MAX_DEPTH`] deep. Arithmetic wraps, so every transform is exact for any words.

mod decimal;
mod decode;
mod encode;

pub use decode::{decode, decode_bitmap, decode_codes, look_up};
pub use encode::{Search, encode, encode_codes};

const MAX_DEPTH: u32 = 4;

/// Tags below this are the width of fields that have no base. This one and the next 64 have one.
const BASED: u8 = 65;
const SHIFTED: u8 = 130;
const ASCENDING: u8 = 131;
const DELTAS: u8 = 132;
const RUNS: u8 = 133;
const SPARSE: u8 = 134;
const DICTIONARY: u8 = 135;
const SIGNED: u8 = 136;
const DECIMAL: u8 = 137;

/// No column starts with this byte or a larger one, so they can mark something else in a column's place.
pub const FIRST_FREE_TAG: u8 = 240;
