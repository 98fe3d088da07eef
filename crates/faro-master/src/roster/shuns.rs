//! Workers that have failed tasks, and for how long they get no new data.
//!
//! The master can reach a worker that tasks cannot, and a full worker still answers, so tasks' reports count too.

use std::collections::BTreeMap;
use std::time::Duration;

use faro_format::{BootId, WorkerId};
use faro_net::message::Failure;
use tokio::time::Instant;

use super::Run;

/// How long a worker that failed a task gets no new data. It doubles while the worker keeps failing.
const FIRST_SHUN: Duration = Duration::from_secs(10);
const LONGEST_SHUN: Duration = Duration::from_secs(600);

struct Shun {
    boot: BootId,
    reported: Instant,
    until: Instant,
    length: Duration,
    failure: Failure,
}

#[derive(Default)]
pub struct Shuns(BTreeMap<WorkerId, Shun>);

impl Shuns {
    pub fn blame(&mut self, run: Run, failure: &Failure, now: Instant) {
        let (length, until) = match self.0.get(&run.worker).filter(|shun| shun.boot == run.boot) {
            Some(shun) if now < shun.until => (shun.length, shun.until),
            Some(shun) if now < shun.until + shun.length => {
                let length = (shun.length * 2).min(LONGEST_SHUN);
                (length, now + length)
            }
            _ => (FIRST_SHUN, now + FIRST_SHUN),
        };
        self.0.insert(run.worker, Shun { boot: run.boot, reported: now, until, length, failure: failure.clone() });
    }

    /// Why `run` is shunned, if it is.
    pub fn get(&self, run: Run, now: Instant) -> Option<&Failure> {
        self.0.get(&run.worker).filter(|shun| shun.boot == run.boot && now < shun.until).map(|shun| &shun.failure)
    }

    /// When any run of the worker last failed a task.
    pub fn reported(&self, run: Run) -> Option<Instant> {
        self.0.get(&run.worker).map(|shun| shun.reported)
    }
}
