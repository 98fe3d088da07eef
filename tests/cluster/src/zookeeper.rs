//! A real ZooKeeper server on loopback, and what its four-letter words tell.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../harness/zookeeper-server/run.sh");

/// A server, which ends when this is dropped.
pub struct ZooKeeper {
    port: u16,
    longest_session: Duration,
    folder: TempDir,
    process: Option<Child>,
}

impl ZooKeeper {
    /// Starts an empty server.
    pub fn new(longest_session: Duration) -> Self {
        // Below the ports that the system hands out, so that nothing takes it while the server is down.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
        let port = ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a port is free");
        let mut server = Self { port, longest_session, folder: TempDir::new().expect("a folder"), process: None };
        server.start();
        server
    }

    /// Starts it again, with the nodes and sessions that it had.
    pub fn start(&mut self) {
        let mut command = Command::new(SCRIPT);
        command.arg(self.folder.path()).arg("127.0.0.1").arg(self.port.to_string());
        command.arg(self.longest_session.as_millis().to_string()).stderr(Stdio::null());
        self.process = Some(command.spawn().expect("the script runs"));
        let began = Instant::now();
        while !self.ask("srvr").contains("Mode:") {
            let runs = self.process.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None)));
            assert!(runs && began.elapsed().as_secs() < 60, "ZooKeeper did not start; `make test` fetches it");
            sleep(Duration::from_millis(20));
        }
    }

    /// Kills it.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).expect("it ends");
        }
    }

    /// Its `HOST:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Its answer to a four-letter word, or nothing.
    pub fn ask(&self, word: &str) -> String {
        let mut answer = String::new();
        if let Ok(mut stream) = TcpStream::connect(self.address()) {
            stream.set_read_timeout(Some(Duration::from_secs(5))).expect("the time is not zero");
            stream.write_all(word.as_bytes()).and_then(|()| stream.read_to_string(&mut answer)).ok();
        }
        answer
    }

    /// Its counters by name.
    pub fn counters(&self) -> BTreeMap<String, f64> {
        let counter =
            |line: &str| line.split_once('\t').and_then(|(name, value)| Some((name.into(), value.parse().ok()?)));
        self.ask("mntr").lines().filter_map(counter).collect()
    }

    /// How many sessions watch the data or the existence of `path`.
    pub fn watchers(&self, path: &str) -> usize {
        let answer = self.ask("wchp");
        answer.lines().skip_while(|line| *line != path).skip(1).take_while(|line| line.starts_with('\t')).count()
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        self.stop();
    }
}
