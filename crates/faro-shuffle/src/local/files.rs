//! A map's data file and index file, and reading them in bounded steps.
//!
//! The index is one more big-endian offset than there are partitions. Nothing in it is trusted: a wrong offset gives
//! bytes that the [`Feed`](super::Feed) finds damaged or incomplete.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use faro_format::AttemptId;

use super::{Piece, Reach};

/// What one step reads at most.
const STEP: usize = 1 << 20;

const OFFSET: usize = size_of::<u64>();

/// The files of one map attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapFiles {
    /// Its blocks, in order of partition.
    pub data: PathBuf,
    /// Where each partition begins in them.
    pub index: PathBuf,
}

pub(super) fn write_index(file: &File, lengths: &[u64]) -> io::Result<()> {
    let (mut out, mut offset) = (BufWriter::new(file), 0u64);
    for length in [0].iter().chain(lengths) {
        offset += length;
        out.write_all(&offset.to_be_bytes())?;
    }
    out.flush()
}

/// Some partitions of one attempt, to be read from its files.
pub(super) struct Request {
    pub attempt: AttemptId,
    pub partitions: Range<u32>,
    pub files: MapFiles,
}

/// Works through requests with one data file open at a time.
pub(super) struct FileReader {
    requests: VecDeque<Request>,
    reach: Reach,
    /// The first request's data file, and how much more of it is due.
    open: Option<(File, u64)>,
}

/// Why an attempt's files cannot be read.
pub(super) type Unreadable = (AttemptId, String);

impl FileReader {
    pub fn new(requests: VecDeque<Request>, reach: Reach) -> Self {
        Self { requests, reach, open: None }
    }

    pub fn is_done(&self) -> bool {
        self.requests.is_empty()
    }

    /// Blocks while it reads the next pieces.
    pub fn step(&mut self) -> Result<Vec<Piece>, Unreadable> {
        let (mut pieces, mut room) = (Vec::new(), STEP);
        while room > STEP / 4
            && let Some(request) = self.requests.front_mut()
        {
            let (mut file, due) = match self.open.take() {
                Some(open) => open,
                None => request.open(self.reach)?,
            };
            let len = due.min(room as u64);
            let mut bytes = Vec::with_capacity(len as usize);
            let read = (&mut file).take(len).read_to_end(&mut bytes);
            let whole = |read| if read as u64 == len { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
            read.and_then(whole).map_err(|error| request.unreadable(&request.files.data, error))?;
            room -= bytes.len();
            let (attempt, partitions, last) = (request.attempt, request.partitions.clone(), len == due);
            pieces.push(Piece { attempt, partitions, bytes: bytes.into(), last, remote: false });
            if last {
                self.requests.pop_front();
            } else {
                self.open = Some((file, due - len));
            }
        }
        Ok(pieces)
    }
}

impl Request {
    /// Takes in as many further partitions as `reach` allows, and returns the data file at their start, and their bytes.
    fn open(&mut self, reach: Reach) -> Result<(File, u64), Unreadable> {
        let bytes = self.locate(reach).map_err(|error| self.unreadable(&self.files.index, error))?;
        let opened =
            File::open(&self.files.data).and_then(|mut file| file.seek(SeekFrom::Start(bytes.start)).map(|_| file));
        Ok((opened.map_err(|error| self.unreadable(&self.files.data, error))?, bytes.end - bytes.start))
    }

    fn locate(&mut self, reach: Reach) -> io::Result<Range<u64>> {
        let index = File::open(&self.files.index)?;
        let Range { start, end } = self.partitions;
        let mut first = [0; OFFSET];
        index.read_exact_at(&mut first, u64::from(start) * OFFSET as u64)?;
        let mut ends = vec![[0; OFFSET]; reach.end.saturating_sub(end) as usize + 1];
        index.read_exact_at(ends.as_flattened_mut(), u64::from(end) * OFFSET as u64)?;
        let (first, last) = (u64::from_be_bytes(first), u64::from_be_bytes(ends[0]));
        if last < first {
            return Err(io::Error::other("its offsets are out of order"));
        }
        let within = last..=first.saturating_add(reach.bytes as u64);
        let further = ends[1..].iter().map(|end| u64::from_be_bytes(*end)).take_while(|end| within.contains(end));
        let (last, end) = further.zip(end + 1..).last().unwrap_or((last, end));
        self.partitions.end = end;
        Ok(first..last)
    }

    fn unreadable(&self, path: &std::path::Path, error: io::Error) -> Unreadable {
        let cause =
            if error.kind() == io::ErrorKind::UnexpectedEof { "it is cut short".into() } else { error.to_string() };
        (self.attempt, format!("cannot read {}: {cause}", path.display()))
    }
}
