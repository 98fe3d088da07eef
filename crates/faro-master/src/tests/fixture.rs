//! A roster and its placements, and a network in a table.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use faro_format::{SlotId, WorkerId};
use faro_net::message::{Failure, Load, ReplicaKey, Slot, Welcome};
use faro_net::{Address, NetError};
use faro_registry::Listed;
use tokio::time::Instant;

use crate::ShuffleKey;
use crate::placements::{Placements, Stuck};
use crate::roster::Roster;

pub const KEY: ShuffleKey = ShuffleKey(7);
pub const ROOMY: Load = Load { free: 1 << 40, busy: 0, draining: false };

pub struct Fixture {
    pub listing: Vec<Listed>,
    /// Who answers at each address. `None` refuses connections, and any other address is silent.
    pub network: BTreeMap<Address, Option<Welcome>>,
    pub roster: Roster,
    pub placements: Placements,
    pub kept: BTreeSet<Address>,
    pub most_kept: usize,
    pub now: Instant,
}

impl Fixture {
    /// Nothing is listed yet.
    pub fn empty(offset: u32) -> Self {
        let (roster, placements) = (Roster::new("the cluster".into(), 2, offset), Placements::new(2, 0));
        let (listing, network, kept, most_kept) = Default::default();
        Self { listing, network, roster, placements, kept, most_kept, now: Instant::now() }
    }

    /// A list, on whose `i`th host worker `i` listens.
    pub fn new(hosts: &[&str]) -> Self {
        let mut fixture = Self::empty(0);
        hosts.iter().for_each(|host| fixture.add(host, "", "", false));
        fixture.settle();
        fixture
    }

    /// ZooKeeper's listing of `workers`, two on a node, in three zones.
    pub fn large(workers: usize, offset: u32) -> Self {
        let mut fixture = Self::empty(offset);
        for index in 0..workers {
            fixture.add(&format!("pod{index}"), &format!("zone{}", index / 2 % 3), &format!("node{}", index / 2), true);
        }
        fixture
    }

    /// Starts and lists the next worker. With `hints` the listing says who and where it is.
    pub fn add(&mut self, host: &str, zone: &str, node: &str, hints: bool) {
        let (worker, zone, node) = (self.listing.len() as u64, zone.to_owned(), node.to_owned());
        let address = Address::new(host, worker as u16 + 1);
        let welcome =
            Welcome { worker, zone: zone.clone(), node: node.clone(), load: Some(ROOMY), ..Welcome::default() };
        self.network.insert(address.clone(), Some(welcome));
        self.listing.push(if hints {
            Listed { address, worker: Some(WorkerId(worker)), node, zone }
        } else {
            address.into()
        });
    }

    /// Hands over the listing, and runs the keepers until every wanted address is tried.
    pub fn settle(&mut self) {
        let began = self.now;
        self.roster.listed(Ok(self.listing.clone()), self.now);
        loop {
            let kept = self.roster.plan(self.now);
            let new: Vec<_> = kept.difference(&self.kept).cloned().collect();
            (self.most_kept, self.kept) = (self.most_kept.max(kept.len()), kept);
            if self.roster.is_settled() && new.is_empty() {
                return;
            }
            let answers = new.iter().filter(|address| self.call(address)).count();
            self.now += Duration::from_millis(if answers > 0 { 10 } else { 250 });
            assert!(self.now < began + Duration::from_secs(60), "it never settles");
        }
    }

    /// Has a keeper try `address`. Returns whether it learnt anything.
    pub fn call(&mut self, address: &Address) -> bool {
        let refused = NetError::Unreachable("refused".into());
        let found = self.network.get(address).map(|there| there.as_ref().ok_or(&refused));
        found.map(|outcome| self.roster.contacted(address, outcome, self.now)).is_some()
    }

    pub fn address(&self, at: usize) -> Address {
        self.listing[at].address.clone()
    }

    pub fn greets(&mut self, at: usize, welcome: Option<Welcome>) {
        self.network.insert(self.address(at), welcome);
        self.call(&self.address(at));
    }

    pub fn answers(&mut self, at: usize, worker: u64, boot: u64) {
        self.greets(at, Some(Welcome { worker, boot, ..Welcome::default() }));
    }

    pub fn dies(&mut self, at: usize) {
        self.greets(at, None);
    }

    pub fn loads(&mut self, at: usize, load: Load) {
        self.roster.loaded(&self.address(at), load, self.now);
    }

    pub fn place(&mut self, key: ShuffleKey) -> Vec<Slot> {
        self.placements.place(key, 1000, &self.roster.hopeful_members(self.now), &mut self.roster)
    }

    /// The copies of each slot of `count` new shuffles.
    pub fn place_many(&mut self, count: u64) -> Vec<BTreeSet<u64>> {
        let first = 1000 + self.placements.renewal().horizon;
        (first..first + count).flat_map(|key| self.place(ShuffleKey(key))).map(|slot| current(&slot)).collect()
    }

    pub fn first_slot(&self) -> Slot {
        self.placements.describe(KEY, SlotId(0), &self.roster).unwrap()
    }

    pub fn advance(&mut self, epoch: u32, failed: &[u64]) -> Result<Slot, Stuck> {
        let failures: Vec<_> =
            failed.iter().map(|&worker| Failure { worker, cause: "test".into(), refused: false }).collect();
        let key = ReplicaKey { shuffle: 0, slot: 0, epoch };
        self.placements.advance(KEY, key, &failures, &mut self.roster, self.now)?;
        Ok(self.first_slot())
    }
}

pub fn current(slot: &Slot) -> BTreeSet<u64> {
    slot.epochs.last().unwrap().workers.iter().map(|location| location.worker).collect()
}

/// How many of `slots` each of `workers` has a copy of.
pub fn shares(slots: &[BTreeSet<u64>], workers: usize) -> Vec<usize> {
    let mut shares = vec![0; workers];
    slots.iter().flatten().for_each(|&worker| shares[worker as usize] += 1);
    shares
}
