//! The sorter for an engine that moves pages: keyed records go in and come out a page at a time.
//!
//! It works on a thread of its own, so its caller can wait in short steps however long a sort or a merge takes. It
//! reports the end only when that thread has said so, and its first error is its last word.

use std::path::Path;
use std::sync::Arc;

use faro_format::page;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::pool::Grant;
use super::record::{self, Span};
use super::sort::{Rules, Sorter};
use super::{BoundedPool, Canceller, KeyOrder};
use crate::{Error, ErrorKind, Result};

/// Small enough to stay in a core's cache between being filled and being read.
const PAGE: usize = 256 << 10;

/// Pages that may wait in each direction.
const PAGES_AHEAD: usize = 4;

enum Output {
    Page(Vec<u8>),
    /// With the number of records spilled.
    End(u64),
}

/// Orders any number of records within a budget, spilling to encrypted files that have no name. Records with equal
/// keys stay in their order of arrival. Its `async` methods are safe to cancel, and dropping it stops its work.
///
/// A record is the lengths of its key and its value as LEB128 varints, then the key and the value.
///
/// ```
/// use faro_shuffle::{Bytewise, PageSorter, page};
///
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// let mut sorter = PageSorter::start(Bytewise, 1 << 20, &std::env::temp_dir())?;
/// sorter.add([&page::entry_header(8, 0)[..], b"\x01\x01b2\x01\x01a1"].concat()).await?;
/// assert_eq!(sorter.next().await?, Some(&b"\x01\x01a1\x01\x01b2"[..]));
/// assert_eq!(sorter.next().await?, None);
/// # Ok::<(), faro_shuffle::Error>(())
/// # }).unwrap();
/// ```
pub struct PageSorter {
    input: Option<Sender<Vec<u8>>>,
    output: Receiver<Result<Output>>,
    page: Vec<u8>,
    outcome: Option<Result<u64>>,
    canceller: Canceller,
}

impl PageSorter {
    /// A sorter that holds about `memory` bytes at most, and spills into `dir`.
    pub fn start(order: impl KeyOrder + 'static, memory: usize, dir: &Path) -> Result<Self> {
        let (rules, canceller) = (Rules { order: Some(Arc::new(order)), combiner: None }, Canceller::new());
        let sorter = Sorter::new(rules, Grant::new(Arc::new(BoundedPool::new(memory))), dir.into(), canceller.clone());
        let ((input, pages), (sorted, output)) = (channel(PAGES_AHEAD), channel(PAGES_AHEAD));
        let stop = canceller.clone();
        let work = move || sorted.blocking_send(sort(sorter, pages, &sorted, &stop).map(Output::End)).ok();
        std::thread::Builder::new()
            .name("faro-sort".into())
            .spawn(work)
            .map_err(|error| Error::new(ErrorKind::Unavailable, format_args!("cannot start a thread: {error}")))?;
        Ok(Self { input: Some(input), output, page: Vec::new(), outcome: None, canceller })
    }

    /// Takes a [page](crate::page), each of whose entries is whole records end to end. If cancelled, it took nothing.
    pub async fn add(&mut self, page: Vec<u8>) -> Result<()> {
        let late = || Error::new(ErrorKind::Misuse, "a page came after the sorter was read");
        if self.input.as_ref().ok_or_else(late)?.send(page).await.is_err() {
            self.receive().await?;
        }
        Ok(())
    }

    /// Ends the input, and returns the next records in order, end to end. `None` means that there are no more.
    pub async fn next(&mut self) -> Result<Option<&[u8]>> {
        self.input = None;
        self.receive().await
    }

    /// How many records it wrote to disk. That is known once [`Self::next`] has returned `None`.
    pub fn spilled_records(&self) -> u64 {
        self.outcome.clone().and_then(Result::ok).unwrap_or_default()
    }

