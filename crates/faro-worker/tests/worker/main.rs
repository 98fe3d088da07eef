//! The worker, as its clients and its operator see it.

mod cluster;
mod disks;
mod fairness;
mod leases;
mod memory;
mod model;
mod operations;
mod protocol;
mod restart;
mod segments;
mod status;
mod support;
mod tenants;
mod versions;
