//! A process's shared view of one server.
//!
//! All tasks of a process reach a server through one [`Peer`], so a silent server costs its timeout once: the first
//! call to notice ends the others, and later ones fail at once until a probe gets through.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep};

use crate::idle::Idle;
use crate::message::{Reply, Request};
use crate::session::SILENCE;
use crate::{Address, Env, Identity, NetError, Session};

/// Requests of one kind (pushes, or all others) that one process has under way at one server.
const CONCURRENCY: usize = 8;

/// A server that is down is probed for this long. After that the next call finds out for itself.
const PROBE_FOR: Duration = Duration::from_secs(600);

/// Whether a server answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// As far as this process knows.
    Up,
    /// It has not answered `since` then.
    Down {
        /// When the first call failed.
        since: Instant,
        /// How.
        cause: NetError,
    },
}

/// A server, as all tasks of one application in one process see it.
pub struct Peer {
    env: Env,
    address: Address,
    identity: Identity,
    idle: Idle<Session>,
    /// Pushes have turns of their own: they can wait for long, and must not hold up fetches.
    push_turns: Semaphore,
    other_turns: Semaphore,
    health: Mutex<Health>,
    /// Not a watch channel, which wakes its receivers in a random order that a simulation cannot replay.
    health_changed: Notify,
}

impl Peer {
    /// The server at `address`. Connects only when called.
    pub fn new(env: Env, address: Address, identity: Identity) -> Arc<Self> {
        Self::with_idle(env, address, identity, Idle::default())
    }

    /// Another server. All that are made this way from one another share one limit on idle connections.
    pub fn sibling(&self, address: Address, identity: Identity) -> Arc<Self> {
        Self::with_idle(self.env.clone(), address, identity, self.idle.sibling())
    }

    fn with_idle(env: Env, address: Address, identity: Identity, idle: Idle<Session>) -> Arc<Self> {
        Arc::new(Self {
            env,
            address,
            identity,
            idle,
            push_turns: Semaphore::new(CONCURRENCY),
            other_turns: Semaphore::new(CONCURRENCY),
            health: Mutex::new(Health::Up),
            health_changed: Notify::new(),
        })
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// What is known of it.
    pub fn health(&self) -> Health {
        self.health.lock().clone()
    }

    /// Returns once it is not known to be down.
    pub async fn up(&self) {
        self.until(|health| *health == Health::Up).await;
    }

    async fn until(&self, holds: fn(&Health) -> bool) {
        loop {
            let changed = self.health_changed.notified();
            if holds(&self.health.lock()) {
                return;
            }
            changed.await;
        }
    }

    /// Sends a request that is safe to repeat, and returns the reply with its payload.
    pub async fn call(self: &Arc<Self>, request: &Request, payload: &[u8]) -> Result<(Reply, Bytes), NetError> {
        let silent = self.until(|health| matches!(health, Health::Down { cause, .. } if cause.is_timeout()));
        let result = tokio::select! {
            biased;
            () = silent => return Err(NetError::Silent(SILENCE)),
            result = self.call_in_turn(request, payload) => result,
        };
        match &result {
            Err(error) if error.is_outage() => self.lost(error),
            _ => self.found(),
        }
        result
    }

    async fn call_in_turn(&self, request: &Request, payload: &[u8]) -> Result<(Reply, Bytes), NetError> {
        let turns = if matches!(request, Request::Push(_)) { &self.push_turns } else { &self.other_turns };
        let _turn = turns.acquire().await;
        // A stale pooled connection or a passing reset says nothing about the server, so new ones get two tries.
        let mut pooled = self.idle.take();
        let mut tries = 2 + u32::from(pooled.is_some());
        loop {
            tries -= 1;
            match self.call_on(pooled.take(), request, payload).await {
                Err(error) if error.may_be_passing() && tries > 0 => {}
                result => return result,
            }
        }
    }

    async fn call_on(
        &self,
        pooled: Option<Session>,
        request: &Request,
        payload: &[u8],
    ) -> Result<(Reply, Bytes), NetError> {
        let mut session = match pooled {
            Some(session) => session,
            None => Session::open(&self.env, &self.address, &self.identity).await?.0,
        };
        let reply = session.call(request, payload).await?;
        self.idle.put(session);
        Ok(reply)
    }

    fn lost(self: &Arc<Self>, error: &NetError) {
        self.idle.clear();
        match &mut *self.health.lock() {
            health @ Health::Up => {
                let since = Instant::now();
                *health = Health::Down { since, cause: error.clone() };
                tokio::spawn(probe(Arc::downgrade(self), since));
            }
            Health::Down { cause, .. } => *cause = error.clone(),
        }
        self.health_changed.notify_waiters();
    }

    fn found(&self) {
        if std::mem::replace(&mut *self.health.lock(), Health::Up) != Health::Up {
            self.health_changed.notify_waiters();
        }
    }
}

/// Tries to reach a peer for as long as the outage that began at `outage` lasts.
async fn probe(peer: Weak<Peer>, outage: Instant) {
    loop {
        sleep((outage.elapsed() / 8).clamp(Duration::from_millis(50), Duration::from_secs(2))).await;
        let Some(peer) = peer.upgrade() else { return };
        if !matches!(peer.health(), Health::Down { since, .. } if since == outage) {
            return;
        }
        match Session::open(&peer.env, &peer.address, &peer.identity).await {
            Err(error) if error.is_outage() && outage.elapsed() < PROBE_FOR => {}
            _ => return peer.found(),
        }
    }
}
