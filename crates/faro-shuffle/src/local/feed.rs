//! A reader's input in the local store: from the shelf, from files on this host, and from its engine, in that order.
//!
//! Whatever their source, bytes pass one [`Intake`], on the reader's own thread. Each map's come as one stream, so a
//! fault is laid to the map that has it.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use faro_format::block::{Block, ParseError};
use faro_format::{AttemptId, MapIndex, PartitionId};
use rustc_hash::FxHashMap;
use tokio::task::{JoinHandle, spawn_blocking};

use super::files::{FileReader, MapFiles, Request, Unreadable};
use super::{LocalStore, Reach};
use crate::cipher::{Opener, ShuffleSecret};
use crate::reader::{Delivery, Intake, hull};
use crate::stopwatch::Stopwatch;
use crate::{Error, ErrorKind, Input, Result};

/// Part of a stream: the bytes that one attempt's data file has for some consecutive partitions.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The attempt.
    pub attempt: AttemptId,
    /// The partitions of the whole stream.
    pub partitions: Range<u32>,
    /// Its next bytes, cut anywhere.
    pub bytes: Bytes,
    /// The stream ends here.
    pub last: bool,
    /// It crossed the network.
    pub remote: bool,
}

/// What [`Feed::next`] found.
pub(crate) enum Progress {
    Delivered(Delivery),
    /// Only the engine can bring more.
    Hungry,
    Complete,
}

/// The partitions that cover a reader's pairs of one attempt.
struct Wanted {
    map: MapIndex,
    partitions: Range<u32>,
}

type Step = (FileReader, Result<Vec<Piece>, Unreadable>);

/// How an engine that keeps the local store's files gives a [`PageReader`](crate::PageReader) its input.
///
/// Of the [`Feed::missing`] attempts, it names the files of those on this host to [`Feed::read_files`], and fetches the
/// others. Whenever the reader is hungry, it calls [`Feed::supply`] or, with nothing left, [`Feed::close`].
pub struct Feed {
    store: Arc<LocalStore>,
    intake: Intake,
    wanted: FxHashMap<AttemptId, Wanted>,
    reach: Reach,
    reading: Option<JoinHandle<Step>>,
    closed: bool,
    delivery: Delivery,
    /// The start of a block that the last piece ended in.
    carry: Vec<u8>,
    /// The bytes of the current stream so far, and whether any were damaged.
    streamed: u64,
    damaged: bool,
    failure: Option<Error>,
}

impl Feed {
    pub(crate) fn new(
        store: Arc<LocalStore>,
        secret: Option<ShuffleSecret>,
        inputs: &[Input],
        read_ahead: bool,
    ) -> Self {
        let mut wanted = FxHashMap::<_, Wanted>::default();
        wanted.reserve(inputs.len().min(store.spec.maps as usize));
        for &Input { map, attempt, partition: PartitionId(partition) } in inputs {
            let own = partition..partition + 1;
            let known = wanted.entry(attempt).or_insert(Wanted { map, partitions: own.clone() });
            known.partitions = hull(known.partitions.clone(), own);
        }
        let all = wanted.values().map(|wanted| wanted.partitions.clone()).reduce(hull).filter(|_| read_ahead);
        let reach = all.map(|all| store.stride.reach(&store.spec, all, &store.shelf)).unwrap_or_default();
        let shelved =
            store.shelf.get(store.nonce, wanted.iter().map(|(attempt, of)| (*attempt, of.partitions.clone())));
        let mut feed = Self {
            store,
            intake: Intake::new(inputs, secret.map(Opener::new), None),
            wanted,
            reach,
            reading: None,
            closed: false,
            delivery: Delivery::default(),
            carry: Vec::new(),
            streamed: 0,
            damaged: false,
            failure: None,
        };
        for piece in shelved {
            if feed.admit(&piece.bytes, piece.remote) && feed.first_open(piece.attempt, &piece.partitions).is_none() {
                feed.wanted.remove(&piece.attempt);
            }
        }
        feed
    }

    /// The attempts that earlier readers have not read ahead for this one, in order.
    pub fn missing(&self) -> Vec<AttemptId> {
        let mut attempts: Vec<_> = self.wanted.keys().copied().collect();
        attempts.sort_unstable();
        attempts
    }

    /// How much more than it needs to fetch of each missing attempt.
    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// Begins to read these attempts from their files. Call it at most once, before reading.
    pub fn read_files(&mut self, files: impl IntoIterator<Item = (AttemptId, MapFiles)>) {
        let request = |(attempt, files)| {
            Some(Request { attempt, partitions: self.wanted.get(&attempt)?.partitions.clone(), files })
        };
        let requests: VecDeque<_> = files.into_iter().filter_map(request).collect();
        self.read_on(FileReader::new(requests, self.reach));
    }

