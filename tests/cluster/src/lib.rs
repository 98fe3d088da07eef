//! A cluster to test against, and a small engine that checks every record it reads.
//!
//! [`simulate`] runs the real master, writers, readers and workers under turmoil, on disks in memory, and a run is a
//! function of its [`Plan`]. An [`App`] stands in for the engine, there or on real sockets.

mod app;
mod cluster;
pub mod log;
mod model;
mod registered;
mod socket;
mod tap;
mod wire;
mod zookeeper;

pub use app::App;
pub use cluster::{Cluster, Plan, simulate};
pub use model::{Attempt, Finished, Reading, Shuffle};
pub use registered::{Driver, Registered};
pub use tap::Tap;
pub use wire::{Harm, Kind, Node, Sent, Stall, Trap, Wire};
pub use zookeeper::ZooKeeper;
