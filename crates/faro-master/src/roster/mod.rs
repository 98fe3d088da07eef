//! What the master knows of each worker, and which of them may take data now.
//!
//! The registry only adds addresses to try. A worker is whoever greets the master, and it stays at its address for as
//! long as it answers there, whatever is listed or answers elsewhere.

mod contact;
mod shuns;
mod working_set;

use std::collections::BTreeMap;

use faro_format::{BootId, WorkerId};
use faro_net::message::{Failure, Load, Welcome};
use faro_net::{Address, NetError};
use faro_registry::RegistryError;
use tokio::time::Instant;

use crate::ring::{self, Member, Ring};
use contact::{Contact, Fitness, Greeting, Touch};
use shuns::Shuns;
pub use working_set::WINDOW;

/// One run of one worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub worker: WorkerId,
    pub boot: BootId,
}

/// A worker that has answered.
struct Known {
    /// Where the master last reached it.
    via: Address,
    /// Where tasks do.
    address: Address,
    node: u64,
    has_moved: bool,
    /// Since when it does not answer.
    lost: Option<Instant>,
    /// How many shuffles it holds.
    shuffles: usize,
    /// When the latest of its shuffles was released.
    released: Option<Instant>,
}

pub struct Roster {
    /// The cluster, for messages.
    name: String,
    replicas: usize,
    /// Where in the ring this application's stretch begins, as a fraction of 2^32.
    offset: u32,
    contacts: BTreeMap<Address, Contact>,
    /// All of `contacts` in the ring's order, from `offset` on.
    order: Vec<Address>,
    workers: BTreeMap<WorkerId, Known>,
    shuns: Shuns,
    first_listed: Option<Instant>,
    /// Why the registry does not answer.
    registry: Option<RegistryError>,
    /// Every address that is wanted has been tried.
    settled: bool,
    moves: u64,
    /// When the last worker that answered stopped answering.
    dark_since: Option<Instant>,
}

impl Roster {
    /// `offset` is random, so that applications spread evenly over a large cluster.
    pub fn new(name: String, replicas: usize, offset: u32) -> Self {
        let (contacts, order, workers, shuns, first_listed, registry, settled, moves, dark_since) = Default::default();
        Self {
            name,
            replicas,
            offset,
            contacts,
            order,
            workers,
            shuns,
            first_listed,
            registry,
            settled,
            moves,
            dark_since,
        }
    }

    /// Records a contact. Returns whether users would want to hear of it: a worker has failed, or has come back.
    pub fn contacted(&mut self, address: &Address, outcome: Result<&Welcome, &NetError>, now: Instant) -> bool {
        let is_small = self.is_small();
        let Some(contact) = self.contacts.get_mut(address).filter(|contact| contact.touch != Touch::Idle) else {
            return false;
        };
        let outcome = outcome.map(|welcome| Greeting::new(welcome, address)).map_err(Clone::clone);
        let worker = outcome.as_ref().ok().map(|greeting| greeting.run.worker);
        let before = contact.record(outcome, now);
        let had_failed = matches!(before, Some(Err(_)));
        let is_news = had_failed == worker.is_some() && (is_small || contact.has_answered);
        let former = before.and_then(Result::ok).map(|greeting| greeting.run.worker);
        if let Some(greeting) = contact.greeting() {
            let (via, address, node) = (address.clone(), greeting.address.clone(), greeting.site.node);
            let known = Known { via, address, node, has_moved: false, lost: None, shuffles: 0, released: None };
            self.workers.entry(greeting.run.worker).or_insert(known);
            self.dark_since = None;
        } else if former.is_some() && self.answering().next().is_none() {
            self.dark_since = Some(now);
        }
        former.into_iter().chain(worker).for_each(|worker| self.find(worker, now));
        is_news
    }

    /// Records what the worker at `address` says of its load. Returns whether that changes who may take data.
    pub fn loaded(&mut self, address: &Address, load: Load, now: Instant) -> bool {
        self.contacts.get_mut(address).is_some_and(|contact| {
            let before = contact.fitness(now);
            contact.set_load(load);
            contact.fitness(now) != before
        })
    }