    /// Takes the next piece of the current stream, or the first of another. A fault comes out of the reader.
    pub fn supply(&mut self, piece: Piece) {
        let entire = piece.last && self.streamed == 0;
        self.streamed += piece.bytes.len() as u64;
        self.damaged = self.damaged || !self.splice(piece.bytes.clone(), piece.remote);
        self.damaged |= piece.last && !self.carry.is_empty();
        if !(piece.last || self.damaged) {
            return;
        }
        if let Some(partition) = self.first_open(piece.attempt, &piece.partitions) {
            let fault =
                if self.damaged { "its blocks are damaged or cut short" } else { "some of its blocks are missing" };
            self.fail(piece.attempt, partition, fault);
        } else if !self.damaged {
            self.store.stride.note(piece.partitions.len(), self.streamed);
            let ahead = self.wanted.get(&piece.attempt).is_some_and(|own| piece.partitions.end > own.partitions.end);
            if entire && ahead {
                self.store.shelf.put(self.store.nonce, &piece);
            }
        }
        if piece.last {
            self.carry.clear();
            (self.streamed, self.damaged) = (0, false);
        }
    }

    /// Says that the engine has no more to supply.
    pub fn close(&mut self) {
        self.closed = true;
    }

    /// Waits for the files, if nothing is ready, and adds that time to `waited`. Safe to cancel.
    pub(crate) async fn next(&mut self, waited: &mut Duration) -> Result<Progress> {
        loop {
            if let Some(failure) = &self.failure {
                return Err(failure.clone());
            }
            if self.delivery.blocks > 0 {
                return Ok(Progress::Delivered(mem::take(&mut self.delivery)));
            }
            if let Some(reading) = &mut self.reading {
                let timer = Stopwatch::start(waited);
                let step = reading.await;
                drop(timer);
                self.reading = None;
                self.take_step(step?);
            } else if !self.closed {
                return Ok(Progress::Hungry);
            } else if let Some((attempt, partition)) = self.intake.first_open() {
                self.fail(attempt, partition, "some of its blocks never came");
            } else {
                return Ok(Progress::Complete);
            }
        }
    }

    fn read_on(&mut self, mut files: FileReader) {
        self.reading = (!files.is_done()).then(|| {
            spawn_blocking(move || {
                let pieces = files.step();
                (files, pieces)
            })
        });
    }

    fn take_step(&mut self, (files, pieces): Step) {
        match pieces {
            Ok(pieces) => {
                self.read_on(files);
                pieces.into_iter().for_each(|piece| self.supply(piece));
            }
            Err((attempt, cause)) => self.fail(attempt, PartitionId(self.wanted[&attempt].partitions.start), &cause),
        }
    }

    /// Admits the blocks that `bytes` complete, and carries the rest over. Returns whether all were intact.
    fn splice(&mut self, mut bytes: Bytes, remote: bool) -> bool {
        while !self.carry.is_empty() {
            let due = match Block::measure(&self.carry) {
                Ok((_, len)) => len - self.carry.len(),
                Err(ParseError::Truncated) => 1,
                Err(ParseError::Malformed) => return false,
            };
            if due == 0 {
                let block = mem::take(&mut self.carry).into();
                if !self.admit(&block, remote) {
                    return false;
                }
            } else if bytes.is_empty() {
                return true;
            } else {
                let taken = due.min(bytes.len());
                self.carry.extend_from_slice(&bytes[..taken]);
                bytes.advance(taken);
            }
        }
        let whole = faro_format::block::blocks(&bytes).flatten().map(|block| block.bytes.len()).sum();
        self.carry.extend_from_slice(&bytes[whole..]);
        bytes.truncate(whole);
        self.admit(&bytes, remote)
    }

    fn admit(&mut self, blocks: &Bytes, remote: bool) -> bool {
        let delivery = &mut self.delivery;
        let (blocks_before, bytes_before) = (delivery.blocks, delivery.bytes);
        let intact = self.intake.admit(blocks, self.store.seed, delivery);
        if !remote {
            delivery.local_blocks += delivery.blocks - blocks_before;
            delivery.local_bytes += delivery.bytes - bytes_before;
        }
        intact
    }

    /// The first of an attempt's `partitions` of which the reader needs more.
    fn first_open(&self, attempt: AttemptId, partitions: &Range<u32>) -> Option<PartitionId> {
        let own = &self.wanted.get(&attempt)?.partitions;
        let mut shared = (own.start.max(partitions.start)..own.end.min(partitions.end)).map(PartitionId);
        shared.find(|partition| self.intake.is_open((attempt, *partition)))
    }

    fn fail(&mut self, attempt: AttemptId, partition: PartitionId, cause: &str) {
        let map = self.wanted[&attempt].map;
        let message = format!("partition {partition} of map {map} (attempt {attempt}) is lost: {cause}");
        self.failure.get_or_insert(Error::new(ErrorKind::Lost, message).of_map(map, Some(partition)));
    }
}
