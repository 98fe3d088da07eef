//! The faults of a seeded job. Each is counted only if it met something: data, a request or a disk operation.
//!
//! A worker has one fault at a time. Outages that heal are short enough that two in a row fit the wait for a worker,
//! so only the faults that destroy data can excuse a lost read.

use std::time::Duration;

use faro_cluster_tests::{Harm, Kind, Node, Trap, log};
use faro_worker::Fault as DiskFault;
use tokio::time::sleep;

use super::job::Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Crash,
    PowerCut,
    DisksReplaced,
    DeathForGood,
    Rot,
    Restart,
    RestartElsewhere,
    LeaveAndJoin,
    Freeze,
    CutOff,
    Delay,
    Disk(DiskFault),
    ExecutorToWorkerStalled,
    WorkerToExecutorStalled,
    ExecutorAndWorkerParted,
    DriverAndWorkerParted,
    ExecutorAndDriverParted,
    LostReply,
    FlippedRequest,
    FlippedReply,
    ExecutorDeath,
}

use Fault::*;

pub const ALL: [Fault; 24] = [
    Crash,
    PowerCut,
    DisksReplaced,
    DeathForGood,
    Rot,
    Restart,
    RestartElsewhere,
    LeaveAndJoin,
    Freeze,
    CutOff,
    Delay,
    Disk(DiskFault::Full),
    Disk(DiskFault::WriteErrors),
    Disk(DiskFault::Errors),
    Disk(DiskFault::Hang),
    ExecutorToWorkerStalled,
    WorkerToExecutorStalled,
    ExecutorAndWorkerParted,
    DriverAndWorkerParted,
    ExecutorAndDriverParted,
    LostReply,
    FlippedRequest,
    FlippedReply,
    ExecutorDeath,
];

impl Fault {
    /// Whether it may destroy the copies on its worker.
    fn destroys(self) -> bool {
        matches!(self, Crash | PowerCut | DisksReplaced | DeathForGood | Rot)
    }

    /// The fault of a trap that has sprung.
    pub fn of(harm: Harm) -> Self {
        match harm {
            Harm::FlipRequest(_) => FlippedRequest,
            Harm::FlipReply(_) => FlippedReply,
            _ => LostReply,
        }
    }
}

/// Injects one random fault into a stage that mostly sends `busy`, and returns once it has healed.
pub async fn inject(job: &Job, busy: Kind) {
    let destructive = if job.victim.is_some() { 6 } else { 2 };
    let fault = ALL[job.pick(if job.one_in(destructive) { 5 } else { ALL.len() })];
    let worker = job.victim.filter(|_| fault.destroys()).unwrap_or_else(|| job.pick(job.cluster.workers().len()));
    let span = job.time(if job.one_in(2) { 1500 } else { 9000 });
    let is_last = fault == DeathForGood && job.dead.borrow().len() + 2 >= job.cluster.workers().len();
    if is_last || !job.faulty.borrow_mut().insert(worker) {
        return;
    }
    log::note(format!("FAULT {fault:?}, worker {worker} on host{}, for {span:?}", job.cluster.host(worker)));
    if fault.destroys() {
        job.harmed.borrow_mut().insert(worker);
    }
    let met = match fault {
        Crash | PowerCut | DisksReplaced | DeathForGood | Restart | RestartElsewhere => {
            end_process(job, fault, worker, span / 3).await
        }
        LeaveAndJoin => leave_and_join(job, worker, span).await,
        Rot => job.cluster.disks(worker).iter().any(|disk| disk.flip(job.pick(1 << 30) as u64)),
        Disk(fault) => sicken_disks(job, fault, worker, span).await,
        Freeze | CutOff | Delay => trouble_link(job, fault, worker, span).await,
        LostReply | FlippedRequest | FlippedReply => {
            set_traps(job, fault, busy);
            false
        }
        ExecutorDeath => job.kill_executor(),
        _ => stall(job, fault, worker, span).await,
    };
    if met {
        job.count(format!("{fault:?}"));
    }
    if fault != DeathForGood {
        job.faulty.borrow_mut().remove(&worker);
    }
}

