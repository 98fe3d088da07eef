//! Memory that is granted before it is used, shared fairly, and refunded on drop.
//!
//! A request that does not fit waits. The next grant goes to the waiting tenant that holds the least, and there to the
//! application that does. Each must leave free a part of what it holds, and no application may take the last of a
//! pool, so a small one finds room at once beside those that flood the worker.

mod arena;

use std::collections::BTreeMap;
use std::io;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use faro_format::AppId;
use faro_format::block::MAX_BATCH;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use crate::share::Party;
use arena::{Arena, Region, footprint};

/// Calls of [`Pool::tick`] without a grant, after which free memory goes back to the system.
const IDLE_TICKS: u32 = 5;

/// A grant must leave free this fraction of what its application holds, and as much of what its tenant does.
const HEADROOM: usize = 16;

/// How much a pool needs memory to be freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pressure {
    /// Not at all.
    None,
    /// There is room, but what is freed now is reused in place of fresh pages, whose faults cost more than a flush.
    Growing,
    /// Requests are waiting, or soon will be.
    High,
}

/// A budget, and the memory behind it.
pub struct Pool {
    capacity: usize,
    state: Mutex<State>,
}

struct State {
    arena: Arena,
    used: usize,
    /// The part of `used` that is on the heap.
    charged: usize,
    apps: BTreeMap<AppId, usize>,
    tenants: BTreeMap<Arc<str>, usize>,
    /// Each application's requests, by ticket. No queue is empty.
    queues: BTreeMap<Party, BTreeMap<u64, (usize, oneshot::Sender<Buffer>)>>,
    tickets: u64,
    idle_ticks: u32,
}

impl Pool {
    /// A pool of `capacity` bytes.
    pub fn new(capacity: usize) -> io::Result<Arc<Self>> {
        let (arena, (apps, tenants, queues)) = (Arena::new(capacity)?, Default::default());
        let state = State { arena, used: 0, charged: 0, apps, tenants, queues, tickets: 0, idle_ticks: 0 };
        Ok(Arc::new(Self { capacity, state: Mutex::new(state) }))
    }

    /// Joins the queue for `len` bytes, which is at most half the pool.
    pub fn request(self: &Arc<Self>, party: &Party, len: usize) -> Request {
        debug_assert!(len <= self.capacity / 2);
        let (grant, granted) = oneshot::channel();
        let mut state = self.state.lock();
        state.tickets += 1;
        let ticket = state.tickets;
        state.queues.entry(party.clone()).or_default().insert(ticket, (len, grant));
        self.dispatch(state);
        Request { pool: self.clone(), party: party.clone(), ticket, granted }
    }

    /// Counts `len` bytes of heap against the pool. It never waits: an overdraft delays later requests instead.
    pub fn charge(self: &Arc<Self>, len: usize) -> Charge {
        let mut state = self.state.lock();
        state.used += len;
        state.charged += len;
        Charge { pool: self.clone(), len }
    }

    /// The bytes granted and charged.
    pub fn used(&self) -> usize {
        self.state.lock().used
    }

    /// How many requests are waiting.
    pub fn waiting(&self) -> usize {
        self.state.lock().queues.values().map(BTreeMap::len).sum()
    }

    /// How much freeing memory would help.
    pub fn pressure(&self) -> Pressure {
        let state = self.state.lock();
        if !state.queues.is_empty() || state.used > self.capacity / 4 * 3 {
            Pressure::High
        } else if state.idle_ticks <= 1 && state.used > self.capacity / 8 {
            Pressure::Growing
        } else {
            Pressure::None
        }
    }

    /// Gives free memory back to the system if the pool is idle, or if the heap has taken its place in the budget.
    pub fn tick(&self) {
        let mut state = self.state.lock();
        state.idle_ticks = state.idle_ticks.saturating_add(1);
        if state.idle_ticks >= IDLE_TICKS || state.arena.resident() + state.charged > self.capacity / 8 * 9 {
            state.arena.trim();
        }
    }

    /// Grants waiting requests for as long as the next in turn fits.
    fn dispatch(self: &Arc<Self>, mut guard: MutexGuard<'_, State>) {
        let state = &mut *guard;
        let share = self.capacity - (self.capacity / 4).min(MAX_BATCH);
        let mut grants = Vec::new();
        loop {
            let heads = state.queues.iter().filter_map(|(party, queue)| {
                let (&ticket, &(len, _)) = queue.first_key_value()?;
                let (tenant, app) = (state.tenants.get(&party.tenant), state.apps.get(&party.app));
                Some((tenant.copied().unwrap_or(0), app.copied().unwrap_or(0), ticket, party, len))
            });
            let Some((tenant, app, ticket, party, len)) = heads.min() else { break };
            let (size, party) = (footprint(len), party.clone());
            if app + size > share || state.used + size + (tenant + app) / HEADROOM > self.capacity {
                break;
            }
            let Some(region) = state.arena.allocate(len) else { break };
            state.used += size;
            state.tenants.insert(party.tenant.clone(), tenant + size);
            state.apps.insert(party.app, app + size);
            state.idle_ticks = 0;
            grants.push((state.dequeue(&party, ticket), Buffer { pool: self.clone(), party, region: Some(region) }));
        }
        // A buffer that nobody waits for any more is dropped here, which takes the lock.
        drop(guard);
        for (grant, buffer) in grants {
            grant.map(|grant| grant.send(buffer));
        }
    }
}

impl State {
    fn dequeue(&mut self, party: &Party, ticket: u64) -> Option<oneshot::Sender<Buffer>> {
        let queue = self.queues.get_mut(party)?;
        let (_, grant) = queue.remove(&ticket)?;
        if queue.is_empty() {
            self.queues.remove(party);
        }
        Some(grant)
    }
}

/// A place in a pool's queue. Dropping it gives the place up.
pub struct Request {
    pool: Arc<Pool>,
    party: Party,
    ticket: u64,
    granted: oneshot::Receiver<Buffer>,
}

impl Request {
    /// The buffer, if it is granted already.
    pub fn now(&mut self) -> Option<Buffer> {
        self.granted.try_recv().ok()
    }
}

impl Future for Request {
    type Output = Buffer;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Buffer> {
        Pin::new(&mut self.granted).poll(context).map(|buffer| buffer.expect("a request leaves its queue granted"))
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if !self.granted.is_terminated() {
            let mut state = self.pool.state.lock();
            state.dequeue(&self.party, self.ticket);
            self.pool.dispatch(state);
        }
    }
}

/// Granted memory. It holds stale bytes, perhaps another application's, until it is filled.
pub struct Buffer {
    pool: Arc<Pool>,
    party: Party,
    region: Option<Region>,
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.region.as_deref().unwrap_or_default()
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.region.as_deref_mut().unwrap_or_default()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(region) = self.region.take() else { return };
        let size = footprint(region.len());
        let mut state = self.pool.state.lock();
        state.arena.release(region);
        state.used -= size;
        refund(&mut state.apps, &self.party.app, size);
        refund(&mut state.tenants, &self.party.tenant, size);
        self.pool.dispatch(state);
    }
}

fn refund<K: Ord>(holders: &mut BTreeMap<K, usize>, holder: &K, size: usize) {
    match holders.get_mut(holder) {
        Some(held) if *held > size => *held -= size,
        _ => drop(holders.remove(holder)),
    }
}

/// Heap memory that counts against a pool until this is dropped.
pub struct Charge {
    pool: Arc<Pool>,
    len: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.used -= self.len;
        state.charged -= self.len;
        self.pool.dispatch(state);
    }
}
