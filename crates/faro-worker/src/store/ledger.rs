//! Who holds what: running totals for each replica, shuffle, application and tenant.
//!
//! Every change passes through [`Ledger::edit`], so that each total is the sum of those below it and each ranking is
//! in order. Nothing that reads them has to walk the data.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use faro_format::AppId;
use faro_net::Role;
use faro_net::message::{AppInfo, ReplicaKey};
use tokio::time::Instant;

use super::lease::Lease;
use crate::guest::{Guest, clip};
use crate::segment::ReplicaId;
use crate::share::Ranking;

/// What some data takes.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The size of its blocks, in memory or on disk.
    pub held: u64,
    /// The memory that indexes those on disk.
    pub index: u64,
}

impl Usage {
    fn swap(&mut self, old: Self, new: Self) {
        *self = Self { held: self.held + new.held - old.held, index: self.index + new.index - old.index };
    }
}

#[derive(Clone, Copy)]
pub struct Replica {
    pub held: u64,
    /// The size of its records before encoding, if every batch has told this run of the worker.
    pub raw: Option<u64>,
}

#[derive(Default)]
pub struct Shuffle {
    pub usage: Usage,
    pub label: Option<u64>,
    pub fetched_bytes: u64,
    /// When a read of it last began.
    pub read: Option<Instant>,
}

#[derive(Default)]
pub struct App {
    pub lease: Lease,
    /// Empty without credentials, and for files of an earlier run until their application returns.
    pub tenant: Arc<str>,
    expires: Option<i64>,
    quota: Option<u64>,
    pub info: Option<AppInfo>,
    pub usage: Usage,
    pub pushed_bytes: u64,
    pub fetched_bytes: u64,
    pub shuffles: BTreeMap<u64, Shuffle>,
    pub ranking: Ranking<u64>,
    pub replicas: BTreeMap<ReplicaKey, Replica>,
    /// The shuffles that have been fetched from since a renewal last said so.
    pub newly_fetched: BTreeSet<u64>,
}

#[derive(Default)]
pub struct Tenant {
    pub usage: Usage,
    pub ranking: Ranking<AppId>,
    /// As the credential that it has last begun to use has it.
    pub quota: Option<u64>,
    /// Its applications, each after the time at which its credential expires.
    members: BTreeSet<(i64, AppId)>,
}

impl Tenant {
    pub fn app_count(&self) -> usize {
        self.members.len()
    }

    /// When the first of its applications' credentials expires.
    pub fn expires(&self) -> Option<i64> {
        self.members.first().map(|member| member.0).filter(|&expires| expires != i64::MAX)
    }
}

#[derive(Default)]
pub struct Ledger {
    pub apps: BTreeMap<AppId, App>,
    /// Each has an application.
    pub tenants: BTreeMap<Arc<str>, Tenant>,
    pub ranking: Ranking<AppId>,
    pub usage: Usage,
    /// How many of `apps` have stopped.
    pub stopped: usize,
}

impl Ledger {
    /// Opens the account of `id`, with a fresh lease, if it has none.
    pub fn open(&mut self, id: AppId) {
        if !self.apps.contains_key(&id) {
            self.enter(id, App::default());
        }
    }

    /// Extends the lease of the guest's application, and notes whose it is. Its master may have been given a new
    /// credential since.
    pub fn hear(&mut self, Guest { caller, party }: &Guest) -> &mut App {
        self.open(party.app);
        let known = &self.apps[&party.app];
        if let Some(claims) = &caller.tenant
            && (known.tenant.is_empty()
                || (caller.role == Role::Master && (known.expires, known.quota) != (claims.expires, claims.quota)))
            && let Some(app) = self.close(party.app)
        {
            let app = App { tenant: party.tenant.clone(), expires: claims.expires, quota: claims.quota, ..app };
            self.enter(party.app, app).quota = claims.quota;
        }
        let app = self.apps.get_mut(&party.app).expect("it was opened");
        if let (None, Some(AppInfo { id, name, user })) = (&app.info, &caller.info) {
            app.info = Some(AppInfo { id: clip(id), name: clip(name), user: clip(user) });
        }
        if !app.lease.stopped {
            app.lease.heard = Instant::now();
        }
        app
    }

