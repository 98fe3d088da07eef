//! What the master knows of each worker, and which of them may take data now.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use faro_format::{BootId, WorkerId};
use faro_net::message::Failure;
use faro_net::{Address, NetError};
use tokio::time::Instant;

/// How long a worker that failed a task gets no new data. It doubles while the worker keeps failing.
const FIRST_SHUN: Duration = Duration::from_secs(10);
const LONGEST_SHUN: Duration = Duration::from_secs(600);

/// One run of one worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub worker: WorkerId,
    pub boot: BootId,
}

/// The master can reach a worker that tasks cannot, and a full worker still answers, so tasks' reports count too.
struct Shun {
    boot: BootId,
    reported: Instant,
    until: Instant,
    length: Duration,
    failure: Failure,
}

pub struct Roster {
    /// The outcome of the latest contact with each address, if there was one.
    contacts: BTreeMap<Address, Option<Result<Run, NetError>>>,
    last_seen_at: BTreeMap<WorkerId, Address>,
    shuns: BTreeMap<WorkerId, Shun>,
    moves: u64,
    moved: BTreeSet<WorkerId>,
    /// When the last worker that answered stopped answering.
    dark_since: Option<Instant>,
}

impl Roster {
    pub fn new(addresses: &[Address]) -> Self {
        Self {
            contacts: addresses.iter().map(|address| (address.clone(), None)).collect(),
            last_seen_at: BTreeMap::new(),
            shuns: BTreeMap::new(),
            moves: 0,
            moved: BTreeSet::new(),
            dark_since: None,
        }
    }

    /// Records a contact. Returns the outcome before it.
    pub fn contacted(
        &mut self,
        address: &Address,
        outcome: Result<Run, NetError>,
        now: Instant,
    ) -> Option<Result<Run, NetError>> {
        if let Ok(run) = &outcome {
            let former = self.last_seen_at.insert(run.worker, address.clone());
            if former.is_some_and(|former| former != *address) {
                self.moves += 1;
                self.moved.insert(run.worker);
            }
            self.dark_since = None;
        }
        let before = self.contacts.insert(address.clone(), Some(outcome)).flatten();
        if matches!(before, Some(Ok(_))) && self.answering().next().is_none() {
            self.dark_since = Some(now);
        }
        before
    }

    /// Records that `run` failed a task.
    pub fn blame(&mut self, run: Run, failure: &Failure, now: Instant) {
        let (length, until) = match self.shuns.get(&run.worker).filter(|shun| shun.boot == run.boot) {
            Some(shun) if now < shun.until => (shun.length, shun.until),
            Some(shun) if now < shun.until + shun.length => {
                let length = (shun.length * 2).min(LONGEST_SHUN);
                (length, now + length)
            }
            _ => (FIRST_SHUN, now + FIRST_SHUN),
        };
        self.shuns.insert(run.worker, Shun { boot: run.boot, reported: now, until, length, failure: failure.clone() });
    }

    /// The workers that may take data, in the ring from which replicas are cut: it deals the hosts in turn, and is
    /// the same in every application, so that few pairs of workers ever share data.
    pub fn ring(&self, now: Instant) -> Vec<(Run, &str)> {
        self.ring_of(|run| self.shun(run, now).is_none())
    }

    /// The ring for a new shuffle. One task that was cut off must not cost all others a copy, so if the ring is short
    /// of `replicas`, it also has the workers that answer the master and have refused nothing themselves.
    pub fn hopeful_ring(&self, replicas: usize, now: Instant) -> Vec<(Run, &str)> {
        Some(self.ring(now))
            .filter(|ring| ring.len() >= replicas)
            .unwrap_or_else(|| self.ring_of(|run| self.shun(run, now).is_none_or(|shun| !shun.failure.refused)))
    }

    fn ring_of(&self, usable: impl Fn(Run) -> bool) -> Vec<(Run, &str)> {
        let mut seen = BTreeSet::new();
        let mut on_host = BTreeMap::<&str, u32>::new();
        let mut ring = Vec::new();
        for (address, run) in self.answering() {
            if usable(run) && seen.insert(run.worker) {
                let rank = on_host.entry(address.host()).and_modify(|rank| *rank += 1).or_default();
                ring.push((*rank, run, address.host()));
            }
        }
        ring.sort_by_key(|&(rank, ..)| rank);
        ring.into_iter().map(|(_, run, host)| (run, host)).collect()
    }

    /// For when every worker is shunned: the one that answers and was blamed longest ago.
    pub fn last_resort(&self) -> Option<Run> {
        self.answering().map(|(_, run)| run).min_by_key(|run| self.shuns.get(&run.worker).map(|shun| shun.reported))
    }

    /// Where a worker that has answered before was last seen.
    pub fn address(&self, worker: WorkerId) -> &Address {
        &self.last_seen_at[&worker]
    }

    /// Whether a new worker has taken this one's address, as after its directories were wiped. If a known one has moved
    /// there, workers are trading addresses, and this one may yet return at another.
    pub fn is_replaced(&self, worker: WorkerId) -> bool {
        let successor = |run: &Run| run.worker != worker && !self.moved.contains(&run.worker);
        matches!(&self.contacts[self.address(worker)], Some(Ok(run)) if successor(run))
    }

    /// How often a worker has turned up at another address.
    pub fn moves(&self) -> u64 {
        self.moves
    }

    pub fn all_contacted(&self) -> bool {
        self.contacts.values().all(Option::is_some)
    }

    /// Since when no worker answers, if one ever did.
    pub fn dark_since(&self) -> Option<Instant> {
        self.dark_since
    }

    /// A worker that answered and will not work with this application. No waiting or fallback mends that.
    pub fn rejection(&self) -> Option<String> {
        self.contacts.iter().find_map(|(address, contact)| match contact {
            Some(Err(error)) if error.is_rejection() => Some(format!("worker {address}: {error}")),
            _ => None,
        })
    }

    /// Why workers take no data, for a message.
    pub fn troubles(&self, now: Instant) -> String {
        const SHOWN: usize = 5;
        let mut troubles: Vec<String> = (self.contacts.iter())
            .filter_map(|(address, contact)| match contact {
                None => Some(format!("worker {address}: no answer yet")),
                Some(Err(error)) => Some(format!("worker {address}: {error}")),
                Some(Ok(run)) => match self.shun(*run, now) {
                    Some(shun) => Some(format!("worker {address}: {}", shun.failure.cause)),
                    None => Some(self.address(run.worker))
                        .filter(|&other| other != address)
                        .map(|other| format!("{address} and {other} are one worker")),
                },
            })
            .collect();
        if troubles.len() > SHOWN {
            let more = troubles.split_off(SHOWN).len();
            troubles.push(format!("and {more} more"));
        }
        troubles.join("; ")
    }

    fn answering(&self) -> impl Iterator<Item = (&Address, Run)> {
        self.contacts.iter().filter_map(|(address, contact)| Some((address, *contact.as_ref()?.as_ref().ok()?)))
    }

    fn shun(&self, run: Run, now: Instant) -> Option<&Shun> {
        self.shuns.get(&run.worker).filter(|shun| shun.boot == run.boot && now < shun.until)
    }
}
