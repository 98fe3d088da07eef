//! The addresses with which the master keeps in touch, which are few whatever is listed.
//!
//! They are the workers that hold its data, the first [`WINDOW`] fit ones from its own place in the ring, and at most as
//! many that may become fit again. An address that has not answered never displaces one that has, so forged entries
//! cost only the time to try them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use faro_format::WorkerId;
use faro_net::Address;
use faro_registry::{Listed, RegistryError};
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use super::{Contact, Fitness, Known, Roster, Touch};
use crate::ring::{self, Site};

/// The candidates for the next shuffle: its most slots, and half as many again for weights and failures to choose from.
pub const WINDOW: usize = 192;

/// An address that is silent for this long no longer holds a place in the window.
const SLOW: Duration = Duration::from_millis(500);

/// The most addresses that are being tried at once. Near that, one is given up after [`CROWDED_OUT`].
const MOST_TRIES: usize = 512;
const CROWDED_OUT: Duration = Duration::from_secs(1);

/// A worker is kept for this long after its last shuffle, in case it has missed the release.
const LINGER: Duration = Duration::from_secs(300);

/// Where the registry names no workers, one that holds data and is away for this long is sought at every address.
const SEARCH_AFTER: Duration = Duration::from_secs(10);

impl Known {
    fn may_hold_data(&self, now: Instant) -> bool {
        self.shuffles > 0 || self.released.is_some_and(|released| now < released + LINGER)
    }
}

impl Roster {
    /// Records what the registry says. While it says nothing, its last listing stands.
    pub fn listed(&mut self, listing: Result<Vec<Listed>, RegistryError>, now: Instant) {
        self.registry = listing.as_ref().err().cloned();
        let Ok(listing) = listing else { return };
        let mut fresh = BTreeMap::new();
        for listed in listing {
            // Of several entries for one address, that of a worker which the master has met tells it the most.
            if listed.worker.is_some_and(|hint| self.workers.contains_key(&hint))
                || !fresh.contains_key(&listed.address)
            {
                fresh.insert(listed.address.clone(), listed);
            }
        }
        let mut leaving = Vec::new();
        for (address, contact) in &mut self.contacts {
            match fresh.remove(address) {
                None => {
                    contact.unlisted.get_or_insert(now);
                    leaving.extend(contact.greeting().map(|greeting| greeting.run.worker));
                }
                Some(listed) if contact.touch == Touch::Idle && listed != contact.listed => {
                    *contact = Contact::new(listed, true);
                }
                Some(listed) => (contact.listed, contact.unlisted) = (listed, None),
            }
        }
        let is_late = self.first_listed.is_some();
        self.contacts.extend(fresh.into_iter().map(|(address, listed)| (address, Contact::new(listed, is_late))));
        self.first_listed.get_or_insert(now);
        self.settled = false;
        leaving.into_iter().for_each(|worker| self.find(worker, now));
        self.arrange();
    }

    /// Neighbouring addresses often share a rack or a zone, so the order starts from their hashes.
    fn arrange(&mut self) {
        let mut all: Vec<_> = self.contacts.values().map(|contact| &contact.listed).collect();
        all.sort_by_cached_key(|listed| xxh3_64(listed.address.to_string().as_bytes()));
        let sited = all.into_iter().map(|it| (&it.address, Site::new(&it.zone, &it.node, it.address.host())));
        let dealt = ring::deal(sited.collect(), |(_, site)| *site);
        self.order = dealt.into_iter().map(|(address, _)| address.clone()).collect();
        let first = (self.order.len() as u64 * u64::from(self.offset)) >> 32;
        self.order.rotate_left(first as usize);
    }

