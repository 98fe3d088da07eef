//! The same library on real sockets, threads and directories, all on loopback and in temporary folders.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faro_cluster_tests::App;
use faro_net::Address;
use faro_shuffle::page::MAX_PIECE;
use faro_shuffle::{Env, ErrorKind};
use faro_worker::{LocalDisk, Settings, Worker};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};

/// Workers have threads of their own, so that what the test's thread allocates is the client's.
struct Workers {
    running: Vec<Option<Worker>>,
    addresses: Vec<Address>,
    servers: Runtime,
    dirs: Vec<TempDir>,
}

impl Workers {
    fn start(count: usize) -> Self {
        let mut workers = Self {
            running: (0..count).map(|_| None).collect(),
            addresses: vec![Address::new("127.0.0.1", 0); count],
            servers: Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap(),
            dirs: (0..count).map(|_| TempDir::new().unwrap()).collect(),
        };
        (0..count).for_each(|index| workers.start_one(index));
        workers
    }

    fn start_one(&mut self, index: usize) {
        let settings = Settings { memory: 48 << 20, ..Settings::new(self.addresses[index].clone()) };
        let disk = Arc::new(LocalDisk::open(self.dirs[index].path()).unwrap());
        let worker = self.servers.block_on(Worker::start(settings, Env::system(), vec![disk])).unwrap();
        self.addresses[index] = worker.address().clone();
        self.running[index] = Some(worker);
    }

    /// Stops a worker gracefully, lets `change` at each of its data files, and starts it again.
    fn restart(&mut self, index: usize, change: impl Fn(&Path)) {
        self.servers.block_on(self.running[index].take().unwrap().shutdown()).unwrap();
        assert!(self.data_files(index).inspect(|file| change(file)).count() > 0);
        self.start_one(index);
    }

    fn data_files(&self, index: usize) -> impl Iterator<Item = std::path::PathBuf> {
        let files = fs::read_dir(self.dirs[index].path()).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|file| file.extension().is_some_and(|extension| extension == "data"))
    }

    fn app(&self, settings: &[(&str, &str)]) -> (Runtime, App) {
        let client = Builder::new_current_thread().enable_all().build().unwrap();
        let app = client.block_on(App::start(&self.addresses, settings, "127.0.0.1", |_| Env::system()));
        (client, app)
    }
}

#[test]
fn a_shuffle_survives_a_crash_and_restarts_and_its_files_go_when_the_application_stops() {
    let mut workers = Workers::start(3);
    let (client, app) = workers.app(&[]);
    let shuffle = client.block_on(app.shuffle(1, 50));
    let mut attempt = shuffle.attempt(&app.executor, 0);
    client.block_on(attempt.store(5000, 1000)).unwrap();
    assert!(workers.running[0].take().unwrap().stats().unflushed_bytes > 0);
    client.block_on(attempt.add(5000, 1000)).unwrap();
    shuffle.commit(client.block_on(attempt.finish()).unwrap());
    for index in [1, 2] {
        workers.restart(index, |_| ());
    }
    assert_eq!(client.block_on(shuffle.read(&app.executor)), Ok(10_000));

    client.block_on(app.driver.stop());
    let deadline = Instant::now() + Duration::from_secs(30);
    while let Some(file) = (1..3).flat_map(|index| workers.data_files(index)).next() {
        assert!(Instant::now() < deadline, "{} is left", file.display());
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn thousands_of_tiny_batches_reach_one_file_whole_and_a_shortened_file_never_passes_for_whole() {
    let mut workers = Workers::start(2);
    let (client, app) = workers.app(&[]);
    let shuffle = client.block_on(app.shuffle(3000, 1));
    client.block_on(shuffle.write(&app.executor, 1, 40)).unwrap();
    let shorten = |file: &Path| {
        let file = fs::OpenOptions::new().write(true).open(file).unwrap();
        file.set_len(file.metadata().unwrap().len() - 1).unwrap();
    };
    workers.restart(0, shorten);
    workers.restart(1, |_| ());
    assert_eq!(client.block_on(shuffle.read(&app.executor)), Ok(3000));
    workers.restart(1, shorten);
    assert_eq!(client.block_on(shuffle.read(&app.executor)).unwrap_err().kind(), ErrorKind::Lost);
}

#[test]
fn records_larger_than_any_budget_from_many_maps_are_read_about_one_at_a_time() {
    const MAPS: u32 = 10;
    const RECORD: usize = 12 * MAX_PIECE;
    let workers = Workers::start(1);
    let (client, app) = workers.app(&[("replicas", "1")]);
    let shuffle = client.block_on(app.shuffle(MAPS, 1));
    client.block_on(async {
        // The maps take turns, so the pieces of all records are interleaved on the worker.
        let mut attempts: Vec<_> = (0..MAPS).map(|map| shuffle.attempt(&app.executor, map)).collect();
        let mut pages: Vec<_> = attempts.iter_mut().map(|attempt| attempt.pages(1, RECORD).into_iter()).collect();
        for _ in 0..pages[0].len() {
            for (attempt, pages) in attempts.iter_mut().zip(&mut pages) {
                attempt.writer.submit(pages.next().unwrap()).unwrap();
                attempt.writer.spill().await.unwrap();
            }
        }
        for attempt in attempts {
            shuffle.commit(attempt.finish().await.unwrap());
        }
    });
    let memory = allocation_counter::measure(|| {
        assert_eq!(client.block_on(shuffle.read(&app.executor)), Ok(MAPS as usize));
    });
    // The caller's page, the record being decoded, the one being gathered, and the pieces that were begun.
    assert!(memory.bytes_max < 4 * RECORD as u64 + (16 << 20), "{} MiB", memory.bytes_max >> 20);
}

#[test]
fn a_connection_that_speaks_another_protocol_is_closed_and_harms_no_other() {
    let workers = Workers::start(1);
    let (client, app) = workers.app(&[("replicas", "1")]);
    client.block_on(async {
        let shuffle = app.shuffle(2, 2).await;
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        for bytes in [b"GET / HTTP/1.1\r\n", b"FAR\x01\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0", b"FAR\x02            "]
        {
            let mut stream = TcpStream::connect(workers.addresses[0].to_string()).await.unwrap();
            stream.write_all(bytes).await.unwrap();
            let mut reply = Vec::new();
            stream.read_to_end(&mut reply).await.unwrap();
            assert!(reply.starts_with(b"FAR\x01"));
        }
        assert_eq!(shuffle.read(&app.executor).await, Ok(20));
    });
}
