//! What a worker counts.

use std::ops::Index;
use std::time::Duration;

use crate::Cause;

/// A worker's counts since it started, and its state at one moment. Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Batches acknowledged.
    pub pushes: u64,
    /// Their size.
    pub pushed_bytes: u64,
    /// From the header of each to its acknowledgement.
    pub push_latency: Latency,
    /// Pushes that had to wait for memory.
    pub delayed_pushes: u64,
    /// Requests and greetings refused. Batches that arrived with a corrupt block are [`Cause::Damaged`].
    pub refusals: Refusals,
    /// Chunks served.
    pub fetches: u64,
    /// The size of those that came from memory.
    pub fetched_from_memory: u64,
    /// The size of those that came from disk.
    pub fetched_from_disk: u64,
    /// From the request for each until it was ready to send.
    pub fetch_latency: Latency,
    /// Reads of disk made for fetches.
    pub disk_reads: u64,
    /// Segments written to disk.
    pub flushes: u64,
    /// Their size.
    pub flushed_bytes: u64,
    /// How long each took to write.
    pub flush_latency: Latency,
    /// Segments on disk in which a fetch found a corrupt or missing block.
    pub damaged_segments: u64,
    /// Connections accepted.
    pub accepted_connections: u64,
    /// Those that are open.
    pub connections: u64,
    /// Applications that hold a lease.
    pub applications: u64,
    /// The size of their blocks, in memory and on disk.
    pub held_bytes: u64,
    /// Pushes that are waiting for memory.
    pub waiting_pushes: u64,
    /// The memory setting.
    pub memory_limit: u64,
    /// Memory in use for batches, indexes and fetch buffers.
    pub memory_used: u64,
    /// The part of that which indexes data on disk.
    pub index_bytes: u64,
    /// The size of that index from which the largest applications' pushes are refused.
    pub index_limit: u64,
    /// The size of the acknowledged batches that are only in memory.
    pub unflushed_bytes: u64,
    /// How hard it has lately been pressed, from 0 to 1,000.
    pub busy: u32,
    /// While it drains, the time that is left at most.
    pub drain_left: Option<Duration>,
    /// Each disk, in the order given.
    pub disks: Vec<DiskStats>,
}

/// How many requests were refused for each cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refusals([u64; Cause::ALL.len()]);

impl Refusals {
    pub(crate) fn add(&mut self, cause: Cause) {
        self.0[cause as usize] += 1;
    }
}

impl Index<Cause> for Refusals {
    type Output = u64;

    fn index(&self, cause: Cause) -> &u64 {
        &self.0[cause as usize]
    }
}

/// A histogram of durations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Latency {
    counts: [u64; Self::BOUNDS.len()],
    sum: Duration,
}

impl Latency {
    /// The longest duration of each bucket, in seconds.
    const BOUNDS: [f64; 16] =
        [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, f64::MAX];

    /// Each bucket's bound in seconds, and the count of that bucket alone. The last bound is [`f64::MAX`].
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> + use<> {
        Self::BOUNDS.into_iter().zip(self.counts)
    }

    /// How many durations it holds.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their sum.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    pub(crate) fn add(&mut self, took: Duration) {
        self.counts[Self::BOUNDS.partition_point(|&bound| bound < took.as_secs_f64())] += 1;
        self.sum += took;
    }
}

/// One disk at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiskStats {
    /// Its name.
    pub name: String,
    /// Whether it takes data.
    pub state: DiskState,
    /// The size of the worker's data files on it.
    pub used: u64,
    /// How much more the worker may store on it. Zero unless it is writable.
    pub free: u64,
}

/// Whether a disk takes data. One that does not is tried again every second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskState {
    /// It does.
    Writable,
    /// It has no room, or has reached its reserve or its cap. It still serves and deletes.
    Full,
    /// Writing to it gave an error.
    Failed,
    /// It has stopped answering.
    Hung,
}

impl DiskState {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Writable, Self::Full, Self::Failed, Self::Hung];

    /// Its name in a status, and as a metric's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Writable => "writable",
            Self::Full => "full",
            Self::Failed => "failed",
            Self::Hung => "hung",
        }
    }
}
