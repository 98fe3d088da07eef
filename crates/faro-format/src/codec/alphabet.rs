//! Text as codes of one to seven bits for its commonest ASCII bytes, and a list of exceptions.
//!
//! This saves less than LZ4 does on prose, at a tenth of the time, and unlike LZ4 it shrinks digits and hexadecimal.
//! Codes are packed 64 at a time, as eight words of eight codes: the first `bits` words keep their own codes in the
//! low bits of each byte, and bit `b` of a later word `w` goes to bit `w` of word `b`. The last bytes stay as they are.

use std::cmp::Reverse;

use super::input::Input;
use super::translate::{Group, Table, UNMAPPED, translate};
use super::{DecodeError, Result, ensure};
use crate::varint;

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The bits that an exception takes, with the distance from the one before.
const EXCEPTION_BITS: usize = 20;

/// Groups that are translated at a time: few enough to stay in the first cache.
const STRIDE: usize = 32;

macro_rules! with_bits {
    ($bits:expr, $kernel:ident $arguments:tt) => {
        with_bits!($bits, $kernel $arguments, 1 2 3 4 5 6)
    };
    ($bits:expr, $kernel:ident $arguments:tt, $($each:literal)*) => {
        match $bits {
            $($each => $kernel::<$each> $arguments,)*
            _ => $kernel::<7> $arguments,
        }
    };
}

#[derive(Clone)]
pub struct Alphabet {
    bits: usize,
    symbols: Table,
    codes: Table,
}

impl Alphabet {
    /// The alphabet that packs `text` best, if any makes it smaller.
    pub fn fit(text: &[u8]) -> Option<Self> {
        if text.len() < 2 * size_of::<Group>() {
            return None;
        }
        let mut counts = [0; 256];
        text.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        let mut symbols: Table = std::array::from_fn(|byte| byte as u8);
        symbols.sort_unstable_by_key(|&byte| Reverse(counts[usize::from(byte)]));
        let size = |bits: usize| {
            let covered: usize = symbols[..1 << bits].iter().map(|&byte| counts[usize::from(byte)]).sum();
            (8 << bits) + text.len() * bits + (text.len() - covered) * EXCEPTION_BITS
        };
        let bits = (1..8).min_by_key(|&bits| size(bits)).filter(|&bits| size(bits) < text.len() * 8)?;
        let mut codes = [UNMAPPED; 128];
        symbols[..1 << bits].iter().zip(0..).for_each(|(&byte, code)| codes[usize::from(byte)] = code);
        Some(Self { bits, symbols, codes })
    }

    pub fn encode(&self, text: &[u8], out: &mut Vec<u8>) {
        let (groups, rest) = text.as_chunks();
        out.push(self.bits as u8);
        out.extend_from_slice(&self.symbols[..1 << self.bits]);
        out.extend_from_slice(rest);
        let mut at = out.len();
        out.resize(at + groups.len() * self.bits * 8, 0);
        let (mut buffer, mut passed): ([Group; STRIDE], _) = ([[0; 64]; STRIDE], 0);
        for (stride, groups) in groups.chunks(STRIDE).enumerate() {
            let codes = &mut buffer[..groups.len()];
            codes.copy_from_slice(groups);
            translate(&self.codes, codes);
            let mut flawed = with_bits!(self.bits, pack(codes, &mut out[at..]));
            at += groups.len() * self.bits * 8;
            while flawed != 0 {
                let group = flawed.trailing_zeros() as usize;
                let mut unmapped = unmapped_places(&codes[group]);
                while unmapped != 0 {
                    let position = (stride * STRIDE + group) * 64 + unmapped.trailing_zeros() as usize;
                    varint::put(out, (position + 1 - passed) as u64);
                    out.push(text[position]);
                    (passed, unmapped) = (position + 1, unmapped & (unmapped - 1));
                }
                flawed &= flawed - 1;
            }
        }
        out.push(0);
    }
}

pub fn decode(input: &mut Input<'_>, text: &mut [u8]) -> Result<()> {
    let bits = input.count(7)?;
    ensure(bits > 0, "an empty alphabet")?;
    let mut symbols = [0; 128];
    symbols[..1 << bits].copy_from_slice(input.bytes(1 << bits)?);
    let (groups, rest) = text.as_chunks_mut();
    rest.copy_from_slice(input.bytes(rest.len())?);
    for groups in groups.chunks_mut(STRIDE) {
        let packed = input.bytes(groups.len() * bits * 8)?;
        with_bits!(bits, unpack(packed, groups));
        translate(&symbols, groups);
    }
    let mut passed = 0;
    while let distance @ 1.. = input.count(text.len())? {
        passed += distance;
        *text.get_mut(passed - 1).ok_or(DecodeError("an exception is past its text"))? = input.byte()?;
    }
    Ok(())
}

#[inline(always)]
fn words_of(group: &Group) -> [u64; 8] {
    std::array::from_fn(|word| u64::from_le_bytes(group.as_chunks().0[word]))
}

/// A bit for each byte of `codes` that stands for no symbol.
fn unmapped_places(codes: &Group) -> u64 {
    // The product gathers the low bit of each byte in the top byte.
    u64::from_le_bytes(words_of(codes).map(|word| ((word >> 7 & ONES).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8))
}

/// Returns a bit for each group that holds an exception.
fn pack<const BITS: usize>(groups: &[Group], out: &mut [u8]) -> u32 {
    let mut flawed = 0;
    for (index, (group, out)) in groups.iter().zip(out.as_chunks_mut().0.as_chunks_mut::<BITS>().0).enumerate() {
        let words = words_of(group);
        flawed |= u32::from(words.iter().fold(0, |any, word| any | word) & ONES << 7 != 0) << index;
        for (bit, out) in out.iter_mut().enumerate() {
            let own = words[bit] & (ONES * ((1 << BITS) - 1));
            *out =
                (BITS..8).fold(own, |packed, word| packed | words[word] << (word - bit) & ONES << word).to_le_bytes();
        }
    }
    flawed
}

fn unpack<const BITS: usize>(packed: &[u8], groups: &mut [Group]) {
    for (group, packed) in groups.iter_mut().zip(packed.as_chunks().0.as_chunks::<BITS>().0) {
        let packed = packed.map(u64::from_le_bytes);
        for (word, out) in group.as_chunks_mut().0.iter_mut().enumerate() {
            let codes = match packed.get(word) {
                Some(own) => own & (ONES * ((1 << BITS) - 1)),
                None => (0..BITS).fold(0, |codes, bit| codes | packed[bit] >> (word - bit) & ONES << bit),
            };
            *out = codes.to_le_bytes();
        }
    }
}
