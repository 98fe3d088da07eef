//! The master of one application: it places shuffles on workers, opens epochs, and keeps their leases.
//!
//! Decisions are made by the roster, the placements and the ledger, which do no I/O and are handed the time. Around
//! them run the registry's follower, a keeper for each worker of a bounded working set, and a small service for tasks.
//! Only for the ledger does an ordinary task call the master, and no task ever waits for the registry.

mod crew;
mod keeper;
mod ledger;
mod master;
mod placements;
mod ring;
mod roster;
mod service;
mod summary;
#[cfg(test)]
mod tests;

use std::fmt;

pub use master::{Master, MasterConfig, MasterError};

/// The engine's own id for a shuffle, unique in its application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShuffleKey(pub u64);

impl fmt::Display for ShuffleKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
