//! A disk in memory, with faults to inject. It has no threads and no clock, so it is deterministic.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::{Access, Disk, DiskFile, Job, Lane, Space};

const SIZE: u64 = 1 << 40;

/// What can be wrong with a [`MemoryDisk`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It has no free space, and a write stores half its bytes and fails.
    Full,
    /// A write stores half its bytes and fails, as does a sync. Reads work.
    WriteErrors,
    /// Everything fails.
    Errors,
    /// Jobs wait until the fault is lifted, or until [`MemoryDisk::step`].
    Hang,
}

/// A disk whose files outlive the workers that use it.
pub struct MemoryDisk {
    name: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    files: BTreeMap<String, Contents>,
    fault: Option<Fault>,
    hits: u64,
    held: VecDeque<Job>,
}

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    synced: usize,
    unreadable: bool,
}

impl MemoryDisk {
    /// An empty, healthy disk.
    pub fn new(name: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), state: Mutex::default() })
    }

    /// Sets or lifts the fault. Jobs that a hang held up run now.
    pub fn set_fault(&self, fault: Option<Fault>) {
        self.state.lock().fault = fault;
        while fault != Some(Fault::Hang) && self.step() {}
    }

    /// Runs the oldest job that a hang holds up, as a slow disk would. Returns whether there was one.
    pub fn step(&self) -> bool {
        let job = self.state.lock().held.pop_front();
        job.map(|job| job()).is_some()
    }

    /// How many operations have met a fault.
    pub fn hits(&self) -> u64 {
        self.state.lock().hits
    }

    /// The name and length of each file of blocks, in order of name.
    pub fn data_files(&self) -> Vec<(String, usize)> {
        let state = self.state.lock();
        let data = state.files.iter().filter(|(name, _)| name.ends_with(".data"));
        data.map(|(name, contents)| (name.clone(), contents.bytes.len())).collect()
    }

    /// Lets `change` read or damage a file. `None` if there is no such file.
    pub fn edit<T>(&self, name: &str, change: impl FnOnce(&mut Vec<u8>) -> T) -> Option<T> {
        self.state.lock().files.get_mut(name).map(|contents| change(&mut contents.bytes))
    }

    /// Makes every read of one file fail, as bad sectors would. Returns whether there is such a file.
    pub fn spoil(&self, name: &str) -> bool {
        self.state.lock().files.get_mut(name).map(|contents| contents.unreadable = true).is_some()
    }

    /// Inverts one byte of the files of blocks: the one at `pick`, modulo their total length. Returns whether there
    /// was any.
    pub fn flip(&self, pick: u64) -> bool {
        let files = self.data_files();
        let Some(mut at) = (pick as usize).checked_rem(files.iter().map(|file| file.1).sum()) else { return false };
        for (name, len) in files {
            if at < len {
                return self.edit(&name, |bytes| bytes[at] ^= 0xff).is_some();
            }
            at -= len;
        }
        false
    }

    /// A power cut, after the worker is dropped: held jobs never run, and of the bytes of each file that were not
    /// synced only as many stay as `keep` says, given their number.
    pub fn crash(&self, mut keep: impl FnMut(usize) -> usize) {
        let held = std::mem::take(&mut self.state.lock().held);
        drop(held);
        for contents in self.state.lock().files.values_mut() {
            let synced = contents.synced.min(contents.bytes.len());
            contents.bytes.truncate(synced.saturating_add(keep(contents.bytes.len() - synced)));
            contents.synced = contents.bytes.len();
        }
    }

    /// Fails if the disk has one of `faults`.
    fn check(&self, faults: &[Fault]) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        let Some(fault) = state.fault.filter(|fault| faults.contains(fault)) else { return Ok(state) };
        state.hits += 1;
        Err(if fault == Fault::Full { io::ErrorKind::StorageFull.into() } else { io::Error::other("injected fault") })
    }
}

impl Disk for MemoryDisk {
    fn name(&self) -> &str {
        &self.name
    }

    fn spawn(&self, _: Lane, job: Job) {
        let mut state = self.state.lock();
        if state.fault == Some(Fault::Hang) {
            state.hits += 1;
            state.held.push_back(job);
        } else {
            drop(state);
            job();
        }
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let state = self.check(&[Fault::Errors])?;
        Ok(state.files.iter().map(|(name, contents)| (name.clone(), contents.bytes.len() as u64)).collect())
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile + '_>> {
        if access == Access::Create {
            self.check(&[Fault::Errors])?.files.insert(name.into(), Contents::default());
        }
        let file = MemoryFile { disk: self, name: name.into() };
        drop(file.contents(&[Fault::Errors])?);
        Ok(Box::new(file))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.check(&[Fault::Errors])?.files.remove(name).map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn sync(&self) -> io::Result<()> {
        self.check(&[Fault::Errors, Fault::WriteErrors]).map(drop)
    }

    fn space(&self) -> io::Result<Space> {
        let used: usize = self.check(&[Fault::Errors])?.files.values().map(|contents| contents.bytes.len()).sum();
        Ok(Space { free: self.check(&[Fault::Full]).map_or(0, |_| SIZE - used as u64), total: SIZE })
    }
}

struct MemoryFile<'a> {
    disk: &'a MemoryDisk,
    name: String,
}

impl MemoryFile<'_> {
    fn contents(&self, faults: &[Fault]) -> io::Result<MappedMutexGuard<'_, Contents>> {
        let found = MutexGuard::try_map(self.disk.check(faults)?, |state| state.files.get_mut(&self.name));
        found.map_err(|_| io::ErrorKind::NotFound.into())
    }
}

impl DiskFile for MemoryFile<'_> {
    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        let contents = self.contents(&[Fault::Errors])?;
        if contents.unreadable {
            drop(contents);
            self.disk.state.lock().hits += 1;
            return Err(io::Error::other("injected fault"));
        }
        io::Read::read(&mut contents.bytes.get(offset as usize..).unwrap_or_default(), out)
    }

    fn write(&self, offset: u64, len: u64, parts: &mut dyn Iterator<Item = &[u8]>) -> io::Result<()> {
        let outcome = self.disk.check(&[Fault::Full, Fault::WriteErrors]).map(drop);
        let bytes = &mut self.contents(&[Fault::Errors])?.bytes;
        bytes.resize(offset as usize, 0);
        parts.for_each(|part| bytes.extend_from_slice(part));
        assert_eq!(bytes.len() as u64, offset + len, "the parts are as long as announced");
        outcome.inspect_err(|_| bytes.truncate((offset + len / 2) as usize))
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let mut contents = self.contents(&[Fault::Errors])?;
        contents.bytes.truncate(len as usize);
        contents.synced = contents.synced.min(contents.bytes.len());
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut contents = self.contents(&[Fault::Errors, Fault::WriteErrors])?;
        contents.synced = contents.bytes.len();
        Ok(())
    }
}
