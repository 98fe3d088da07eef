//! The worker, as its clients and its operator see it.

mod disks;
mod leases;
mod memory;
mod model;
mod protocol;
mod restart;
mod segments;
mod support;
