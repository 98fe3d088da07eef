//! One seeded job: maps, then reads, each under faults; a rerun if data was lost; and the release of it all.
//!
//! Like an engine, it runs a task again if its executor dies. No other failure passes unless a fault accounts for it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use faro_cluster_tests::{App, Cluster, Finished, Kind, Plan, Shuffle, log, simulate};
use faro_shuffle::page::MAX_PIECE;
use faro_shuffle::{ErrorKind, Layout, PageManager, Result, ShuffleSpec};
use fastrand::Rng;
use futures_util::future::{join, join_all};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Counts;
use super::faults::{self, Fault};

/// How long a stage takes without faults, in milliseconds. Its faults begin within that time.
const STAGE: usize = 1200;

/// What Faro says when it recovers.
const RECOVERIES: [&str; 5] = ["reallocated", "read on from a sound copy", "with only", "torn", "has recovered"];

const SPECULATED: &str = "an attempt finished and lost";
const ABANDONED: &str = "an attempt was abandoned";
const LONG_RECORD: &str = "a record had several pieces";
const RANGE_READ: &str = "a range of maps was read";
const FROM_DISK: &str = "a worker served from disk";
const JOINED: &str = "a worker that joined late took data";
const RERUN: &str = "data was lost and written again";
const SURVIVED: &str = "a copy was destroyed and no failure was allowed";

/// What a run of many seeds must have seen, besides each fault.
pub fn events() -> impl Iterator<Item = String> {
    let own = [SPECULATED, ABANDONED, LONG_RECORD, RANGE_READ, FROM_DISK, JOINED, RERUN, SURVIVED];
    own.into_iter().chain(RECOVERIES).map(String::from)
}

#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    log: Vec<String>,
    pub counts: Counts,
    pub trace: u64,
}

struct Executor {
    manager: PageManager,
    death: Notify,
}

pub struct Job {
    pub cluster: Rc<Cluster>,
    app: App,
    replicas: usize,
    executors: RefCell<Vec<Rc<Executor>>>,
    rng: RefCell<Rng>,
    counts: RefCell<Counts>,
    long_records: bool,
    /// The only worker that may lose data. With none, any may.
    pub victim: Option<usize>,
    pub spare_host: Cell<usize>,
    /// If the application knows only the service's name, whether that has IPv6 addresses too.
    service: Option<bool>,
    /// Workers that the name leaves out.
    pub unlisted: RefCell<BTreeSet<usize>>,
    /// Workers that have a fault now.
    pub faulty: RefCell<BTreeSet<usize>>,
    /// Workers that may have lost data.
    pub harmed: RefCell<BTreeSet<usize>>,
    /// Workers that have had a disk fault.
    pub sickened: RefCell<BTreeSet<usize>>,
    /// Workers that stay away until the job has ended.
    pub dead: RefCell<BTreeSet<usize>>,
    pub master_troubled: Cell<bool>,
}

pub fn run(seed: u64) -> Run {
    let mut rng = Rng::with_seed(seed);
    let (workers, disks, tick) = (rng.usize(3..=5), rng.usize(1..=2), Duration::from_millis(rng.u64(10..=30)));
    let mut plan = Plan { seed, spare_hosts: 1, disks, tick, ..Plan::workers(workers) };
    plan.settings.flush_after = Duration::from_millis([100, 100, 500, 30_000][rng.usize(..4)]);
    simulate(plan, async move |cluster| {
        let replicas = [1, 2, 2, 2, 2, 2, 2, 3][rng.usize(..8)];
        let settings = [("replicas", &*replicas.to_string()), ("fallback", "false")];
        let service = (rng.u8(..3) == 0).then(|| rng.bool());
        let app = match service {
            Some(dual) => {
                cluster.publish(1..workers, dual);
                cluster.app_of_service(&settings).await
            }
            None => cluster.app(&settings).await,
        };
        let (counts, faulty, harmed, sickened, dead, master_troubled) = Default::default();
        let job = Job {
            executors: RefCell::new((0..rng.usize(2..=3)).map(|index| start_executor(&app, index)).collect()),
            victim: (rng.u8(..3) > 0).then(|| rng.usize(..workers)),
            long_records: rng.u8(..25) == 0,
            spare_host: Cell::new(workers),
            unlisted: RefCell::default(),
            service,
            rng: RefCell::new(rng),
            cluster,
            app,
            replicas,
            counts,
            faulty,
            harmed,
            sickened,
            dead,
            master_troubled,
        };
        job.run().await;
        job.cluster.wire.sprung().into_iter().for_each(|harm| job.count(format!("{:?}", Fault::of(harm))));
        RECOVERIES.into_iter().filter(|line| !log::lines(line).is_empty()).for_each(|line| job.count(line));
        Run { log: log::lines(""), counts: job.counts.take(), trace: job.cluster.wire.trace() }
    })
}

