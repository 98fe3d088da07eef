//! Makes a chunk from segments on one disk, on that disk's thread.
//!
//! Neighbouring extents are one read, which is trimmed to whole, intact blocks. A block that fails its checksum is
//! stepped over by its length. If no intact block follows, that length may be the damage, and the walk goes on from the
//! next run. The reader finds out what is missing, and asks the other copy.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use faro_format::ShuffleId;
use faro_format::block::{Block, MAX_BLOCK, ParseError, Seed};

use super::{Directories, Payload, Place};
use crate::disk::watchdog::Progress;
use crate::disk::{Access, Disk, DiskFile};
use crate::pool::Buffer;
use crate::segment::{Directory, Selection};
use crate::store::Stored;

/// After this many reads a chunk ends, so that one scattered fetch does not keep a disk's thread from others.
const MAX_READS: u64 = 1024;

/// A chunk, and what was learnt in reading it.
pub struct Read {
    pub payload: Payload,
    /// Where it stopped, if more of its segments may be wanted.
    pub stopped: Option<Place>,
    /// How many times the disk was read.
    pub reads: u64,
    /// Damaged segments, each with a place in its file.
    pub damage: Vec<(Arc<Stored>, u64)>,
}

/// A chunk in the making.
pub struct Reader {
    /// As long as `limit` and as the longest block, unless less than that is wanted.
    buffer: Buffer,
    filled: usize,
    limit: usize,
    wanted: Selection,
    directories: Arc<Directories>,
}

/// One segment's file during a read.
struct Source<'a> {
    stored: &'a Stored,
    /// `None` if the file is gone.
    file: Option<&'a dyn DiskFile>,
    directories: &'a Directories,
    progress: &'a Progress,
    reads: &'a Cell<u64>,
    damage: Cell<Option<u64>>,
    /// The first error. After it every read comes up short.
    error: RefCell<Option<io::Error>>,
}

impl Reader {
    /// A chunk of up to `limit` bytes, to be read into `buffer`.
    pub fn new(buffer: Buffer, wanted: Selection, limit: usize, directories: Arc<Directories>) -> Self {
        Self { buffer, filled: 0, limit, wanted, directories }
    }

