//! A worker's directory, as an application leaves it that runs through a restart of the worker.
//!
//! Handles do not outlive their application, so none is kept. To read a fixture, an application with the same id and
//! secret registers the same shuffles, and goes through the same restart, in which it writes only one more map.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use faro_cluster_tests::App;
use faro_net::{Address, Entropy, Env};
use faro_shuffle::{AttemptId, Input, Layout, MapIndex, PartitionId, ShuffleHandle, ShuffleSpec, page};
use faro_worker::{LocalDisk, Settings, Worker};
use tempfile::TempDir;

use crate::records::{PARTITIONS, SHAPES};
use crate::{copy, fixtures, keep_if_asked};

/// The maps that a fixture has.
const MAPS: u32 = 4;

struct Constant;

impl Entropy for Constant {
    fn draw(&self) -> u128 {
        0xfa20
    }
}

struct Job<'a> {
    dir: &'a Path,
    worker: Worker,
    app: App,
    handles: Vec<ShuffleHandle>,
}

async fn start_worker(dir: &Path, listen: Address) -> Worker {
    let settings = Settings { memory: 32 << 20, ..Settings::new(listen) };
    Worker::start(settings, Env::system(), vec![Arc::new(LocalDisk::open(dir).unwrap())]).await.unwrap()
}

/// Attempts use all of their 64 bits.
fn attempt(map: u32) -> AttemptId {
    AttemptId(u64::MAX - u64::from(map))
}

impl<'a> Job<'a> {
    async fn start(dir: &'a Path) -> Self {
        let worker = start_worker(dir, Address::new("127.0.0.1", 0)).await;
        let env = |_| Env { entropy: Arc::new(Constant), ..Env::system() };
        let app = App::start(&[worker.address()], &[("replicas", "1")], "127.0.0.1", env).await;
        let mut handles = Vec::new();
        for shape in SHAPES {
            let spec = ShuffleSpec { layout: shape.layout, ..app.spec(MAPS + 1, PARTITIONS) };
            let mut bytes = app.driver.register_shuffle(spec).await.unwrap().to_bytes();
            if shape.encrypted {
                // The handle's field for the shuffle's secret, which is otherwise drawn at random.
                bytes.extend([15 << 3 | 2, 32].into_iter().chain([7; 32]));
            }
            handles.push(ShuffleHandle::from_bytes(&bytes).unwrap());
        }
        Self { dir, worker, app, handles }
    }

    /// The next push opens the next epoch.
    async fn restart_worker(self) -> Self {
        let address = self.worker.address().clone();
        self.worker.shutdown().await.unwrap();
        Self { worker: start_worker(self.dir, address).await, ..self }
    }

    async fn write(&self, map: u32) {
        for (shape, handle) in SHAPES.iter().zip(&self.handles) {
            let mut writer = self.app.executor.writer(handle, MapIndex(map), attempt(map)).unwrap();
            for partition in 0..PARTITIONS {
                for record in (shape.records)(map, partition) {
                    writer.write(PartitionId(partition), &record).await.unwrap();
                }
            }
            // After a spill, empty blocks end the pairs.
            if map == 1 {
                writer.spill().await.unwrap();
            }
            writer.finish().await.unwrap();
        }
    }

    /// Reads `maps` a partition at a time, and insists on their records.
    async fn read(&self, maps: Range<u32>) {
        for (shape, handle) in SHAPES.iter().zip(&self.handles) {
            for partition in (0..PARTITIONS).map(PartitionId) {
                let inputs = maps.clone().map(|map| Input { map: MapIndex(map), attempt: attempt(map), partition });
                let mut reader = self.app.executor.reader(handle, inputs.collect()).unwrap();
                let mut found = BTreeMap::<u32, Vec<Vec<u8>>>::new();
                while let Some(len) = reader.next_len().await.unwrap() {
                    let mut bytes = vec![0; len];
                    let filled = reader.fill(&mut bytes).unwrap();
                    for entry in page::entries(&bytes[..filled]) {
                        found.entry(entry.tag).or_default().push(entry.bytes.into());
                    }
                }
                for map in maps.clone() {
                    let (found, expected) = (&found[&map], (shape.records)(map, partition.0));
                    let is_same = match shape.layout {
                        Layout::Stream => found.concat() == expected.concat(),
                        _ => *found == expected,
                    };
                    assert!(is_same, "{:?}: shuffle {}, map {map}, partition {partition}", self.dir, handle.id());
                }
            }
        }
    }
}

async fn check(fixture: &Path) {
    let dir = copy(fixture);
    let job = Job::start(dir.path()).await.restart_worker().await;
    let id = std::fs::read_to_string(fixture.join("worker.id")).unwrap();
    assert!(id.contains(&job.worker.id().to_string()), "{fixture:?}");
    job.write(MAPS).await;
    job.read(0..MAPS + 1).await;
    // One map of two in an extent is found through the run directory.
    job.read(1..2).await;
    assert_eq!(job.worker.stats().damaged_segments, 0, "{fixture:?}");
}

#[tokio::test]
async fn every_record_in_the_directory_of_every_release_is_read_back() {
    for fixture in fixtures("worker") {
        check(&fixture).await;
    }
}

#[tokio::test]
async fn this_release_can_write_its_fixture() {
    let dir = TempDir::new().unwrap();
    let job = Job::start(dir.path()).await;
    job.write(0).await;
    job.write(1).await;
    // A read seals a segment, so the next map begins another.
    job.read(0..2).await;
    job.write(2).await;
    let job = job.restart_worker().await;
    job.write(3).await;
    job.worker.shutdown().await.unwrap();
    check(dir.path()).await;
    keep_if_asked(dir.path(), "worker");
}
