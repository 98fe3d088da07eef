//! Workers and clients for tests: on real sockets, or on pipes so that Tokio's clock can be paused.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use faro_format::block::{Header, Seed, blocks};
use faro_format::{AppId, AttemptId, PartitionId, ShuffleId};
use faro_net::message::{Fetch, Hello, Load, Push, RefusalCode, Renew, ReplicaKey, Reply, Request};
use faro_net::status::{StatusQuery, WorkerStatus};
use faro_net::{Address, Env, Identity, Listener, NetError, Network, Session, Stream};
use faro_worker::{Disk, LocalDisk, MemoryDisk, Settings, Stats, Worker};
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{Instant, sleep};

pub const APP: AppId = AppId(0xa);
pub const ALL: Range<u64> = 0..u64::MAX;
pub const MIB: usize = 1 << 20;

/// The blocks of each (partition, map), in order.
pub type Contents = BTreeMap<(u32, u32), Vec<Vec<u8>>>;

pub fn settings() -> Settings {
    Settings { memory: 32 << 20, ..Settings::new(Address::new("127.0.0.1", 0)) }
}

/// Settings under which data goes to disk at once.
pub fn eager() -> Settings {
    Settings { flush_after: Duration::ZERO, ..settings() }
}

pub struct Node {
    pub worker: Worker,
    pub env: Env,
}

impl Node {
    /// A worker on TCP and a directory.
    pub async fn real(settings: Settings, dir: &Path) -> Self {
        let (env, disk) = (Env::system(), Arc::new(LocalDisk::open(dir).unwrap()));
        Self { worker: Worker::start(settings, env.clone(), vec![disk]).await.unwrap(), env }
    }

    /// A worker on pipes and disks in memory.
    pub async fn simulated(settings: Settings, disks: &[&Arc<MemoryDisk>]) -> Self {
        let env = pipes();
        let disks = disks.iter().map(|&disk| disk.clone() as Arc<dyn Disk>).collect();
        Self { worker: Worker::start(settings, env.clone(), disks).await.unwrap(), env }
    }

    pub async fn client(&self, app: AppId) -> Client {
        self.connect(&Hello::new(app).into()).await.unwrap()
    }

    pub async fn connect(&self, identity: &Identity) -> Result<Client, NetError> {
        Client::open(&self.env, self.worker.address(), identity).await
    }

    /// A connection that has sent `bytes`.
    pub async fn raw(&self, bytes: &[u8]) -> Box<dyn Stream> {
        let mut stream = self.env.network.connect(self.worker.address()).await.unwrap();
        stream.write_all(bytes).await.unwrap();
        stream
    }

    /// Waits for the worker's statistics to satisfy `reached`.
    pub async fn until(&self, reached: impl Fn(&Stats) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !reached(&self.worker.stats()) {
            assert!(Instant::now() < deadline, "never reached: {:?}", self.worker.stats());
            sleep(Duration::from_millis(5)).await;
        }
    }

    pub async fn flushed(&self) {
        self.until(|stats| stats.unflushed_bytes == 0).await;
    }
}

/// A network without sockets, in which every address is the one worker's.
pub fn pipes() -> Env {
    let (connections, accepted) = mpsc::unbounded_channel();
    Env { network: Arc::new(Pipes(connections, Mutex::new(Some(accepted)))), ..Env::system() }
}

struct Pipes(mpsc::UnboundedSender<DuplexStream>, Mutex<Option<mpsc::UnboundedReceiver<DuplexStream>>>);

struct PipeListener(Mutex<mpsc::UnboundedReceiver<DuplexStream>>, SocketAddr);

#[async_trait]
impl Network for Pipes {
    async fn connect(&self, _: &Address) -> io::Result<Box<dyn Stream>> {
        let (near, far) = tokio::io::duplex(64 << 10);
        self.0.send(far).map_err(io::Error::other)?;
        Ok(Box::new(near))
    }

    async fn listen(&self, address: &Address) -> io::Result<Box<dyn Listener>> {
        let accepted = self.1.lock().await.take().unwrap();
        Ok(Box::new(PipeListener(Mutex::new(accepted), address.to_string().parse().unwrap())))
    }
}

#[async_trait]
impl Listener for PipeListener {
    async fn accept(&self) -> io::Result<(Box<dyn Stream>, SocketAddr)> {
        Ok((Box::new(self.0.lock().await.recv().await.unwrap()), self.1))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.1)
    }
}

pub fn key(shuffle: u64) -> ReplicaKey {
    ReplicaKey { shuffle, slot: 3, epoch: 1 }
}

/// A block of `len` random bytes. Its attempt is its map, so that a test can tell whose it is.
pub fn block(app: AppId, shuffle: u64, map: u32, partition: u32, len: usize, rng: &mut fastrand::Rng) -> Vec<u8> {
    let (attempt, partition) = (AttemptId(map.into()), PartitionId(partition));
    let (mut payload, mut out) = (vec![0; len], Vec::new());
    rng.fill(&mut payload);
    let header = Header { attempt, partition, sequence: 0, last: false, continues: false };
    header.write(Seed::new(app, ShuffleId(shuffle)), &payload, &mut out);
    out
}

