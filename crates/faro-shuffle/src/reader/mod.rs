//! The reader: fetches in the background, and decodes into the caller's pages on the caller's thread.
//!
//! It reports the end of its input only after each slot's [`Intake`] has seen every block of every pair, whatever the
//! store said. Its first error is its last word.

mod intake;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use faro_format::codec::{DecodeError, Decoder, Layout};
use faro_format::page::{self, ENTRY_HEADER};
use faro_format::{AttemptId, MapIndex, PartitionId, SlotId};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::intake::{Intake, Selection, hull};
use crate::cipher::{Opener, ShuffleSecret};
use crate::local::Progress;
use crate::remote::RemoteStore;
use crate::stopwatch::Stopwatch;
use crate::store::Store;
use crate::{Error, ErrorKind, Feed, Result, ShuffleHandle, ShuffleSpec};

/// How far a reader fetches ahead of its caller, which bounds its memory.
#[derive(Clone, Copy)]
struct ReadAhead {
    slots_at_once: usize,
    /// Chunks waiting to be decoded.
    chunks: usize,
    /// The bytes asked for at a time.
    chunk: u32,
}

impl ReadAhead {
    const USUAL: Self = Self { slots_at_once: 3, chunks: 2, chunk: 1 << 20 };
    const LEAST: Self = Self { slots_at_once: 1, chunks: 1, chunk: 64 << 10 };
}

/// An (attempt, partition) pair that has at least one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    /// The map.
    pub map: MapIndex,
    /// The attempt of it that the engine chose.
    pub attempt: AttemptId,
    /// The partition.
    pub partition: PartitionId,
}

/// Neighbouring partitions of a winning attempt, whether they have records or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The map.
    pub map: MapIndex,
    /// The attempt of it that the engine chose.
    pub attempt: AttemptId,
    /// The partitions.
    pub partitions: Range<u32>,
}

/// How [`Source`]s are read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// For when memory is short: the reader holds three blocks or so, and not 6 MiB.
    pub frugal: bool,
    /// Entries are tagged with their source's position in the list, and not its map. Sources must not overlap.
    pub tag_by_source: bool,
}

/// What a reader has delivered so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadStats {
    /// Blocks.
    pub blocks: u64,
    /// Their bytes as stored.
    pub bytes: u64,
    /// Those of the blocks that came from this host's disks.
    pub local_blocks: u64,
    /// Their bytes.
    pub local_bytes: u64,
    /// The time spent waiting for blocks.
    pub waited: Duration,
}

type Origin = (MapIndex, PartitionId);

/// Verified payloads of one pair, ready to be decoded.
enum Item {
    Block(Origin, Bytes),
    /// The pieces of one record.
    Pieces(Origin, Vec<Bytes>),
}

/// What one chunk added.
#[derive(Default)]
pub(crate) struct Delivery {
    items: VecDeque<Item>,
    pub blocks: u64,
    pub bytes: u64,
    pub local_blocks: u64,
    pub local_bytes: u64,
}

enum State {
    Fetching(mpsc::Receiver<Delivery>, AbortOnDropHandle<Result<()>>),
    Fed(Box<Feed>),
    Ended(Result<()>),
}

/// The records of some pairs. Those of one pair come in the order in which they were written. Dropping it cancels.
pub struct PageReader {
    spec: ShuffleSpec,
    /// The position of the source that starts at each origin, if entries are tagged with those.
    positions: BTreeMap<Origin, u32>,
    ready: VecDeque<Item>,
    records: Decoder,
    pieces: Decoder,
    stats: ReadStats,
    state: State,
}

impl PageReader {
    pub(crate) fn new(handle: &ShuffleHandle, store: Arc<RemoteStore>, inputs: Vec<Input>) -> Self {
        let (spec, secret) = (handle.spec, handle.secret.clone());
        let (sender, deliveries) = mpsc::channel(ReadAhead::USUAL.chunks);
        let state = if inputs.is_empty() {
            State::Ended(Ok(()))
        } else {
            let fetching = tokio::spawn(fetch_all(store, secret, inputs, ReadAhead::USUAL, sender));
            State::Fetching(deliveries, AbortOnDropHandle::new(fetching))
        };
        Self::starting(spec, state)
    }

