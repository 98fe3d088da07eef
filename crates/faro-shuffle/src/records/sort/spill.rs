//! Sorted runs on disk, end to end in a file that has no name, so that not even a crash leaves it behind.
//!
//! A run is frames of whole records: a `u32` length, then the records sealed with AES-256-GCM. The key is the file's
//! own and never leaves memory, and the nonce is the frame's offset, so a frame that was changed, moved or cut never
//! opens. Sealing costs little more than a checksum, so spills are encrypted whether or not the shuffle is. Where a run
//! ends is kept in memory, so a shortened file cannot pass for a shorter run.

use std::fmt::Display;
use std::fs::{File, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

use crate::cipher::random;
use crate::records::Canceller;
use crate::records::record::{self, Record, Span};
use crate::{Error, ErrorKind, Result};

const LENGTH: usize = 4;
const TAG: usize = 16;

/// The frame for runs of about `memory` bytes: as large as it can be while dozens of them are merged in that memory.
pub fn frame_size(memory: usize) -> usize {
    (memory / 128).clamp(16 << 10, 1 << 20)
}

struct Sealed {
    file: File,
    key: LessSafeKey,
    dir: Arc<Path>,
}

fn nonce(offset: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&offset.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

fn failure(verb: &str, dir: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Unavailable, format_args!("cannot {verb} a spill file in {dir:?}: {cause}"))
}

pub struct SpillFile {
    sealed: Arc<Sealed>,
    len: u64,
}

impl SpillFile {
    pub fn create(dir: Arc<Path>) -> Result<Self> {
        let create = || {
            let file = tempfile::tempfile_in(&dir)?;
            file.set_permissions(Permissions::from_mode(0o600)).map(|()| file)
        };
        let file = create().map_err(|error| failure("create", &dir, error))?;
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &random::<32>()).expect("the key has 256 bits"));
        Ok(Self { sealed: Arc::new(Sealed { file, key, dir }), len: 0 })
    }

    /// Begins a run whose frames hold up to `frame` bytes, or one record.
    pub fn begin_run<'a>(&'a mut self, frame: usize, canceller: &'a Canceller) -> RunWriter<'a> {
        let mut buffer = Vec::with_capacity(frame);
        buffer.resize(LENGTH, 0);
        RunWriter { start: self.len, file: self, canceller, frame, buffer, largest_frame: 0 }
    }

    #[cfg(test)]
    pub fn file(&self) -> &File {
        &self.sealed.file
    }
}

pub struct RunWriter<'a> {
    file: &'a mut SpillFile,
    canceller: &'a Canceller,
    start: u64,
    frame: usize,
    buffer: Vec<u8>,
    largest_frame: usize,
}

impl RunWriter<'_> {
    #[inline]
    pub fn push(&mut self, record: Record<'_>) -> Result<()> {
        let room = record::size(record) + TAG;
        if self.buffer.len() + room > self.frame {
            self.flush()?;
            self.buffer.reserve_exact(room);
        }
        record::put(record, &mut self.buffer);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Run> {
        self.flush()?;
        let (sealed, largest_frame) = (self.file.sealed.clone(), self.largest_frame);
        Ok(Run { sealed, unread: self.start..self.file.len, largest_frame })
    }

    fn flush(&mut self) -> Result<()> {
        self.canceller.check()?;
        if self.buffer.len() == LENGTH {
            return Ok(());
        }
        let Sealed { file, key, dir } = &*self.file.sealed;
        let too_long = || Error::new(ErrorKind::Misuse, "a combined record is over the limit of 4 GiB");
        let len = u32::try_from(self.buffer.len() - LENGTH + TAG).map_err(|_| too_long())?;
        let offset = self.file.len;
        let tag = key.seal_in_place_separate_tag(nonce(offset), Aad::empty(), &mut self.buffer[LENGTH..]);
        self.buffer.extend_from_slice(tag.map_err(|error| failure("seal", dir, error))?.as_ref());
        self.buffer[..LENGTH].copy_from_slice(&len.to_le_bytes());
        self.file.len += self.buffer.len() as u64;
        self.largest_frame = self.largest_frame.max(len as usize);
        file.write_all_at(&self.buffer, offset).map_err(|error| failure("write", dir, error))?;
        self.buffer.truncate(LENGTH);
        Ok(())
    }
}

#[derive(Clone)]
pub struct Run {
    sealed: Arc<Sealed>,
    unread: Range<u64>,
    largest_frame: usize,
}

impl Run {
    pub fn bytes(&self) -> u64 {
        self.unread.end - self.unread.start
    }

    pub fn largest_frame(&self) -> usize {
        self.largest_frame
    }

    pub fn open(&self) -> Cursor {
        Cursor { run: self.clone(), frame: vec![0; self.largest_frame], filled: 0, span: Span::default() }
    }

    /// Opens the next frame into the front of `buffer`, and returns the length of its records.
    fn read_frame(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Sealed { file, key, .. }, offset) = (&*self.sealed, self.unread.start);
        let mut len = [0; LENGTH];
        file.read_exact_at(&mut len, offset)?;
        let frame = buffer.get_mut(..u32::from_le_bytes(len) as usize).ok_or(io::ErrorKind::InvalidData)?;
        file.read_exact_at(frame, offset + LENGTH as u64)?;
        self.unread.start += (LENGTH + frame.len()) as u64;
        Ok(key.open_in_place(nonce(offset), Aad::empty(), frame).map_err(|_| io::ErrorKind::InvalidData)?.len())
    }
}

pub struct Cursor {
    run: Run,
    frame: Vec<u8>,
    filled: usize,
    span: Span,
}

impl Cursor {
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        if self.span.end == self.filled {
            if self.run.unread.is_empty() {
                return Ok(false);
            }
            self.filled = self.run.read_frame(&mut self.frame).map_err(|error| self.unreadable(error))?;
            self.span = Span::default();
        }
        self.span = Span::parse(&self.frame[..self.filled], self.span.end).expect("a frame holds whole records");
        Ok(true)
    }

    #[inline]
    pub fn current(&self) -> Record<'_> {
        self.span.of(&self.frame)
    }

    fn unreadable(&self, error: io::Error) -> Error {
        let dir = &self.run.sealed.dir;
        match error.kind() {
            io::ErrorKind::UnexpectedEof => failure("read", dir, "it has been cut short"),
            io::ErrorKind::InvalidData => failure("read", dir, "it is damaged"),
            _ => failure("read", dir, error),
        }
    }
}