fn start_executor(app: &App, index: usize) -> Rc<Executor> {
    Rc::new(Executor { manager: app.new_executor(index), death: Notify::new() })
}

impl Job {
    pub fn pick(&self, below: usize) -> usize {
        self.rng.borrow_mut().usize(..below)
    }

    pub fn one_in(&self, chances: usize) -> bool {
        self.pick(chances) == 0
    }

    pub fn time(&self, below_ms: usize) -> Duration {
        Duration::from_millis(self.pick(below_ms) as u64)
    }

    pub fn count(&self, event: impl Into<String>) {
        *self.counts.borrow_mut().entry(event.into()).or_default() += 1;
    }

    pub fn executors(&self) -> usize {
        self.executors.borrow().len()
    }

    /// Has the service's name follow the workers. Returns whether the application uses it.
    pub fn publish(&self) -> bool {
        let listed = self.cluster.workers().filter(|worker| !self.unlisted.borrow().contains(worker));
        self.service.map(|dual| self.cluster.publish(listed.map(|worker| self.cluster.host(worker)), dual)).is_some()
    }

    /// Replaces an executor. Returns whether it was running a task.
    pub fn kill_executor(&self) -> bool {
        let index = self.pick(self.executors());
        let dead = std::mem::replace(&mut self.executors.borrow_mut()[index], start_executor(&self.app, index));
        dead.death.notify_waiters();
        Rc::strong_count(&dead) > 1
    }

    async fn run(&self) {
        let partitions = 1 + self.pick(if self.one_in(8) { 400 } else { 12 }) as u32;
        let layout = if self.one_in(2) { Layout::Rows { fields: 3 } } else { Layout::Records };
        let spec =
            ShuffleSpec { layout, declared: self.one_in(3), ..self.app.spec(1 + self.pick(6) as u32, partitions) };
        let shuffle = self.app.register(spec).await.unwrap().unwrap();
        self.publish();

        let (written, read) = (Notify::new(), Cell::new(true));
        let maps = async {
            self.run_maps(&shuffle).await;
            written.notify_one();
        };
        let reads = async {
            written.notified().await;
            join(async { read.set(self.run_reads(&shuffle).await) }, self.run_faults(Kind::Fetch)).await;
        };
        tokio::join!(biased; maps, self.run_faults(Kind::Push), reads);
        self.cluster.wire.disarm();
        if !self.may_have_lost_data() && !self.harmed.borrow().is_empty() {
            self.count(SURVIVED);
        }
        if read.get() {
            let again = self.task(async |executor| shuffle.read(executor).await).await;
            read.set(again.is_ok());
        }
        if !read.get() {
            log::note("RERUN");
            self.count(RERUN);
            self.run_maps(&shuffle).await;
            assert!(self.run_reads(&shuffle).await, "the maps ran again, and their output is lost too");
        }
        if self.service.is_some() && self.cluster.stats(0).pushes > 0 {
            self.count(JOINED);
        }
        if self.cluster.workers().any(|worker| self.cluster.stats(worker).fetched_from_disk > 0) {
            self.count(FROM_DISK);
        }
        self.clean_up(&shuffle).await;
    }

    async fn run_faults(&self, busy: Kind) {
        let inject = async |_| {
            sleep(self.time(STAGE)).await;
            faults::inject(self, busy).await;
        };
        join_all((0..self.pick(5)).map(inject)).await;
    }

