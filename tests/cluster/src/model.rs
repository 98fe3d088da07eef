//! What a shuffle should hold, and readers that are checked against that record by record.
//!
//! Each record names its partition, attempt and position, so no two are equal and no two attempts write the same.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeBounds;
use std::rc::Rc;

use bytes::Bytes;
use faro_shuffle::page::{self, MAX_PIECE};
use faro_shuffle::{
    AttemptId, Input, MapIndex, MapOutput, PageManager, PageReader, PageWriter, PartitionId, Result, ShuffleHandle,
    ShuffleSpec, Source,
};
use fastrand::Rng;
use futures_util::future::try_join_all;

/// The shortest record, which is also a well-formed row of three fields.
const LABEL: usize = 32;

/// A registered shuffle, and the attempt that has won each of its maps.
#[derive(Clone)]
pub struct Shuffle {
    /// What was registered.
    pub spec: ShuffleSpec,
    /// The handle, as a task gets it.
    pub handle: ShuffleHandle,
    attempts: Rc<Cell<u64>>,
    winners: Rc<RefCell<BTreeMap<u32, Finished>>>,
}

impl Shuffle {
    pub(crate) fn new(spec: ShuffleSpec, handle: &[u8], attempts: Rc<Cell<u64>>) -> Self {
        let handle = ShuffleHandle::from_bytes(handle).expect("the driver made these bytes");
        Self { spec, handle, attempts, winners: Rc::default() }
    }

    /// Begins a new attempt of `map`.
    pub fn attempt(&self, executor: &PageManager, map: u32) -> Attempt {
        let id = self.attempts.replace(self.attempts.get().wrapping_add(1));
        let writer = executor.writer(&self.handle, MapIndex(map), AttemptId(id)).expect("the handle is usable");
        Attempt { writer, map, id, partitions: self.spec.partitions, rng: Rng::with_seed(id), records: Vec::new() }
    }

    /// Makes `attempt` the winner of its map.
    pub fn commit(&self, attempt: Finished) {
        self.winners.borrow_mut().insert(attempt.map, attempt);
    }

    /// The attempt that has won `map`.
    pub fn winner(&self, map: u32) -> AttemptId {
        AttemptId(self.winners.borrow()[&map].id)
    }

    /// Runs all maps side by side, each writing `count` records of `len` bytes, and commits them.
    pub async fn write(&self, executor: &PageManager, count: usize, len: usize) -> Result<()> {
        let run = async |map| {
            let mut attempt = self.attempt(executor, map);
            attempt.add(count, len).await?;
            attempt.finish().await.map(|finished| self.commit(finished))
        };
        try_join_all((0..self.spec.maps).map(run)).await.map(drop)
    }

    /// Begins to read some partitions from the winners of some maps.
    pub fn reading(
        &self,
        executor: &PageManager,
        partitions: impl RangeBounds<u32>,
        maps: impl RangeBounds<u32>,
    ) -> Reading {
        let (mut inputs, mut sources, mut due) = (Vec::new(), Vec::new(), BTreeMap::<_, VecDeque<_>>::new());
        for (&map, winner) in self.winners.borrow().range(maps) {
            let weights = (0..).zip(&winner.output.weights);
            let with_data = weights.filter(|(partition, weight)| **weight > 0 && partitions.contains(partition));
            let (attempt, index) = (AttemptId(winner.id), MapIndex(map));
            inputs.extend(with_data.map(|(at, _)| Input { map: index, attempt, partition: PartitionId(at) }));
            let mut wanted = (0..self.spec.partitions).filter(|partition| partitions.contains(partition));
            let range = wanted.next().map_or(0..0, |first| first..wanted.next_back().unwrap_or(first) + 1);
            sources.push(Source { map: index, attempt, partitions: range });
            for (partition, record) in winner.records.iter().filter(|(partition, _)| partitions.contains(partition)) {
                due.entry((map, *partition)).or_default().push_back(record.clone());
            }
        }
        let reader = match self.spec.declared {
            true => executor.declared_reader(&self.handle, sources),
            false => executor.reader(&self.handle, inputs),
        };
        Reading { reader: reader.expect("the handle is usable"), due, page: Vec::new(), delivered: 0 }
    }

    /// Reads all of it, and returns the number of records.
    pub async fn read(&self, executor: &PageManager) -> Result<usize> {
        self.reading(executor, .., ..).finish().await
    }
}

