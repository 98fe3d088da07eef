//! Real workers on loopback sockets and disks in memory, registered in a real ZooKeeper, and drivers that find them there.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faro_net::{Address, Env};
use faro_worker::{MemoryDisk, Settings, StartError, Worker};
use tokio::runtime::{Builder, Runtime};
use zookeeper_client::{Client, Error};

use crate::{App, Node, Shuffle, Tap, ZooKeeper};

/// For what should take moments, on a machine that may be very busy.
const PATIENCE: Duration = Duration::from_secs(40);

/// A cluster. Its workers have threads of their own.
pub struct Registered {
    /// What the next worker starts with.
    pub settings: Settings,
    /// The workers that run.
    pub workers: Vec<Option<Worker>>,
    disks: Vec<Arc<MemoryDisk>>,
    threads: Runtime,
    /// The server.
    pub zookeeper: ZooKeeper,
}

impl Registered {
    /// A cluster that has no workers yet. Many will share this process, so it raises its descriptor limit.
    pub fn new(longest_session: Duration) -> Self {
        faro_platform::raise_descriptor_limit();
        let zookeeper = ZooKeeper::new(longest_session);
        let registry = Some(format!("zk://{}/faro", zookeeper.address()).parse().expect("it is well formed"));
        let settings = Settings { registry, memory: 48 << 20, ..Settings::new(Address::new("127.0.0.1", 0)) };
        let threads = Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("a runtime");
        Self { settings, workers: Vec::new(), disks: Vec::new(), threads, zookeeper }
    }

    /// Starts `count` new workers.
    pub fn add(&mut self, count: usize) {
        for _ in 0..count {
            self.start(self.workers.len()).expect("the worker starts");
        }
    }

    /// Starts a worker on the disk that it had, if any.
    pub fn start(&mut self, worker: usize) -> Result<(), StartError> {
        if worker == self.workers.len() {
            self.workers.push(None);
            self.disks.push(MemoryDisk::new(format!("disk{worker}")));
        }
        let start = Worker::start(self.settings.clone(), Env::system(), vec![self.disks[worker].clone()]);
        self.workers[worker] = Some(self.threads.block_on(start)?);
        Ok(())
    }

    /// Stops a worker as SIGTERM does.
    pub fn stop(&mut self, worker: usize) {
        let running = self.workers[worker].take().expect("the worker runs");
        self.threads.block_on(running.shutdown()).expect("it loses nothing");
    }

    /// Where a running worker listens.
    pub fn address(&self, worker: usize) -> Address {
        self.workers[worker].as_ref().expect("the worker runs").address().clone()
    }

    /// The running workers that hold any data.
    pub fn holders(&self) -> Vec<usize> {
        let holds = |&index: &usize| self.workers[index].as_ref().is_some_and(|it| it.stats().held_bytes > 0);
        (0..self.workers.len()).filter(holds).collect()
    }

    /// Does something to ZooKeeper, in a session of its own that has not logged in.
    pub fn operate<T>(&self, operation: impl AsyncFnOnce(&Client) -> Result<T, Error>) -> Result<T, Error> {
        self.threads.block_on(async { operation(&Client::connect(&self.zookeeper.address()).await?).await })
    }

    /// Starts an application that finds the workers as they find ZooKeeper.
    pub fn driver(&self, settings: &[(&str, &str)]) -> Driver {
        Driver::start(&self.settings.registry.as_ref().expect("it has one").to_string(), settings)
    }
}

/// An application that runs only inside [`Driver::run`], and is otherwise paused as if by SIGSTOP.
pub struct Driver {
    app: App,
    /// The master's connections to workers.
    pub master: Tap,
    /// The executors' connections.
    pub executors: Tap,
    thread: Runtime,
}

impl Driver {
    /// Starts the master. Unless `settings` say otherwise, nothing falls back.
    pub fn start(cluster: &str, settings: &[(&str, &str)]) -> Self {
        let thread = Builder::new_current_thread().enable_all().build().expect("a runtime");
        let (master, executors) = (Tap::default(), Tap::default());
        let taps = (master.clone(), executors.clone());
        let env = move |node| if node == Node::Driver { taps.0.env() } else { taps.1.env() };
        let mut settings = settings.to_vec();
        settings.extend(settings.iter().all(|(key, _)| *key != "fallback").then_some(("fallback", "false")));
        Self { app: thread.block_on(App::start(&[cluster], &settings, "127.0.0.1", env)), master, executors, thread }
    }

    /// Lets the application run until `work` is done.
    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.thread.block_on(work)
    }

    /// Lets it run for `time`.
    pub fn idle(&self, time: Duration) {
        self.run(async { tokio::time::sleep(time).await });
    }

    /// Lets it run until `condition` holds. Returns how long that took.
    #[track_caller]
    pub fn until(&self, what: &str, mut condition: impl FnMut() -> bool) -> Duration {
        let began = Instant::now();
        while !condition() {
            assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
            self.idle(Duration::from_millis(20));
        }
        began.elapsed()
    }

    /// Registers a shuffle of one map, and writes `records` to it.
    pub fn written(&self, partitions: u32, records: usize) -> Shuffle {
        let shuffle = self.run(self.shuffle(1, partitions));
        self.run(shuffle.write(&self.executor, records, 100)).expect("it is written");
        shuffle
    }

    /// Reads all of `shuffle`, and returns the number of its records.
    pub fn read(&self, shuffle: &Shuffle) -> usize {
        self.run(shuffle.read(&self.executor)).expect("it is read")
    }
}

impl Deref for Driver {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}