    /// Removes the account of `id`.
    pub fn close(&mut self, id: AppId) -> Option<App> {
        let app = self.apps.remove(&id)?;
        self.stopped -= usize::from(app.lease.stopped);
        let tenant = self.post(id, &app.tenant, app.usage, Usage::default());
        tenant.members.remove(&(app.expires.unwrap_or(i64::MAX), id));
        if tenant.members.is_empty() {
            self.tenants.remove(&app.tenant);
        }
        Some(app)
    }

    /// Lets `change` alter the account of `id`, if it has one, and brings the totals above it up to date.
    pub fn edit<T>(&mut self, id: AppId, change: impl FnOnce(&mut App) -> T) -> Option<T> {
        let app = self.apps.get_mut(&id)?;
        let (old, had_stopped) = (app.usage, app.lease.stopped);
        let outcome = change(app);
        self.stopped += usize::from(app.lease.stopped && !had_stopped);
        let (tenant, new) = (app.tenant.clone(), app.usage);
        self.post(id, &tenant, old, new);
        Some(outcome)
    }

    /// The shuffle of `replica`, if it holds anything.
    pub fn shuffle(&mut self, replica: ReplicaId) -> Option<&mut Shuffle> {
        self.apps.get_mut(&replica.app)?.shuffles.get_mut(&replica.key.shuffle)
    }

    fn enter(&mut self, id: AppId, app: App) -> &mut Tenant {
        let (name, usage, expires) = (app.tenant.clone(), app.usage, app.expires);
        self.stopped += usize::from(app.lease.stopped);
        self.apps.insert(id, app);
        let tenant = self.post(id, &name, Usage::default(), usage);
        tenant.members.insert((expires.unwrap_or(i64::MAX), id));
        tenant
    }

    fn post(&mut self, id: AppId, tenant: &Arc<str>, old: Usage, new: Usage) -> &mut Tenant {
        let tenant = self.tenants.entry(tenant.clone()).or_default();
        for (usage, ranking) in [(&mut self.usage, &mut self.ranking), (&mut tenant.usage, &mut tenant.ranking)] {
            usage.swap(old, new);
            ranking.resize(id, old.held, new.held);
        }
        tenant
    }
}

impl App {
    /// Puts `new` in the place of `old` in a replica. `raw` is what that adds before encoding, if it is known.
    pub fn swap(&mut self, key: ReplicaKey, old: Usage, new: Usage, raw: Option<u64>) -> &mut Shuffle {
        let replica = self.replicas.entry(key).or_insert(Replica { held: 0, raw: Some(0) });
        replica.held = replica.held + new.held - old.held;
        replica.raw = replica.raw.zip(raw).map(|(sum, raw)| sum.saturating_add(raw));
        let shuffle = self.shuffles.entry(key.shuffle).or_default();
        let before = shuffle.usage.held;
        shuffle.usage.swap(old, new);
        self.ranking.resize(key.shuffle, before, shuffle.usage.held);
        self.usage.swap(old, new);
        shuffle
    }

    /// Forgets `shuffles`.
    pub fn release(&mut self, shuffles: RangeInclusive<u64>) {
        self.replicas.extract_if(keys(&shuffles), |_, _| true).for_each(drop);
        for (id, shuffle) in self.shuffles.extract_if(shuffles, |_, _| true) {
            self.ranking.resize(id, shuffle.usage.held, 0);
            self.usage.swap(shuffle.usage, Usage::default());
            self.newly_fetched.remove(&id);
        }
    }
}

/// Every replica of `shuffles`.
pub fn keys(shuffles: &RangeInclusive<u64>) -> RangeInclusive<ReplicaKey> {
    let (first, last) = (*shuffles.start(), *shuffles.end());
    ReplicaKey { shuffle: first, slot: 0, epoch: 0 }..=ReplicaKey { shuffle: last, slot: u32::MAX, epoch: u32::MAX }
}