/// A running attempt.
pub struct Attempt {
    /// Its writer.
    pub writer: PageWriter,
    map: u32,
    id: u64,
    partitions: u32,
    rng: Rng,
    records: Vec<(u32, Bytes)>,
}

/// An attempt that succeeded.
pub struct Finished {
    /// What its writer reported.
    pub output: MapOutput,
    map: u32,
    id: u64,
    records: Vec<(u32, Bytes)>,
}

impl Attempt {
    /// Makes up a record of at least `len` bytes that hardly compresses, and counts it as written.
    pub fn record(&mut self, len: usize) -> (PartitionId, Bytes) {
        let partition = self.rng.u32(..self.partitions);
        let label = [0, partition.into(), self.id, self.records.len() as u64].map(u64::to_le_bytes);
        let mut record = vec![0; len.max(LABEL)];
        record[..LABEL].copy_from_slice(label.as_flattened());
        self.rng.fill(&mut record[LABEL..]);
        let record = Bytes::from(record);
        self.records.push((partition, record.clone()));
        (PartitionId(partition), record)
    }

    /// Makes up `count` records, and returns them in pages. Each piece of a long record ends its page.
    pub fn pages(&mut self, count: usize, len: usize) -> Vec<Vec<u8>> {
        let (mut pages, mut page) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let (partition, record) = self.record(len);
            let mut pieces = record.chunks(MAX_PIECE).peekable();
            while let Some(piece) = pieces.next() {
                let continues = if pieces.peek().is_some() { page::CONTINUES } else { 0 };
                page.extend(page::entry_header(piece.len() as u32 | continues, partition.0));
                page.extend_from_slice(piece);
                page.resize(page.len().next_multiple_of(8), 0);
                if page.len() >= 100 << 10 {
                    pages.push(std::mem::take(&mut page));
                }
            }
        }
        pages.push(page);
        pages
    }

    /// Submits `count` records, as an engine does.
    pub async fn add(&mut self, count: usize, len: usize) -> Result<()> {
        for page in self.pages(count, len) {
            self.writer.make_room().await?;
            self.writer.submit(page)?;
        }
        Ok(())
    }

    /// Submits `count` records, and waits until they are stored.
    pub async fn store(&mut self, count: usize, len: usize) -> Result<()> {
        self.add(count, len).await?;
        self.writer.spill().await.map(drop)
    }

    /// Finishes, and checks what the writer reports.
    pub async fn finish(mut self) -> Result<Finished> {
        let output = self.writer.finish().await?;
        let mut has_data = vec![false; self.partitions as usize];
        self.records.iter().for_each(|(partition, _)| has_data[*partition as usize] = true);
        assert_eq!(output.records, self.records.len() as u64);
        assert!(output.weights.iter().map(|weight| *weight > 0).eq(has_data), "a weight is zero only without data");
        Ok(Finished { output, map: self.map, id: self.id, records: self.records })
    }
}

/// A reader that panics at the first record that is wrong, repeated or out of order, and at an early end.
pub struct Reading {
    reader: PageReader,
    /// The records still to come, by map and partition.
    due: BTreeMap<(u32, u32), VecDeque<Bytes>>,
    page: Vec<u8>,
    delivered: usize,
}

impl Reading {
    /// Reads one page. Returns whether there was one.
    pub async fn step(&mut self) -> Result<bool> {
        let Some(len) = self.reader.next_len().await? else {
            let missing: usize = self.due.values().map(VecDeque::len).sum();
            assert!(missing == 0, "the reader ended with {missing} records missing");
            return Ok(false);
        };
        if self.page.len() < len {
            self.page = vec![0; len.max(4096)];
        }
        let filled = self.reader.fill(&mut self.page)?;
        assert!(filled > 0, "a page of the announced length takes some records");
        for entry in page::entries(&self.page[..filled]) {
            let partition = u32::from_le_bytes(entry.bytes[8..12].try_into().expect("four bytes"));
            let due = self.due.get_mut(&(entry.tag, partition)).and_then(VecDeque::pop_front);
            let map = entry.tag;
            assert!(due.is_some_and(|due| due == entry.bytes), "a wrong record of map {map} in partition {partition}");
            self.delivered += 1;
        }
        Ok(true)
    }

    /// Reads the rest, and returns the number of all records.
    pub async fn finish(&mut self) -> Result<usize> {
        while self.step().await? {}
        Ok(self.delivered)
    }
}
