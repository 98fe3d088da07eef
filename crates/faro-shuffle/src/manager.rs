//! The entry point of an engine that moves pages, in drivers and in the processes that run tasks.

use std::sync::Arc;

use faro_format::{AttemptId, MapIndex};
use faro_master::{Master, MasterConfig, MasterError, ShuffleKey};
use faro_net::message::AppInfo;
use faro_net::{Address, Env};
use tokio::sync::OnceCell;

use crate::cipher::ShuffleSecret;
use crate::handle::Ticket;
use crate::local::{self, Directory, LocalStore, LocalStores};
use crate::remote::{self, Door, RemoteStores, credentials};
use crate::store::Store;
use crate::{
    Destination, Error, ErrorKind, Feed, Input, PageReader, PageWriter, Reading, Result, Settings, ShuffleHandle,
    ShuffleSpec, Source, StoreKind, WriterKind,
};

/// The longest of the texts that describe an application to workers, in bytes. The rest is cut off.
const MAX_INFO: usize = 512;

/// What the engine's process has for its tasks.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    /// The memory outside the engine's own heap. Writers together take at most a third of it.
    pub native_memory: usize,
    /// How many tasks run at once.
    pub task_slots: usize,
}

/// Where a driver's master listens, and what it tells workers.
#[derive(Clone, Debug)]
pub struct MasterOptions {
    /// The host to listen on.
    pub bind_host: String,
    /// The host by which tasks reach it.
    pub advertise_host: String,
    /// How the engine knows the application.
    pub app: AppInfo,
}

/// Registers shuffles of opaque records, and opens their writers and readers. A process needs one.
///
/// ```
/// use faro_shuffle::*;
///
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// let resources = Resources { native_memory: 1 << 30, task_slots: 4 };
/// let manager = PageManager::new(Settings::default(), resources, Env::system());
/// let handle = manager.register_shuffle(ShuffleSpec::new(ShuffleKey(0), 1, 8)).await?;
///
/// let (map, attempt, partition) = (MapIndex(0), AttemptId(0), PartitionId(5));
/// let mut writer = manager.writer(&handle, map, attempt)?;
/// writer.write(partition, b"a record").await?;
/// writer.finish().await?;
///
/// let mut reader = manager.reader(&handle, vec![Input { map, attempt, partition }])?;
/// while let Some(len) = reader.next_len().await? {
///     let mut bytes = vec![0; len];
///     let filled = reader.fill(&mut bytes)?;
///     assert!(page::entries(&bytes[..filled]).map(|entry| entry.bytes).eq([b"a record"]));
/// }
/// manager.stop().await;
/// # Ok::<(), Error>(())
/// # }).unwrap();
/// ```
pub struct PageManager {
    settings: Settings,
    env: Env,
    writer_memory: usize,
    master: OnceCell<(Master, Door)>,
    remote: RemoteStores,
    local: LocalStores,
    /// `None` if the engine keeps the local store's files.
    directory: Option<Directory>,
}

impl PageManager {
    /// A manager that has not yet contacted anyone.
    pub fn new(settings: Settings, resources: Resources, env: Env) -> Self {
        let writer_memory = resources.native_memory / 3 / resources.task_slots.max(1);
        let dir = settings.dir.clone().unwrap_or_else(std::env::temp_dir);
        Self {
            local: LocalStores::new(resources.native_memory),
            directory: Some(Directory::new(dir, format!("{}dir", settings.prefix))),
            remote: RemoteStores::new(env.clone(), &settings),
            settings,
            env,
            writer_memory,
            master: OnceCell::new(),
        }
    }

    /// Leaves the local store's files to the engine, which names, commits, serves and deletes them. It opens local
    /// shuffles with [`Self::writer_into`] and [`Self::fed_reader`].
    pub fn with_engine_files(self) -> Result<Self> {
        if self.settings.dir.is_some() {
            let cause = format!(
                "{}dir has no use here: map output goes to the engine's own local folders",
                self.settings.prefix
            );
            return Err(Error::new(ErrorKind::Setting, cause));
        }
        Ok(Self { directory: None, ..self })
    }

    /// Starts the application's master in this process, unless it runs already or no cluster is set.
    pub async fn start_master(&self, options: MasterOptions) -> Result<()> {
        let Settings { cluster: Some(cluster), replicas, master_port, worker_wait, prefix, .. } = &self.settings else {
            return Ok(());
        };
        let start = async || {
            let mut info = options.app;
            for text in [&mut info.id, &mut info.name, &mut info.user] {
                text.truncate(text.floor_char_boundary(MAX_INFO));
            }
            let listen = Address::new(&options.bind_host, *master_port);
            let (cluster, replicas, worker_wait) = (cluster.clone(), *replicas, *worker_wait);
            let (identity, gate, certificate) = credentials::of_master(&self.settings, &self.env).await?;
            let config = MasterConfig { cluster, replicas, listen: listen.clone(), worker_wait, info, identity, gate };
            let master = Master::start(config, self.env.clone()).await.map_err(|error| {
                let cause =
                    format!("the master cannot listen on {listen} ({prefix}master.port={master_port}): {error}");
                Error::new(ErrorKind::Setting, cause)
            })?;
            let address = Address::new(&options.advertise_host, master.port());
            tracing::info!("the master listens on {address}");
            Ok((master, Door { address: address.to_string(), certificate }))
        };
        self.master.get_or_try_init(start).await.map(drop)
    }

