//! A directory as a disk: locked against other workers, private to its owner, and served by threads of its own.
//!
//! A file is open only during the job that uses it, so descriptors are bounded by threads and not by shuffles.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::file::LocalFile;
use super::{Access, Disk, DiskFile, Job, Lane, READERS, Space};
use crate::StartError;

/// A worker that was just killed holds its lock until the system has cleared it away.
const LOCK_TRIES: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// A directory of the local file system.
pub struct LocalDisk {
    path: PathBuf,
    name: String,
    /// Holds the lock.
    directory: File,
    reads: mpsc::Sender<Job>,
    writes: mpsc::Sender<Job>,
    staging: Mutex<Vec<u8>>,
}

impl LocalDisk {
    /// Creates the directory if need be, and locks it until this is dropped.
    pub fn open(path: &Path) -> Result<Self, StartError> {
        let name = path.display().to_string();
        let unusable = |error| StartError::Disk(name.clone(), error);
        if path.exists() && !path.is_dir() {
            return Err(unusable(io::ErrorKind::NotADirectory.into()));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        rustix::fs::access(path, rustix::fs::Access::WRITE_OK).map_err(|error| unusable(error.into()))?;
        let directory = File::open(path).map_err(unusable)?;
        for tries in 1.. {
            match directory.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if tries < LOCK_TRIES => thread::sleep(LOCK_PAUSE),
                Err(TryLockError::WouldBlock) => return Err(StartError::Held(name)),
                Err(TryLockError::Error(error)) => return Err(unusable(error)),
            }
        }
        let reads = threads("faro-read", READERS).map_err(unusable)?;
        let writes = threads("faro-write", 1).map_err(unusable)?;
        Ok(Self { path: path.to_owned(), name, directory, reads, writes, staging: Mutex::default() })
    }
}

/// Starts threads that run jobs until the sender is dropped.
fn threads(name: &str, count: usize) -> io::Result<mpsc::Sender<Job>> {
    let (sender, receiver) = mpsc::channel::<Job>();
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..count {
        let receiver = receiver.clone();
        thread::Builder::new().name(name.into()).spawn(move || {
            let next = || receiver.lock().recv();
            while let Ok(job) = next() {
                // Whoever waits for a job that panics sees it fail.
                catch_unwind(AssertUnwindSafe(job)).ok();
            }
        })?;
    }
    Ok(sender)
}

impl Disk for LocalDisk {
    fn name(&self) -> &str {
        &self.name
    }

    fn spawn(&self, lane: Lane, job: Job) {
        let queue = if lane == Lane::Read { &self.reads } else { &self.writes };
        queue.send(job).ok();
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let Ok(name) = entry.file_name().into_string() else { continue };
            match entry.metadata() {
                Ok(metadata) if metadata.is_file() => files.push((name, metadata.len())),
                Ok(_) => {}
                // One bad inode must not cost the directory. Listed as empty, its file is still deleted on release.
                Err(error) => {
                    tracing::warn!("cannot read {}/{name} ({error}): serving none of it", self.name);
                    files.push((name, 0));
                }
            }
        }
        Ok(files)
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile + '_>> {
        let (reads, creates) = (access == Access::Read, access == Access::Create);
        let mut options = OpenOptions::new();
        options.read(reads).write(!reads).create(creates).truncate(creates).mode(0o600);
        Ok(Box::new(LocalFile { staging: &self.staging, file: options.open(self.path.join(name))? }))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.directory.sync_all()
    }

    fn space(&self) -> io::Result<Space> {
        let stat = rustix::fs::statvfs(&self.path)?;
        let bytes = |blocks: u64| blocks.saturating_mul(stat.f_frsize);
        Ok(Space { free: bytes(stat.f_bavail), total: bytes(stat.f_blocks) })
    }
}
