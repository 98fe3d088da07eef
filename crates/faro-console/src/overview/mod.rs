//! Merges what workers say of themselves into one picture of a cluster, for the console and for `faro status`.
//!
//! Sizes count every copy, since every copy takes room; only [`Partitions`] counts data once. Workers list only their
//! largest entries, so a sum over entries is a lower bound. Names are users' text: see [`faro_net::printable`].

mod applications;
mod partitions;
mod workers;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use faro_net::message::Reply;
use faro_net::status::WorkerStatus;
use faro_net::{Address, NetError};
use serde::Serialize;

pub use applications::{Application, Holder, Shuffle};
pub use partitions::{Column, Partition, Partitions};
pub use workers::{Disk, Holding, State, Status, Worker};

/// A cluster at one moment.
#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    /// The sums over the workers that answered.
    pub totals: Totals,
    /// Each worker once, in the order given.
    pub workers: Vec<Worker>,
    /// The applications, largest first.
    pub applications: Vec<Application>,
    /// The tenants, largest first.
    pub tenants: Vec<Tenant>,
}

/// Sums over workers.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    /// How many workers there are.
    pub workers: usize,
    /// How many of them answered.
    pub answering: usize,
    /// Their memory settings.
    pub memory_limit: u64,
    /// How much of that is in use.
    pub memory_used: u64,
    /// The size of their files.
    pub disk_used: u64,
    /// How much more they may store.
    pub disk_free: u64,
    /// Pushes that are waiting for memory.
    pub waiting_pushes: u64,
    /// Their throughput, if any has answered twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rates: Option<Rates>,
}

/// Bytes a second, between a worker's last two answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Rates {
    /// Taken.
    pub push: u64,
    /// Served.
    pub fetch: u64,
}

/// What one tenant holds.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tenant {
    /// Its name.
    pub name: String,
    /// What it holds on all workers.
    pub held_bytes: u64,
    /// The most that it holds on any one, which is what its quota limits.
    pub most_on_a_worker: u64,
    /// The most that it may hold on one.
    pub quota: Option<u64>,
    /// When the first of its credentials expires, in seconds since 1970.
    pub expires: Option<i64>,
}

/// What is known of the worker at one address.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    /// Where it was asked.
    pub address: &'a Address,
    /// Its answer, or why there is none.
    pub answer: Result<&'a WorkerStatus, &'a str>,
    /// Its answer to the same question before, from which rates are taken.
    pub earlier: Option<&'a WorkerStatus>,
}

impl Overview {
    /// Merges the replies that [`faro_net::survey`] got to a status query.
    pub fn of(replies: Vec<(Address, Result<Reply, NetError>)>) -> Self {
        let answers: Vec<_> = replies.into_iter().map(|(address, reply)| (address, answer(reply))).collect();
        Self::merge(answers.iter().map(|(address, answer)| Report {
            address,
            answer: answer.as_ref().map_err(String::as_str),
            earlier: None,
        }))
    }

    /// Merges `reports`. A worker that answers at several addresses counts once, under the first.
    pub fn merge<'a>(reports: impl IntoIterator<Item = Report<'a>>) -> Self {
        let mut seen = HashSet::new();
        let is_new = |report: &Report<'a>| report.answer.map_or(true, |status| seen.insert(status.id.as_str()));
        let reports: Vec<_> = reports.into_iter().filter(is_new).collect();
        let workers: Vec<_> = reports.iter().map(Worker::new).collect();
        Self {
            totals: Totals::new(&workers),
            workers,
            applications: applications::merge(&reports),
            tenants: tenants(&reports),
        }
    }
}

impl<'a> Report<'a> {
    /// The earlier answer and the milliseconds since it, if both are of one run of one worker.
    fn interval(&self) -> Option<(&'a WorkerStatus, u64)> {
        let (now, earlier) = (self.answer.ok()?, self.earlier?);
        let elapsed = now.uptime_ms.saturating_sub(earlier.uptime_ms);
        (now.id == earlier.id && elapsed > 0).then_some((earlier, elapsed))
    }
}

impl Totals {
    fn new(workers: &[Worker]) -> Self {
        let mut totals = Self { workers: workers.len(), ..Self::default() };
        for status in workers.iter().filter_map(|worker| worker.status.as_ref()) {
            totals.answering += 1;
            totals.memory_limit += status.memory_limit;
            totals.memory_used += status.memory_used;
            totals.disk_used += status.disk_used;
            totals.disk_free = totals.disk_free.saturating_add(status.disk_free);
            totals.waiting_pushes += status.waiting_pushes;
            Rates::add(&mut totals.rates, status.rates);
        }
        totals
    }
}

impl Rates {
    /// From two readings of the (pushed, fetched) counts, `elapsed_ms` apart.
    fn between(earlier: (u64, u64), now: (u64, u64), elapsed_ms: u64) -> Self {
        let rate = |earlier: u64, now: u64| now.saturating_sub(earlier).saturating_mul(1000) / elapsed_ms;
        Self { push: rate(earlier.0, now.0), fetch: rate(earlier.1, now.1) }
    }

    fn add(sum: &mut Option<Self>, more: Option<Self>) {
        if let Some(more) = more {
            let sum = sum.get_or_insert_default();
            sum.push += more.push;
            sum.fetch += more.fetch;
        }
    }
}

fn tenants(reports: &[Report]) -> Vec<Tenant> {
    let mut tenants = BTreeMap::<&str, Tenant>::new();
    for held in reports.iter().flat_map(|report| report.answer).flat_map(|status| &status.tenants) {
        let tenant =
            tenants.entry(&held.name).or_insert_with(|| Tenant { name: held.name.clone(), ..Tenant::default() });
        tenant.held_bytes += held.held_bytes;
        tenant.most_on_a_worker = tenant.most_on_a_worker.max(held.held_bytes);
        tenant.quota = tenant.quota.into_iter().chain(held.quota).min();
        tenant.expires = tenant.expires.into_iter().chain(held.expires).min();
    }
    let mut tenants: Vec<_> = tenants.into_values().collect();
    tenants.sort_by_key(|tenant| Reverse(tenant.held_bytes));
    tenants
}

/// A worker's status out of its reply, or why there is none.
pub fn answer(reply: Result<Reply, NetError>) -> Result<WorkerStatus, String> {
    match reply {
        Ok(Reply::Status(status)) => Ok(*status),
        Ok(_) => Err(NetError::unexpected_reply().to_string()),
        Err(error) => Err(error.to_string()),
    }
}