    pub(crate) fn declared(
        handle: &ShuffleHandle,
        store: Arc<RemoteStore>,
        sources: Vec<Source>,
        reading: Reading,
    ) -> Self {
        let ahead = if reading.frugal { ReadAhead::LEAST } else { ReadAhead::USUAL };
        let tagged =
            sources.iter().zip(0..).filter(|(source, _)| reading.tag_by_source && !source.partitions.is_empty());
        let positions = tagged.map(|(source, at)| ((source.map, PartitionId(source.partitions.start)), at)).collect();
        let secret = handle.secret.clone();
        let (sender, deliveries) = mpsc::channel(ahead.chunks);
        let fetching = tokio::spawn(async move {
            let read = store
                .consult(&sources)
                .and_then(|inputs| fetch_all(store.clone(), secret, inputs, ahead, sender))
                .await;
            if let Err(error) = &read {
                store.report_loss(&sources, error).await;
            }
            read
        });
        Self { positions, ..Self::starting(handle.spec, State::Fetching(deliveries, AbortOnDropHandle::new(fetching))) }
    }

    pub(crate) fn fed(spec: ShuffleSpec, feed: Feed) -> Self {
        Self::starting(spec, State::Fed(Box::new(feed)))
    }

    fn starting(spec: ShuffleSpec, state: State) -> Self {
        let (records, pieces) = (Decoder::new(spec.layout), Decoder::new(Layout::Records));
        Self {
            spec,
            positions: BTreeMap::new(),
            ready: VecDeque::new(),
            records,
            pieces,
            stats: ReadStats::default(),
            state,
        }
    }

    /// Waits for records, and returns the shortest page in which [`Self::fill`] can deliver some. `None` means that
    /// the input is complete. Only a reader that its engine [feeds](PageReader::feed) returns zero, when it is hungry.
    pub async fn next_len(&mut self) -> Result<Option<usize>> {
        loop {
            if let Some(len) = self.ready_len()? {
                return Ok(Some(len));
            }
            let progress = match &mut self.state {
                State::Ended(outcome) => return outcome.clone().map(|()| None),
                State::Fed(feed) => feed.next(&mut self.stats.waited).await,
                State::Fetching(deliveries, fetching) => {
                    let timer = Stopwatch::start(&mut self.stats.waited);
                    let delivery = deliveries.recv().await;
                    drop(timer);
                    match delivery {
                        Some(delivery) => Ok(Progress::Delivered(delivery)),
                        None => fetching.await.unwrap_or_else(|error| Err(error.into())).map(|()| Progress::Complete),
                    }
                }
            };
            match progress {
                Ok(Progress::Delivered(delivery)) => self.take(delivery),
                Ok(Progress::Hungry) => return Ok(Some(0)),
                Ok(Progress::Complete) => self.state = State::Ended(Ok(())),
                Err(error) => self.state = State::Ended(Err(error.in_shuffle(self.spec.id))),
            }
        }
    }

    /// Writes as many ready records as fit into `page`, as [entries](crate::page) tagged with their map's index, and
    /// returns the bytes written. Never waits.
    pub fn fill(&mut self, page: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while let Some(len) = self.ready_len()?
            && let Some(room) = page[filled..].get_mut(..len)
        {
            // The item is dropped only once it is decoded, so not even a panic can skip it.
            let (Item::Block(origin, ..) | Item::Pieces(origin, ..)) = self.ready[0];
            let tag = self.positions.range(..=origin).next_back().map_or(origin.0.0, |(_, &position)| position);
            let decoded = match &self.ready[0] {
                Item::Block(_, payload) => self.records.decode(payload, tag, room).map(|()| len),
                Item::Pieces(_, pieces) => join(&mut self.pieces, pieces, tag, room),
            };
            filled += decoded.map_err(|error| self.fail(error))?;
            self.ready.pop_front();
        }
        Ok(filled)
    }

