//! A bounded cache of run directories, so that many range reads of one partition read each directory once.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::segment::{Directory, ReplicaId};

/// A replica, a segment's number, and an extent's index.
type Key = (ReplicaId, u64, usize);

/// What an entry takes besides its directory.
const OVERHEAD: usize = 4 * size_of::<Key>();

/// The directories most recently read from one disk.
pub struct Directories {
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<Key, Arc<Directory>>,
    oldest_first: VecDeque<Key>,
    used: usize,
}

impl Directories {
    /// A cache of `capacity` bytes.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default() }
    }

    /// The directory of `key`, if it is cached.
    pub fn get(&self, key: &Key) -> Option<Arc<Directory>> {
        self.state.lock().entries.get(key).cloned()
    }

    /// Caches `directory` at the expense of the oldest.
    pub fn insert(&self, key: Key, directory: &Arc<Directory>) {
        let mut state = self.state.lock();
        if state.entries.insert(key, directory.clone()).is_none() {
            state.oldest_first.push_back(key);
            state.used += OVERHEAD + directory.footprint();
        }
        while state.used > self.capacity
            && let Some(oldest) = state.oldest_first.pop_front()
        {
            state.used -= state.entries.remove(&oldest).map_or(0, |evicted| OVERHEAD + evicted.footprint());
        }
    }
}
