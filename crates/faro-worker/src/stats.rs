//! What a worker counts.

/// A worker's counts since it started, and its state at one moment. Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Batches acknowledged.
    pub pushes: u64,
    /// Their size.
    pub pushed_bytes: u64,
    /// Pushes that had to wait for memory.
    pub delayed_pushes: u64,
    /// Requests refused, for any reason.
    pub refusals: u64,
    /// Chunks served.
    pub fetches: u64,
    /// The size of those that came from memory.
    pub fetched_from_memory: u64,
    /// The size of those that came from disk.
    pub fetched_from_disk: u64,
    /// Reads of disk made for fetches.
    pub disk_reads: u64,
    /// Segments written to disk.
    pub flushes: u64,
    /// Their size.
    pub flushed_bytes: u64,
    /// Segments on disk in which damage was found.
    pub damaged_segments: u64,
    /// Applications that hold a lease.
    pub applications: u64,
    /// Pushes that are waiting for memory.
    pub waiting_pushes: u64,
    /// Memory in use for batches, indexes and fetch buffers.
    pub memory_used: u64,
    /// The size of the acknowledged batches that are only in memory.
    pub unflushed_bytes: u64,
    /// Each disk, in the order given.
    pub disks: Vec<DiskStats>,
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
