//! Where writers and sorters get their memory.
//!
//! Nobody ever waits for memory: a consumer that is refused spills, and one that has nothing works in a small floor of
//! its own. So tasks that share a pool cannot deadlock, in whatever order one thread or many drive them.

use std::sync::Arc;

use parking_lot::Mutex;

/// An engine's memory manager. It only counts: consumers allocate what they are granted.
///
/// A consumer is a writer's buffer or a sorter. It calls [`join`](Self::join) first and [`leave`](Self::leave) last,
/// and releases all that it acquired, also after an error or a panic.
///
/// ```
/// use faro_shuffle::MemoryPool;
///
/// /// Gives every consumer up to 64 MiB.
/// struct Allowance;
///
/// impl MemoryPool for Allowance {
///     fn acquire(&self, held: usize, wanted: usize) -> usize {
///         wanted.min((64 << 20) - held)
///     }
///
///     fn release(&self, _bytes: usize) {}
/// }
/// ```
pub trait MemoryPool: Send + Sync {
    /// Grants at most `wanted` more bytes to a consumer that has `held`, and returns how many. It must not wait.
    fn acquire(&self, held: usize, wanted: usize) -> usize;

    /// Takes back `bytes` of what it granted.
    fn release(&self, bytes: usize);

    /// There is one more consumer.
    fn join(&self) {}

    /// There is one fewer.
    fn leave(&self) {}
}

/// A fixed amount of memory, of which no consumer is granted more than an equal share. Clones are the same pool.
///
/// ```
/// use faro_shuffle::{BoundedPool, ShuffleManager};
///
/// let pool = BoundedPool::new(256 << 20);
/// let manager = ShuffleManager::local(std::env::temp_dir(), pool.clone())?;
/// assert_eq!((pool.used(), pool.peak()), (0, 0));
/// # Ok::<(), faro_shuffle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BoundedPool {
    limit: usize,
    counts: Arc<Mutex<Counts>>,
}

#[derive(Debug, Default)]
struct Counts {
    used: usize,
    peak: usize,
    consumers: usize,
}

impl BoundedPool {
    /// A pool of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self { limit: bytes, counts: Arc::default() }
    }

    /// The bytes that are granted now.
    pub fn used(&self) -> usize {
        self.counts.lock().used
    }

    /// The most that were ever granted at once.
    pub fn peak(&self) -> usize {
        self.counts.lock().peak
    }
}

impl MemoryPool for BoundedPool {
    fn acquire(&self, held: usize, wanted: usize) -> usize {
        let mut counts = self.counts.lock();
        let share = self.limit / counts.consumers.max(1);
        let granted = wanted.min(share.saturating_sub(held)).min(self.limit - counts.used);
        counts.used += granted;
        counts.peak = counts.peak.max(counts.used);
        granted
    }

    fn release(&self, bytes: usize) {
        self.counts.lock().used -= bytes;
    }

    fn join(&self) {
        self.counts.lock().consumers += 1;
    }

    fn leave(&self) {
        self.counts.lock().consumers -= 1;
    }
}

/// What one consumer holds.
pub(super) struct Grant {
    pool: Arc<dyn MemoryPool>,
    held: usize,
}

impl Grant {
    pub fn new(pool: Arc<dyn MemoryPool>) -> Self {
        pool.join();
        Self { pool, held: 0 }
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// Asks for `wanted` more bytes, and returns how many it got.
    pub fn grow(&mut self, wanted: usize) -> usize {
        let granted = if wanted == 0 { 0 } else { self.pool.acquire(self.held, wanted) };
        self.held += granted;
        granted
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        let spare = self.held.saturating_sub(bytes);
        if spare > 0 {
            self.held = bytes;
            self.pool.release(spare);
        }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.shrink_to(0);
        self.pool.leave();
    }
}