async fn end_process(job: &Job, fault: Fault, worker: usize, span: Duration) -> bool {
    let cluster = &job.cluster;
    let mut met = cluster.held(worker) > 0;
    if fault == DeathForGood {
        job.dead.borrow_mut().insert(worker);
    }
    if fault.destroys() {
        cluster.kill(worker).await;
    } else if let Err(error) = cluster.stop(worker).await {
        assert!(job.sickened.borrow().contains(&worker), "healthy disks take everything, but {error}");
        job.harmed.borrow_mut().insert(worker);
    }
    match fault {
        DeathForGood => return met,
        DisksReplaced => cluster.replace_disks(worker),
        PowerCut => {
            let before = cluster.held(worker);
            cluster.disks(worker).iter().for_each(|disk| disk.crash(|unsynced| job.pick(unsynced + 1)));
            met = cluster.held(worker) < before;
        }
        _ => {}
    }
    sleep(span).await;
    let host = cluster.host(worker);
    cluster.start_on(worker, if fault == RestartElsewhere { job.spare_host.replace(host) } else { host }).await;
    job.publish();
    met
}

async fn leave_and_join(job: &Job, worker: usize, span: Duration) -> bool {
    job.unlisted.borrow_mut().insert(worker);
    job.publish();
    sleep(span).await;
    job.unlisted.borrow_mut().remove(&worker);
    job.publish() && span > Duration::from_secs(2) && job.cluster.held(worker) > 0
}

async fn sicken_disks(job: &Job, fault: DiskFault, worker: usize, span: Duration) -> bool {
    job.sickened.borrow_mut().insert(worker);
    let mut disks = job.cluster.disks(worker);
    disks.truncate(1 + job.pick(disks.len()));
    let hits = || disks.iter().map(|disk| disk.hits()).sum::<u64>();
    let before = hits();
    disks.iter().for_each(|disk| disk.set_fault(Some(fault)));
    sleep(span).await;
    disks.iter().for_each(|disk| disk.set_fault(None));
    hits() > before
}

async fn trouble_link(job: &Job, fault: Fault, worker: usize, span: Duration) -> bool {
    let (cluster, node) = (&job.cluster, Node::Host(job.cluster.host(worker)));
    let before = cluster.wire.requests_to(node);
    match fault {
        Freeze => cluster.freeze(worker),
        CutOff => cluster.cut_off(worker),
        _ => cluster.delay(worker, Some(Duration::from_secs(2))).await,
    }
    sleep(span).await;
    match fault {
        Freeze => cluster.thaw(worker),
        CutOff => cluster.rejoin(worker),
        _ => cluster.delay(worker, None).await,
    }
    cluster.wire.requests_to(node) > before
}

async fn stall(job: &Job, fault: Fault, worker: usize, span: Duration) -> bool {
    let (executor, host) = (Node::Executor(job.pick(job.executors())), Node::Host(job.cluster.host(worker)));
    let both_ways = |a, b| vec![(a, b), (b, a)];
    let directions = match fault {
        ExecutorToWorkerStalled => vec![(executor, host)],
        WorkerToExecutorStalled => vec![(host, executor)],
        ExecutorAndWorkerParted => both_ways(executor, host),
        DriverAndWorkerParted => both_ways(Node::Driver, host),
        _ => {
            job.master_troubled.set(true);
            both_ways(executor, Node::Driver)
        }
    };
    let stalls: Vec<_> = directions.into_iter().map(|(from, to)| job.cluster.wire.stall(from, to)).collect();
    sleep(span).await;
    stalls.iter().any(|stall| stall.was_hit())
}

/// Traps are counted when the job ends, by those that sprang.
fn set_traps(job: &Job, fault: Fault, busy: Kind) {
    for _ in 0..=job.pick(3) {
        let on = [busy, busy, busy, Kind::Hello, Kind::Renew, Kind::Locate][job.pick(6)];
        let to = (on == Kind::Locate).then_some(Node::Driver);
        let at = job.pick(if job.one_in(3) { 24 } else { 1 << 24 });
        let harm = match fault {
            FlippedRequest => Harm::FlipRequest(at),
            FlippedReply => Harm::FlipReply(at),
            _ => Harm::LoseReply,
        };
        log::note(format!("TRAP {harm:?} on {on:?}"));
        job.master_troubled.set(job.master_troubled.get() || to.is_some());
        job.cluster.wire.arm(Trap { on, to, harm });
    }
}