    /// Settles at which address `worker` is. It leaves one that still answers only if that is no longer listed, and the
    /// same run of it answers at one that is.
    fn find(&mut self, worker: WorkerId, now: Instant) {
        let is_it = |greeting: &&Greeting| greeting.run.worker == worker;
        let current = self.contacts.get(&self.workers[&worker].via);
        let current = current.and_then(|contact| Some((contact, contact.greeting().filter(is_it)?)));
        let found = match current {
            Some((contact, _)) if contact.is_listed(now) => current,
            Some((_, greeting)) => {
                self.answering().find(|(other, same)| other.is_listed(now) && same.run == greeting.run).or(current)
            }
            None => self.answering().find(|(_, greeting)| is_it(greeting)),
        };
        let found = found.map(|(contact, at)| (contact.listed.address.clone(), at.address.clone(), at.site.node));
        let known = self.workers.get_mut(&worker).expect("it has answered");
        let Some((via, address, node)) = found else {
            known.lost.get_or_insert(now);
            return;
        };
        self.moves += u64::from(address != known.address);
        known.has_moved |= via != known.via;
        (known.via, known.address, known.node, known.lost) = (via, address, node, None);
    }

    /// Records that `run` failed a task.
    pub fn blame(&mut self, run: Run, failure: &Failure, now: Instant) {
        self.shuns.blame(run, failure, now);
    }

    /// Records that `worker` holds one more shuffle.
    pub fn hold(&mut self, worker: WorkerId) {
        self.workers.get_mut(&worker).expect("it has answered").shuffles += 1;
    }

    /// Records that a shuffle of `worker` is released. Returns where the master reaches it.
    pub fn let_go(&mut self, worker: WorkerId, now: Instant) -> &Address {
        let known = self.workers.get_mut(&worker).expect("it has answered");
        (known.shuffles, known.released) = (known.shuffles - 1, Some(now));
        &known.via
    }

    /// Where the master reaches a worker, unless it does not answer.
    pub fn reach(&self, worker: WorkerId) -> Option<&Address> {
        Some(&self.workers[&worker]).filter(|known| known.lost.is_none()).map(|known| &known.via)
    }

    /// Whether this very run of a worker answers.
    pub fn is_running(&self, run: Run) -> bool {
        let greeting = self.reach(run.worker).and_then(|address| self.contacts.get(address)?.greeting());
        greeting.is_some_and(|greeting| greeting.run == run)
    }

    /// The workers that may take data.
    pub fn members(&self, now: Instant) -> Vec<Member> {
        self.members_among(now, |run| self.shuns.get(run, now).is_none())
    }

    /// Those for a new shuffle. One task that was cut off must not cost all others a copy, so if there are too few, it
    /// also has the workers that answer the master and have refused nothing themselves.
    pub fn hopeful_members(&self, now: Instant) -> Vec<Member> {
        Some(self.members(now))
            .filter(|members| members.len() >= self.replicas)
            .unwrap_or_else(|| self.members_among(now, |run| self.shuns.get(run, now).is_none_or(|why| !why.refused)))
    }

    /// A stretch of a large cluster has the order that the registry's hints give to all of it. A cluster that is in
    /// view as a whole is ordered by what its workers say.
    fn members_among(&self, now: Instant, usable: impl Fn(Run) -> bool) -> Vec<Member> {
        let at_least = |least: Fitness| {
            let contacts = self.order.iter().map(|address| &self.contacts[address]);
            let fit = contacts.filter(|contact| self.fitness(contact, now) >= least);
            let members = fit.filter_map(|contact| Some((&contact.listed.address, contact.greeting()?.member())));
            members.filter(|(_, member)| usable(member.run)).take(WINDOW).collect::<Vec<_>>()
        };
        let mut members = at_least(Fitness::Fit);
        if members.len() < self.replicas {
            members = at_least(Fitness::Reserve);
        }
        if members.len() <= WINDOW * 3 / 4 || self.is_small() {
            members.sort_unstable_by_key(|(address, _)| *address);
            members = ring::deal(members, |(_, member)| member.site);
        }
        members.into_iter().map(|(_, member)| member).collect()
    }

    /// The ring of `members`, which are at least one.
    pub fn ring(&self, members: &[Member]) -> Ring {
        Ring::new(members, members.len() > WINDOW * 3 / 4 && !self.is_small(), self.replicas)
    }

    /// For when no worker may take data: the one that answers and was blamed longest ago, draining ones last.
    pub fn last_resort(&self) -> Option<Member> {
        let found = self.answering().filter(|(contact, greeting)| self.is_at(greeting.run.worker, contact));
        let members = found.map(|(_, greeting)| greeting.member());
        members.min_by_key(|member| (member.load.is_some_and(|load| load.draining), self.shuns.reported(member.run)))
    }

