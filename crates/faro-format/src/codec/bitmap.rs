//! Bitmaps that pick some values of a column: bit `i % 64` of word `i / 64` stands for value `i`.

/// The words of a bitmap over `len` values.
pub fn words(len: usize) -> usize {
    len.div_ceil(64)
}

pub fn count(bitmap: &[u64]) -> usize {
    bitmap.iter().map(|word| word.count_ones() as usize).sum()
}

/// Calls `visit` with the rank and the position of each set bit, in order.
#[inline(always)]
pub fn for_each(bitmap: &[u64], mut visit: impl FnMut(usize, usize)) {
    let mut rank = 0;
    for (index, &word) in bitmap.iter().enumerate() {
        let mut left = word;
        while left != 0 {
            visit(rank, index * 64 + left.trailing_zeros() as usize);
            rank += 1;
            left &= left - 1;
        }
    }
}

vectorized! {
    /// Marks the values that have none of the bits of `test`, or with `invert` those that have any.
    pub fn mark_clear(values: &[u64], test: u64, invert: bool, bitmap: &mut [u64]) {
        for (word, values) in bitmap.iter_mut().zip(values.chunks(64)) {
            *word = 0;
            for (bit, value) in values.iter().enumerate() {
                *word |= u64::from((value & test == 0) != invert) << bit;
            }
        }
    }

    /// Copies the marked values to the front of `picked`.
    pub fn pick(values: &[u64], bitmap: &[u64], picked: &mut [u64]) {
        for_each(bitmap, |rank, position| picked[rank] = values[position]);
    }

    /// Undoes [`pick`], with zeros in the places that are not marked.
    pub fn spread(picked: &[u64], bitmap: &[u64], values: &mut [u64]) {
        values.fill(0);
        for_each(bitmap, |rank, position| values[position] = picked[rank]);
    }
}
