//! The entry point of an engine written in Rust, in its driver and in the processes that run its tasks.

use std::ops::RangeBounds;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::task::{Host, Task};
use super::{MapStatus, MemoryPool, Plan, Reader, Shuffle, Writer, status};
use crate::cipher::random;
use crate::{
    AppInfo, AttemptId, Env, Error, ErrorKind, Layout, MapIndex, MasterOptions, PageManager, Resources, Result,
    Settings, ShuffleKey, ShuffleSpec,
};

/// The pool is the only limit on writers.
const RESOURCES: Resources = Resources { native_memory: usize::MAX, task_slots: 1 };

/// Registers shuffles of keyed records, and opens their writers and readers. A process needs one, which its threads
/// share. The one that registers an application's shuffles is its driver, and dropping that deletes all their data.
///
/// Calls on it and on its writers and readers block; from asynchronous code, make them in `spawn_blocking`. It runs the
/// network on threads of its own. The [crate's front page](crate) has an example.
pub struct ShuffleManager {
    pages: PageManager,
    next_id: AtomicU64,
    /// Drawn at random. Added to a shuffle's id, it tells this manager's shuffles from every other's.
    token: u64,
    host: Arc<Host>,
}

impl ShuffleManager {
    /// A manager that keeps its shuffles and spills in `dir`, which it creates if need be. Only processes that see
    /// that folder, as the same user, can run their tasks.
    pub fn local(dir: impl Into<PathBuf>, pool: impl MemoryPool + 'static) -> Result<Self> {
        Self::new(Settings { dir: Some(dir.into()), ..Settings::default() }, pool)
    }

    /// A manager that keeps two copies of its shuffles on the workers of `cluster`, and never falls back to local
    /// files. It spills in the system's folder for temporary files.
    ///
    /// ```no_run
    /// use faro_shuffle::{BoundedPool, ShuffleManager};
    ///
    /// let manager = ShuffleManager::remote("127.0.0.1:7700,127.0.0.1:7701", BoundedPool::new(1 << 30))?;
    /// # Ok::<(), faro_shuffle::Error>(())
    /// ```
    pub fn remote(cluster: &str, pool: impl MemoryPool + 'static) -> Result<Self> {
        let settings = Settings::parse("", [("cluster".into(), cluster.into())])?;
        if settings.cluster.is_none() {
            return Err(Error::new(ErrorKind::Setting, "the cluster is empty; list its workers as HOST:PORT"));
        }
        Self::new(Settings { fallback: false, ..settings }, pool)
    }

    /// A manager with any settings. It spills in their `dir`.
    ///
    /// ```
    /// use faro_shuffle::{BoundedPool, Settings, ShuffleManager};
    ///
    /// let pairs = [("faro.cluster", "127.0.0.1:7700"), ("faro.replicas", "1"), ("faro.fallback", "false")];
    /// let settings = Settings::parse("faro.", pairs.map(|(key, value)| (key.into(), value.into())))?;
    /// let manager = ShuffleManager::new(settings, BoundedPool::new(1 << 30))?;
    /// # Ok::<(), faro_shuffle::Error>(())
    /// ```
    pub fn new(settings: Settings, pool: impl MemoryPool + 'static) -> Result<Self> {
        let dir = settings.dir.clone().unwrap_or_else(std::env::temp_dir);
        let dir = std::fs::create_dir_all(&dir).and_then(|()| std::path::absolute(&dir)).map_err(|error| {
            Error::new(ErrorKind::Setting, format_args!("cannot use {dir:?} ({}dir): {error}", settings.prefix))
        })?;
        let host = Arc::new(Host::new(Arc::new(pool), &dir)?);
        let pages = host.block_on(async { PageManager::new(settings, RESOURCES, Env::system()) });
        Ok(Self { pages, next_id: AtomicU64::new(0), token: u64::from_le_bytes(random()), host })
    }

    /// Starts the application's master, which tasks on the remote store must be able to reach. A driver whose tasks
    /// run on other hosts calls this before it registers a shuffle; otherwise the master listens on loopback.
    ///
    /// ```no_run
    /// # use faro_shuffle::*;
    /// # let driver = ShuffleManager::remote("a:7700,b:7700", BoundedPool::new(1 << 30))?;
    /// let app = AppInfo { name: "nightly report".into(), ..AppInfo::default() };
    /// driver.start_master(MasterOptions { bind_host: "0.0.0.0".into(), advertise_host: "driver".into(), app })?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn start_master(&self, options: MasterOptions) -> Result<()> {
        self.host.block_on(self.pages.start_master(options))
    }

    /// Registers a shuffle, and chooses its store and its writer.
    pub fn register_shuffle(&self, plan: Plan) -> Result<Shuffle> {
        let partitions = plan.partitioner.partitions();
        if partitions == 0 {
            return Err(Error::new(ErrorKind::Misuse, "the partitioner has no partitions"));
        }
        let (bind_host, advertise_host) = ("127.0.0.1".into(), "127.0.0.1".into());
        self.start_master(MasterOptions { bind_host, advertise_host, app: AppInfo::default() })?;
        let id = ShuffleKey(self.next_id.fetch_add(1, Ordering::Relaxed));
        let spec = ShuffleSpec::new(id, plan.maps, partitions);
        let spec = ShuffleSpec { layout: Layout::Stream, combine: plan.writers_combine, ..spec };
        let handle = self.host.block_on(self.pages.register_shuffle(spec))?;
        Ok(Shuffle { handle, plan, token: self.token.wrapping_add(id.0) })
    }

    /// A writer for a new attempt of the map at index `map`. Attempts of one map do not affect each other.
    pub fn writer(&self, shuffle: &Shuffle, map: u32) -> Result<Writer> {
        // Random, so that the processes of an application need not agree on who has which id.
        let attempt = AttemptId(u64::from_le_bytes(random()));
        let pages = self.host.block_on(async { self.pages.writer(&shuffle.handle, MapIndex(map), attempt) })?;
        Ok(Writer::new(Task::new(self.host.clone(), shuffle.id()), shuffle.clone(), map, attempt, pages))
    }

    /// A reader of what `maps` wrote to `partitions`; `..` is all. It begins to fetch.
    ///
    /// `winners` must have one status for each of those maps, in any order. Those of other maps are ignored.
    pub fn reader<'a>(
        &self,
        shuffle: &Shuffle,
        partitions: impl RangeBounds<u32>,
        maps: impl RangeBounds<u32>,
        winners: impl IntoIterator<Item = &'a MapStatus>,
    ) -> Result<Reader> {
        let inputs = status::inputs(shuffle, partitions, maps, winners);
        let inputs = inputs.map_err(|error| error.in_shuffle(shuffle.id()))?;
        let pages = self.host.block_on(async { self.pages.reader(&shuffle.handle, inputs) })?;
        Ok(Reader::new(Task::new(self.host.clone(), shuffle.id()), shuffle.plan.rules.clone(), pages))
    }

    /// Forgets a shuffle. In its driver, also has its data deleted, without waiting for that.
    pub fn unregister_shuffle(&self, shuffle: &Shuffle) {
        // Every driver counts from zero, so another's shuffle may have the id of one that this manager registered.
        let id = shuffle.id();
        if shuffle.token == self.token.wrapping_add(id.0) || id.0 >= self.next_id.load(Ordering::Relaxed) {
            self.host.block_on(async { self.pages.unregister_shuffle(id) });
        }
    }
}

impl Drop for ShuffleManager {
    fn drop(&mut self) {
        self.host.block_on(self.pages.stop());
    }
}