    async fn receive(&mut self) -> Result<Option<&[u8]>> {
        let outcome = match &self.outcome {
            Some(outcome) => outcome.clone(),
            None => match self.output.recv().await {
                Some(Ok(Output::Page(page))) => {
                    self.page = page;
                    return Ok(Some(&self.page));
                }
                Some(Ok(Output::End(spilled))) => Ok(spilled),
                Some(Err(error)) => Err(error),
                None => Err(Error::new(ErrorKind::Misuse, "the sorter panicked")),
            },
        };
        self.outcome.insert(outcome).clone().map(|_| None)
    }
}

impl Drop for PageSorter {
    fn drop(&mut self) {
        self.canceller.cancel();
    }
}

fn sort(
    mut sorter: Sorter,
    mut pages: Receiver<Vec<u8>>,
    output: &Sender<Result<Output>>,
    canceller: &Canceller,
) -> Result<u64> {
    let malformed = || Error::new(ErrorKind::Misuse, "an entry does not hold keyed records");
    while let Some(page) = pages.blocking_recv() {
        for entry in page::entries(&page) {
            let mut span = Span::default();
            while span.end < entry.bytes.len() {
                span = Span::parse(entry.bytes, span.end).ok_or_else(malformed)?;
                sorter.insert(span.of(entry.bytes))?;
            }
        }
    }
    canceller.check()?;
    let mut sorted = sorter.finish()?;
    let mut more = sorted.records.advance()?;
    while more {
        let mut page = Vec::with_capacity(PAGE);
        while more && (page.is_empty() || page.len() + record::size(sorted.records.current()) <= PAGE) {
            record::put(sorted.records.current(), &mut page);
            more = sorted.records.advance()?;
        }
        // Only a sorter that was dropped refuses a page, and it was cancelled first.
        let _ = output.blocking_send(Ok(Output::Page(page)));
        canceller.check()?;
    }
    Ok(sorted.spilled_records)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tempfile::TempDir;

    use super::*;
    use crate::Bytewise;

    fn page_of(numbers: std::ops::Range<u32>) -> Vec<u8> {
        let mut records = Vec::new();
        numbers.for_each(|number| record::put((&number.to_le_bytes(), &[7; 100]), &mut records));
        [&page::entry_header(records.len() as u32, 0)[..], &records].concat()
    }

    async fn fill(sorter: &mut PageSorter) -> Result<()> {
        for page in 0..40 {
            sorter.add(page_of(page * 1000..(page + 1) * 1000)).await?;
        }
        Ok(())
    }

    #[tokio::test]
    async fn a_failed_spill_is_every_later_call_s_error() {
        let dir = TempDir::new().unwrap();
        let mut sorter = PageSorter::start(Bytewise, 0, &dir.path().join("missing")).unwrap();
        let error = fill(&mut sorter).await.unwrap_err();
        assert!(error.to_string().contains("cannot create a spill file"), "{error}");
        assert_eq!(sorter.next().await.unwrap_err(), error);
    }

    #[tokio::test]
    async fn a_panic_does_not_pass_for_the_end() {
        let dir = TempDir::new().unwrap();
        let order = |_: &[u8], _: &[u8]| -> std::cmp::Ordering { panic!("in the order") };
        let mut sorter = PageSorter::start(order, 1 << 20, dir.path()).unwrap();
        sorter.add(page_of(0..10)).await.unwrap();
        assert!(sorter.next().await.unwrap_err().to_string().contains("panicked"));
    }

    #[tokio::test]
    async fn dropping_it_in_mid_merge_closes_its_files() {
        let dir = TempDir::new().unwrap();
        let has_file = || {
            let mut targets = Path::new("/proc/self/fd").read_dir().unwrap().flat_map(|fd| fd?.path().read_link());
            targets.any(|target| target.starts_with(&dir))
        };
        let mut sorter = PageSorter::start(Bytewise, 0, dir.path()).unwrap();
        fill(&mut sorter).await.unwrap();
        assert!(sorter.next().await.unwrap().is_some() && has_file());
        drop(sorter);
        let closed = async {
            while has_file() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), closed).await.unwrap();
    }
}
