use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use faro_cluster_tests::App;
use faro_credentials::{Directory, Terms, now};
use faro_net::message::{Reply, Request};
use faro_net::{Address, Env, Gate, Identity, NetError, Session};
use faro_worker::{LocalDisk, Settings, Worker};
use tempfile::TempDir;

/// A cluster's credentials, and workers that each have a copy of their file.
pub struct Cluster {
    pub keys: Directory,
    pub workers: Vec<Worker>,
    pub gates: Vec<Gate>,
    pub root: TempDir,
}

impl Cluster {
    pub async fn start(workers: usize) -> Self {
        Self::made_at(now(), workers).await
    }

    pub async fn made_at(time: i64, workers: usize) -> Self {
        let root = TempDir::new().unwrap();
        let keys = Directory::init(&root.path().join("keys"), time).unwrap();
        let mut cluster = Self { keys, workers: Vec::new(), gates: Vec::new(), root };
        for _ in 0..workers {
            cluster.add_worker().await;
        }
        cluster
    }

    /// Starts a worker with the file as it is now.
    pub async fn add_worker(&mut self) {
        let gate = Gate::load(&self.deliver(self.workers.len())).unwrap();
        self.add_worker_behind(gate).await;
    }

    pub async fn add_worker_behind(&mut self, gate: Gate) {
        let settings = Settings { memory: 48 << 20, gate: gate.clone(), ..Settings::new(Address::new("127.0.0.1", 0)) };
        let disk = Arc::new(LocalDisk::open(&self.root.path().join(format!("data{}", self.workers.len()))).unwrap());
        self.workers.push(Worker::start(settings, Env::system(), vec![disk]).await.unwrap());
        self.gates.push(gate);
    }

    /// Gives worker `index` the file as it is now.
    pub fn deliver(&self, index: usize) -> PathBuf {
        self.keep(&self.keys.worker_file(), &format!("worker{index}.toml"))
    }

    /// Copies a file, in one step, to where no command changes it.
    pub fn keep(&self, file: &Path, name: &str) -> PathBuf {
        let [part, copy] = ["part", name].map(|name| self.root.path().join(name));
        fs::copy(file, &part).and_then(|_| fs::rename(part, &copy)).unwrap();
        copy
    }

    /// Issues `name` a file in the newest generation.
    pub fn issue(&mut self, name: &str, terms: Terms) -> PathBuf {
        self.keys.issue([(name, terms)]).unwrap();
        self.keys.file_of(name)
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.workers.iter().map(|worker| worker.address().clone()).collect()
    }

    /// An application that would fall back if it could.
    pub async fn app(&self, file: Option<&Path>) -> App {
        let replicas = self.workers.len().min(2).to_string();
        let file = file.map_or("", |file| file.to_str().unwrap());
        let settings = [("credentials", file), ("fallback", "true"), ("replicas", &replicas)];
        App::start(&self.addresses(), &settings, "127.0.0.1", |_| Env::system()).await
    }

    pub fn identity(&self, name: &str) -> Identity {
        Identity::load(Some(&self.keys.file_of(name)), &Env::system()).unwrap()
    }

    pub async fn open(&self, index: usize, identity: &Identity) -> Result<Session, NetError> {
        Ok(Session::open(&Env::system(), self.workers[index].address(), identity).await?.0)
    }

    pub async fn ask(&self, index: usize, identity: &Identity, request: &Request) -> Result<Reply, NetError> {
        Ok(self.open(index, identity).await?.call(request, &[]).await?.0)
    }
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < deadline, "it never came about");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
