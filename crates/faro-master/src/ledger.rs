//! What each finished attempt of a declared shuffle wrote and where, and which attempts are lost.
//!
//! An attempt that is not here is unknown, never empty. It stays until the engine withdraws it or releases its shuffle.

use std::collections::{BTreeMap, BTreeSet};

use faro_format::AttemptId;
use faro_net::ledger::{Consult, Declare, Declared, SET_LIMIT, Set, Stretch};
use faro_net::message::{Refusal, RefusalCode};
use roaring::RoaringBitmap;

use crate::ShuffleKey;

struct Entry {
    partitions: RoaringBitmap,
    placements: RoaringBitmap,
}

/// The placements of one shuffle that may have lost their data.
#[derive(Default)]
pub struct Doubts {
    /// None of their workers answers.
    pub gone: RoaringBitmap,
    /// Each of their workers is gone or has restarted, which loses data only if it was not stopped in good order.
    pub ended: RoaringBitmap,
}

#[derive(Default)]
pub struct Ledger {
    shuffles: BTreeMap<ShuffleKey, BTreeMap<AttemptId, Entry>>,
    /// Whether the engine takes [`Self::take_news`].
    is_watched: bool,
    /// Lost, and not yet withdrawn.
    condemned: BTreeSet<(ShuffleKey, AttemptId)>,
    news: Vec<AttemptId>,
}

impl Ledger {
    pub fn declare(&mut self, declared: &Declare) -> Result<(), Refusal> {
        let read = |set: &Set| set.below(SET_LIMIT).ok_or_else(|| malformed("a set of numbers is malformed"));
        let entry = Entry { partitions: read(&declared.partitions)?, placements: read(&declared.placements)? };
        self.shuffles.entry(ShuffleKey(declared.shuffle)).or_default().insert(AttemptId(declared.attempt), entry);
        Ok(())
    }

    pub fn consult(&self, question: &Consult) -> Result<Declared, Refusal> {
        let (mut pairs, mut unknown, mut first) = (RoaringBitmap::new(), Vec::new(), 0);
        for &Stretch { attempt, start, len } in &question.stretches {
            if len > SET_LIMIT - first || start > SET_LIMIT {
                return Err(malformed("too many pairs are asked about at once"));
            }
            match self.entry(ShuffleKey(question.shuffle), AttemptId(attempt)) {
                Some(entry) => pairs.extend(entry.partitions.range(start..start + len).map(|at| first + at - start)),
                None => unknown.push(attempt),
            }
            first += len;
        }
        Ok(Declared { pairs: Set::new(pairs), unknown })
    }

    /// Takes a reader's word that `attempts` are lost, and condemns with them all that the same failure took, so that
    /// the engine runs them again in one go. A reader that is late, and names only withdrawn ones, condemns nothing.
    pub fn condemn(&mut self, key: ShuffleKey, attempts: &[AttemptId], doubts: impl Fn(ShuffleKey) -> Doubts) {
        let named: Vec<_> = attempts.iter().filter_map(|&id| Some((id, self.entry(key, id)?))).collect();
        if !self.is_watched || named.iter().all(|&(id, _)| self.is_condemned(key, id)) {
            return;
        }
        let Doubts { gone, ended } = doubts(key);
        let restarted = ended - gone;
        let restarts_lost_data = named.iter().any(|(_, entry)| !entry.placements.is_disjoint(&restarted));
        let mut lost: Vec<_> = named.iter().map(|&(id, _)| (key, id)).collect();
        for (&key, entries) in &self.shuffles {
            let Doubts { gone, ended } = doubts(key);
            let dead = if restarts_lost_data { ended } else { gone };
            let victims = entries.iter().filter(|(_, entry)| !entry.placements.is_disjoint(&dead));
            lost.extend(victims.map(|(&id, _)| (key, id)));
        }
        self.news.extend(lost.into_iter().filter(|&lost| self.condemned.insert(lost)).map(|(_, id)| id));
    }

    /// The attempts condemned since the last call.
    pub fn take_news(&mut self) -> Vec<AttemptId> {
        self.is_watched = true;
        std::mem::take(&mut self.news)
    }

    /// Whether an attempt is lost, and the engine has yet to withdraw it.
    pub fn is_condemned(&self, key: ShuffleKey, attempt: AttemptId) -> bool {
        self.condemned.contains(&(key, attempt))
    }

    pub fn withdraw(&mut self, key: ShuffleKey, attempt: AttemptId) {
        self.condemned.remove(&(key, attempt));
        if let Some(entries) = self.shuffles.get_mut(&key) {
            entries.remove(&attempt);
        }
    }

    pub fn release(&mut self, key: ShuffleKey) {
        self.shuffles.remove(&key);
        self.condemned.retain(|&(of, _)| of != key);
    }

    fn entry(&self, key: ShuffleKey, attempt: AttemptId) -> Option<&Entry> {
        self.shuffles.get(&key)?.get(&attempt)
    }
}

fn malformed(reason: &str) -> Refusal {
    Refusal::new(RefusalCode::Denied, reason)
}