    /// Decides which addresses have keepers from now on.
    pub fn plan(&mut self, now: Instant) -> BTreeSet<Address> {
        let holders = self.workers.values().filter(|known| known.may_hold_data(now));
        let holders: BTreeSet<Address> = holders.map(|known| known.via.clone()).collect();
        let missing = self.workers.iter().filter(|(_, known)| known.shuffles > 0);
        let missing: BTreeMap<_, _> = missing.filter_map(|(&worker, known)| Some((worker, known.lost?))).collect();
        let mut tries = self.contacts.values().filter(|contact| matches!(contact.touch, Touch::Trying(_))).count();
        let (is_crowded, is_small) = (tries > MOST_TRIES - WINDOW, self.is_small());
        // The places of the window that are taken or promised, the fit workers, and the unfit ones that are kept.
        let (mut places, mut fit, mut unfit) = (0, 0, 0);
        let (mut kept, mut settled) = (BTreeSet::new(), true);
        for address in &self.order {
            let is_fit = self.fitness(&self.contacts[address], now) == Fitness::Fit;
            let contact = self.contacts.get_mut(address).expect("the order has only contacts");
            let is_listed = contact.unlisted.is_none();
            let keep = match contact.touch {
                Touch::Kept if is_fit => {
                    (places, fit) = (places + 1, fit + 1);
                    fit <= WINDOW
                }
                Touch::Kept if contact.greeting().is_some() || (is_listed && (is_small || contact.has_answered)) => {
                    unfit += 1;
                    unfit <= WINDOW
                }
                Touch::Kept => false,
                Touch::Trying(since) => {
                    places += usize::from(now < since + SLOW);
                    is_listed && !(is_crowded && now >= since + CROWDED_OUT)
                }
                Touch::Idle => {
                    // Addresses that were of no use get their next turn only when all others have had one.
                    let is_rested = |tried| contact.rest.is_zero() || (self.settled && now >= tried + contact.rest);
                    let is_due = places < WINDOW && contact.tried.is_none_or(is_rested);
                    let is_wanted = is_listed && (is_small || is_due || is_suspect(contact, &missing, now));
                    settled &= !is_wanted || contact.tried.is_some();
                    is_wanted && tries < MOST_TRIES
                }
            };
            match (keep || holders.contains(address), contact.touch) {
                (true, Touch::Idle) => (contact.touch, places, tries) = (Touch::Trying(now), places + 1, tries + 1),
                (false, Touch::Kept | Touch::Trying(_)) => contact.set_aside(is_fit, now),
                _ => {}
            }
            if contact.touch != Touch::Idle {
                settled &= contact.tried.is_some();
                kept.insert(address.clone());
            }
        }
        self.settled = settled;
        self.contacts.retain(|_, contact| contact.unlisted.is_none() || contact.touch != Touch::Idle);
        if self.contacts.len() < self.order.len() {
            self.arrange();
        }
        kept
    }

    /// Whether every address is kept.
    pub fn is_small(&self) -> bool {
        self.contacts.len() <= WINDOW
    }

    /// When the registry first answered.
    pub fn first_listed(&self) -> Option<Instant> {
        self.first_listed
    }

    /// Whether the registry has answered or failed, and every address that is wanted has been tried.
    pub fn is_settled(&self) -> bool {
        self.settled && (self.first_listed.is_some() || self.registry.is_some())
    }

    /// The addresses to tell that the application has stopped. For each, whether it has shuffles that are not released,
    /// and whether it may have any data. A worker may just have moved to one that has never answered.
    pub fn to_notify(&self, now: Instant) -> Vec<(Address, bool, bool)> {
        let is_any_lost = self.workers.values().any(|known| known.lost.is_some() && known.may_hold_data(now));
        let is_worth_it = |it: &&Contact| it.touch != Touch::Idle && (it.has_answered || is_any_lost);
        let kept = self.contacts.values().filter(is_worth_it).map(|contact| (&contact.listed.address, (false, false)));
        let mut addresses: BTreeMap<_, _> = kept.collect();
        for known in self.workers.values().filter(|known| known.may_hold_data(now)) {
            let (holds, may_hold) = addresses.entry(&known.via).or_default();
            (*holds, *may_hold) = (*holds || known.shuffles > 0, true);
        }
        addresses.into_iter().map(|(address, (holds, may_hold))| (address.clone(), holds, may_hold)).collect()
    }
}

/// Whether one of the workers that are `missing`, each since when, may have returned at this address.
fn is_suspect(contact: &Contact, missing: &BTreeMap<WorkerId, Instant>, now: Instant) -> bool {
    let untried_since = |lost: Instant| contact.tried.is_none_or(|tried| tried < lost);
    match contact.listed.worker {
        Some(hint) => missing.contains_key(&hint) && contact.tried.is_none_or(|tried| now >= tried + contact.rest),
        None => missing.values().any(|&lost| {
            (contact.is_late && untried_since(lost))
                || (now >= lost + SEARCH_AFTER && untried_since(lost + SEARCH_AFTER))
        }),
    }
}
