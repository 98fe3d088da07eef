//! What an engine may say of its keys: how they are ordered, and how the values of one key become one.

use std::cmp::Ordering;

/// A total order of keys. A closure that compares two keys is one.
///
/// ```
/// use std::cmp::Ordering;
///
/// use faro_shuffle::{Bytewise, KeyOrder};
///
/// struct Descending;
///
/// impl KeyOrder for Descending {
///     fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
///         b.cmp(a)
///     }
///
///     fn prefix(&self, key: &[u8]) -> u64 {
///         !Bytewise.prefix(key)
///     }
/// }
///
/// assert!(Descending.prefix(b"pear") < Descending.prefix(b"apple"));
/// ```
pub trait KeyOrder: Send + Sync {
    /// Where `a` stands relative to `b`.
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering;

    /// A number that decides most comparisons without a look at the keys, which makes sorting several times faster.
    ///
    /// A key with a smaller prefix must come before one with a larger prefix. Keys with equal prefixes are compared.
    fn prefix(&self, key: &[u8]) -> u64 {
        let _ = key;
        0
    }
}

impl<F: Fn(&[u8], &[u8]) -> Ordering + Send + Sync> KeyOrder for F {
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        self(a, b)
    }
}

/// The order of `[u8]`, which suits UTF-8 text and big-endian unsigned integers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bytewise;

impl KeyOrder for Bytewise {
    #[inline]
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        a.cmp(b)
    }

    #[inline]
    fn prefix(&self, key: &[u8]) -> u64 {
        match key.first_chunk() {
            Some(first) => u64::from_be_bytes(*first),
            None => key.iter().zip((0..8).rev()).map(|(&byte, place)| u64::from(byte) << (8 * place)).sum(),
        }
    }
}

/// Makes one value of two that have the same key, byte for byte. A closure with the same arguments is one.
///
/// It must be associative and commutative, because it is applied to partial results: in writers, in spills and in
/// readers. It is not called for a key that has one value.
///
/// ```
/// use faro_shuffle::{HashPartitioner, Plan};
///
/// let longest = |_key: &[u8], held: &mut Vec<u8>, value: &[u8]| {
///     if (value.len(), value) > (held.len(), held.as_slice()) {
///         value.clone_into(held);
///     }
/// };
/// let plan = Plan::new(4, HashPartitioner::new(16)).combine(longest);
/// ```
pub trait Combiner: Send + Sync {
    /// Folds `value` into `held`. Its length may change.
    fn combine(&self, key: &[u8], held: &mut Vec<u8>, value: &[u8]);
}

impl<F: Fn(&[u8], &mut Vec<u8>, &[u8]) + Send + Sync> Combiner for F {
    fn combine(&self, key: &[u8], held: &mut Vec<u8>, value: &[u8]) {
        self(key, held, value);
    }
}
