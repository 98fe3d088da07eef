//! The writer of keyed records: partitions them into pages, after a sorter if the shuffle has the sort writer.

use std::sync::Arc;

use faro_format::page::{self, MAX_PIECE};

use super::pool::Grant;
use super::record::{self, Record};
use super::sort::{Rules, Sorter};
use super::status::Written;
use super::task::{Sticky, Task};
use super::{Canceller, MapStatus, Partitioner, Shuffle, SpillStats};
use crate::{AttemptId, Error, ErrorKind, MAX_RECORD, PageWriter, PartitionId, Result, WriterKind};

/// Takes the records of one attempt of a map. Dropping it before [`Writer::finish`] abandons the attempt.
///
/// Its first error or panic is its last word: every later call fails too.
///
/// ```
/// # use faro_shuffle::*;
/// # let manager = ShuffleManager::local(std::env::temp_dir(), BoundedPool::new(64 << 20))?;
/// # let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(2)))?;
/// let mut writer = manager.writer(&shuffle, 0)?;
/// for number in 0..1000_u32 {
///     writer.write(number.to_be_bytes(), "a value")?;
/// }
/// assert_eq!(writer.finish()?.records(), 1000);
/// # Ok::<(), Error>(())
/// ```
pub struct Writer {
    work: Sticky<Work>,
    shuffle: Shuffle,
    map: u32,
    attempt: AttemptId,
    task: Task,
}

struct Work {
    sorter: Option<Sorter>,
    output: Output,
}

struct Output {
    partitioner: Arc<dyn Partitioner>,
    counts: Vec<u64>,
    pages: PageWriter,
    page: Vec<u8>,
    grant: Grant,
}

impl Writer {
    pub(super) fn new(task: Task, shuffle: Shuffle, map: u32, attempt: AttemptId, pages: PageWriter) -> Self {
        let plan = &shuffle.plan;
        let combiner = plan.rules.combiner.clone().filter(|_| plan.writers_combine);
        let rules = Rules { order: plan.rules.order.clone(), combiner };
        let sorts = shuffle.handle.writer_kind() == WriterKind::Sort && !rules.is_empty();
        let (partitioner, counts) = (plan.partitioner.clone(), vec![0; shuffle.partitions() as usize]);
        let output = Output { partitioner, counts, pages, page: Vec::new(), grant: task.grant() };
        let work = Sticky::new(Work { sorter: sorts.then(|| task.sorter(rules)), output });
        Self { work, shuffle, map, attempt, task }
    }

    /// Takes one record. Either part may be empty, and together they may be 10 bytes short of [`MAX_RECORD`].
    ///
    /// It blocks while it spills, and while the store is behind.
    #[inline]
    pub fn write(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        self.take((key.as_ref(), value.as_ref()))
    }

    /// Stores the rest, and returns once every copy of every record is stored.
    pub fn finish(mut self) -> Result<MapStatus> {
        let task = &self.task;
        let written = self.work.step(task, |Work { sorter, output }| {
            let mut spills = SpillStats::default();
            if let Some(sorter) = sorter.take() {
                let mut sorted = sorter.finish()?;
                while sorted.records.advance()? {
                    output.put(sorted.records.current(), task)?;
                }
                spills = sorted.stats;
            }
            output.submit()?;
            Ok(Written {
                output: task.wait(output.pages.finish())?,
                counts: std::mem::take(&mut output.counts),
                spills,
            })
        })?;
        Ok(MapStatus::new(&self.shuffle, self.map, self.attempt, written))
    }

    /// A way to stop this writer from another thread.
    pub fn canceller(&self) -> Canceller {
        self.task.canceller.clone()
    }

    fn take(&mut self, record: Record<'_>) -> Result<()> {
        self.work.step(&self.task, |work| match &mut work.sorter {
            Some(sorter) => checked_size(record).and_then(|_| sorter.insert(record)),
            None => work.output.put(record, &self.task),
        })
    }
}

#[inline]
fn checked_size(record: Record<'_>) -> Result<usize> {
    match record::size(record) {
        size @ ..=MAX_RECORD => Ok(size),
        size => {
            Err(Error::new(ErrorKind::Misuse, format!("a record of {size} bytes is over the limit of {MAX_RECORD}")))
        }
    }
}

impl Output {
    #[inline]
    fn put(&mut self, record: Record<'_>, task: &Task) -> Result<()> {
        let (size, partition) = (checked_size(record)?, self.partitioner.partition(record.0));
        let Some(count) = self.counts.get_mut(partition as usize) else {
            let cause = format!("the partitioner chose partition {partition}, but there are {}", self.counts.len());
            return Err(Error::new(ErrorKind::Misuse, cause));
        };
        *count += 1;
        if size > MAX_PIECE {
            return self.put_in_pieces(record, PartitionId(partition), task);
        }
        let entry = page::entry_size(size);
        if self.page.capacity() - self.page.len() < entry {
            self.make_room(task)?;
            self.page = self.pages.new_page(entry);
        }
        let end = self.page.len() + entry;
        self.page.extend_from_slice(&page::entry_header(size as u32, partition));
        record::put(record, &mut self.page);
        self.page.resize(end, 0);
        Ok(())
    }

    #[cold]
    fn put_in_pieces(&mut self, record: Record<'_>, partition: PartitionId, task: &Task) -> Result<()> {
        self.make_room(task)?;
        let mut bytes = Vec::with_capacity(record::size(record));
        record::put(record, &mut bytes);
        task.wait(self.pages.write(partition, &bytes))
    }

    #[cold]
    fn make_room(&mut self, task: &Task) -> Result<()> {
        self.submit()?;
        self.pages.grant(self.grant.grow(self.pages.memory_wanted()));
        task.wait(self.pages.make_room())
    }

    fn submit(&mut self) -> Result<()> {
        self.pages.submit(std::mem::take(&mut self.page))
    }
}
