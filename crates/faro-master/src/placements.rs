//! Which workers hold each slot of each shuffle, epoch by epoch.
//!
//! Epochs are only ever added, and one opens only in place of the current one, so any number of writers that saw one
//! failure cause one change. The ids under which workers hold shuffles are counted up and never reused.

use std::collections::{BTreeMap, BTreeSet};

use faro_format::{ShuffleId, SlotId, WorkerId};
use faro_net::ledger::{MAX_SLOTS, placement_number};
use faro_net::message::{Failure, Location, Placement, Renew, ReplicaKey, Slot, Span};
use tokio::time::Instant;

use crate::ShuffleKey;
use crate::ledger::Doubts;
use crate::ring::{Cursor, Member};
use crate::roster::{Roster, Run};
use crate::summary::Subject;

/// The most epochs of one slot, which keeps its description well inside a frame.
const MAX_EPOCHS: usize = 1024;

struct Shuffle {
    stored_as: ShuffleId,
    /// Where in the ring its first slot lies.
    start: usize,
    slots: BTreeMap<SlotId, Vec<Vec<Run>>>,
    holders: BTreeSet<WorkerId>,
    is_summed_up: bool,
}

impl Shuffle {
    fn open_epoch(&mut self, slot: SlotId, copies: Vec<Run>, roster: &mut Roster) {
        copies.iter().filter(|run| self.holders.insert(run.worker)).for_each(|run| roster.hold(run.worker));
        self.slots.entry(slot).or_default().push(copies);
    }

    fn take_subject(&mut self, key: ShuffleKey) -> Option<Subject> {
        (!std::mem::replace(&mut self.is_summed_up, true)).then(|| {
            let epochs = self.slots.values().flatten();
            let placements: Vec<_> = epochs.map(|runs| runs.iter().map(|run| run.worker).collect()).collect();
            Subject { key, stored_as: self.stored_as, reallocations: placements.len() - self.slots.len(), placements }
        })
    }
}

/// Why no epoch opened.
#[derive(Debug, PartialEq, Eq)]
pub enum Stuck {
    NoWorker,
    TooManyEpochs,
}

pub struct Placements {
    replicas: usize,
    shuffles: BTreeMap<ShuffleKey, Shuffle>,
    horizon: u64,
    cursor: Cursor,
    changes: u64,
}

impl Placements {
    /// `start` is random, so that the small shuffles of many applications do not all land on one worker.
    pub fn new(replicas: usize, start: u16) -> Self {
        Self { replicas, shuffles: BTreeMap::new(), horizon: 0, cursor: Cursor::new(start.into()), changes: 0 }
    }

    /// Places a new shuffle on `members`, which are at least one.
    pub fn place(&mut self, key: ShuffleKey, partitions: u32, members: &[Member], roster: &mut Roster) -> Vec<Slot> {
        let slots = partitions.clamp(1, MAX_SLOTS).min(members.len() as u32);
        let (mut shuffle, ring) = (self.create(), roster.ring(members));
        for slot in 0..slots {
            shuffle.open_epoch(SlotId(slot), ring.next(&mut self.cursor), roster);
        }
        self.shuffles.insert(key, shuffle);
        (0..slots).filter_map(|slot| self.describe(key, SlotId(slot), roster)).collect()
    }

    pub fn contains(&self, key: ShuffleKey) -> bool {
        self.shuffles.contains_key(&key)
    }

    /// Opens the epoch after `failed`, if that is the current one and there is a reason to.
    ///
    /// An engine may run the maps of a shuffle again after releasing it. It then starts afresh under a new id.
    pub fn advance(
        &mut self,
        key: ShuffleKey,
        failed: ReplicaKey,
        failures: &[Failure],
        roster: &mut Roster,
        now: Instant,
    ) -> Result<(), Stuck> {
        let slot = SlotId(failed.slot);
        if !self.contains(key) {
            let reopened = self.create();
            self.shuffles.insert(key, reopened);
            tracing::info!("shuffle {key} is written again after its release");
        }
        let shuffle = self.shuffles.get_mut(&key).expect("inserted above");
        let epochs = shuffle.slots.get(&slot).map_or(&[][..], Vec::as_slice);
        let current = epochs.last().map_or(&[][..], Vec::as_slice);
        if !epochs.is_empty() && (shuffle.stored_as.0, epochs.len() - 1) != (failed.shuffle, failed.epoch as usize) {
            return Ok(());
        }
        let mut causes = Vec::new();
        for failure in failures {
            if let Some(&run) = current.iter().find(|run| run.worker.0 == failure.worker) {
                roster.blame(run, failure, now);
                causes.push(format!("worker {} failed ({})", roster.address(run.worker), failure.cause));
            }
        }
        let (members, mut cursor) = (roster.members(now), Cursor::new(shuffle.start + slot.0 as usize + epochs.len()));
        let mut next = if members.is_empty() { Vec::new() } else { roster.ring(&members).next(&mut cursor) };
        if causes.is_empty() && !epochs.is_empty() && (next.len() <= current.len() || epochs.len() >= MAX_EPOCHS / 2) {
            return Ok(());
        }
        if epochs.len() >= MAX_EPOCHS {
            return Err(Stuck::TooManyEpochs);
        }
        if next.is_empty() {
            next.push(roster.last_resort().ok_or(Stuck::NoWorker)?.run);
        }
        let to: Vec<String> = next.iter().map(|run| roster.address(run.worker).to_string()).collect();
        let mut done = format!("epoch {} goes to {}", epochs.len(), to.join(" and "));
        if next.len() < self.replicas {
            done += &format!(", with only {} of {} copies ({})", next.len(), self.replicas, roster.troubles(now));
        }
        if causes.is_empty() {
            tracing::info!("shuffle {key}, slot {slot}: {done}");
        } else {
            tracing::warn!("shuffle {key}, slot {slot}: {}; reallocated: {done}", causes.join(", "));
        }
        shuffle.open_epoch(slot, next, roster);
        self.changes += 1;
        Ok(())
    }