    /// The way in to a reader from [`fed_reader`](crate::PageManager::fed_reader), until it has ended.
    pub fn feed(&mut self) -> Option<&mut Feed> {
        if let State::Fed(feed) = &mut self.state { Some(feed) } else { None }
    }

    /// The error that ended it, if one has.
    pub fn error(&self) -> Option<&Error> {
        if let State::Ended(outcome) = &self.state { outcome.as_ref().err() } else { None }
    }

    /// What it has delivered so far.
    pub fn stats(&self) -> ReadStats {
        self.stats
    }

    fn ready_len(&mut self) -> Result<Option<usize>> {
        if let State::Ended(Err(error)) = &self.state {
            return Err(error.clone());
        }
        while self.ready.is_empty()
            && let State::Fetching(deliveries, _) = &mut self.state
            && let Ok(delivery) = deliveries.try_recv()
        {
            self.take(delivery);
        }
        let len = self.ready.front().map(|item| match item {
            Item::Block(_, payload) => self.records.decoded_len(payload),
            Item::Pieces(_, pieces) => pieces.iter().map(|piece| self.pieces.decoded_len(piece)).sum(),
        });
        len.transpose().map_err(|error| self.fail(error))
    }

    fn take(&mut self, delivery: Delivery) {
        self.ready = delivery.items;
        self.stats.blocks += delivery.blocks;
        self.stats.bytes += delivery.bytes;
        self.stats.local_blocks += delivery.local_blocks;
        self.stats.local_bytes += delivery.local_bytes;
    }

    /// A block that passed its checksum was written that way, so only running its map again can help.
    fn fail(&mut self, error: DecodeError) -> Error {
        let (Item::Block((map, _), ..) | Item::Pieces((map, _), ..)) = self.ready[0];
        let error = Error::new(ErrorKind::Lost, error).of_map(map, None).in_shuffle(self.spec.id);
        self.state = State::Ended(Err(error.clone()));
        error
    }
}

/// Decodes the pieces of a record into one entry, and returns its size.
fn join(decoder: &mut Decoder, pieces: &[Bytes], tag: u32, out: &mut [u8]) -> Result<usize, DecodeError> {
    let mut scratch = Vec::new();
    let mut end = ENTRY_HEADER;
    for piece in pieces {
        scratch.resize(decoder.decoded_len(piece)?, 0);
        decoder.decode(piece, 0, &mut scratch)?;
        for entry in page::entries(&scratch) {
            out[end..][..entry.bytes.len()].copy_from_slice(entry.bytes);
            end += entry.bytes.len();
        }
    }
    out[..ENTRY_HEADER].copy_from_slice(&page::entry_header((end - ENTRY_HEADER) as u32, tag));
    Ok(end.next_multiple_of(8))
}

async fn fetch_all(
    store: Arc<RemoteStore>,
    secret: Option<ShuffleSecret>,
    inputs: Vec<Input>,
    ahead: ReadAhead,
    deliveries: mpsc::Sender<Delivery>,
) -> Result<()> {
    let dealing = store.dealing();
    let mut slots = BTreeMap::<SlotId, Vec<Input>>::new();
    for input in inputs {
        slots.entry(dealing.slot(input.partition)).or_default().push(input);
    }
    let fetches = stream::iter(slots).map(|(slot, inputs)| {
        let (store, mut intake) =
            (store.clone(), Intake::new(&inputs, secret.clone().map(Opener::new), Some(deliveries.clone())));
        async move {
            let error = match store.fetch(slot, ahead.chunk, &mut intake).await.map(|()| intake.shortfall()) {
                Ok(None) => return Ok(()),
                Ok(Some(shortfall)) => Error::new(ErrorKind::Lost, shortfall),
                Err(error) => error,
            };
            Err(if error.kind() == ErrorKind::Lost { error.of_maps(intake.open_maps()) } else { error })
        }
    });
    fetches.buffer_unordered(ahead.slots_at_once).try_collect().await
}
