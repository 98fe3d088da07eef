//! The asking side: sessions, and a process's shared view of one server.
//!
//! All tasks of a process reach a server through one [`Peer`], so a silent server costs its timeout once: the first
//! call to notice ends the others, and later ones fail at once until a probe gets through.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep};

use crate::deadline::within;
use crate::frame::{self, FrameReader, FrameWriter, MAX_HEADER};
use crate::message::{Reply, Request, Welcome};
use crate::{Address, Env, Identity, NetError};

/// How long a server may send nothing. A live one says that it is busy six times as often.
const SILENCE: Duration = Duration::from_secs(6);

/// How long a server may stay busy with one request.
const SLOWEST: Duration = Duration::from_secs(300);

/// Requests of one kind (pushes, or all others) that one process has under way at one server.
const CONCURRENCY: usize = 8;

/// A server that is down is probed for this long. After that the next call finds out for itself.
const PROBE_FOR: Duration = Duration::from_secs(600);

/// One greeted connection to a server. After an error or a cancelled call it must be dropped.
pub struct Session {
    reader: FrameReader,
    writer: FrameWriter,
}

impl Session {
    /// Connects to `address` and greets the server. Damage in transit can look like anything, so only a second failure
    /// counts, and another version is believed only when two greetings in a row name it.
    pub async fn open(env: &Env, address: &Address, identity: &Identity) -> Result<(Self, Welcome), NetError> {
        let mut failures: Vec<NetError> = Vec::new();
        loop {
            let error = match Self::greet(env, address, identity).await {
                Err(error) => error,
                greeted => return greeted,
            };
            match (&error, failures.as_slice()) {
                (NetError::Version(_), [.., before]) if *before == error => return Err(error),
                (NetError::Version(_), [_, _]) => return Err(NetError::Malformed("its version keeps changing".into())),
                (NetError::Version(_), _) => {}
                (_, []) if error.may_be_passing() => {}
                _ => return Err(error),
            }
            failures.push(error);
        }
    }

    async fn greet(env: &Env, address: &Address, identity: &Identity) -> Result<(Self, Welcome), NetError> {
        let connected = within(SILENCE, env.network.connect(address)).await?;
        let stream = connected.map_err(|error| NetError::Unreachable(error.to_string()))?;
        let (reader, writer) = frame::split(stream, SILENCE);
        let mut session = Self { reader, writer };
        match session.exchange(&Request::Hello(identity.hello.clone()), &[]).await? {
            (Reply::Welcome(welcome), _) => Ok((session, welcome)),
            _ => Err(NetError::unexpected_reply()),
        }
    }

    /// Sends a request, and returns the reply with its payload. A refusal is an error.
    pub async fn call(&mut self, request: &Request, payload: &[u8]) -> Result<(Reply, Bytes), NetError> {
        self.exchange(request, payload).await.map_err(|error| match error {
            NetError::Version(_) => NetError::Malformed("its version is not that of the greeting".into()),
            error => error,
        })
    }

    async fn exchange(&mut self, request: &Request, payload: &[u8]) -> Result<(Reply, Bytes), NetError> {
        // A server that is short of memory leaves the payload unread, so only what it sends shows that it lives.
        let send = self.writer.send(request, payload, SLOWEST);
        let exchange = async { tokio::try_join!(biased; send, receive(&mut self.reader)) };
        Ok(within(SLOWEST, exchange).await.map_err(|_| NetError::Slow(SLOWEST))??.1)
    }

    /// Returns when the server closes this idle session. Safe to cancel.
    pub async fn closed(&mut self) {
        self.reader.header::<Reply>(Duration::MAX, 0).await.ok();
    }
}

async fn receive(reader: &mut FrameReader) -> Result<(Reply, Bytes), NetError> {
    loop {
        match reader.header(SILENCE, MAX_HEADER).await? {
            None => return Err(NetError::Broken("closed by the other side".into())),
            Some(Reply::Busy(())) => {}
            Some(Reply::Refused(refusal)) => return Err(NetError::Refused(refusal)),
            Some(reply) => {
                let mut payload = Vec::with_capacity(reader.payload_len());
                reader.payload(&mut payload).await?;
                return Ok((reply, payload.into()));
            }
        }
    }
}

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
    idle: Mutex<Vec<Session>>,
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
        Arc::new(Self {
            env,
            address,
            identity,
            idle: Mutex::default(),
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
        let silent = self.until(|health| matches!(health, Health::Down { cause: NetError::Silent(_), .. }));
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
        let mut pooled = self.idle.lock().pop();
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
        self.idle.lock().push(session);
        Ok(reply)
    }

    fn lost(self: &Arc<Self>, error: &NetError) {
        self.idle.lock().clear();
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
