//! Applications and their shuffles, summed over the workers that list them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use faro_net::status::{AppStatus, ReplicaStatus, ShuffleStatus};
use serde::Serialize;

use super::{Partitions, Rates, Report};

/// One application.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Application {
    /// Faro's id for it.
    pub id: String,
    /// The engine's id for it. This, `name` and `user` are empty until its master has greeted a worker.
    pub engine_id: String,
    /// Its name.
    pub name: String,
    /// Who runs it.
    pub user: String,
    /// Its tenant, or empty without credentials.
    pub tenant: String,
    /// What it holds, in memory and on disk.
    pub held_bytes: u64,
    /// Data taken from it.
    pub pushed_bytes: u64,
    /// Data served to it.
    pub fetched_bytes: u64,
    /// Its throughput, on the workers that have listed it twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rates: Option<Rates>,
    /// How long ago any worker last heard from it.
    pub quiet_ms: u64,
    /// How many workers list it.
    pub worker_count: usize,
    /// Those workers, with the one that holds the most first.
    pub workers: Vec<Holder>,
    /// How many of its shuffles have data, at least.
    pub shuffle_count: u64,
    /// Those that are listed, largest first.
    pub shuffles: Vec<Shuffle>,
}

/// A worker's part of an application.
#[derive(Clone, Debug, Serialize)]
pub struct Holder {
    /// The worker's address.
    pub address: String,
    /// What it holds of the application.
    pub held_bytes: u64,
}

/// One shuffle.
#[derive(Clone, Debug, Serialize)]
pub struct Shuffle {
    /// The id under which it is stored.
    pub stored_as: u64,
    /// The engine's id for it, if a worker knows.
    pub label: Option<u64>,
    /// What it holds, in memory and on disk.
    pub held_bytes: u64,
    /// Data served of it.
    pub fetched_bytes: u64,
    /// How many workers list it.
    pub worker_count: usize,
    /// The sizes of its partitions, if the query named it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<Partitions>,
}

type Part<'a> = (&'a Report<'a>, &'a AppStatus);

pub(super) fn merge<'a>(reports: &'a [Report<'a>]) -> Vec<Application> {
    let mut parts = BTreeMap::<&str, Vec<Part>>::new();
    for report in reports {
        for app in report.answer.iter().flat_map(|status| &status.apps) {
            parts.entry(&app.id).or_default().push((report, app));
        }
    }
    let mut applications: Vec<_> = parts.into_iter().map(|(id, parts)| Application::new(id, &parts)).collect();
    applications.sort_by_key(|application| Reverse(application.held_bytes));
    applications
}

impl Application {
    fn new(id: &str, parts: &[Part]) -> Self {
        let apps = || parts.iter().map(|&(_, app)| app);
        let info = apps().find_map(|app| app.info.clone()).unwrap_or_default();
        let holder = |(report, app): &Part| Holder { address: report.address.to_string(), held_bytes: app.held_bytes };
        let mut workers: Vec<_> = parts.iter().map(holder).collect();
        workers.sort_by_key(|holder| Reverse(holder.held_bytes));

        let mut by_id = BTreeMap::<u64, Vec<&ShuffleStatus>>::new();
        for shuffle in apps().flat_map(|app| &app.shuffles) {
            by_id.entry(shuffle.stored_as).or_default().push(shuffle);
        }
        let mut shuffles: Vec<_> = by_id.into_iter().map(|(id, parts)| Shuffle::new(id, &parts)).collect();
        shuffles.sort_by_key(|shuffle| Reverse(shuffle.held_bytes));

        let mut rates = None;
        parts.iter().for_each(|part| Rates::add(&mut rates, rates_of(part)));
        Self {
            id: id.to_owned(),
            engine_id: info.id,
            name: info.name,
            user: info.user,
            tenant: apps().map(|app| &app.tenant).find(|tenant| !tenant.is_empty()).cloned().unwrap_or_default(),
            held_bytes: apps().map(|app| app.held_bytes).sum(),
            pushed_bytes: apps().map(|app| app.pushed_bytes).sum(),
            fetched_bytes: apps().map(|app| app.fetched_bytes).sum(),
            rates,
            quiet_ms: apps().map(|app| app.quiet_ms).min().unwrap_or_default(),
            worker_count: workers.len(),
            workers,
            shuffle_count: apps().map(|app| app.shuffle_count).fold(shuffles.len() as u64, u64::max),
            shuffles,
        }
    }
}

fn rates_of((report, app): &Part) -> Option<Rates> {
    let counts = |app: &AppStatus| (app.pushed_bytes, app.fetched_bytes);
    let (earlier, elapsed_ms) = report.interval()?;
    let earlier = earlier.apps.iter().find(|earlier| earlier.id == app.id)?;
    Some(Rates::between(counts(earlier), counts(app), elapsed_ms))
}

impl Shuffle {
    fn new(stored_as: u64, parts: &[&ShuffleStatus]) -> Self {
        let replicas: Vec<&ReplicaStatus> = parts.iter().flat_map(|part| &part.replicas).collect();
        Self {
            stored_as,
            label: parts.iter().find_map(|part| part.label),
            held_bytes: parts.iter().map(|part| part.held_bytes).sum(),
            fetched_bytes: parts.iter().map(|part| part.fetched_bytes).sum(),
            worker_count: parts.len(),
            partitions: Partitions::new(&replicas),
        }
    }
}
