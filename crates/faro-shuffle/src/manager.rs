//! The entry point, in drivers and in the processes that run tasks.

use std::sync::Arc;

use faro_format::{AttemptId, MapIndex};
use faro_master::{Master, MasterConfig, MasterError, ShuffleKey};
use faro_net::message::AppInfo;
use faro_net::{Address, Env};
use tokio::sync::OnceCell;

use crate::cipher::ShuffleSecret;
use crate::remote::{Door, RemoteStores, Ticket, credentials};
use crate::{Error, ErrorKind, Input, MAX_PARTITIONS, Reader, Result, Settings, ShuffleHandle, ShuffleSpec, Writer};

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

/// Registers shuffles, and opens their writers and readers. A process needs one.
pub struct ShuffleManager {
    settings: Settings,
    env: Env,
    writer_memory: usize,
    master: OnceCell<(Master, Door)>,
    remote: RemoteStores,
}

impl ShuffleManager {
    /// A manager that has not yet contacted anyone.
    pub fn new(settings: Settings, resources: Resources, env: Env) -> Self {
        let writer_memory = resources.native_memory / 3 / resources.task_slots.max(1);
        Self {
            remote: RemoteStores::new(env.clone(), &settings),
            settings,
            env,
            writer_memory,
            master: OnceCell::new(),
        }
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

    /// Registers a shuffle. `None` means that the engine's own shuffle must serve it, and the log says why.
    pub async fn register_shuffle(&self, spec: ShuffleSpec) -> Result<Option<ShuffleHandle>> {
        let Settings { cluster, fallback, replicas, prefix, .. } = &self.settings;
        let fail = |kind, cause: String| Err(Error::new(kind, cause).in_shuffle(spec.id));
        if cluster.is_none() {
            tracing::info!("shuffle {} stays on local disks: {prefix}cluster is not set", spec.id);
            return Ok(None);
        }
        let Some((master, door)) = self.master.get() else {
            return fail(ErrorKind::Misuse, "the master is not started".into());
        };
        if spec.partitions > MAX_PARTITIONS {
            return fail(
                ErrorKind::Misuse,
                format!("{} partitions are over the limit of {MAX_PARTITIONS}", spec.partitions),
            );
        }
        match master.register(spec.id, spec.partitions, !fallback).await {
            Ok(slots) => {
                let ticket = Ticket::new(master, door, *replicas, slots);
                Ok(Some(ShuffleHandle { spec, ticket: Arc::new(ticket), secret: self.new_secret() }))
            }
            Err(error @ MasterError::NoWorker(_)) if *fallback => {
                tracing::warn!("shuffle {} falls back to local disks: {error}", spec.id);
                Ok(None)
            }
            Err(error @ MasterError::NoWorker(_)) => {
                fail(ErrorKind::Unavailable, format!("{error}, and {prefix}fallback is false"))
            }
            Err(error @ MasterError::Rejected(_)) => fail(ErrorKind::Setting, error.to_string()),
            Err(error @ MasterError::Duplicate) => fail(ErrorKind::Misuse, error.to_string()),
        }
    }

    fn new_secret(&self) -> Option<ShuffleSecret> {
        self.settings.encrypt.then(ShuffleSecret::random)
    }

    /// Forgets a shuffle, by the engine's own id; in the driver, also has the workers delete it. An unknown id is
    /// ignored. Its maps may be run again with the same handle, after which it must be unregistered again.
    pub fn unregister_shuffle(&self, id: ShuffleKey) {
        self.remote.forget(id);
        if let Some((master, _)) = self.master.get() {
            master.release(id);
        }
    }

    /// In the driver, has the workers delete all of the application's data. Takes three seconds at worst.
    pub async fn stop(&self) {
        if let Some((master, _)) = self.master.get() {
            master.stop().await;
        }
    }

    /// A writer for one attempt of the map at `map`. No two attempts of an application may share an id.
    pub fn writer(&self, handle: &ShuffleHandle, map: MapIndex, attempt: AttemptId) -> Result<Writer> {
        Ok(Writer::new(handle, self.remote.open(handle)?, map, attempt, self.writer_memory))
    }

    /// A reader of exactly `inputs`: the pairs that have data, of the attempt that won each map. It begins to fetch.
    pub fn reader(&self, handle: &ShuffleHandle, inputs: Vec<Input>) -> Result<Reader> {
        Ok(Reader::new(handle, self.remote.open(handle)?, inputs))
    }
}
