//! The rules by which applications share a worker.
//!
//! Tenants are equals, and so are the applications of one tenant: more applications, connections or requests win
//! nobody a larger part. Without credentials, all applications are of one tenant that has no name.

mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use faro_format::AppId;

pub use turns::{Threads, Turns};

/// An application, and the tenant whose part it draws on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Party {
    pub tenant: Arc<str>,
    pub app: AppId,
}

/// Whether a holder may come to have `own`, if all then have `total` of something whose limit is `limit`.
///
/// Past the limit there is a `grace`, of which a holder must leave as much as it holds. So the largest is stopped
/// first, a small one goes on beside it, and no number of them passes the limit and the grace together.
pub fn fits(own: u64, total: u64, limit: u64, grace: u64) -> bool {
    total <= limit || total - limit + own <= grace
}

/// Keys in order of size. One of no size is absent.
pub struct Ranking<K>(BTreeSet<(u64, K)>);

impl<K> Default for Ranking<K> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<K: Copy + Ord> Ranking<K> {
    /// Changes the size of `key`.
    pub fn resize(&mut self, key: K, from: u64, to: u64) {
        self.0.remove(&(from, key));
        if to > 0 {
            self.0.insert((to, key));
        }
    }

    /// Each size and its key, largest first.
    pub fn largest(&self) -> impl ExactSizeIterator<Item = (u64, K)> {
        self.0.iter().rev().copied()
    }
}

/// Whose turn it is at something that serves one after another: start-time fair queueing, in two levels.
#[derive(Default)]
pub struct Shares {
    tenants: Level<Arc<str>>,
    apps: BTreeMap<Arc<str>, Level<AppId>>,
}

/// Holders that have been served past the clock. Any other is at the clock, so idleness earns no credit.
#[derive(Default)]
struct Level<K> {
    clock: u64,
    ahead: BTreeMap<K, u64>,
}

impl<K: Clone + Ord> Level<K> {
    fn start(&self, key: &K) -> u64 {
        self.ahead.get(key).copied().unwrap_or(self.clock)
    }

    fn charge(&mut self, key: &K, cost: u64) {
        let start = self.start(key);
        self.ahead.insert(key.clone(), start + cost);
        if std::mem::replace(&mut self.clock, start) != start {
            self.ahead.retain(|_, next| *next > start);
        }
    }
}

impl Shares {
    /// Of parties that wait, the one of least rank is next.
    pub fn rank(&self, party: &Party) -> impl Ord + use<> {
        let app = self.apps.get(&party.tenant).map_or(0, |apps| apps.start(&party.app));
        (self.tenants.start(&party.tenant), party.tenant.clone(), app)
    }

    /// Says that `party` is being served, at this cost.
    pub fn charge(&mut self, party: &Party, cost: u64) {
        self.tenants.charge(&party.tenant, cost);
        self.apps.entry(party.tenant.clone()).or_default().charge(&party.app, cost);
    }
}

#[cfg(test)]
mod tests;