/// Adds the intact blocks at the front of `bytes` to `contents`. Returns whether there was nothing else.
pub fn collect(app: AppId, shuffle: u64, bytes: &[u8], contents: &mut Contents) -> bool {
    let mut clean = true;
    for block in blocks(bytes) {
        match block.ok().filter(|block| block.is_intact(Seed::new(app, ShuffleId(shuffle)))) {
            Some(block) => {
                let pair = (block.header.partition.0, block.header.attempt.0 as u32);
                contents.entry(pair).or_default().push(block.bytes.to_vec());
            }
            None => clean = false,
        }
    }
    clean
}

/// The code of a call that must be refused.
pub fn refusal<T>(outcome: Result<T, NetError>) -> RefusalCode {
    let error = outcome.err().expect("it is refused");
    error.refusal().unwrap_or_else(|| panic!("not a refusal: {error}"))
}

pub struct Client {
    pub session: Session,
    pub app: AppId,
    pub boot: u64,
    /// As its welcome had it.
    pub load: Load,
}

impl Client {
    pub async fn open(env: &Env, address: &Address, identity: &Identity) -> Result<Self, NetError> {
        let (session, welcome) = Session::open(env, address, identity).await?;
        Ok(Self { session, app: identity.app(), boot: welcome.boot, load: welcome.load.unwrap() })
    }

    pub async fn status(&mut self, query: StatusQuery) -> WorkerStatus {
        match self.session.call(&Request::Status(query), &[]).await.unwrap().0 {
            Reply::Status(status) => *status,
            other => panic!("not a status: {other:?}"),
        }
    }

    pub fn header(&self, shuffle: u64, map: u32) -> Request {
        Request::Push(Push { key: key(shuffle), boot: self.boot, map, attempt: map.into(), ..Push::default() })
    }

    pub async fn push(&mut self, shuffle: u64, map: u32, batch: &[u8]) -> Result<(), NetError> {
        self.session.call(&self.header(shuffle, map), batch).await.map(drop)
    }

    /// Pushes a batch for each of `maps`, with a block of `len` for each of `partitions`. Returns what it pushed.
    pub async fn fill(
        &mut self,
        shuffle: u64,
        maps: Range<u32>,
        partitions: u32,
        len: usize,
    ) -> Result<Contents, NetError> {
        let mut contents = Contents::new();
        for map in maps {
            let rng = &mut fastrand::Rng::with_seed(map.into());
            let blocks: Vec<_> = (0..partitions).map(|to| block(self.app, shuffle, map, to, len, rng)).collect();
            self.push(shuffle, map, &blocks.concat()).await?;
            contents.extend((0..).zip(blocks).map(|(partition, block)| ((partition, map), vec![block])));
        }
        Ok(contents)
    }

    /// Fetches one chunk, and moves the cursor of `fetch`. Returns whether more follows, too.
    pub async fn chunk(&mut self, fetch: &mut Fetch) -> Result<(Bytes, bool), NetError> {
        let (Reply::Chunk(chunk), bytes) = self.session.call(&Request::Fetch(fetch.clone()), &[]).await? else {
            panic!("a fetch is answered by a chunk");
        };
        assert_ne!(chunk.cursor.as_ref(), Some(&fetch.cursor), "the cursor moves");
        assert!(bytes.len() <= fetch.max_bytes as usize || blocks(&bytes).count() == 1, "a chunk keeps to its limit");
        let more = chunk.cursor.is_some();
        fetch.cursor = chunk.cursor.unwrap_or_default();
        Ok((bytes, more))
    }

    /// Follows `fetch` to its end. Returns the intact blocks, and whether there was nothing else.
    pub async fn salvage(&mut self, mut fetch: Fetch) -> Result<(Contents, bool), NetError> {
        let (mut contents, mut clean) = (Contents::new(), true);
        loop {
            let (bytes, more) = self.chunk(&mut fetch).await?;
            clean &= collect(self.app, fetch.key.shuffle, &bytes, &mut contents);
            if !more {
                return Ok((contents, clean));
            }
        }
    }

    /// All of `shuffle`, which must be intact.
    pub async fn read(&mut self, shuffle: u64) -> Result<Contents, NetError> {
        let (contents, clean) = self.salvage(fetch(shuffle, ALL, ALL, MIB)).await?;
        assert!(clean);
        Ok(contents)
    }

    pub async fn renew(&mut self, horizon: u64, live: &[u64], stopped: bool) {
        let live = live.iter().map(|&shuffle| (shuffle..shuffle + 1).into()).collect();
        self.session.call(&Request::Renew(Renew { horizon, live, stopped, ..Renew::default() }), &[]).await.unwrap();
    }
}

/// Asks for as much as a worker will list.
pub fn everything() -> StatusQuery {
    StatusQuery { apps: u32::MAX, shuffles: u32::MAX, ..StatusQuery::default() }
}

pub fn about(app: AppId, shuffle: Option<u64>) -> StatusQuery {
    StatusQuery { app: Some(app.to_string()), shuffle, ..StatusQuery::default() }
}

pub fn fetch(shuffle: u64, partitions: Range<u64>, maps: Range<u64>, max_bytes: usize) -> Fetch {
    let (partitions, maps) = (partitions.into(), maps.into());
    Fetch { key: key(shuffle), partitions, maps, cursor: Vec::new(), max_bytes: max_bytes as u32, worker: 0 }
}
