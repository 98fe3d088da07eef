//! What writers and readers share: waiting for the network, being cancelled, and keeping their first failure.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::{Either, select};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Notify;

use super::MemoryPool;
use super::pool::Grant;
use super::sort::{Rules, Sorter};
use crate::{Error, ErrorKind, Result, ShuffleKey};

const MOST_THREADS: usize = 4;

/// Stops a [`Writer`](super::Writer) or a [`Reader`](super::Reader) from another thread.
///
/// A call that is waiting ends at once with [`ErrorKind::Cancelled`], and so does every later one. A sort in memory
/// runs to its end first.
///
/// ```
/// # use faro_shuffle::*;
/// # let manager = ShuffleManager::local(std::env::temp_dir(), BoundedPool::new(64 << 20))?;
/// # let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(2)))?;
/// let mut writer = manager.writer(&shuffle, 0)?;
/// writer.canceller().cancel();
/// assert_eq!(writer.write(b"key", b"value").unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Canceller(Arc<Signal>);

/// A flag, because it is looked at for every record and a `CancellationToken` takes a lock for that.
#[derive(Debug, Default)]
struct Signal {
    cancelled: AtomicBool,
    wake: Notify,
}

impl Canceller {
    /// Stops the task.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
        self.0.wake.notify_one();
    }

    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        if self.0.cancelled.load(Ordering::Relaxed) { Err(cancelled()) } else { Ok(()) }
    }
}

#[cold]
fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the task was cancelled")
}

/// What a manager lends its tasks.
pub(super) struct Host {
    pub network: Handle,
    runtime: Option<Runtime>,
    pool: Arc<dyn MemoryPool>,
    spill_dir: Arc<Path>,
}

impl Host {
    pub fn new(pool: Arc<dyn MemoryPool>, spill_dir: &Path) -> Result<Self> {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
        let runtime = Builder::new_multi_thread().worker_threads(threads).thread_name("faro").enable_all().build();
        let runtime = runtime
            .map_err(|error| Error::new(ErrorKind::Unavailable, format_args!("cannot start threads: {error}")))?;
        Ok(Self { network: runtime.handle().clone(), runtime: Some(runtime), pool, spill_dir: spill_dir.into() })
    }

    /// Unlike Tokio's own `block_on`, this works on any thread, also one of the engine's own runtime.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let _context = self.network.enter();
        pollster::block_on(tokio::task::coop::unconstrained(future))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // Waiting for the threads would panic in asynchronous code.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The surroundings of one writer or reader.
pub(super) struct Task {
    pub canceller: Canceller,
    pub host: Arc<Host>,
    shuffle: ShuffleKey,
}

impl Task {
    pub fn new(host: Arc<Host>, shuffle: ShuffleKey) -> Self {
        Self { canceller: Canceller::new(), host, shuffle }
    }

    pub fn grant(&self) -> Grant {
        Grant::new(self.host.pool.clone())
    }

    pub fn sorter(&self, rules: Rules) -> Sorter {
        Sorter::new(rules, self.grant(), self.host.spill_dir.clone(), self.canceller.clone())
    }

    pub fn wait<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        match self.host.block_on(select(pin!(self.canceller.0.wake.notified()), pin!(future))) {
            Either::Left(_) => Err(cancelled()),
            Either::Right((outcome, _)) => outcome,
        }
    }
}

/// Work that its first error or panic ends for good. An error frees its memory and files at once.
pub(super) struct Sticky<T> {
    work: Result<T>,
    /// Inside a step, which the engine's partitioner, order or combiner may leave by a panic.
    busy: bool,
}

impl<T> Sticky<T> {
    pub fn new(work: T) -> Self {
        Self { work: Ok(work), busy: false }
    }

    #[inline]
    pub fn step<R>(&mut self, task: &Task, step: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let work = self.work.as_mut().map_err(|error| error.clone())?;
        let outcome = if std::mem::replace(&mut self.busy, true) {
            Err(Error::new(ErrorKind::Misuse, "an earlier call panicked"))
        } else {
            task.canceller.check().and_then(|()| step(work))
        };
        self.busy = false;
        outcome.map_err(|error| self.fail(error, task))
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.work.as_ref().ok()
    }

    #[cold]
    fn fail(&mut self, error: Error, task: &Task) -> Error {
        let error = error.in_shuffle(task.shuffle);
        let _context = task.host.network.enter();
        self.work = Err(error.clone());
        error
    }
}
