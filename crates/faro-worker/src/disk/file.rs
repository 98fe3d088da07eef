//! Reads and writes of a local file.
//!
//! Large ones bypass the page cache: shuffle data is read about once, and filling the cache costs more CPU than the
//! transfer does. Alignment never shows in the file, and a file system without direct I/O gives the same bytes.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::unix::fs::FileExt;

use faro_platform::set_direct;
use parking_lot::Mutex;
use rustix::io::Errno;

use super::DiskFile;

/// The buffer in which a disk gathers runs into large writes.
pub const STAGING: usize = 1 << 20;

/// The alignment of direct I/O.
const PAGE: usize = 4096;

/// Shorter writes go through the page cache, which gathers them.
const DIRECT_WRITE: u64 = 1 << 20;

/// Shorter reads go through the page cache, which reads ahead for the reducers of the next partitions.
const DIRECT_READ: usize = 128 << 10;

/// An open file.
pub(super) struct LocalFile<'a> {
    pub file: File,
    /// Its disk's buffer for writes.
    pub staging: &'a Mutex<Vec<u8>>,
}

impl LocalFile<'_> {
    /// Writes `bytes` at `offset`. If `direct`, their whole pages bypass the page cache where the file system can.
    fn write_staged(&self, offset: u64, bytes: &[u8], direct: bool) -> io::Result<()> {
        let (head, rest) = bytes.split_at(((offset as usize).wrapping_neg() % PAGE).min(bytes.len()));
        let (pages, tail) = rest.split_at(rest.len() / PAGE * PAGE);
        if !direct || set_direct(&self.file, true).is_err() {
            return self.file.write_all_at(bytes, offset);
        }
        let written = self.file.write_all_at(pages, offset + head.len() as u64);
        set_direct(&self.file, false)?;
        match written {
            // The device needs a coarser alignment.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return self.file.write_all_at(bytes, offset),
            written => written?,
        }
        self.file.write_all_at(head, offset)?;
        self.file.write_all_at(tail, offset + (bytes.len() - tail.len()) as u64)
    }

    /// Reads past the page cache. `None` if the file system cannot, or if the read comes up short.
    ///
    /// Such a read takes whole pages to aligned memory. They go to the aligned middle of `out` and then to a spill
    /// buffer, and are moved into place afterwards.
    fn read_direct(&self, offset: u64, out: &mut [u8]) -> io::Result<Option<usize>> {
        #[repr(align(4096))]
        struct Spill([u8; 4 * PAGE]);

        if set_direct(&self.file, true).is_err() {
            return Ok(None);
        }
        let (skip, aligned, len) = (offset as usize % PAGE, out.as_ptr().align_offset(PAGE), out.len());
        let middle = (len - aligned) / PAGE * PAGE;
        let spill = &mut Spill([0; _]).0[..(skip + len).next_multiple_of(PAGE) - middle];
        let mut slices = [IoSliceMut::new(&mut out[aligned..aligned + middle]), IoSliceMut::new(spill)];
        let read = rustix::io::preadv(&self.file, &mut slices, offset - skip as u64);
        set_direct(&self.file, false)?;
        match read {
            Ok(read) if read >= skip + len => {
                out.copy_within(aligned + skip..aligned + middle, 0);
                out[middle - skip..].copy_from_slice(&spill[..skip + len - middle]);
                Ok(Some(len))
            }
            Ok(_) | Err(Errno::INVAL | Errno::INTR) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

impl DiskFile for LocalFile<'_> {
    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        if out.len() >= DIRECT_READ
            && let Some(len) = self.read_direct(offset, out)?
        {
            return Ok(len);
        }
        let mut filled = 0;
        while filled < out.len() {
            match self.file.read_at(&mut out[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    fn write(&self, mut offset: u64, len: u64, parts: &mut dyn Iterator<Item = &[u8]>) -> io::Result<()> {
        let mut staging = self.staging.lock();
        staging.resize(STAGING + PAGE, 0);
        let aligned = staging.as_ptr().align_offset(PAGE);
        let staging = &mut staging[aligned..aligned + STAGING];
        // Bytes are staged at the place in a page that they will have in the file.
        let mut start = offset as usize % PAGE;
        let mut end = start;
        let direct = len >= DIRECT_WRITE;
        for mut part in parts {
            while !part.is_empty() {
                let (now, later) = part.split_at(part.len().min(STAGING - end));
                staging[end..end + now.len()].copy_from_slice(now);
                (part, end) = (later, end + now.len());
                if end == STAGING {
                    self.write_staged(offset, &staging[start..], direct)?;
                    (offset, start, end) = (offset + (STAGING - start) as u64, 0, 0);
                }
            }
        }
        self.write_staged(offset, &staging[start..end], direct)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_survive_every_alignment_of_offset_length_and_buffer() {
        let staging = Mutex::default();
        let file = LocalFile { file: tempfile::tempfile().unwrap(), staging: &staging };
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut bytes = Vec::new();
        for len in [STAGING, 5, STAGING - 1, 2 * STAGING + 77, PAGE - 81, STAGING, 3 * STAGING / 2 + 1] {
            let offset = bytes.len();
            bytes.resize(offset + len, 0);
            rng.fill(&mut bytes[offset..]);
            file.write(offset as u64, len as u64, &mut bytes[offset..].chunks(rng.usize(1..2 * STAGING))).unwrap();
        }
        assert_eq!(file.file.metadata().unwrap().len(), bytes.len() as u64);
        let mut buffer = vec![0; bytes.len() + 2 * PAGE];
        let aligned = buffer.as_ptr().align_offset(PAGE);
        let edges = [0, 1, PAGE - 1];
        for (skip, shift, extra) in edges.iter().flat_map(|&a| edges.map(|b| edges.map(|c| (a, b, c)))).flatten() {
            let last_pages = (bytes.len() - DIRECT_READ) / PAGE * PAGE;
            for (page, len) in [(0, bytes.len() - 2 * PAGE), (7 * PAGE, DIRECT_READ), (last_pages, DIRECT_READ)] {
                let (offset, out) = (page + skip, &mut buffer[aligned + shift..][..len + extra]);
                let expected = &bytes[offset..bytes.len().min(offset + out.len())];
                let read = file.read(offset as u64, out).unwrap();
                assert!(out[..read] == *expected, "{offset} {shift} {extra}");
            }
        }
    }
}
