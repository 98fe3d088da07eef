//! Merges runs of blocks by partition, without decoding any.
//!
//! A run is blocks end to end in order of partition: a batch in memory, or a stretch of the spill file. Runs are given
//! oldest first, so each partition's blocks come out in the order of their sequence. A run on disk costs one small
//! buffer, and no index or descriptor of its own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use faro_format::PartitionId;
use faro_format::block::{Block, MAX_HEADER};

/// What the buffers of all runs on disk take together, unless each is at its smallest.
const BUFFERS: usize = 2 << 20;
const SMALLEST_BUFFER: usize = 256;
const LARGEST_BUFFER: usize = 256 << 10;

pub(super) struct Run<'a> {
    buffer: Vec<u8>,
    position: usize,
    /// What is not yet in the buffer, and how much to read at a time.
    rest: Option<(&'a File, Range<u64>, usize)>,
}

impl<'a> Run<'a> {
    pub fn in_memory(blocks: Vec<u8>) -> Self {
        Self { buffer: blocks, position: 0, rest: None }
    }

    /// The runs that lie end to end in `file`, each up to one of `ends`.
    pub fn on_disk(file: &'a File, ends: &[u64]) -> impl Iterator<Item = Self> {
        let step = (BUFFERS / ends.len().max(1)).clamp(SMALLEST_BUFFER, LARGEST_BUFFER);
        let starts = [0].into_iter().chain(ends.iter().copied());
        starts.zip(ends).map(move |(start, &end)| Self {
            buffer: Vec::new(),
            position: 0,
            rest: Some((file, start..end, step)),
        })
    }

    /// The partition and the length of the next block.
    fn peek(&mut self) -> io::Result<Option<(PartitionId, usize)>> {
        if self.buffer.len() - self.position < MAX_HEADER
            && let Some((file, rest, step)) = &mut self.rest
            && !rest.is_empty()
        {
            let kept = self.buffer.len() - self.position;
            self.buffer.copy_within(self.position.., 0);
            self.position = 0;
            let more = (rest.end - rest.start).min((*step - kept) as u64);
            self.buffer.resize(kept + more as usize, 0);
            file.read_exact_at(&mut self.buffer[kept..], rest.start)?;
            rest.start += more;
        }
        if self.position == self.buffer.len() {
            return Ok(None);
        }
        let (header, len) = Block::measure(&self.buffer[self.position..]).map_err(|_| damaged())?;
        Ok(Some((header.partition, len)))
    }

    /// Emits the next `len` bytes. Those past the buffer pass through `scratch`.
    fn copy(
        &mut self,
        len: usize,
        scratch: &mut Vec<u8>,
        mut emit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let buffered = len.min(self.buffer.len() - self.position);
        emit(&self.buffer[self.position..][..buffered])?;
        self.position += buffered;
        let tail = len - buffered;
        if tail == 0 {
            return Ok(());
        }
        let (file, rest, _) =
            self.rest.as_mut().filter(|(_, rest, _)| rest.end - rest.start >= tail as u64).ok_or_else(damaged)?;
        scratch.resize(tail.max(scratch.len()), 0);
        file.read_exact_at(&mut scratch[..tail], rest.start)?;
        rest.start += tail as u64;
        emit(&scratch[..tail])
    }
}

/// Emits the bytes of all blocks, in order of partition. Each is of one of the first `partitions`.
pub(super) fn merge(
    mut runs: Vec<Run<'_>>,
    partitions: u32,
    mut emit: impl FnMut(PartitionId, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut heads = BinaryHeap::with_capacity(runs.len());
    for (index, run) in runs.iter_mut().enumerate() {
        heads.extend(run.peek()?.map(|(partition, len)| Reverse((partition, index, len))));
    }
    let mut scratch = Vec::new();
    while let Some(mut head) = heads.peek_mut() {
        let Reverse((partition, index, len)) = *head;
        if partition.0 >= partitions {
            return Err(damaged());
        }
        runs[index].copy(len, &mut scratch, |bytes| emit(partition, bytes))?;
        match runs[index].peek()? {
            Some((next, _)) if next < partition => return Err(damaged()),
            Some((next, len)) => *head = Reverse((next, index, len)),
            None => drop(PeekMut::pop(head)),
        }
    }
    Ok(())
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a spill came back damaged")
}