    async fn clean_up(&self, shuffle: &Shuffle) {
        for worker in self.dead.take() {
            self.cluster.start(worker).await;
        }
        if self.service.is_some() {
            // Until the name is next resolved, a worker that has just moved is left to its lease.
            sleep(Duration::from_millis(2500)).await;
        }
        if self.one_in(2) {
            self.app.driver.stop().await;
            self.cluster.assert_empty_within(Duration::from_secs(5)).await;
        } else {
            // A connection that lost a message holds up the release until the master notices its silence.
            self.app.driver.unregister_shuffle(shuffle.spec.id);
            self.cluster.assert_empty_within(Duration::from_secs(15)).await;
        }
    }

    /// Whether as many workers were harmed as some placement had copies, by the master's own account.
    fn may_have_lost_data(&self) -> bool {
        let said = |copies| !log::lines(&format!("only {copies} of {} copies", self.replicas)).is_empty();
        self.harmed.borrow().len() >= (1..self.replicas).find(|&copies| said(copies)).unwrap_or(self.replicas)
    }

    /// Runs a task on some executor until it succeeds or finds data lost.
    async fn task<T>(&self, task: impl AsyncFn(&PageManager) -> Result<T>) -> Result<T> {
        loop {
            let executor = self.executors.borrow()[self.pick(self.executors())].clone();
            let result = tokio::select! {
                biased;
                () = executor.death.notified() => continue,
                result = task(&executor.manager) => result,
            };
            let Err(error) = &result else { return result };
            log::note(format!("FAILED {error}"));
            match error.kind() {
                ErrorKind::Lost if self.may_have_lost_data() => return result,
                ErrorKind::Unavailable if self.master_troubled.get() && error.to_string().contains("Faro master") => {}
                kind => panic!("no fault accounts for {kind:?}: {error}"),
            }
        }
    }

    /// The first attempt of a map to finish wins. The other still runs to its end.
    async fn run_maps(&self, shuffle: &Shuffle) {
        let run_map = async |map| {
            let won = Cell::new(false);
            let run_attempt = async |_| {
                let finished = self.task(async |executor| self.attempt(shuffle, executor, map).await).await.unwrap();
                if won.replace(true) { self.count(SPECULATED) } else { shuffle.commit(finished) }
            };
            join_all((0..if self.one_in(4) { 2 } else { 1 }).map(run_attempt)).await;
        };
        join_all((0..shuffle.spec.maps).map(run_map)).await;
    }

    async fn attempt(&self, shuffle: &Shuffle, executor: &PageManager, map: u32) -> Result<Finished> {
        loop {
            let mut attempt = shuffle.attempt(executor, map);
            for _ in 0..self.pick(5) {
                sleep(self.time(STAGE / 2)).await;
                attempt.add(self.pick(40), self.pick(if self.one_in(10) { 3000 } else { 80 })).await?;
                if self.long_records && self.one_in(6) {
                    self.count(LONG_RECORD);
                    attempt.add(1, MAX_PIECE + 1 + self.pick(MAX_PIECE * 3 / 2)).await?;
                }
                if !self.one_in(4) {
                    attempt.writer.spill().await?;
                }
            }
            if !self.one_in(8) {
                return attempt.finish().await;
            }
            // Its last batches are on their way, or even stored, when it is dropped.
            tokio::time::timeout(self.time(100), attempt.finish()).await.ok().transpose()?;
            self.count(ABANDONED);
        }
    }

    /// Returns whether nothing was lost.
    async fn run_reads(&self, shuffle: &Shuffle) -> bool {
        let ShuffleSpec { maps, partitions, .. } = shuffle.spec;
        let read = async |_| {
            sleep(self.time(STAGE)).await;
            let (partitions, some_maps) = (self.range(partitions), self.range(maps));
            let outcome = self.task(async |executor| {
                let mut reading = shuffle.reading(executor, partitions.clone(), some_maps.clone());
                reading.step().await?;
                sleep(self.time(STAGE / 4)).await;
                reading.finish().await
            });
            let outcome = outcome.await;
            if outcome.as_ref().is_ok_and(|&records| records > 0) && some_maps != (0..maps) {
                self.count(RANGE_READ);
            }
            outcome.is_ok()
        };
        !join_all((0..8).map(read)).await.contains(&false)
    }

    fn range(&self, len: u32) -> Range<u32> {
        let start = self.pick(len as usize) as u32;
        if self.one_in(2) { 0..len } else { start..start + 1 + self.pick((len - start) as usize) as u32 }
    }
}
