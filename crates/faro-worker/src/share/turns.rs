//! Fair turns at a disk's readers and at the network threads, whose own queues are first come, first served.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use faro_format::AppId;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::Instant;

use super::{Party, Shares};

/// What a turn costs besides its bytes.
const OVERHEAD: u64 = 32 << 10;

/// The threads are handed out in turns for this long after a transfer followed one of another application.
const CONTENDED_FOR: Duration = Duration::from_secs(1);

/// A few places, which go to those who wait in proportion to the bytes that they move.
pub struct Turns {
    places: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    taken: usize,
    shares: Shares,
    /// No queue is empty.
    queues: BTreeMap<Party, VecDeque<(u64, oneshot::Sender<Turn>)>>,
}

/// A place, until it is dropped.
pub struct Turn(Arc<Turns>);

impl Turns {
    /// Turns for `places` at a time.
    pub fn new(places: usize) -> Arc<Self> {
        Arc::new(Self { places, state: Mutex::default() })
    }

    /// Waits for a turn in which `party` moves `len` bytes. Safe to cancel.
    pub async fn take(self: &Arc<Self>, party: &Party, len: usize) -> Turn {
        let (grant, granted) = oneshot::channel();
        {
            let mut state = self.state.lock();
            state.queues.entry(party.clone()).or_default().push_back((len as u64 + OVERHEAD, grant));
            self.dispatch(state);
        }
        granted.await.expect("a request leaves its queue granted")
    }

    /// Fills one free place.
    fn dispatch(self: &Arc<Self>, mut guard: MutexGuard<'_, State>) {
        let State { taken, shares, queues } = &mut *guard;
        while *taken < self.places
            && let Some(party) = queues.keys().min_by_key(|party| shares.rank(party)).cloned()
        {
            let queue = queues.get_mut(&party).expect("it is one of the keys");
            let (cost, grant) = queue.pop_front().expect("no queue is empty");
            if queue.is_empty() {
                queues.remove(&party);
            }
            if !grant.is_closed() {
                *taken += 1;
                shares.charge(&party, cost);
                // A turn that nobody waits for any more is dropped here, which takes the lock.
                drop(guard);
                return drop(grant.send(Turn(self.clone())));
            }
        }
        if *taken == 0 {
            *shares = Shares::default();
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.taken -= 1;
        self.0.dispatch(state);
    }
}

/// The network threads. Left alone they serve connections in turn, and so favour whoever opens the most.
pub struct Threads {
    turns: Arc<Turns>,
    /// Whose transfer began last, and until when applications count as contending.
    latest: Mutex<Option<(AppId, Instant)>>,
}

impl Threads {
    /// Turns at `count` threads.
    pub fn new(count: usize) -> Self {
        Self { turns: Turns::new(count), latest: Mutex::default() }
    }

    /// Runs `transfer`, which moves `len` bytes for `party`.
    ///
    /// It has a turn only while it is being polled, so a slow client holds up nobody. An application that has the
    /// worker to itself takes no turns.
    pub async fn run<T>(&self, party: &Party, mut len: usize, transfer: impl Future<Output = T>) -> T {
        let mut transfer = pin!(transfer);
        if !self.is_contended(party.app) {
            return transfer.await;
        }
        loop {
            let turn = self.turns.take(party, std::mem::take(&mut len)).await;
            // The thread looks at its sockets now, so that all who are ready are in the queue when this turn ends.
            yield_now().await;
            if let Poll::Ready(outcome) = poll_fn(|context| Poll::Ready(transfer.as_mut().poll(context))).await {
                return outcome;
            }
            drop(turn);
            // The transfer has the task's waker.
            let mut woken = false;
            poll_fn(|_| if std::mem::replace(&mut woken, true) { Poll::Ready(()) } else { Poll::Pending }).await;
        }
    }

    fn is_contended(&self, app: AppId) -> bool {
        let (now, mut latest) = (Instant::now(), self.latest.lock());
        let (last, until) = latest.get_or_insert((app, now));
        if std::mem::replace(last, app) != app {
            *until = now + CONTENDED_FOR;
        }
        now < *until
    }
}