    /// Reads `segments`, each from its place on, until the chunk is full.
    pub fn read(mut self, disk: &dyn Disk, progress: &Progress, segments: &[(Place, Arc<Stored>)]) -> io::Result<Read> {
        let (reads, directories) = (Cell::new(0), self.directories.clone());
        let (mut stopped, mut damage) = (None, Vec::new());
        // Opening a file costs more than reading a small extent, and neighbouring segments mostly share one.
        'chunk: for neighbours in segments.chunk_by(|a, b| a.1.file == b.1.file) {
            let file = match disk.open(&neighbours[0].1.file.to_string(), Access::Read) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                file => Some(file?),
            };
            for (place, stored) in neighbours {
                let (file, (found, error)) = (file.as_deref(), Default::default());
                let source =
                    Source { stored, file, directories: &directories, progress, reads: &reads, damage: found, error };
                stopped = self.segment(&source, place.offset).map(|offset| Place { offset, ..*place });
                source.error.take().map_or(Ok(()), Err)?;
                damage.extend(source.damage.get().map(|at| (stored.clone(), at)));
                if stopped.is_some() {
                    break 'chunk;
                }
            }
        }
        Ok(Read { payload: Payload::of(self.buffer, 0..self.filled), stopped, reads: reads.get(), damage })
    }

    /// Adds the wanted blocks from the offset `from` on. Returns where it stopped, if the chunk is full.
    fn segment(&mut self, source: &Source, from: u32) -> Option<u32> {
        let wanted = self.wanted.clone();
        let cut = |index| source.directory(index).map_or(0..0, |directory| directory.cut(&wanted.maps));
        let mut ranges = source.stored.table.select(&wanted, from, cut).peekable();
        while let Some((extent, mut span)) = ranges.next() {
            let room = self.limit.saturating_sub(self.filled);
            if room == 0 || (self.filled > 0 && source.reads.get() >= MAX_READS) {
                return Some(span.start);
            }
            while span.len() < room
                && let Some((_, next)) = ranges.next_if(|(_, next)| next.start == span.end)
            {
                span.end = next.end;
            }
            let mut reached = self.add(source, extent, &span, room);
            if self.filled == 0 && reached == span.start {
                reached = self.add(source, extent, &span, MAX_BLOCK);
            }
            if reached < span.end {
                return Some(reached);
            }
        }
        None
    }

    /// Reads up to `most` bytes of `span`, which begins in extent `index`, and keeps its intact blocks. Returns the
    /// offset to go on from.
    fn add(&mut self, source: &Source, mut index: usize, span: &Range<u32>, most: usize) -> u32 {
        let Stored { header, table, .. } = source.stored;
        let seed = Seed::new(header.replica.app, ShuffleId(header.replica.key.shuffle));
        let (base, asked) = (self.filled, span.len().min(most));
        let got = source.read(header.blocks_at() + u64::from(span.start), &mut self.buffer[base..base + asked]);
        let (mut at, read_to) = (span.start, span.start + got as u32);
        let in_buffer = |offset: u32| base + (offset - span.start) as usize;
        let mut after_damage = false;
        while at < read_to && self.filled < self.limit {
            while table.extents()[index].end <= at {
                index += 1;
            }
            let end = table.extents()[index].end.min(span.end);
            match Block::parse(&self.buffer[in_buffer(at)..in_buffer(end.min(read_to))]) {
                Ok(block) if block.is_intact(seed) => {
                    let len = block.bytes.len();
                    if self.filled > 0 && self.filled + len > self.limit {
                        return at;
                    }
                    if in_buffer(at) != self.filled {
                        self.buffer.copy_within(in_buffer(at)..in_buffer(at) + len, self.filled);
                    }
                    self.filled += len;
                    at += len as u32;
                    after_damage = false;
                }
                Err(ParseError::Truncated) if read_to < end && (at..read_to).len() < MAX_BLOCK => break,
                parsed => {
                    source.damaged(header.blocks_at() + u64::from(at));
                    let next_run = source.directory(index).map_or(end, |directory| directory.next_run(at).min(end));
                    let next_block = parsed.ok().filter(|_| !after_damage).map(|block| at + block.bytes.len() as u32);
                    at = next_block.map_or(next_run, |next| next.min(next_run));
                    after_damage = at < next_run;
                }
            }
        }
        let file_ended = got < asked && self.filled < self.limit;
        if file_ended { span.end } else { at }
    }
}

impl Source<'_> {
    /// Fills `out` from `offset` in the file, and returns how far that went.
    fn read(&self, offset: u64, out: &mut [u8]) -> usize {
        let read = self.file.filter(|_| self.error.borrow().is_none()).map(|file| file.read(offset, out));
        let len = read.and_then(|read| read.map_err(|error| self.error.replace(Some(error))).ok()).unwrap_or(0);
        self.progress.step();
        self.reads.set(self.reads.get() + 1);
        if len < out.len() {
            self.damaged(offset + len as u64);
        }
        len
    }

    /// The run directory of extent `index`, unless it is damaged.
    fn directory(&self, index: usize) -> Option<Arc<Directory>> {
        let Stored { header, table, .. } = self.stored;
        let key = (header.replica, header.number, index);
        self.directories.get(&key).or_else(|| {
            let range = table.directory(index);
            let (at, mut bytes) = (header.directories_at() + u64::from(range.start), vec![0; range.len()]);
            let len = self.read(at, &mut bytes);
            let directory = Arc::new(Directory::parse(table, index, &bytes[..len]).map_err(|_| self.damaged(at)).ok()?);
            self.directories.insert(key, &directory);
            Some(directory)
        })
    }

    fn damaged(&self, at: u64) {
        self.damage.set(self.damage.get().or(Some(at)));
    }
}
