//! The ring of workers from which copies are cut.
//!
//! Copies are neighbours on it, and its order is the same in every application, so few sets of workers ever share data:
//! with random pairs, any two failures in a large cluster would lose something. Free space and load decide how often
//! a set is used, and never who is in it.

use std::collections::BTreeMap;

use faro_net::message::Load;
use xxhash_rust::xxh3::xxh3_64;

use crate::roster::Run;

/// A worker's weight is halved at most this often, so none is starved by a figure that is seconds old.
const HALVINGS: u32 = 4;

/// Being this much busier than others, of 1,000, halves a worker's weight.
const BUSIER: u32 = 400;

/// The last workers of an arc begin no set, since their neighbours are not in it.
const ARC_END: usize = 8;

/// Where a worker is, as far as failures go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// A worker that names none shares it with nobody.
    zone: Option<u64>,
    pub node: u64,
}

impl Site {
    /// Without a node, the host of its address stands for the machine.
    pub fn new(zone: &str, node: &str, host: &str) -> Self {
        let hash = |label: &str| xxh3_64(label.trim().to_lowercase().as_bytes());
        Self { zone: (!zone.is_empty()).then(|| hash(zone)), node: hash(if node.is_empty() { host } else { node }) }
    }
}

/// A worker that may take data.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub run: Run,
    pub site: Site,
    /// A worker of an earlier release tells none.
    pub load: Option<Load>,
}

/// How far a walk around the ring has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub at: usize,
    credit: u32,
}

impl Cursor {
    pub fn new(at: usize) -> Self {
        Self { at, credit: 0 }
    }
}

/// The sets of copies, one beginning at each worker, with the weight of the weakest in each.
pub struct Ring {
    sets: Vec<(Vec<Run>, u32)>,
    heaviest: u32,
}

impl Ring {
    /// `members` are in the ring's order, and at least one. An `arc` is only a stretch of a larger cluster's ring.
    pub fn new(members: &[Member], arc: bool, replicas: usize) -> Self {
        let weights = weigh(members);
        let set = |start| {
            let copies = cut(members, start, replicas);
            let weight = copies.iter().map(|&index| weights[index]).min().unwrap_or(1);
            (copies.into_iter().map(|index| members[index].run).collect(), weight)
        };
        let sets: Vec<_> = (0..members.len() - if arc { ARC_END } else { 0 }).map(set).collect();
        Self { heaviest: sets.iter().map(|set| set.1).max().unwrap_or(1), sets }
    }

    /// The next set. A walk takes each of the heaviest in turn, and the others in proportion.
    pub fn next(&self, cursor: &mut Cursor) -> Vec<Run> {
        cursor.credit %= self.heaviest;
        loop {
            let (copies, weight) = &self.sets[cursor.at % self.sets.len()];
            cursor.at += 1;
            cursor.credit += weight;
            if cursor.credit >= self.heaviest {
                return copies.clone();
            }
        }
    }
}

/// Weights move in halves, so that workers which are roughly alike take exactly equal shares.
fn weigh(members: &[Member]) -> Vec<u32> {
    let loads = || members.iter().filter_map(|member| member.load);
    let mut free: Vec<_> = loads().map(|load| load.free).collect();
    let mut busy: Vec<_> = loads().map(|load| load.busy).collect();
    free.sort_unstable();
    busy.sort_unstable();
    let halvings = |load: Load| {
        let (roomy, calm) = (free[free.len() * 3 / 4], busy[busy.len() / 4]);
        (roomy / load.free.max(1)).max(1).ilog2() + load.busy.saturating_sub(calm) / BUSIER
    };
    members.iter().map(|member| 1 << HALVINGS.saturating_sub(member.load.map_or(0, halvings))).collect()
}

/// Up to `replicas` neighbours from `start` on, in distinct zones and on distinct nodes as far as there are any.
fn cut(members: &[Member], start: usize, replicas: usize) -> Vec<usize> {
    let mut copies = vec![start];
    for (span_zones, span_nodes) in [(true, true), (true, false), (false, true), (false, false)] {
        for index in (start..members.len()).chain(0..start) {
            if copies.len() == replicas {
                return copies;
            }
            let Site { zone, node } = members[index].site;
            let is_apart = |&other: &usize| {
                let site = members[other].site;
                let (same_zone, same_node) = (site.zone == zone && (zone.is_some() || !span_nodes), site.node == node);
                other != index && !(span_zones && same_zone) && !(span_nodes && same_node)
            };
            if copies.iter().all(is_apart) {
                copies.push(index);
            }
        }
    }
    copies
}

/// Puts `items` in the ring's order: each zone is spread evenly over it, and each node over its zone.
pub fn deal<T>(items: Vec<T>, site: impl Fn(&T) -> Site) -> Vec<T> {
    let zones = group(items, |item| site(item).zone).into_iter();
    interleave(zones.map(|zone| interleave(group(zone, |item| site(item).node))).collect())
}

/// Groups in the order of their first items.
fn group<T, K: Ord>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut indexes) = (Vec::<Vec<T>>::new(), BTreeMap::new());
    for item in items {
        let index = *indexes.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(item);
    }
    groups
}

fn interleave<T>(groups: Vec<Vec<T>>) -> Vec<T> {
    let spread = |group: Vec<T>| {
        let len = group.len() as u64;
        (0..len).map(move |rank| ((2 * rank + 1) << 32) / len).zip(group)
    };
    let mut placed: Vec<_> = groups.into_iter().flat_map(spread).collect();
    placed.sort_by_key(|(position, _)| *position);
    placed.into_iter().map(|(_, item)| item).collect()
}