    /// Registers a shuffle, and chooses its store and its writer. The log says which, and why.
    pub async fn register_shuffle(&self, spec: ShuffleSpec) -> Result<ShuffleHandle> {
        let ticket = self.place(spec).await.map_err(|error| error.in_shuffle(spec.id))?;
        let (writer, why) = WriterKind::choose(&spec, self.settings.bypass_threshold);
        let secret = self.settings.encrypt.then(ShuffleSecret::random);
        let handle = ShuffleHandle { spec, writer, secret, ticket: Arc::new(ticket) };
        let store = match handle.store() {
            StoreKind::Remote => "is pushed to the cluster".into(),
            StoreKind::Local { reason } => format!("stays on local disks ({reason})"),
        };
        tracing::info!("shuffle {} {store}, through the {writer} writer: {why}", spec.id);
        Ok(handle)
    }

    async fn place(&self, spec: ShuffleSpec) -> Result<Ticket> {
        let Settings { cluster, fallback, replicas, prefix, .. } = &self.settings;
        let fail = |kind, cause: String| Err(Error::new(kind, cause));
        if spec.partitions > spec.most_partitions() {
            return fail(
                ErrorKind::Misuse,
                format!("{} partitions are over the limit of {}", spec.partitions, spec.most_partitions()),
            );
        }
        if cluster.is_none() {
            return self.place_locally(spec.id, format!("{prefix}cluster is not set")).await;
        }
        let Some((master, door)) = self.master.get() else {
            return fail(ErrorKind::Misuse, "the master is not started".into());
        };
        match master.register(spec.id, spec.partitions, !fallback).await {
            Ok(slots) => Ok(Ticket::Remote(Box::new(remote::Ticket::new(master, door, *replicas, slots)))),
            Err(error @ MasterError::NoWorker(_)) if *fallback => {
                tracing::warn!("shuffle {} falls back to local disks: {error}", spec.id);
                self.place_locally(spec.id, error.to_string()).await
            }
            Err(error @ MasterError::NoWorker(_)) => {
                fail(ErrorKind::Unavailable, format!("{error}, and {prefix}fallback is false"))
            }
            Err(error @ MasterError::Rejected(_)) => fail(ErrorKind::Setting, error.to_string()),
            Err(error @ MasterError::Duplicate) => fail(ErrorKind::Misuse, error.to_string()),
        }
    }

    async fn place_locally(&self, id: ShuffleKey, reason: String) -> Result<Ticket> {
        let nonce = self.env.entropy.draw() as u64;
        let dir = match &self.directory {
            Some(directory) => Some(directory.register(id).await?),
            None => None,
        };
        Ok(Ticket::Local(local::Ticket { nonce, dir, reason }))
    }

    /// Forgets a shuffle, by the engine's own id; in the driver, also has its data deleted. An unknown id is ignored.
    /// Its maps may be run again with the same handle, after which it must be unregistered again.
    pub fn unregister_shuffle(&self, id: ShuffleKey) {
        self.remote.forget(id);
        self.local.forget(id);
        if let Some(directory) = &self.directory {
            directory.release(id);
        }
        if let Some((master, _)) = self.master.get() {
            master.release(id);
        }
    }

    /// In the driver, waits until a reader of a [declared](ShuffleSpec::declared) shuffle finds data lost, and returns
    /// all the attempts that the same failure took, whatever their shuffle. Safe to cancel.
    ///
    /// From the first call on, such a reader fails only once its own are [withdrawn](Self::withdraw), or after ten
    /// seconds. The engine can then recompute them in one go.
    pub async fn next_loss(&self) -> Vec<AttemptId> {
        match self.master.get() {
            Some((master, _)) => master.next_loss().await,
            None => std::future::pending().await,
        }
    }

    /// In the driver, forgets an attempt of a declared shuffle. New readers of it find it lost.
    pub fn withdraw(&self, id: ShuffleKey, attempt: AttemptId) {
        if let Some((master, _)) = self.master.get() {
            master.withdraw(id, attempt);
        }
    }

