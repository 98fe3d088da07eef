//! One worker process holds thousands of shuffles on disk, under a hard limit of 1,024 descriptors.
//!
//! It runs the `faro` that `make dist` left, or the one that `FARO` names, and prints the wall time of each step and
//! the worker's CPU time in it. A step that is quadratic shows as a hundredfold between the two sizes.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/worker/support.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs};

use faro_net::message::{Hello, Renew, Request};
use faro_net::{Address, Env};
use rustix::process::{Pid, Signal, kill_process};
use support::{APP, Client, Contents, block, everything};
use tokio::task::JoinSet;
use tokio::time::sleep;

const CONNECTIONS: u64 = 8;
const PARTITIONS: u32 = 4;
const BLOCK: usize = 8 << 10;

struct Process {
    child: Child,
    address: Address,
    _log: BufReader<ChildStderr>,
}

impl Process {
    fn start(dir: &Path) -> Self {
        let faro = env::var("FARO").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../dist/faro").into());
        let script =
            r#"ulimit -n 1024 && exec "$0" worker --listen 127.0.0.1:0 --memory 128m --flush-after 1s --dir "$1""#;
        let mut child = Command::new("sh").args(["-c", script, &faro]).arg(dir).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap());
        let address = (&mut log).lines().find_map(|line| line.ok()?.split_once("listening on ")?.1.parse().ok());
        let process = Self { child, address: address.expect("the worker starts: run `make dist`"), _log: log };
        assert_eq!(process.field("limits", "Max open files"), ["1024", "1024", "files"]);
        process
    }

    /// The words after `label`, on its line of a file about the process.
    fn field(&self, file: &str, label: &str) -> Vec<String> {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap();
        text.lines().find_map(|line| line.split_once(label)).unwrap().1.split_whitespace().map(String::from).collect()
    }

    fn cpu_s(&self) -> f64 {
        self.field("stat", ") ")[11..13].iter().map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
    }

    async fn client(&self) -> Client {
        Client::open(&Env::system(), &self.address, &Hello::new(APP).into()).await.unwrap()
    }

    /// Runs `work`, and prints what it took.
    async fn step(&self, name: &str, work: impl Future<Output = ()>) {
        let (descriptors, most) = (format!("/proc/{}/fd", self.child.id()), Arc::new(AtomicUsize::new(0)));
        let seen = most.clone();
        let sampler = tokio::spawn(async move {
            loop {
                seen.fetch_max(fs::read_dir(&descriptors).unwrap().count(), Relaxed);
                sleep(Duration::from_millis(10)).await;
            }
        });
        let (began, cpu) = (Instant::now(), self.cpu_s());
        work.await;
        sampler.abort();
        let (wall, cpu, peak) = (began.elapsed().as_secs_f64(), self.cpu_s() - cpu, &self.field("status", "VmHWM:")[0]);
        let most = most.load(Relaxed);
        println!("  {name:<28}{wall:>7.2} s, CPU {cpu:>5.2} s, {most:>3} descriptors, peak so far {peak:>6} KiB");
    }

    /// Pushes each of so many `shuffles`, or else reads and compares it.
    async fn each(&self, shuffles: u64, push: bool) {
        let mut tasks = JoinSet::new();
        for first in 0..CONNECTIONS {
            let mut client = self.client().await;
            tasks.spawn(async move {
                for shuffle in (first..shuffles).step_by(CONNECTIONS as usize) {
                    let rng = &mut fastrand::Rng::with_seed(shuffle);
                    let blocks: Vec<_> = (0..PARTITIONS).map(|to| block(APP, shuffle, 0, to, BLOCK, rng)).collect();
                    if push {
                        client.push(shuffle, 0, &blocks.concat()).await.unwrap();
                    } else {
                        let pushed: Contents = (0..).zip(blocks).map(|(to, block)| ((to, 0), vec![block])).collect();
                        assert!(client.read(shuffle).await.unwrap() == pushed, "shuffle {shuffle} differs");
                    }
                }
            });
        }
        tasks.join_all().await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

async fn measure(shuffles: u64) {
    println!("{shuffles} shuffles of {PARTITIONS} blocks of {BLOCK} bytes");
    let dir = tempfile::tempdir().unwrap();
    let files = || dir.path().read_dir().unwrap().count() as u64 - 1;
    let mut worker = Process::start(dir.path());
    let mut client = worker.client().await;
    let write = async {
        worker.each(shuffles, true).await;
        while client.status(Default::default()).await.unflushed_bytes > 0 {
            sleep(Duration::from_millis(20)).await;
        }
    };
    worker.step("push, until all is on disk", write).await;
    assert_eq!(files(), shuffles);
    worker.step("read back and compare", worker.each(shuffles, false)).await;
    let watch = async {
        for _ in 0..1000 {
            assert_eq!(client.status(everything()).await.apps[0].shuffle_count, shuffles);
        }
    };
    worker.step("1,000 of the longest status", watch).await;

    let began = Instant::now();
    kill_process(Pid::from_child(&worker.child), Signal::TERM).unwrap();
    assert!(worker.child.wait().unwrap().success());
    println!("  {:<28}{:>7.2} s", "sync and stop", began.elapsed().as_secs_f64());
    let (began, worker) = (Instant::now(), Process::start(dir.path()));
    println!("  {:<28}{:>7.2} s, CPU {:>5.2} s", "start again", began.elapsed().as_secs_f64(), worker.cpu_s());

    worker.step("read back and compare", worker.each(shuffles, false)).await;
    let release = async {
        let mut client = worker.client().await;
        for released in 1..=shuffles {
            let renew = Renew { horizon: shuffles, live: vec![(released..shuffles).into()], ..Renew::default() };
            client.session.call(&Request::Renew(renew), &[]).await.unwrap();
        }
        while files() > 0 {
            sleep(Duration::from_millis(20)).await;
        }
    };
    worker.step("release one by one", release).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for shuffles in [1000, 10_000] {
        measure(shuffles).await;
    }
}
