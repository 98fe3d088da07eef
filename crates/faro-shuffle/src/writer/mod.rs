//! The writer: one buffer for all partitions, emptied slot by slot into batches while the task keeps producing.
//!
//! It succeeds only when every record that it took is stored, and its first error or panic is its last word.

mod buffer;
mod flush;
mod kind;

use std::time::Duration;

use faro_format::page::{self, MAX_PIECE};
use faro_format::{AttemptId, PartitionId};

use self::buffer::Buffer;
use self::flush::Packer;
pub use self::kind::{MAX_SERIALIZED_PARTITIONS, WriterKind};
use crate::stopwatch::Stopwatch;
use crate::store::{Sink, Store};
use crate::{Error, ErrorKind, LocalOutput, Result, ShuffleHandle, ShuffleSpec};

/// The longest record: the most that a JVM can hold in one array.
pub const MAX_RECORD: usize = i32::MAX as usize - 64;

/// Small enough to stay in a core's cache while it is filled and indexed.
const PAGE: usize = 256 << 10;

/// What a writer uses even if it is granted nothing, so that tasks never wait on each other for memory.
const FLOOR: usize = 2 << 20;

/// A buffer aims at blocks of this many raw bytes, within these bounds. A smaller buffer stays in the cache.
const BUFFER_PER_PARTITION: usize = 32 << 10;
const SMALLEST_BUFFER: usize = 4 << 20;
const LARGEST_BUFFER: usize = 128 << 20;

const AFTER_THE_END: &str = "a record came after the end";

/// What a finished attempt wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapOutput {
    /// A size for each partition, zero exactly when it has no record, for the engine to plan by. It is never less than
    /// LZ4 typically leaves of the records, so that a denser encoding neither hides skew nor packs tasks fuller.
    pub weights: Vec<u64>,
    /// The bytes of one copy.
    pub bytes: u64,
    /// The records.
    pub records: u64,
    /// A hash of which records went to which partition, whatever their order. Zero unless the shuffle asks for it.
    pub digest: u64,
    /// The time spent encoding and waiting for the store.
    pub busy: Duration,
    /// What it left in the local store, if that has the shuffle.
    pub local: Option<LocalOutput>,
}

/// Takes the records of one map attempt. Dropping it before [`PageWriter::finish`] abandons the attempt.
///
/// For each page, the caller offers [`Self::memory_wanted`], awaits [`Self::make_room`], fills a
/// [`Self::new_page`] and hands it to [`Self::submit`]. [`Self::write`] does the last three for one record.
pub struct PageWriter {
    spec: ShuffleSpec,
    buffer: Buffer,
    packer: Packer,
    sink: Box<dyn Sink>,
    /// The page that [`PageWriter::write`] is filling.
    open_page: Vec<u8>,
    granted: usize,
    /// The size of buffer past which more would not help.
    ideal_buffer: usize,
    /// The grant past which more would not fit the process.
    most: usize,
    busy: Duration,
    state: State,
}

enum State {
    Open,
    Finishing,
    /// Inside a step that a panic would leave half done.
    Working,
    Failed(Error),
}

impl PageWriter {
    pub(crate) fn new(
        handle: &ShuffleHandle,
        store: &dyn Store,
        sink: Box<dyn Sink>,
        attempt: AttemptId,
        most: usize,
    ) -> Self {
        let spec = handle.spec;
        Self {
            spec,
            buffer: Buffer::new(spec.partitions, spec.digest),
            packer: Packer::new(handle, store.dealing(), store.seed(), attempt),
            sink,
            open_page: Vec::new(),
            granted: 0,
            ideal_buffer: (spec.partitions as usize * BUFFER_PER_PARTITION).clamp(SMALLEST_BUFFER, LARGEST_BUFFER),
            most: most.max(FLOOR),
            busy: Duration::ZERO,
            state: State::Open,
        }
    }

    /// How many more bytes the writer would like from the engine's memory manager now.
    pub fn memory_wanted(&self) -> usize {
        if self.granted > 0 && !self.is_full() {
            return 0;
        }
        // A sink that keeps its batches needs room for those, and for a buffer that does not compress.
        let beside = self.sink.kept().map_or(self.ideal_buffer / 2, |kept| kept + self.ideal_buffer);
        (self.ideal_buffer + beside).min(self.most).saturating_sub(self.granted).min(self.granted.max(FLOOR))
    }

    /// Lets the writer use `bytes` more.
    pub fn grant(&mut self, bytes: usize) {
        self.granted += bytes;
    }

    /// Empties the buffer if another page would not fit, waiting while too much is on its way to the store.
    pub async fn make_room(&mut self) -> Result<()> {
        self.check()?;
        if self.is_full() || self.buffer.is_sorted() {
            self.drain(self.window()).await?;
        }
        Ok(())
    }

    /// An empty page with room for at least `min_len` bytes.
    pub fn new_page(&self, min_len: usize) -> Vec<u8> {
        Vec::with_capacity(min_len.max(PAGE))
    }

