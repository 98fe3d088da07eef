//! What a worker needs of a disk: a flat folder of files, and somewhere to wait for it.
//!
//! Only [`Disk::name`] and [`Disk::spawn`] are called on a network thread. All else is called from a job, and may
//! block for ever.

pub mod file;
pub mod local;
#[cfg(feature = "testing")]
pub mod memory;
pub mod watchdog;

use std::io;

/// How many reads of one disk run together.
pub const READERS: usize = 4;

/// Work that may block on a disk.
pub type Job = Box<dyn FnOnce() + Send>;

/// A disk's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Jobs that may run together.
    Read,
    /// Jobs that run one at a time, in order, so that a deletion never overtakes a write.
    Write,
}

/// What a file is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reading one that exists.
    Read,
    /// Writing one that exists.
    Write,
    /// Writing one that starts empty, in place of any of that name.
    Create,
}

/// The size of a file system, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    /// What can still be written.
    pub free: u64,
    /// All of it.
    pub total: u64,
}

/// A place for one worker's files.
pub trait Disk: Send + Sync {
    /// What messages call it.
    fn name(&self) -> &str;

    /// Queues `job`, without waiting for the disk.
    fn spawn(&self, lane: Lane, job: Job);

    /// The name and length of every file.
    fn list(&self) -> io::Result<Vec<(String, u64)>>;

    /// Opens a file.
    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile + '_>>;

    /// Deletes a file.
    fn remove(&self, name: &str) -> io::Result<()>;

    /// Makes the creations and deletions so far survive a power cut.
    fn sync(&self) -> io::Result<()>;

    /// How much room there is.
    fn space(&self) -> io::Result<Space>;
}

/// An open file.
pub trait DiskFile {
    /// Fills `out` from `offset` on, as far as the file goes. Returns how far that is.
    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<usize>;

    /// Writes all of `parts`, which are `len` bytes together, from `offset` on. Takes them no faster than it writes.
    fn write(&self, offset: u64, len: u64, parts: &mut dyn Iterator<Item = &[u8]>) -> io::Result<()>;

    /// Cuts the file to `len` bytes.
    fn truncate(&self, len: u64) -> io::Result<()>;

    /// Makes the file's bytes survive a power cut.
    fn sync(&self) -> io::Result<()>;
}
