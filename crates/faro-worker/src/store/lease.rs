//! How long the store keeps an application's data, and which of its shuffles are released.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use faro_format::AppId;
use faro_net::message::Renew;
use tokio::time::Instant;

use super::{State, Store};
use crate::guest::Guest;
use crate::refusal::Refused;

/// The most shuffles that the answer to one renewal names. The rest wait for the next.
const MAX_FETCHED: usize = 32 << 10;

/// An application's lease. The set of released shuffles only grows.
pub struct Lease {
    /// When the application was last heard from, or else when it stopped.
    pub heard: Instant,
    /// Everything is released. The lease stays only to refuse late pushes, and nothing extends it.
    pub stopped: bool,
    /// The key by which its master signs what it leaves in ZooKeeper, or empty.
    pub signer: Vec<u8>,
    /// Ascending, and no two touch.
    released: Vec<Range<u64>>,
}

/// A lease that starts now.
impl Default for Lease {
    fn default() -> Self {
        Self { heard: Instant::now(), stopped: false, signer: Vec::new(), released: Vec::new() }
    }
}

impl Lease {
    /// Whether `shuffle` is gone for good.
    pub fn is_released(&self, shuffle: u64) -> bool {
        let after = self.released.partition_point(|range| range.end <= shuffle);
        self.stopped || self.released.get(after).is_some_and(|range| range.contains(&shuffle))
    }

    /// Adds what `renew` releases. Returns the ranges of released shuffles that have grown.
    fn apply(&mut self, mut renew: Renew) -> Vec<RangeInclusive<u64>> {
        if renew.stopped {
            self.stopped = true;
            return vec![0..=u64::MAX];
        }
        renew.live.sort_unstable_by_key(|span| span.start);
        let (mut released, mut from) = (self.released.clone(), 0);
        for live in renew.live {
            released.push(from..live.start.min(renew.horizon));
            from = from.max(live.end).max(live.start);
        }
        released.push(from..renew.horizon);
        released.retain(|range| !range.is_empty());
        // This sort merges the two ascending halves in one pass.
        released.sort_by_key(|range| range.start);
        released.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        let mut known = std::mem::replace(&mut self.released, released).into_iter().peekable();
        let grown = self.released.iter().filter(|&range| {
            let same = known.peek() == Some(range);
            while known.next_if(|part| part.end <= range.end).is_some() {}
            !same
        });
        grown.map(|range| range.start..=range.end - 1).collect()
    }
}

impl Store {
    /// Extends the guest's lease, and frees what `renew` releases. Returns the shuffles that have been fetched from
    /// since it last did.
    pub fn renew(&self, guest: &Guest, renew: Renew) -> Result<Vec<u64>, Refused> {
        let (mut state, id) = (self.state.lock(), guest.party.app);
        state.hear(guest)?;
        let fetched = state.ledger.edit(id, |app| {
            // The length is checked so that a client cannot have the worker keep more than a key.
            if renew.signer != app.lease.signer && renew.signer.len() == 32 {
                app.lease.signer.clone_from(&renew.signer);
                self.holdings.notify_one();
            }
            std::iter::from_fn(|| app.newly_fetched.pop_first()).take(MAX_FETCHED).collect()
        });
        self.release(&mut state, id, renew);
        Ok(fetched.unwrap_or_default())
    }

    /// Frees what `renew` releases.
    pub(super) fn release(&self, state: &mut State, id: AppId, renew: Renew) {
        let released = state.ledger.edit(id, |app| app.lease.apply(renew)).unwrap_or_default();
        if !released.is_empty() {
            released.into_iter().for_each(|shuffles| state.sweep(id, shuffles));
            self.wake_all();
        }
    }

    /// Gives every lease back `pause`, a time in which the worker could hear nobody.
    pub fn excuse(&self, pause: Duration) {
        for app in self.state.lock().ledger.apps.values_mut() {
            app.lease.heard = (app.lease.heard + pause).min(Instant::now());
        }
    }

    /// Frees the data of applications whose leases had lapsed by `now`.
    pub fn expire(&self, now: Instant) {
        let mut state = self.state.lock();
        let has_lapsed = |heard| now - heard >= self.lease;
        if !state.all_heard_since.is_none_or(has_lapsed) {
            return;
        }
        let leases = state.ledger.apps.iter().map(|(&id, app)| (app.lease.heard, id));
        let (lapsed, live): (Vec<_>, Vec<_>) = leases.partition(|lease| has_lapsed(lease.0));
        state.all_heard_since = live.iter().map(|lease| lease.0).min();
        for (_, app) in lapsed {
            if state.forget(app) > 0 {
                tracing::warn!("application {app} was silent for its lease of {:?}: deleted its data", self.lease);
            }
            self.wake_all();
        }
    }
}
