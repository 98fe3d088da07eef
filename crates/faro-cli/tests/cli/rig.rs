//! Real workers, applications that hold data on them, and the commands that reach them.

use std::path::{Path, PathBuf};
use std::process::Command;

use faro_format::block::{Header, Seed};
use faro_format::{AttemptId, PartitionId, ShuffleId};
use faro_net::message::{AppInfo, Push, Renew, Request};
use faro_net::{Env, Identity, NetError, Session};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::support::{Ran, Running, faro, run};

pub struct Rig {
    pub workers: Vec<Running>,
    pub addresses: Vec<String>,
    root: TempDir,
    is_secure: bool,
    _reserved: Vec<TcpSocket>,
}

impl Rig {
    /// Workers on the nodes `node0`, `node1` and so on.
    pub fn new(workers: usize) -> Self {
        Self::start(workers, false)
    }

    /// Likewise, with credentials.
    pub fn secure(workers: usize) -> Self {
        Self::start(workers, true)
    }

    fn start(workers: usize, is_secure: bool) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut rig = Self { workers: Vec::new(), addresses: Vec::new(), root, is_secure, _reserved: Vec::new() };
        let file = rig.file("worker");
        let mut flags = vec!["--memory=32m"];
        if is_secure {
            run(faro(&["credentials", "init"]).arg(rig.path("credentials"))).expect(0, &[]);
            flags.extend(["--credentials", &file]);
        }
        for index in 0..workers {
            let node = format!("--node=node{index}");
            let (worker, address) = Running::worker(&rig.path(&format!("w{index}")), &[&flags[..], &[&node]].concat());
            rig.workers.push(worker);
            rig.addresses.push(address);
        }
        rig
    }

    /// Lists one more address, at which nothing listens or will.
    pub fn add_dead(&mut self) -> String {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        self.addresses.push(socket.local_addr().unwrap().to_string());
        self._reserved.push(socket);
        self.addresses.last().unwrap().clone()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// The credential of `holder`.
    pub fn file(&self, holder: &str) -> String {
        self.path(&format!("credentials/{holder}.toml")).to_str().unwrap().to_owned()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = faro(args);
        command.env("FARO_CLUSTER", self.addresses.join(","));
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args))
    }

    /// A new application, which its engine knows by this id, name and user.
    pub fn app(&self, id: &str, name: &str, user: &str) -> App {
        let file = self.is_secure.then(|| self.file("default"));
        let identity = Identity::load(file.as_deref().map(Path::new), &Env::system()).unwrap();
        let identity = identity.with_info(AppInfo { id: id.into(), name: name.into(), user: user.into() });
        App { identity, addresses: self.addresses.clone() }
    }
}

pub struct App {
    pub identity: Identity,
    addresses: Vec<String>,
}

impl App {
    /// Gives a worker one map's output for the engine's shuffle 7: `kib` KiB in each of four partitions.
    pub fn push(&self, worker: usize, kib: usize) -> Result<(), NetError> {
        let (seed, mut batch) = (Seed::new(self.identity.app(), ShuffleId(0)), Vec::new());
        for partition in (0..4).map(PartitionId) {
            let header = Header { attempt: AttemptId(0), partition, sequence: 0, last: true, continues: false };
            header.write(seed, &vec![7; kib << 10], &mut batch);
        }
        self.call(worker, |boot| Request::Push(Push { boot, label: Some(7), ..Push::default() }), &batch)
    }

    pub fn stop(&self, worker: usize) {
        self.call(worker, |_| Request::Renew(Renew { stopped: true, ..Renew::default() }), &[]).unwrap();
    }

    fn call(&self, worker: usize, request: impl FnOnce(u64) -> Request, payload: &[u8]) -> Result<(), NetError> {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let address = self.addresses[worker].parse().unwrap();
            let (mut session, welcome) = Session::open(&Env::system(), &address, &self.identity).await?;
            session.call(&request(welcome.boot), payload).await.map(drop)
        })
    }
}