    /// Where tasks reach a worker that has answered before.
    pub fn address(&self, worker: WorkerId) -> &Address {
        &self.workers[&worker].address
    }

    /// Whether a new worker has taken this one's place, as after its directories were wiped.
    ///
    /// It may yet return elsewhere if workers are trading addresses, if its address has gone to another machine, if the
    /// registry lists it at another, or if there is a new address that nobody has answered at yet.
    pub fn is_replaced(&self, worker: WorkerId) -> bool {
        let known = &self.workers[&worker];
        let is_successor = |new: &Greeting| {
            new.run.worker != worker && new.site.node == known.node && !self.workers[&new.run.worker].has_moved
        };
        self.contacts.get(&known.via).and_then(Contact::greeting).is_some_and(is_successor)
            && !self.contacts.values().any(|contact| contact.may_turn_out_to_be(worker))
    }

    /// How often a worker has turned up at another address.
    pub fn moves(&self) -> u64 {
        self.moves
    }

    /// Since when no worker answers, if one ever did.
    pub fn dark_since(&self) -> Option<Instant> {
        self.dark_since
    }

    /// A worker or a registry that answered and will not work with this application. No waiting or fallback mends that.
    /// Anyone may have put an address in ZooKeeper, so what answers there counts only if no worker does.
    pub fn rejection(&self) -> Option<String> {
        let is_alone = self.answering().next().is_none();
        let of_worker = |(address, contact): (&Address, &Contact)| match &contact.outcome {
            Some(Err(error)) if error.is_rejection() && (is_alone || contact.listed.worker.is_none()) => {
                Some(format!("worker {address}: {error}"))
            }
            _ => None,
        };
        match &self.registry {
            Some(RegistryError::Refused(reason)) if is_alone => Some(reason.clone()),
            _ => self.contacts.iter().find_map(of_worker),
        }
    }

    /// Why workers take no data, for a message.
    pub fn troubles(&self, now: Instant) -> String {
        const SHOWN: usize = 5;
        let of_registry = match (&self.registry, self.first_listed, self.answering().count()) {
            (Some(error), ..) => Some(error.to_string()),
            (None, None, _) => Some(format!("{} has not answered yet", self.name)),
            (None, _, 0) if self.contacts.is_empty() => Some(format!("no worker is registered at {}", self.name)),
            (None, _, count) if count == self.contacts.len() && count < self.replicas => {
                Some(format!("{} has {count} worker(s)", self.name))
            }
            _ => None,
        };
        let mut all = of_registry.into_iter().chain(self.contacts.values().filter_map(|it| self.trouble(it, now)));
        let mut troubles: Vec<String> = all.by_ref().take(SHOWN).collect();
        if let more @ 1.. = all.count() {
            troubles.push(format!("and {more} more"));
        }
        troubles.join("; ")
    }

    fn trouble(&self, contact: &Contact, now: Instant) -> Option<String> {
        let address = &contact.listed.address;
        let cause = match &contact.outcome {
            None if contact.touch == Touch::Idle => return None,
            None => "no answer yet".to_owned(),
            Some(Err(error)) => error.to_string(),
            Some(Ok(Greeting { run, load, .. })) => match self.shuns.get(*run, now) {
                _ if !self.is_at(run.worker, contact) => {
                    return Some(format!("{address} and {} are one worker", self.workers[&run.worker].via));
                }
                Some(failure) => failure.cause.clone(),
                None => load.filter(|load| load.draining).map(|_| "it is draining".to_owned())?,
            },
        };
        Some(format!("worker {address}: {cause}"))
    }

    fn answering(&self) -> impl Iterator<Item = (&Contact, &Greeting)> {
        self.contacts.values().filter_map(|contact| Some((contact, contact.greeting()?)))
    }

    fn is_at(&self, worker: WorkerId, contact: &Contact) -> bool {
        self.workers[&worker].via == contact.listed.address
    }

    /// A worker's second address is unfit, so that it never counts as two copies.
    fn fitness(&self, contact: &Contact, now: Instant) -> Fitness {
        match contact.greeting() {
            Some(greeting) if self.is_at(greeting.run.worker, contact) => contact.fitness(now),
            _ => Fitness::Unfit,
        }
    }
}
