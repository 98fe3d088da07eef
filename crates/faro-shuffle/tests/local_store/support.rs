//! A local shuffle beside a model of what it should hold.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use faro_shuffle::{
    AttemptId, Env, Input, MapIndex, MapOutput, PageManager, PageReader, PageWriter, PartitionId, Resources, Result,
    Settings, ShuffleHandle, ShuffleKey, ShuffleSpec, page,
};
use fastrand::Rng;
use tempfile::TempDir;

pub const RESOURCES: Resources = Resources { native_memory: 384 << 20, task_slots: 1 };

/// Each map's records of each partition, in order.
pub type Records = BTreeMap<(u32, u32), Vec<Vec<u8>>>;

pub fn settings(pairs: &[(&str, &str)]) -> Settings {
    Settings::parse("faro.", pairs.iter().map(|(key, value)| (format!("faro.{key}"), value.to_string()))).unwrap()
}

pub fn spec(maps: u32, partitions: u32) -> ShuffleSpec {
    ShuffleSpec::new(ShuffleKey(7), maps, partitions)
}

/// Attempts are numbered apart from their maps, so that a mix-up shows.
pub fn attempt(map: u32) -> AttemptId {
    AttemptId(u64::from(map) + 1000)
}

pub struct Rig {
    pub manager: PageManager,
    pub handle: ShuffleHandle,
    pub written: Records,
    pub rng: Rng,
    pub dir: TempDir,
}

impl Rig {
    pub async fn new(spec: ShuffleSpec) -> Self {
        Self::with(spec, |settings| PageManager::new(settings, RESOURCES, Env::system())).await
    }

    pub async fn with(spec: ShuffleSpec, make: impl FnOnce(Settings) -> PageManager) -> Self {
        let dir = TempDir::new().unwrap();
        let manager = make(settings(&[("dir", dir.path().to_str().unwrap())]));
        let handle = ShuffleHandle::from_bytes(&manager.register_shuffle(spec).await.unwrap().to_bytes()).unwrap();
        Self { manager, handle, written: Records::new(), rng: Rng::with_seed(spec.partitions.into()), dir }
    }

    pub fn writer(&self, map: u32) -> PageWriter {
        self.manager.writer(&self.handle, MapIndex(map), attempt(map)).unwrap()
    }

    /// Makes up a record of about `len` bytes that hardly compresses, and counts it as written. It begins with its
    /// partition.
    pub fn record(&mut self, map: u32, len: usize) -> (PartitionId, Vec<u8>) {
        let partition = self.rng.u32(..self.handle.spec().partitions);
        let mut record = vec![0; 4 + self.rng.usize(len / 2..=len)];
        self.rng.fill(&mut record);
        record[..4].copy_from_slice(&partition.to_le_bytes());
        self.written.entry((map, partition)).or_default().push(record.clone());
        (PartitionId(partition), record)
    }

    pub async fn add(&mut self, writer: &mut PageWriter, map: u32, count: usize, len: usize) {
        for _ in 0..count {
            let (partition, record) = self.record(map, len);
            writer.write(partition, &record).await.unwrap();
        }
    }

    /// Runs every map, with no grant.
    pub async fn write(&mut self, count: usize, len: usize) -> Vec<MapOutput> {
        let mut outputs = Vec::new();
        for map in 0..self.handle.spec().maps {
            let mut writer = self.writer(map);
            self.add(&mut writer, map, count, len).await;
            outputs.push(writer.finish().await.unwrap());
        }
        outputs
    }

    pub fn expected(&self, partitions: Range<u32>) -> Records {
        let within = self.written.iter().filter(|((_, partition), _)| partitions.contains(partition));
        within.map(|(pair, records)| (*pair, records.clone())).collect()
    }

    pub fn inputs(&self, partitions: Range<u32>) -> Vec<Input> {
        let within = self.written.keys().filter(|(_, partition)| partitions.contains(partition));
        within
            .map(|&(map, at)| Input { map: MapIndex(map), attempt: attempt(map), partition: PartitionId(at) })
            .collect()
    }

    /// Reads `partitions`, and insists on the right records unless it fails.
    pub async fn read(&self, partitions: Range<u32>) -> Result<PageReader> {
        let mut reader = self.manager.reader(&self.handle, self.inputs(partitions.clone()))?;
        let records = drain(&mut reader, |_| panic!("only a fed reader is hungry")).await?;
        assert!(records == self.expected(partitions), "the records differ");
        Ok(reader)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        files(self.dir.path())
    }

    pub fn file(&self, map: u32, kind: &str) -> PathBuf {
        self.files().into_iter().find(|path| path.ends_with(format!("{}.{kind}", attempt(map)))).unwrap()
    }
}

pub async fn drain(reader: &mut PageReader, mut when_hungry: impl FnMut(&mut PageReader)) -> Result<Records> {
    let (mut records, mut buffer) = (Records::new(), Vec::new());
    while let Some(len) = reader.next_len().await? {
        if len == 0 {
            when_hungry(reader);
            continue;
        }
        buffer.resize(len, 0);
        let filled = reader.fill(&mut buffer)?;
        for entry in page::entries(&buffer[..filled]) {
            let partition = u32::from_le_bytes(*entry.bytes.first_chunk().unwrap());
            records.entry((entry.tag, partition)).or_default().push(entry.bytes.to_vec());
        }
    }
    Ok(records)
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// How many of this process's descriptors are of files under `dir`, with or without a name.
pub fn descriptors(dir: &Path) -> usize {
    let links = fs::read_dir("/proc/self/fd").unwrap().flatten().filter_map(|entry| fs::read_link(entry.path()).ok());
    links.filter(|target| target.starts_with(dir)).count()
}
