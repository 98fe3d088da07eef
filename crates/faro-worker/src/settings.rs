//! What a worker is told, how it divides its memory, and why it may refuse to start.

use std::io;
use std::time::Duration;

use bytesize::ByteSize;
use faro_format::WorkerId;
use faro_format::block::{MAX_BATCH, MAX_BLOCK};
use faro_net::{Address, Gate};
use faro_registry::{Cluster, RegistryError};

use crate::disk::file::STAGING;
use crate::segment::{self, MAX_SEGMENT};

/// The shortest lease that a master can keep up.
const MIN_LEASE: Duration = Duration::from_secs(1);

/// A worker's settings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where it listens; port 0 takes any free one.
    pub listen: Address,
    /// Who may use it.
    pub gate: Gate,
    /// The ZooKeeper ensemble with which it registers.
    pub registry: Option<Cluster>,
    /// Where others reach it, if not where it listens. Port 0 stands for the one that it listens on.
    pub advertise: Option<Address>,
    /// The machine that it is on, or empty if its address tells.
    pub node: String,
    /// That machine's zone, or empty.
    pub zone: String,
    /// Whether it may listen beyond loopback, where anyone who reaches it can use it.
    pub insecure: bool,
    /// The bytes it may hold in data, indexes and buffers.
    pub memory: u64,
    /// How long it keeps the data of an application that has gone quiet.
    pub lease: Duration,
    /// How long data stays in memory when nothing else needs the room.
    pub flush_after: Duration,
    /// The bytes it leaves free on each disk. By default 5% of the disk, up to 1 GiB.
    pub disk_reserve: Option<u64>,
    /// The most bytes it stores on each disk.
    pub disk_cap: Option<u64>,
}

impl Settings {
    /// The defaults, for a worker on `listen`.
    pub fn new(listen: Address) -> Self {
        Self {
            listen,
            gate: Gate::default(),
            registry: None,
            advertise: None,
            node: String::new(),
            zone: String::new(),
            insecure: false,
            memory: 1 << 30,
            lease: Duration::from_secs(300),
            flush_after: Duration::from_secs(30),
            disk_reserve: None,
            disk_cap: None,
        }
    }

    /// Checks the settings, and divides the memory of a worker with `disks` disks.
    pub(crate) fn budget(&self, disks: usize) -> Result<Budget, StartError> {
        let bad = |reason: String| Err(StartError::Setting(reason));
        if disks == 0 {
            return bad("a worker needs at least one --dir".into());
        }
        if self.lease < MIN_LEASE {
            return bad(format!("--lease {:?} is too short: the least is {MIN_LEASE:?}", self.lease));
        }
        if let Some(cap) = self.disk_cap.filter(|&cap| cap < 2 * MAX_BATCH as u64) {
            return bad(format!("--dir-cap {} is too small: the least is {}", ByteSize(cap), size(2 * MAX_BATCH)));
        }
        let memory = usize::try_from(self.memory).unwrap_or(usize::MAX);
        let least_fetch = (2 * MAX_BLOCK).next_multiple_of(1 << 20);
        let least = (3 * MAX_BATCH + (disks + 1) * least_fetch + disks * STAGING).next_multiple_of(8 << 20);
        if memory < least {
            let (memory, least) = (size(memory), size(least));
            return bad(format!("--memory {memory} is too small: with {disks} --dir the least is {least}"));
        }
        let fetch = (memory / 16 / (disks + 1)).clamp(least_fetch, 64 << 20);
        let directories = (memory / 64 / disks).min(64 << 20);
        let push = memory - (disks + 1) * fetch - disks * (directories + STAGING);
        // A hung disk pins the segment it was writing, and all of them together must leave room to go on.
        let segment = (push / (disks + 3)).min(MAX_SEGMENT / 2);
        let segment = self.disk_cap.map_or(segment, |cap| (cap / 4).min(segment as u64) as usize);
        Ok(Budget { push, fetch, directories, segment, index: push / 3 })
    }
}

fn size(bytes: usize) -> ByteSize {
    ByteSize(bytes as u64)
}

/// A worker's memory, by use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// For batches and indexes.
    pub push: usize,
    /// For the fetch buffers of each disk, and as much again for fetches from memory.
    pub fetch: usize,
    /// For each disk's cache of run directories.
    pub directories: usize,
    /// The size at which open batches are sealed.
    pub segment: usize,
    /// The part of `push` that the extent tables of data on disk may take.
    pub index: usize,
}

/// Why a worker did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// A setting cannot work.
    #[error("{0}")]
    Setting(String),
    /// ZooKeeper does not let it in.
    #[error(transparent)]
    Registry(#[from] RegistryError),
    /// The address cannot be bound.
    #[error("cannot listen on {0}: {1}")]
    Listen(Address, io::Error),
    /// The address is not loopback, and nothing guards it.
    #[error(
        "{0} is beyond loopback, where anyone who reaches it could read and delete data; give --credentials, or --insecure"
    )]
    Exposed(Address),
    /// The address space cannot be reserved.
    #[error("cannot reserve address space for --memory: {0}")]
    Memory(io::Error),
    /// A directory cannot be created, read or written.
    #[error("cannot use the directory {0}: {1}")]
    Disk(String, io::Error),
    /// A directory is locked.
    #[error("the directory {0} is held by another worker")]
    Held(String),
    /// Two directories were written by different workers.
    #[error("the directory {0} belongs to worker {1}, but {2} to worker {3}; empty one of them or leave it out")]
    Mixed(String, WorkerId, String, WorkerId),
    /// A file has another version of the format.
    #[error(
        "{0} has format version {1}, and this worker reads version {ours}; empty the directory or run the release \
         that wrote it",
        ours = segment::VERSION
    )]
    Version(String, u32),
}
