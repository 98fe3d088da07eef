//! What a worker says of itself to those who watch it, and what an operator tells it. Sizes are bytes of one copy.
//!
//! Names in here are users' text. Ids are hexadecimal text, since JSON's numbers cannot hold them.

use crate::message::AppInfo;

/// Asks a worker for its state. The answer is bounded: lists keep their largest entries, and say how many there are.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct StatusQuery {
    /// The most applications to list.
    #[prost(uint32, tag = "1")]
    pub apps: u32,
    /// The most shuffles to list of each.
    #[prost(uint32, tag = "2")]
    pub shuffles: u32,
    /// Only this application, by Faro's id or the engine's.
    #[prost(string, optional, tag = "3")]
    pub app: Option<String>,
    /// Only the shuffle that is stored under this id, with the sizes of its partitions.
    #[prost(uint64, optional, tag = "4")]
    pub shuffle: Option<u64>,
}

/// One worker at one moment. Counts run from its start.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct WorkerStatus {
    /// Its id.
    #[prost(string, tag = "1")]
    pub id: String,
    /// The release of Faro that it runs.
    #[prost(string, tag = "2")]
    pub version: String,
    /// The machine that it says it is on.
    #[prost(string, tag = "3")]
    pub node: String,
    /// That machine's zone.
    #[prost(string, tag = "4")]
    pub zone: String,
    /// How long it has run.
    #[prost(uint64, tag = "5")]
    pub uptime_ms: u64,
    /// While it drains, the time that is left until it exits at the latest.
    #[prost(uint64, optional, tag = "6")]
    pub drain_left_ms: Option<u64>,
    /// Its memory setting.
    #[prost(uint64, tag = "7")]
    pub memory_limit: u64,
    /// How much of that is in use.
    #[prost(uint64, tag = "8")]
    pub memory_used: u64,
    /// Acknowledged data that is only in memory.
    #[prost(uint64, tag = "9")]
    pub unflushed_bytes: u64,
    /// Data taken.
    #[prost(uint64, tag = "10")]
    pub pushed_bytes: u64,
    /// Data served.
    #[prost(uint64, tag = "11")]
    pub fetched_bytes: u64,
    /// Pushes that are waiting for memory.
    #[prost(uint64, tag = "12")]
    pub waiting_pushes: u64,
    /// Segments on disk in which damage was found.
    #[prost(uint64, tag = "13")]
    pub damaged_segments: u64,
    /// Its disks.
    #[prost(message, repeated, tag = "14")]
    pub disks: Vec<DiskStatus>,
    /// How many applications hold data on it. A master is told only of its own tenant's, here and below.
    #[prost(uint64, tag = "15")]
    pub app_count: u64,
    /// Those that hold the most, largest first.
    #[prost(message, repeated, tag = "16")]
    pub apps: Vec<AppStatus>,
    /// The tenants that hold the most, largest first.
    #[prost(message, repeated, tag = "17")]
    pub tenants: Vec<TenantStatus>,
}

/// One directory of a worker.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct DiskStatus {
    /// Its path.
    #[prost(string, tag = "1")]
    pub name: String,
    /// `writable`, `full`, `failed` or `hung`.
    #[prost(string, tag = "2")]
    pub state: String,
    /// The size of the worker's files in it.
    #[prost(uint64, tag = "3")]
    pub used: u64,
    /// How much more the worker may store in it.
    #[prost(uint64, tag = "4")]
    pub free: u64,
}

/// What one tenant holds on one worker.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct TenantStatus {
    /// Its name.
    #[prost(string, tag = "1")]
    pub name: String,
    /// What its applications hold.
    #[prost(uint64, tag = "2")]
    pub held_bytes: u64,
    /// The most that they may.
    #[prost(uint64, optional, tag = "3")]
    pub quota: Option<u64>,
    /// When the first of its applications' credentials expires, in seconds since 1970.
    #[prost(int64, optional, tag = "4")]
    pub expires: Option<i64>,
}

/// What one application holds on one worker.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct AppStatus {
    /// Faro's id for it.
    #[prost(string, tag = "1")]
    pub id: String,
    /// How its engine knows it. Absent until its master has greeted this run of the worker.
    #[prost(message, optional, tag = "2")]
    pub info: Option<AppInfo>,
    /// Its tenant, or empty without credentials.
    #[prost(string, tag = "3")]
    pub tenant: String,
    /// What it holds, in memory and on disk.
    #[prost(uint64, tag = "4")]
    pub held_bytes: u64,
    /// Data taken from it.
    #[prost(uint64, tag = "5")]
    pub pushed_bytes: u64,
    /// Data served to it.
    #[prost(uint64, tag = "6")]
    pub fetched_bytes: u64,
    /// How long ago it was last heard from.
    #[prost(uint64, tag = "7")]
    pub quiet_ms: u64,
    /// How many of its shuffles have data here.
    #[prost(uint64, tag = "8")]
    pub shuffle_count: u64,
    /// Those that hold the most, largest first.
    #[prost(message, repeated, tag = "9")]
    pub shuffles: Vec<ShuffleStatus>,
}

/// What one shuffle holds on one worker.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct ShuffleStatus {
    /// The id under which it is stored.
    #[prost(uint64, tag = "1")]
    pub stored_as: u64,
    /// The engine's id for it, if a push has named it to this run of the worker.
    #[prost(uint64, optional, tag = "2")]
    pub label: Option<u64>,
    /// What it holds, in memory and on disk.
    #[prost(uint64, tag = "3")]
    pub held_bytes: u64,
    /// Data served of it.
    #[prost(uint64, tag = "4")]
    pub fetched_bytes: u64,
    /// Each of its replicas, if the query names the shuffle.
    #[prost(message, repeated, tag = "5")]
    pub replicas: Vec<ReplicaStatus>,
}

/// One copy of one slot during one epoch. Another worker may report another copy of the same data.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct ReplicaStatus {
    /// The slot.
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    /// The epoch.
    #[prost(uint32, tag = "2")]
    pub epoch: u32,
    /// The size of its blocks.
    #[prost(uint64, tag = "3")]
    pub bytes: u64,
    /// The size of their records before encoding, or zero if the worker does not know it of all.
    #[prost(uint64, tag = "4")]
    pub raw_bytes: u64,
    /// How many partitions have data.
    #[prost(uint64, tag = "5")]
    pub partition_count: u64,
    /// Those partitions, ascending. Of too many, it is the largest and an even sample of the rest.
    #[prost(uint32, repeated, tag = "6")]
    pub partitions: Vec<u32>,
    /// The size of each.
    #[prost(uint64, repeated, tag = "7")]
    pub sizes: Vec<u64>,
}

/// Has a worker take no new data, and exit once it holds none.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Drain {
    /// When it exits at the latest, from now. Absent, the drain is called off.
    #[prost(uint64, optional, tag = "1")]
    pub within_ms: Option<u64>,
}

/// Has a worker delete an application's data and refuse it from then on.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Evict {
    /// Faro's id for the application.
    #[prost(string, tag = "1")]
    pub app: String,
    /// What its job is told.
    #[prost(string, tag = "2")]
    pub reason: String,
}
