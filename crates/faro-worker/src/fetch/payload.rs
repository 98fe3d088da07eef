//! A chunk's bytes, sent from wherever they lie.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::ops::Range;
use std::sync::Arc;

use bytes::Buf;

use crate::pool::Buffer;

/// Parts of buffers, end to end. It keeps those buffers alive and nothing else.
#[derive(Default)]
pub struct Payload {
    /// None is empty.
    parts: VecDeque<(Arc<Buffer>, Range<usize>)>,
    len: usize,
}

impl FromIterator<(Arc<Buffer>, Range<usize>)> for Payload {
    fn from_iter<I: IntoIterator<Item = (Arc<Buffer>, Range<usize>)>>(parts: I) -> Self {
        let parts: VecDeque<_> = parts.into_iter().filter(|(_, range)| !range.is_empty()).collect();
        Self { len: parts.iter().map(|(_, range)| range.len()).sum(), parts }
    }
}

impl Payload {
    /// The bytes of `buffer` in `range`.
    pub fn of(buffer: Buffer, range: Range<usize>) -> Self {
        [(Arc::new(buffer), range)].into_iter().collect()
    }
}

impl Buf for Payload {
    fn remaining(&self) -> usize {
        self.len
    }

    fn chunk(&self) -> &[u8] {
        self.parts.front().map_or(&[], |(buffer, range)| &buffer[range.clone()])
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        for (slice, (buffer, range)) in slices.iter_mut().zip(&self.parts) {
            *slice = IoSlice::new(&buffer[range.clone()]);
        }
        slices.len().min(self.parts.len())
    }

    fn advance(&mut self, mut count: usize) {
        self.len -= count;
        while let Some((_, range)) = self.parts.front_mut() {
            if count < range.len() {
                range.start += count;
                return;
            }
            count -= range.len();
            self.parts.pop_front();
        }
    }
}