    /// In the driver, deletes all of the application's data. Waits three seconds at worst for the workers.
    pub async fn stop(&self) {
        if let Some((master, _)) = self.master.get() {
            master.stop().await;
        }
        if let Some(directory) = &self.directory {
            directory.stop().await;
        }
    }

    /// A writer for one attempt of the map at `map`. No two attempts of an application may share an id.
    pub fn writer(&self, handle: &ShuffleHandle, map: MapIndex, attempt: AttemptId) -> Result<PageWriter> {
        self.writer_into(handle, map, attempt, None)
    }

    /// As [`Self::writer`]. An engine that [keeps the files](Self::with_engine_files) gives a `destination` for the
    /// local store; the remote one has no use for it.
    pub fn writer_into(
        &self,
        handle: &ShuffleHandle,
        map: MapIndex,
        attempt: AttemptId,
        destination: Option<Destination>,
    ) -> Result<PageWriter> {
        let spec = handle.spec;
        if map.0 >= spec.maps {
            let cause = format!("there is no map {map}: it was registered with {}", spec.maps);
            return Err(Error::new(ErrorKind::Misuse, cause).in_shuffle(spec.id));
        }
        let (store, sink): (Arc<dyn Store>, _) = match &*handle.ticket {
            Ticket::Remote(ticket) => {
                let store = self.remote.open(handle, ticket)?;
                (store.clone(), store.sink(map, attempt))
            }
            Ticket::Local(ticket) => {
                let store = self.local.open(spec, ticket);
                (store.clone(), store.sink(attempt, destination)?)
            }
        };
        Ok(PageWriter::new(handle, &*store, sink, attempt, self.writer_memory))
    }

    /// A reader of exactly `inputs`: the pairs that have data, of the attempt that won each map. It begins to fetch.
    pub fn reader(&self, handle: &ShuffleHandle, inputs: Vec<Input>) -> Result<PageReader> {
        if let Ticket::Remote(ticket) = &*handle.ticket {
            return Ok(PageReader::new(handle, self.remote.open(handle, ticket)?, inputs));
        }
        let (store, mut feed) = self.feed(handle, &inputs, true)?;
        let files = feed.missing().into_iter().map(|attempt| Ok((attempt, store.files(attempt)?)));
        feed.read_files(files.collect::<Result<Vec<_>>>()?);
        feed.close();
        Ok(PageReader::fed(handle.spec, feed))
    }

    /// A reader of a [declared](ShuffleSpec::declared) shuffle on workers. It asks the master which of the pairs of
    /// `sources` have data, and begins to fetch.
    pub fn declared_reader(&self, handle: &ShuffleHandle, sources: Vec<Source>) -> Result<PageReader> {
        self.declared_reader_with(handle, sources, Reading::default())
    }

    /// As [`Self::declared_reader`], in another way than the usual.
    pub fn declared_reader_with(
        &self,
        handle: &ShuffleHandle,
        sources: Vec<Source>,
        reading: Reading,
    ) -> Result<PageReader> {
        let ShuffleSpec { id, partitions: count, declared, .. } = handle.spec;
        let misuse = |cause: String| Err(Error::new(ErrorKind::Misuse, cause).in_shuffle(id));
        let (Ticket::Remote(ticket), true) = (&*handle.ticket, declared) else {
            return misuse("it is not a declared shuffle on workers".into());
        };
        let mut ranges = sources.iter().map(|source| &source.partitions);
        if let Some(range) = ranges.find(|range| range.start > range.end || range.end > count) {
            return misuse(format!("{range:?} is not a range of its {count} partitions"));
        }
        Ok(PageReader::declared(handle, self.remote.open(handle, ticket)?, sources, reading))
    }

    /// A reader of the local store for an engine that [keeps the files](Self::with_engine_files), which gives it its
    /// input through [`PageReader::feed`]. It must not `read_ahead` if the engine gives two attempts of a map one id.
    pub fn fed_reader(&self, handle: &ShuffleHandle, inputs: &[Input], read_ahead: bool) -> Result<PageReader> {
        Ok(PageReader::fed(handle.spec, self.feed(handle, inputs, read_ahead)?.1))
    }

    fn feed(&self, handle: &ShuffleHandle, inputs: &[Input], read_ahead: bool) -> Result<(Arc<LocalStore>, Feed)> {
        let misuse = |cause: String| Err(Error::new(ErrorKind::Misuse, cause).in_shuffle(handle.id()));
        let Ticket::Local(ticket) = &*handle.ticket else {
            return misuse("it is not in the local store".into());
        };
        if let Some(input) = inputs.iter().find(|input| input.partition.0 >= handle.spec.partitions) {
            return misuse(format!("there is no partition {}: it has {}", input.partition, handle.spec.partitions));
        }
        let store = self.local.open(handle.spec, ticket);
        Ok((store.clone(), Feed::new(store, handle.secret.clone(), inputs, read_ahead)))
    }
}
