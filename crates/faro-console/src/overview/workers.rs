//! One worker's line in an overview.

use faro_net::status::WorkerStatus;
use serde::Serialize;

use super::{Rates, Report};

/// One worker.
#[derive(Clone, Debug, Serialize)]
pub struct Worker {
    /// Where it was asked.
    pub address: String,
    /// How it is, in a word.
    pub state: State,
    /// Why it did not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What it answered.
    #[serde(flatten)]
    pub status: Option<Status>,
}

/// How a worker is. Of several that apply, it is the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum State {
    /// It takes data on every disk.
    Ready,
    /// Some of its disks take no data.
    Degraded,
    /// None of its disks does.
    Unwritable,
    /// It takes no new data, and will exit.
    Draining,
    /// It gave no status.
    Unreachable,
}

/// What a worker answered. Counts run from its start.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Its id.
    pub id: String,
    /// The release of Faro that it runs.
    pub version: String,
    /// Its machine, or empty.
    pub node: String,
    /// Its zone, or empty.
    pub zone: String,
    /// How long it has run.
    pub uptime_ms: u64,
    /// While it drains, the time that is left until it exits at the latest.
    pub drain_left_ms: Option<u64>,
    /// Its memory setting.
    pub memory_limit: u64,
    /// How much of that is in use.
    pub memory_used: u64,
    /// Acknowledged data that is only in memory.
    pub unflushed_bytes: u64,
    /// Data taken.
    pub pushed_bytes: u64,
    /// Data served.
    pub fetched_bytes: u64,
    /// Its throughput, if it has answered twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rates: Option<Rates>,
    /// Pushes that are waiting for memory.
    pub waiting_pushes: u64,
    /// Segments on disk in which damage was found.
    pub damaged_segments: u64,
    /// The size of its files.
    pub disk_used: u64,
    /// How much more it may store on its writable disks.
    pub disk_free: u64,
    /// Its disks.
    pub disks: Vec<Disk>,
    /// How many applications hold data on it.
    pub application_count: u64,
    /// Those that hold the most, largest first.
    pub applications: Vec<Holding>,
}

/// One directory of a worker.
#[derive(Clone, Debug, Serialize)]
pub struct Disk {
    /// Its path.
    pub name: String,
    /// `writable`, `full`, `failed` or `hung`.
    pub state: String,
    /// The size of the worker's files in it.
    pub used: u64,
    /// How much more the worker may store in it.
    pub free: u64,
}

/// An application's part of a worker.
#[derive(Clone, Debug, Serialize)]
pub struct Holding {
    /// Faro's id for the application.
    pub id: String,
    /// What it holds there, in memory and on disk.
    pub held_bytes: u64,
}

impl From<State> for &str {
    fn from(state: State) -> Self {
        match state {
            State::Ready => "ready",
            State::Degraded => "degraded",
            State::Unwritable => "unwritable",
            State::Draining => "draining",
            State::Unreachable => "unreachable",
        }
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad((*self).into())
    }
}

impl Disk {
    /// Whether it takes data.
    pub fn is_writable(&self) -> bool {
        self.state == "writable"
    }
}

impl Worker {
    pub(super) fn new(report: &Report) -> Self {
        let status = report.answer.ok().map(|status| Status::new(status, report));
        let state = match &status {
            None => State::Unreachable,
            Some(status) if status.drain_left_ms.is_some() => State::Draining,
            Some(status) if !status.disks.iter().any(Disk::is_writable) => State::Unwritable,
            Some(status) if !status.disks.iter().all(Disk::is_writable) => State::Degraded,
            Some(_) => State::Ready,
        };
        Self { address: report.address.to_string(), state, error: report.answer.err().map(str::to_owned), status }
    }
}

impl Status {
    fn new(status: &WorkerStatus, report: &Report) -> Self {
        let counts = |status: &WorkerStatus| (status.pushed_bytes, status.fetched_bytes);
        let disks = status.disks.iter().cloned();
        let disks: Vec<_> =
            disks.map(|disk| Disk { name: disk.name, state: disk.state, used: disk.used, free: disk.free }).collect();
        let holdings = status.apps.iter().map(|app| Holding { id: app.id.clone(), held_bytes: app.held_bytes });
        Self {
            id: status.id.clone(),
            version: status.version.clone(),
            node: status.node.clone(),
            zone: status.zone.clone(),
            uptime_ms: status.uptime_ms,
            drain_left_ms: status.drain_left_ms,
            memory_limit: status.memory_limit,
            memory_used: status.memory_used,
            unflushed_bytes: status.unflushed_bytes,
            pushed_bytes: status.pushed_bytes,
            fetched_bytes: status.fetched_bytes,
            rates: report.interval().map(|(earlier, ms)| Rates::between(counts(earlier), counts(status), ms)),
            waiting_pushes: status.waiting_pushes,
            damaged_segments: status.damaged_segments,
            disk_used: disks.iter().map(|disk| disk.used).sum(),
            disk_free: disks
                .iter()
                .filter(|disk| disk.is_writable())
                .fold(0, |sum, disk| disk.free.saturating_add(sum)),
            disks,
            application_count: status.app_count,
            applications: holdings.collect(),
        }
    }
}
