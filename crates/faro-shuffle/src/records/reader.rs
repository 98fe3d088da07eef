//! The reader of keyed records: takes them from pages, through a sorter if the plan orders or combines.

use faro_format::page::{self, ENTRY_HEADER};

use super::record::{Record, Span};
use super::sort::{Rules, Sorted, Sorter};
use super::task::{Sticky, Task};
use super::{Canceller, SpillStats};
use crate::{Error, ErrorKind, MapIndex, PageReader, Result};

/// Small enough to stay in a core's cache between being decoded and being read.
const PAGE: usize = 256 << 10;

/// The records of some partitions and maps, combined and ordered as the [`Plan`](super::Plan) says.
///
/// Order and combining apply to all its partitions together. Without them, the records of one map for one partition
/// come in the order in which they were written. Its first error or panic is its last word: every later call fails
/// too. Dropping it stops its fetches and frees its memory and files.
///
/// ```
/// # use faro_shuffle::*;
/// # let manager = ShuffleManager::local(std::env::temp_dir(), BoundedPool::new(64 << 20))?;
/// # let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(2)))?;
/// # let winners = [manager.writer(&shuffle, 0)?.finish()?];
/// let mut reader = manager.reader(&shuffle, 0..1, .., &winners)?;
/// while let Some((key, value)) = reader.read()? {
///     println!("{key:?}: {value:?}");
/// }
/// # Ok::<(), Error>(())
/// ```
pub struct Reader {
    stage: Sticky<Stage>,
    spills: SpillStats,
    task: Task,
}

enum Stage {
    Arriving(Box<Arrivals>),
    Unsorted(Box<(Arrivals, Sorter)>),
    Sorted(Box<Sorted>),
    Ended,
}

impl Reader {
    pub(super) fn new(task: Task, rules: Rules, pages: PageReader) -> Self {
        let arrivals =
            Arrivals { pages, page: Vec::new(), filled: 0, entry_end: 0, map: MapIndex(0), span: Span::default() };
        let stage = if rules.is_empty() {
            Stage::Arriving(Box::new(arrivals))
        } else {
            Stage::Unsorted(Box::new((arrivals, task.sorter(rules))))
        };
        Self { stage: Sticky::new(stage), spills: SpillStats::default(), task }
    }

    /// The next key and value, or `None` once the input is proved complete.
    ///
    /// If the plan orders or combines, the first call takes in the whole input.
    pub fn read(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        self.stage.step(&self.task, |stage| {
            if matches!(stage, Stage::Unsorted(_)) {
                self.spills = stage.sort(&self.task)?;
            }
            let more = match stage {
                Stage::Arriving(arrivals) => arrivals.advance(&self.task)?,
                Stage::Sorted(sorted) => sorted.records.advance()?,
                Stage::Unsorted(_) | Stage::Ended => false,
            };
            if !more {
                *stage = Stage::Ended;
            }
            Ok(())
        })?;
        Ok(match self.stage.get() {
            Some(Stage::Arriving(arrivals)) => Some(arrivals.current()),
            Some(Stage::Sorted(sorted)) => Some(sorted.records.current()),
            _ => None,
        })
    }

    /// What it spilled to order or combine its records. That is known once the first [`Self::read`] has succeeded.
    pub fn spills(&self) -> SpillStats {
        self.spills
    }

    /// A way to stop this reader from another thread.
    pub fn canceller(&self) -> Canceller {
        self.task.canceller.clone()
    }
}

impl Stage {
    #[cold]
    fn sort(&mut self, task: &Task) -> Result<SpillStats> {
        let Self::Unsorted(unsorted) = std::mem::replace(self, Self::Ended) else { unreachable!("it sorts once") };
        let sorted = unsorted.0.pour_into(unsorted.1, task)?.finish()?;
        let stats = sorted.stats;
        *self = Self::Sorted(Box::new(sorted));
        Ok(stats)
    }
}

/// Records as they come. Each entry of a page holds the records of one block, end to end.
struct Arrivals {
    pages: PageReader,
    page: Vec<u8>,
    filled: usize,
    entry_end: usize,
    /// The map that wrote the current entry.
    map: MapIndex,
    span: Span,
}

impl Arrivals {
    fn pour_into(mut self, mut sorter: Sorter, task: &Task) -> Result<Sorter> {
        while self.advance(task)? {
            sorter.insert(self.current())?;
        }
        Ok(sorter)
    }

    #[inline]
    fn advance(&mut self, task: &Task) -> Result<bool> {
        while self.span.end == self.entry_end {
            if !self.next_entry(task)? {
                return Ok(false);
            }
        }
        self.span = Span::parse(&self.page[..self.entry_end], self.span.end).ok_or_else(|| malformed(self.map))?;
        Ok(true)
    }

    #[inline]
    fn current(&self) -> Record<'_> {
        self.span.of(&self.page)
    }

    fn next_entry(&mut self, task: &Task) -> Result<bool> {
        let mut start = self.entry_end.next_multiple_of(8);
        if start == self.filled {
            let Some(len) = task.wait(self.pages.next_len())? else { return Ok(false) };
            if !(len..=len.max(PAGE)).contains(&self.page.len()) {
                self.page = vec![0; len.max(PAGE)];
            }
            (start, self.filled) = (0, self.pages.fill(&mut self.page)?);
        }
        let entry = page::first_entry(&self.page[start..self.filled]).expect("the reader writes whole entries");
        self.map = MapIndex(entry.tag);
        self.span.end = start + ENTRY_HEADER;
        self.entry_end = self.span.end + entry.bytes.len();
        Ok(true)
    }
}

/// The block passed its checksum, so it was written that way.
#[cold]
fn malformed(map: MapIndex) -> Error {
    Error::new(ErrorKind::Lost, "a block does not hold keyed records").of_map(map, None)
}
