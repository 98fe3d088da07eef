//! What the store tells those who watch it.
//!
//! A report reads running totals and rankings, so it takes time by its own length and not by what the store holds.
//! With the limits here and names clipped, the longest is about half of what a frame's header may be.

use std::cmp::Reverse;

use faro_format::AppId;
use faro_net::message::Load;
use faro_net::status::{AppStatus, ReplicaStatus, ShuffleStatus, StatusQuery, TenantStatus};
use tokio::time::Instant;

use super::backlog::Form;
use super::files::DiskRecord;
use super::ledger::{self, App};
use super::partitions::{self, Part};
use super::{State, Store};
use crate::guest::{clip, parse_app};
use crate::segment::ReplicaId;
use crate::{DiskStats, Stats};

const MAX_APPS: usize = 200;
const MAX_TENANTS: usize = 200;

/// These are for a whole report, and its applications share them evenly.
const MAX_SHUFFLES: usize = 2000;
const MAX_REPLICAS: usize = 1000;
const MAX_PARTITIONS: usize = 8000;

/// Who holds what.
pub struct Holdings {
    pub app_count: u64,
    pub apps: Vec<AppStatus>,
    pub tenants: Vec<TenantStatus>,
}

impl Store {
    /// The counts, and the state now.
    pub fn stats(&self) -> Stats {
        let state = self.state.lock();
        let disk =
            |it: &DiskRecord| DiskStats { name: it.name.clone(), state: it.state, used: it.used, free: it.free() };
        Stats {
            applications: (state.ledger.apps.len() - state.ledger.stopped) as u64,
            held_bytes: state.ledger.usage.held,
            index_bytes: state.ledger.usage.index,
            waiting_pushes: self.pool.waiting() as u64,
            memory_used: self.pool.used() as u64,
            unflushed_bytes: state.backlog.bytes(),
            drain_left: state.drain.map(|deadline| deadline - Instant::now()),
            disks: state.disks.iter().map(disk).collect(),
            ..state.stats.clone()
        }
    }

    /// How much more it can take.
    pub fn load(&self) -> Load {
        let state = self.state.lock();
        let free = state.disks.iter().map(DiskRecord::free).sum::<u64>().saturating_sub(state.backlog.bytes());
        Load { free, busy: state.stats.busy, draining: state.drain.is_some() || state.stopping }
    }

    /// What `query` asks about, of the tenant `scope` or else of all.
    pub fn holdings(&self, query: &StatusQuery, scope: Option<&str>) -> Holdings {
        let state = self.state.lock();
        let (app_count, ids) = state.choose_apps(query, scope);
        let mut apps: Vec<_> = ids.iter().map(|&id| describe(id, &state.ledger.apps[&id], query, ids.len())).collect();
        let replicas = |&id| query.shuffle.map(|shuffle| state.replicas(id, shuffle, MAX_REPLICAS / ids.len()));
        let replicas: Vec<_> = ids.iter().filter_map(replicas).collect();
        let tenants = state.tenants(scope);
        drop(state);

        let most = MAX_PARTITIONS / replicas.iter().map(Vec::len).sum::<usize>().max(1);
        for (app, replicas) in apps.iter_mut().zip(replicas) {
            if let Some(shuffle) = app.shuffles.first_mut() {
                let measure = |(replica, parts): (_, Vec<_>)| partitions::measure(replica, &parts, most);
                shuffle.replicas = replicas.into_iter().map(measure).collect();
            }
        }
        Holdings { app_count, apps, tenants }
    }
}

