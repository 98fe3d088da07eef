//! One output file, of which several threads each write a part in large pieces.
//!
//! Direct I/O leaves the page cache to the shuffle's files, and lets the threads write at the same time. It takes only
//! aligned pieces, so the two ends of each part go through the cache.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The largest size of a page.
const ALIGNMENT: usize = 64 << 10;
const PIECE: usize = 2 << 20;

pub struct Output {
    ends: File,
    middles: File,
}

impl Output {
    pub fn create(path: &Path, len: u64, direct: bool) -> io::Result<Self> {
        let ends = File::create(path)?;
        let middles = File::options().write(true).open(path)?;
        if direct && len > 0 {
            faro_platform::preallocate(&ends, len)?;
            faro_platform::set_direct(&middles, true)?;
        }
        Ok(Self { ends, middles })
    }

    pub fn part(&self, offset: u64) -> Part<'_> {
        // The buffer is aligned in memory as its bytes will be in the file.
        let mut buffer = Vec::<u8>::with_capacity(PIECE + 3 * ALIGNMENT);
        let aligned = buffer.as_ptr().align_offset(ALIGNMENT);
        buffer.resize(aligned + offset as usize % ALIGNMENT, 0);
        Part { output: self, aligned, start: buffer.len(), offset, buffer }
    }
}

pub struct Part<'a> {
    output: &'a Output,
    buffer: Vec<u8>,
    /// The first aligned place in the buffer.
    aligned: usize,
    /// Where the unwritten bytes begin, in the buffer and in the file.
    start: usize,
    offset: u64,
}

impl Part<'_> {
    pub fn push(&mut self, record: &[u8]) -> io::Result<()> {
        self.buffer.extend_from_slice(record);
        if self.buffer.len() >= self.aligned + PIECE { self.write_aligned() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_aligned()?;
        self.write(&self.output.ends, self.buffer.len())
    }

    /// Writes up to the last aligned place, if there is one, and moves the rest to the front.
    fn write_aligned(&mut self) -> io::Result<()> {
        let first = self.aligned + (self.start - self.aligned).next_multiple_of(ALIGNMENT);
        let last = self.buffer.len() - (self.buffer.len() - self.aligned) % ALIGNMENT;
        if first <= last {
            self.write(&self.output.ends, first)?;
            self.write(&self.output.middles, last)?;
            self.buffer.drain(self.aligned..last);
            self.start = self.aligned;
        }
        Ok(())
    }

    fn write(&mut self, file: &File, end: usize) -> io::Result<()> {
        file.write_all_at(&self.buffer[self.start..end], self.offset)?;
        self.offset += (end - self.start) as u64;
        self.start = end;
        Ok(())
    }
}
