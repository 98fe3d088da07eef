//! Memory that outlives a block, so that coding the next one neither allocates nor clears. All of it starts empty.

use std::ops::{Deref, DerefMut};

use super::bytes::{Compressor, Decompressor};
use super::dictionary::Dictionary;

#[derive(Default)]
pub struct EncodeScratch {
    pub columns: Columns,
    pub dictionary: Dictionary,
    pub compressor: Compressor,
    /// Records or strings laid end to end.
    pub joined: Vec<u8>,
}

#[derive(Default)]
pub struct DecodeScratch {
    pub columns: Columns,
    pub decompressor: Decompressor,
    /// Records or strings on their way to the page.
    pub heap: Vec<u8>,
}

/// The first `len` items of `buffer`, which grows if it must. They hold old values.
#[inline]
pub fn room<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
    &mut buffer[..len]
}

/// Lends columns of words. One that is not given back is merely freed.
#[derive(Default)]
pub struct Columns(Vec<Vec<u64>>);

impl Columns {
    /// A column of `len` old values.
    pub fn take(&mut self, len: usize) -> Column {
        let mut buffer = self.0.pop().unwrap_or_default();
        room(&mut buffer, len);
        Column { buffer, len }
    }

    pub fn collect(&mut self, values: impl ExactSizeIterator<Item = u64>) -> Column {
        let mut column = self.take(values.len());
        column.iter_mut().zip(values).for_each(|(place, value)| *place = value);
        column
    }

    pub fn give(&mut self, column: Column) {
        self.0.push(column.buffer);
    }
}

pub struct Column {
    buffer: Vec<u64>,
    len: usize,
}

impl Deref for Column {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.buffer[..self.len]
    }
}

impl DerefMut for Column {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.buffer[..self.len]
    }
}
