//! Packs words into fields of any width up to 64 bits, least significant bit first, rounded up to a byte.
//!
//! Eight fields fill `width` bytes, so a kernel for each width has only constant shifts. The packing crates work on
//! fixed runs of 32 to 1024 values, which would pad a block of ten rows to several times its size.

use super::Result;
use super::input::Input;

/// Maps a value to a field: `(value - base) >> shift`, cut to `width` bits.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub base: u64,
    pub shift: u32,
    pub width: u32,
}

/// The bits that `value` needs.
pub const fn width_of(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// The largest value of `width` bits.
pub const fn mask(width: u32) -> u64 {
    if width == 0 { 0 } else { u64::MAX >> (64 - width) }
}

/// A kernel touches whole words, and so up to this many bytes past its last field.
const SLACK: usize = 8;

macro_rules! for_each_width {
    ($kernel:ident) => {
        for_each_width!($kernel: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
            33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64)
    };
    ($kernel:ident: $($width:literal)*) => { [$($kernel::<$width>),*] };
}

type Packer = fn(&[[u64; 8]], u64, u32, &mut [u8]);
type Unpacker = fn(&[u8], u64, u32, &mut [[u64; 8]]);
static PACKERS: [Packer; 64] = for_each_width!(pack_groups);
static UNPACKERS: [Unpacker; 64] = for_each_width!(unpack_groups);

impl Frame {
    /// The frame that keeps the low `width` bits.
    pub fn low(width: u32) -> Self {
        Self { base: 0, shift: 0, width }
    }

    pub fn pack(self, values: &[u64], out: &mut Vec<u8>) {
        let Self { base, shift, width } = self;
        if width == 0 {
            return;
        }
        if (base, width) == (0, 64) && cfg!(target_endian = "little") {
            return out.extend_from_slice(bytemuck::must_cast_slice(values));
        }
        let (start, bytes_per_group) = (out.len(), width as usize);
        let end = start + (values.len() * bytes_per_group).div_ceil(8);
        out.resize(end + bytes_per_group + SLACK, 0);
        let (groups, rest) = values.as_chunks();
        let packer = PACKERS[bytes_per_group - 1];
        packer(groups, base, shift, &mut out[start..]);
        if !rest.is_empty() {
            let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(base));
            packer(&[last], base, shift, &mut out[start + groups.len() * bytes_per_group..]);
        }
        out.truncate(end);
    }

    pub fn unpack(self, input: &mut Input<'_>, out: &mut [u64]) -> Result<()> {
        let Self { base, shift, width } = self;
        if width == 0 {
            out.fill(base);
            return Ok(());
        }
        let (readable, bytes_per_group) = (input.rest(), width as usize);
        let packed = input.bytes((out.len() * bytes_per_group).div_ceil(8))?;
        if (base, shift, width) == (0, 0, 64) {
            out.iter_mut().zip(packed.as_chunks().0).for_each(|(value, bytes)| *value = u64::from_le_bytes(*bytes));
            return Ok(());
        }
        let mut groups = out.len() / 8;
        while groups > 0 && groups * bytes_per_group + SLACK > readable.len() {
            groups -= 1;
        }
        let (most, rest) = out.split_at_mut(groups * 8);
        UNPACKERS[bytes_per_group - 1](readable, base, shift, most.as_chunks_mut().0);
        for (value, index) in rest.iter_mut().zip(groups * 8..) {
            *value = base.wrapping_add((bits_at(readable, index * bytes_per_group) & mask(width)) << shift);
        }
        Ok(())
    }
}

/// The 64 bits of `bytes` from bit `at` on, with zeros past the end.
fn bits_at(bytes: &[u8], at: usize) -> u64 {
    let window = match (bytes[at / 8..].first_chunk(), bytes.last_chunk()) {
        (Some(window), _) => u128::from_le_bytes(*window),
        (None, Some(last)) => u128::from_le_bytes(*last) >> (8 * (at / 8 + 16 - bytes.len())),
        (None, None) => bytes[at / 8..].iter().rfold(0, |window, &byte| window << 8 | u128::from(byte)),
    };
    (window >> (at % 8)) as u64
}

fn pack_groups<const WIDTH: usize>(groups: &[[u64; 8]], base: u64, shift: u32, out: &mut [u8]) {
    for (index, group) in groups.iter().enumerate() {
        let mut words = [0u64; 8];
        for (place, value) in group.iter().enumerate() {
            let field = value.wrapping_sub(base) >> shift & mask(WIDTH as u32);
            let (word, bit) = (place * WIDTH / 64, place * WIDTH % 64);
            words[word] |= field << bit;
            if bit + WIDTH > 64 {
                words[word + 1] |= field >> (64 - bit);
            }
        }
        let target = out[index * WIDTH..][..WIDTH.next_multiple_of(8)].as_chunks_mut().0;
        target.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    }
}

fn unpack_groups<const WIDTH: usize>(packed: &[u8], base: u64, shift: u32, groups: &mut [[u64; 8]]) {
    for (index, group) in groups.iter_mut().enumerate() {
        let source = &packed[index * WIDTH..][..WIDTH + SLACK];
        for (place, value) in group.iter_mut().enumerate() {
            let (byte, bit) = (place * WIDTH / 8, place * WIDTH % 8);
            let mut field = word_at(source, byte) >> bit;
            if bit + WIDTH > 64 {
                field |= u64::from(source[byte + 8]) << (64 - bit);
            }
            *value = base.wrapping_add((field & mask(WIDTH as u32)) << shift);
        }
    }
}

/// The little-endian word at byte `at`.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    let mut word = [0; 8];
    word.copy_from_slice(&bytes[at..at + 8]);
    u64::from_le_bytes(word)
}
