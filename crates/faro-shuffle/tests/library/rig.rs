//! A store to test on, and what the cases share.

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use faro_net::Address;
use faro_shuffle::{BoundedPool, Env, ErrorKind, MapStatus, Reader, Result, Settings, Shuffle, ShuffleManager};
use faro_worker::{LocalDisk, Worker};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

pub type Records = Vec<(Vec<u8>, Vec<u8>)>;

pub struct Rig {
    pub workers: Vec<Worker>,
    servers: Option<Runtime>,
    dir: TempDir,
}

impl Rig {
    pub fn local() -> Self {
        Self { workers: Vec::new(), servers: None, dir: TempDir::new().unwrap() }
    }

    pub fn remote() -> Self {
        let servers = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let dir = TempDir::new().unwrap();
        let start = |name: &str| {
            fs::create_dir(dir.path().join(name)).unwrap();
            let disk = Arc::new(LocalDisk::open(&dir.path().join(name)).unwrap());
            let settings = faro_worker::Settings::new(Address::new("127.0.0.1", 0));
            let settings = faro_worker::Settings { memory: 64 << 20, ..settings };
            servers.block_on(Worker::start(settings, Env::system(), vec![disk])).unwrap()
        };
        Self { workers: ["a", "b", "c"].map(start).into(), servers: Some(servers), dir }
    }

    pub fn settings(&self) -> Settings {
        let cluster = self.workers.iter().map(|worker| worker.address().to_string()).collect::<Vec<_>>().join(",");
        let mut settings = Settings::parse("", [("cluster".into(), cluster)]).unwrap();
        (settings.dir, settings.fallback) = (Some(self.task_dir()), false);
        settings
    }

    pub fn manager(&self, memory: usize) -> (ShuffleManager, BoundedPool) {
        let pool = BoundedPool::new(memory);
        (ShuffleManager::new(self.settings(), pool.clone()).unwrap(), pool)
    }

    /// The descriptors that this process holds of spill files, which have no other name.
    pub fn spills(&self) -> Vec<PathBuf> {
        let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
        descriptors.filter(|fd| fd.read_link().is_ok_and(|file| file.parent() == Some(&self.task_dir()))).collect()
    }

    /// Whether any map output is left, on workers or in files.
    pub fn holds_data(&self) -> bool {
        !data_files(self.dir.path()).is_empty() || self.workers.iter().any(|worker| worker.stats().unflushed_bytes > 0)
    }

    /// Stops the workers, which puts all map output in files, and returns the bytes of those.
    pub fn into_stored(mut self) -> Vec<u8> {
        for worker in self.workers.drain(..) {
            self.servers.as_ref().unwrap().block_on(worker.shutdown()).unwrap();
        }
        data_files(self.dir.path()).iter().flat_map(|file| fs::read(file).unwrap()).collect()
    }

    fn task_dir(&self) -> PathBuf {
        self.dir.path().join("tasks")
    }
}

fn data_files(path: &Path) -> Vec<PathBuf> {
    if path.extension().is_some_and(|extension| extension == "data") {
        return vec![path.into()];
    }
    fs::read_dir(path).into_iter().flatten().flatten().flat_map(|entry| data_files(&entry.path())).collect()
}

pub fn write(manager: &ShuffleManager, shuffle: &Shuffle, map: u32, records: &Records) -> MapStatus {
    let mut writer = manager.writer(shuffle, map).unwrap();
    records.iter().for_each(|(key, value)| writer.write(key, value).unwrap());
    writer.finish().unwrap()
}

pub fn drain(reader: &mut Reader) -> Result<Records> {
    let mut records = Vec::new();
    while let Some((key, value)) = reader.read()? {
        records.push((key.to_vec(), value.to_vec()));
    }
    Ok(records)
}

pub fn read_all(manager: &ShuffleManager, shuffle: &Shuffle, winners: &[MapStatus]) -> Result<Records> {
    drain(&mut manager.reader(shuffle, .., .., winners)?)
}

/// The numbers below `count` as keys, shuffled, each with a value of `len` bytes that begins with a one.
pub fn numbers(count: u32, len: usize) -> Records {
    let value: Vec<u8> = (0..len).map(|at| (at == 0).into()).collect();
    let mut records: Records = (0..count).map(|number| (number.to_be_bytes().into(), value.clone())).collect();
    fastrand::Rng::with_seed(count.into()).shuffle(&mut records);
    records
}

/// Adds byte to byte, so that the result is as long as the longer value.
pub fn add(_key: &[u8], held: &mut Vec<u8>, value: &[u8]) {
    held.resize(held.len().max(value.len()), 0);
    held.iter_mut().zip(value).for_each(|(sum, byte)| *sum = sum.wrapping_add(*byte));
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, cause: impl AsRef<str> + Debug) {
    let error = outcome.err().unwrap_or_else(|| panic!("no error says {cause:?}"));
    assert!(error.kind() == kind && error.to_string().contains(cause.as_ref()), "{error:?}");
}
