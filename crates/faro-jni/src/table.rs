//! The native objects that Java refers to by number.
//!
//! No number is used twice. A call holds its own reference, so closing an object never frees it under another thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::RwLock;

use crate::guard::{Failure, Result};

/// The open objects of one type.
pub struct Table<T> {
    noun: &'static str,
    next: AtomicI64,
    open: RwLock<BTreeMap<i64, Arc<T>>>,
}

impl<T> Table<T> {
    /// An empty table, whose errors call an object `noun`.
    pub const fn new(noun: &'static str) -> Self {
        Self { noun, next: AtomicI64::new(1), open: RwLock::new(BTreeMap::new()) }
    }

    pub fn insert(&self, object: T) -> i64 {
        let id = self.next.fetch_add(1, Ordering::Relaxed);
        self.open.write().insert(id, Arc::new(object));
        id
    }

    pub fn find(&self, id: i64) -> Option<Arc<T>> {
        self.open.read().get(&id).cloned()
    }

    pub fn get(&self, id: i64) -> Result<Arc<T>> {
        self.find(id).ok_or_else(|| self.closed())
    }

    pub fn remove(&self, id: i64) -> Option<Arc<T>> {
        self.open.write().remove(&id)
    }

    /// The failure of a call on an object that is no longer open.
    pub fn closed(&self) -> Failure {
        Failure::Other(format!("the {} is closed", self.noun))
    }
}