    /// A slot's epochs with their workers' latest addresses, or `None` if nothing is placed there.
    pub fn describe(&self, key: ShuffleKey, slot: SlotId, roster: &Roster) -> Option<Slot> {
        let shuffle = self.shuffles.get(&key)?;
        let locate = |run: &Run| Location {
            worker: run.worker.0,
            boot: run.boot.0,
            address: roster.address(run.worker).to_string(),
            replaced: roster.is_replaced(run.worker),
        };
        let epochs = shuffle.slots.get(&slot)?.iter();
        Some(Slot {
            epochs: epochs.map(|runs| Placement { workers: runs.iter().map(locate).collect() }).collect(),
            version: self.changes + roster.moves(),
            stored_as: shuffle.stored_as.0,
        })
    }

    /// The epochs of a shuffle that no longer have a worker that has run all along.
    pub fn doubts(&self, key: ShuffleKey, roster: &Roster) -> Doubts {
        let mut doubts = Doubts::default();
        for (slot, epochs) in self.shuffles.get(&key).into_iter().flat_map(|shuffle| &shuffle.slots) {
            for (epoch, runs) in (0..).zip(epochs).filter(|(_, runs)| !runs.iter().any(|&run| roster.is_running(run))) {
                let number = placement_number(slot.0, epoch);
                doubts.ended.insert(number);
                doubts.gone.extend(runs.iter().all(|run| roster.reach(run.worker).is_none()).then_some(number));
            }
        }
        doubts
    }

    /// Forgets a shuffle, and returns the workers that hold any of it.
    pub fn release(&mut self, key: ShuffleKey) -> BTreeSet<WorkerId> {
        self.shuffles.remove(&key).map(|shuffle| shuffle.holders).unwrap_or_default()
    }

    /// What a shuffle's summary starts from, the first time that it is asked for.
    pub fn take_subject(&mut self, key: ShuffleKey) -> Option<Subject> {
        self.shuffles.get_mut(&key)?.take_subject(key)
    }

    /// Likewise, for each shuffle whose id on the workers is `wanted`.
    pub fn take_subjects(&mut self, wanted: impl Fn(ShuffleId) -> bool) -> Vec<Subject> {
        let shuffles = self.shuffles.iter_mut().filter(|(_, shuffle)| wanted(shuffle.stored_as));
        shuffles.filter_map(|(&key, shuffle)| shuffle.take_subject(key)).collect()
    }

    /// What workers are told of the shuffles.
    pub fn renewal(&self) -> Renew {
        self.renewal_keeping(std::iter::empty())
    }

    /// Likewise, as if those in `kept` were not released.
    pub fn renewal_keeping(&self, kept: impl Iterator<Item = ShuffleId>) -> Renew {
        let mut live: Vec<Span> = Vec::new();
        for id in
            self.shuffles.values().map(|shuffle| shuffle.stored_as).chain(kept).map(|id| id.0).collect::<BTreeSet<_>>()
        {
            match live.last_mut() {
                Some(span) if span.end == id => span.end += 1,
                _ => live.push((id..id + 1).into()),
            }
        }
        Renew { horizon: self.horizon, live, ..Renew::default() }
    }

    fn create(&mut self) -> Shuffle {
        let (stored_as, (slots, holders)) = (ShuffleId(self.horizon), Default::default());
        self.horizon += 1;
        Shuffle { stored_as, start: self.cursor.at, slots, holders, is_summed_up: false }
    }
}
