//! Faro's worker: it takes batches into memory, moves them to disk, and serves them by partition and map.
//!
//! A push is acknowledged from memory. The batches of one replica are sealed into an immutable [`segment`] when they
//! are first fetched or flushed, and a segment has one layout in memory and on disk, so a reader's cursor holds
//! wherever the data is. The network, randomness and [`Disk`]s are handed in and the clock is Tokio's, so a worker
//! also runs under simulation. `docs/worker.md` describes its behaviour and its files.

mod disk;
mod fetch;
mod flush;
mod guest;
mod monitor;
mod pool;
mod recover;
mod refusal;
mod registration;
pub mod segment;
mod service;
mod settings;
mod share;
mod stats;
mod store;
mod worker;

#[cfg(feature = "testing")]
pub use disk::memory::{Fault, MemoryDisk};
pub use disk::{Access, Disk, DiskFile, Job, Lane, Space, local::LocalDisk};
pub use monitor::Monitor;
pub use refusal::Cause;
pub use settings::{Settings, StartError};
pub use stats::{DiskState, DiskStats, Latency, Refusals, Stats};
pub use worker::{ShutdownError, Worker};
