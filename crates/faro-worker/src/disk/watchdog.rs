//! Runs jobs on a disk, and tells a hung disk from a slow one without touching it.
//!
//! Jobs report each step that they finish. A disk is hung once a job has waited out its patience while no job on the
//! disk made a step, and until that job ends. Waits are counted in ticks, so a frozen process blames no disk.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

use super::{Disk, Lane};

/// The seconds that reads and writes may go without a step.
pub const BRISK: u32 = 4;

/// The seconds allowed to a step that may be long on a healthy disk, such as a sync.
pub const PATIENT: u32 = 30;

/// A lane that is stuck while the other moves is given this many times the patience.
const LONE_LANE: u32 = 4;

/// A disk under watch.
pub struct Watched {
    disk: Arc<dyn Disk>,
    steps: [Arc<Progress>; 2],
    stuck: Arc<StuckJobs>,
}

/// Counts the jobs that were given up on and have not ended. Tokio's `watch` would wake its waiters in a random
/// order, which a simulation could not replay.
#[derive(Default)]
struct StuckJobs {
    count: Mutex<usize>,
    changed: Notify,
}

/// Counts the steps of a lane's jobs.
#[derive(Default)]
pub struct Progress(AtomicU64);

impl Progress {
    /// Says that the disk has just answered.
    pub fn step(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Counts as a stuck job until dropped.
struct Stuck(Arc<StuckJobs>);

impl Stuck {
    fn new(jobs: Arc<StuckJobs>) -> Self {
        *jobs.count.lock() += 1;
        jobs.changed.notify_waiters();
        Self(jobs)
    }
}

impl Drop for Stuck {
    fn drop(&mut self) {
        *self.0.count.lock() -= 1;
        self.0.changed.notify_waiters();
    }
}

/// The error of a job on a hung disk.
pub fn hung() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "it does not answer")
}

impl Watched {
    /// Watches `disk`.
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        Self { disk, steps: Default::default(), stuck: Arc::default() }
    }

    /// What messages call the disk.
    pub fn name(&self) -> &str {
        self.disk.name()
    }

    /// Whether the disk is hung.
    pub fn is_hung(&self) -> bool {
        *self.stuck.count.lock() > 0
    }

    /// Returns once the disk is hung, or once it is not.
    pub async fn until_hung(&self, hung: bool) {
        loop {
            let changed = self.stuck.changed.notified();
            if self.is_hung() == hung {
                return;
            }
            changed.await;
        }
    }

    /// Runs `job` on the disk, and gives up on it after `patience` seconds without a step. It may still run later.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        patience: u32,
        job: impl FnOnce(&dyn Disk, &Progress) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (done, mut outcome) = oneshot::channel();
        // Dropped by the job as it ends, or at once if it already has.
        let mark = Arc::new(Mutex::new(None));
        let (disk, progress, job_mark) = (self.disk.clone(), self.steps[lane as usize].clone(), mark.clone());
        let job = move || {
            let outcome = job(&*disk, &progress);
            progress.step();
            drop((disk, job_mark));
            done.send(outcome).ok();
        };
        let steps = || self.steps.each_ref().map(|steps| steps.0.load(Relaxed));
        let (mut seen, mut disk_quiet, mut lane_quiet) = (steps(), 0, 0);
        self.disk.spawn(lane, Box::new(job));
        while disk_quiet < patience && lane_quiet < patience.saturating_mul(LONE_LANE) {
            if let Ok(outcome) = timeout(Duration::from_secs(1), &mut outcome).await {
                return outcome.unwrap_or_else(|_| Err(io::Error::other("the job was lost")));
            }
            let now = steps();
            disk_quiet = if now == seen { disk_quiet + 1 } else { 0 };
            lane_quiet = if now[lane as usize] == seen[lane as usize] { lane_quiet + 1 } else { 0 };
            seen = now;
        }
        *mark.lock() = Some(Stuck::new(self.stuck.clone()));
        Err(hung())
    }
}