impl State {
    /// How many applications in `scope` hold data, and those to list. One that is named need not hold any.
    fn choose_apps(&self, query: &StatusQuery, scope: Option<&str>) -> (u64, Vec<AppId>) {
        let ledger = &self.ledger;
        let ranking = scope.map_or(Some(&ledger.ranking), |name| Some(&ledger.tenants.get(name)?.ranking));
        let Some(ranking) = ranking else { return (0, Vec::new()) };
        let (count, most) = (ranking.largest().len() as u64, (query.apps as usize).min(MAX_APPS));
        let Some(name) = &query.app else { return (count, ranking.largest().take(most).map(|app| app.1).collect()) };

        let (id, name) = (parse_app(name), clip(name));
        let mut named: Vec<_> = match id.and_then(|id| ledger.apps.get_key_value(&id)) {
            Some(app) => vec![app],
            None => ledger.apps.iter().filter(|(_, app)| app.info.as_ref().is_some_and(|it| it.id == name)).collect(),
        };
        named.retain(|(_, app)| !app.lease.stopped && scope.is_none_or(|name| *app.tenant == *name));
        named.sort_by_key(|(_, app)| Reverse(app.usage.held));
        (count, named.into_iter().take(most.max(1)).map(|(&id, _)| id).collect())
    }

    /// The `most` largest replicas of a shuffle in order, each with all that tells the sizes of its partitions.
    fn replicas(&self, app: AppId, shuffle: u64, most: usize) -> Vec<(ReplicaStatus, Vec<Part>)> {
        let mut replicas: Vec<_> = self.ledger.apps[&app].replicas.range(ledger::keys(&(shuffle..=shuffle))).collect();
        replicas.sort_by_key(|(_, replica)| Reverse(replica.held));
        replicas.truncate(most);
        replicas.sort_by_key(|(key, _)| **key);
        let describe = |(&key, replica): (&_, &ledger::Replica)| {
            let ids = (ReplicaId { app, key }, 0)..=(ReplicaId { app, key }, u64::MAX);
            let mut parts: Vec<_> = self.stored.range(ids.clone()).map(|(_, it)| Part::Stored(it.clone())).collect();
            for (_, form) in self.backlog.range(ids) {
                match form {
                    Form::Open(batches) => parts.extend(batches.iter().map(|batch| Part::Batch(batch.runs()))),
                    Form::Sealed(sealed) => parts.push(Part::Sealed(sealed.clone())),
                }
            }
            let (bytes, raw_bytes) = (replica.held, replica.raw.unwrap_or(0));
            (ReplicaStatus { slot: key.slot, epoch: key.epoch, bytes, raw_bytes, ..ReplicaStatus::default() }, parts)
        };
        replicas.into_iter().map(describe).collect()
    }

    fn tenants(&self, scope: Option<&str>) -> Vec<TenantStatus> {
        let seen = |name: &str| !name.is_empty() && scope.is_none_or(|scope| scope == name);
        let mut tenants: Vec<_> = self.ledger.tenants.iter().filter(|(name, _)| seen(name)).collect();
        tenants.sort_by_key(|(_, tenant)| Reverse(tenant.usage.held));
        let tenants = tenants.into_iter().take(MAX_TENANTS).map(|(name, tenant)| TenantStatus {
            name: clip(name),
            held_bytes: tenant.usage.held,
            quota: tenant.quota,
            expires: tenant.expires(),
        });
        tenants.collect()
    }
}

/// One of `listed` applications, without replicas.
fn describe(id: AppId, app: &App, query: &StatusQuery, listed: usize) -> AppStatus {
    let most = (query.shuffles as usize).min(MAX_SHUFFLES / listed);
    let ids = query.shuffle.map_or_else(|| app.ranking.largest().take(most).map(|it| it.1).collect(), |id| vec![id]);
    let shuffle = |stored_as| {
        let shuffle = app.shuffles.get(&stored_as)?;
        let (label, held_bytes, fetched_bytes) = (shuffle.label, shuffle.usage.held, shuffle.fetched_bytes);
        Some(ShuffleStatus { stored_as, label, held_bytes, fetched_bytes, replicas: Vec::new() })
    };
    AppStatus {
        id: id.to_string(),
        info: app.info.clone(),
        tenant: clip(&app.tenant),
        held_bytes: app.usage.held,
        pushed_bytes: app.pushed_bytes,
        fetched_bytes: app.fetched_bytes,
        quiet_ms: app.lease.heard.elapsed().as_millis() as u64,
        shuffle_count: app.ranking.largest().len() as u64,
        shuffles: ids.into_iter().filter_map(shuffle).collect(),
    }
}
