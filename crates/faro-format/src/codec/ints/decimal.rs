//! Doubles that were parsed from short decimals, such as prices, as the integers they were written with.

const POWERS: [f64; 7] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6];

/// The most digits after the point.
pub const MAX_DIGITS: usize = POWERS.len() - 1;

/// Adding 1.5 * 2^52 rounds a small double and leaves the integer in the low bits, with any vector instructions.
const ROUNDER: f64 = (3u64 << 51) as f64;

#[inline(always)]
fn to_integer(double: u64, power: f64) -> u64 {
    (f64::from_bits(double) * power + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits())
}

#[inline(always)]
fn to_double(integer: u64, power: f64) -> u64 {
    ((f64::from_bits(integer.wrapping_add(ROUNDER.to_bits())) - ROUNDER) / power).to_bits()
}

/// The bits of a NaN do not survive arithmetic alike on all processors, so only small numbers count.
#[inline(always)]
fn is_exact(double: u64, power: f64) -> bool {
    (f64::from_bits(double).abs() < 1e12) & (to_double(to_integer(double, power), power) == double)
}

/// The fewest digits after the point that all of `sample` can be written with.
pub fn digits(sample: &[u64]) -> Option<usize> {
    POWERS.iter().position(|&power| sample.iter().all(|&double| is_exact(double, power)))
}

vectorized! {
    /// Scales `doubles` to `integers`, and says whether [`restore`] brings back every bit.
    pub fn scale(doubles: &[u64], digits: usize, integers: &mut [u64]) -> bool {
        let (power, mut exact) = (POWERS[digits], true);
        for (integer, &double) in integers.iter_mut().zip(doubles) {
            *integer = to_integer(double, power);
            exact &= is_exact(double, power);
        }
        exact
    }

    pub fn restore(values: &mut [u64], digits: usize) {
        let power = POWERS[digits];
        values.iter_mut().for_each(|value| *value = to_double(*value, power));
    }
}