    /// Takes the entries of a [page](crate::page), each tagged with its partition.
    pub fn submit(&mut self, page: Vec<u8>) -> Result<()> {
        self.check()?;
        let taken = match std::mem::replace(&mut self.state, State::Working) {
            State::Open => self.buffer.push(page),
            _ => Err(AFTER_THE_END.into()),
        };
        self.state = State::Open;
        taken.map_err(|cause| self.fail(Error::new(ErrorKind::Misuse, cause)))
    }

    /// Takes one record. Unlike the other methods, cancelling it inside a record of several pieces fails the writer.
    pub async fn write(&mut self, partition: PartitionId, mut record: &[u8]) -> Result<()> {
        self.check()?;
        if matches!(self.state, State::Finishing) {
            return Err(self.fail(Error::new(ErrorKind::Misuse, AFTER_THE_END)));
        }
        if self.buffer.is_inside_record() {
            return Err(self.fail(Error::new(ErrorKind::Misuse, "a record was left unfinished")));
        }
        loop {
            let (piece, rest) = record.split_at(record.len().min(MAX_PIECE));
            let size = page::entry_size(piece.len());
            if self.open_page.capacity() - self.open_page.len() < size {
                self.submit_open_page()?;
                self.make_room().await?;
                self.open_page = self.new_page(size);
            }
            let end = self.open_page.len() + size;
            let len = piece.len() as u32 | if rest.is_empty() { 0 } else { page::CONTINUES };
            self.open_page.extend_from_slice(&page::entry_header(len, partition.0));
            self.open_page.extend_from_slice(piece);
            self.open_page.resize(end, 0);
            if self.buffer.is_inside_record() || !rest.is_empty() {
                self.submit_open_page()?;
            }
            if rest.is_empty() {
                return Ok(());
            }
            record = rest;
        }
    }

    /// Stores all that it has taken, and gives up the whole grant, which it returns.
    pub async fn spill(&mut self) -> Result<usize> {
        self.check()?;
        self.submit_open_page()?;
        self.drain(0).await?;
        self.buffer.shrink();
        Ok(std::mem::take(&mut self.granted))
    }

    /// Stores the rest, and returns once every record is in its committed file, or every copy acknowledged.
    pub async fn finish(&mut self) -> Result<MapOutput> {
        self.check()?;
        self.submit_open_page()?;
        if self.buffer.is_inside_record() {
            return Err(self.fail(Error::new(ErrorKind::Misuse, "the last record is unfinished")));
        }
        self.state = State::Finishing;
        self.drain(usize::MAX).await?;
        let (weights, bytes) = self.packer.sizes();
        let timer = Stopwatch::start(&mut self.busy);
        let committed = self.sink.commit(&weights).await;
        drop(timer);
        let local = committed.map_err(|error| self.fail(error))?;
        let (records, digest) = (self.buffer.records(), self.buffer.digest());
        Ok(MapOutput { weights, bytes, records, digest, busy: self.busy, local })
    }

    /// Sends all that is buffered, then waits until at most `leave` bytes are not yet stored.
    async fn drain(&mut self, leave: usize) -> Result<()> {
        let window = self.window();
        let timer = Stopwatch::start(&mut self.busy);
        let drained = async {
            loop {
                // Waiting comes first, so that a call that is cancelled and repeated sends no more than one that is not.
                self.sink.settle(window).await?;
                let before = std::mem::replace(&mut self.state, State::Working);
                let last = matches!(before, State::Finishing);
                let batch = self.packer.next_batch(&mut self.buffer, last, self.sink.effort());
                let sent = batch.map(|batch| self.sink.send(batch));
                self.state = before;
                if sent.is_none() {
                    return self.sink.settle(leave).await;
                }
            }
        };
        let drained = drained.await;
        drop(timer);
        drained.map_err(|error| self.fail(error))
    }

    fn submit_open_page(&mut self) -> Result<()> {
        let page = std::mem::take(&mut self.open_page);
        if page.is_empty() { Ok(()) } else { self.submit(page) }
    }

    /// The bytes that the buffer may hold: at most two thirds of the memory.
    fn capacity(&self) -> usize {
        (self.granted.max(FLOOR) / 3 * 2).min(self.ideal_buffer)
    }

    /// The bytes of batches that may be not yet stored: the rest of the memory.
    fn window(&self) -> usize {
        self.granted.max(FLOOR) - self.capacity()
    }

    fn is_full(&self) -> bool {
        self.buffer.memory() + PAGE > self.capacity() || self.buffer.is_out_of_pages()
    }

    fn check(&self) -> Result<()> {
        match &self.state {
            State::Open | State::Finishing => Ok(()),
            State::Working => {
                Err(Error::new(ErrorKind::Misuse, "the writer panicked earlier").in_shuffle(self.spec.id))
            }
            State::Failed(error) => Err(error.clone()),
        }
    }

    fn fail(&mut self, error: Error) -> Error {
        let error = error.in_shuffle(self.spec.id);
        self.state = State::Failed(error.clone());
        error
    }
}
