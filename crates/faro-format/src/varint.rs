//! LEB128 integers: seven bits a byte, least significant first.

/// Appends `value` to `out`.
#[inline]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Takes one integer off the front of `input`. `None` if it is cut short or does not fit in `T`.
#[inline]
pub fn take<T: TryFrom<u64>>(input: &mut &[u8]) -> Option<T> {
    let mut value = 0u64;
    for (index, &byte) in input.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *input = &input[index + 1..];
            return if index == 9 && byte > 1 { None } else { T::try_from(value).ok() };
        }
    }
    None
}
