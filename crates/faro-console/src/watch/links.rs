//! Connections to the other workers, over which nothing but status is asked.
//!
//! One stays open to each for as long as somebody looks, since a handshake costs far more than an answer.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use faro_net::message::Request;
use faro_net::status::{StatusQuery, WorkerStatus};
use faro_net::{Address, Env, Gate, NetError, Session};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::overview;

/// Questions under way at once, not counting those that have outstayed their turn.
const TURNS: usize = 64;

/// How long a question keeps others waiting.
const TURN: Duration = Duration::from_millis(50);

/// How long a worker has to answer.
const LIMIT: Duration = Duration::from_secs(5);

pub type Answer = Result<WorkerStatus, String>;

pub struct Links {
    env: Env,
    gate: Gate,
    /// An idle session, or why the last question failed.
    known: Mutex<HashMap<Address, Result<Session, String>>>,
    turns: Arc<Semaphore>,
    /// Workers that are down queue apart, so that they delay no other.
    turns_of_the_down: Arc<Semaphore>,
}

impl Links {
    pub fn new(env: Env, gate: Gate) -> Arc<Self> {
        let turns = || Arc::new(Semaphore::new(TURNS));
        Arc::new(Self { env, gate, known: Mutex::default(), turns: turns(), turns_of_the_down: turns() })
    }

    /// Why the last question to `address` failed, if it did.
    pub fn failure(&self, address: &Address) -> Option<String> {
        self.known.lock().get(address)?.as_ref().err().cloned()
    }

    /// Forgets all but `addresses`, which ascend.
    pub fn keep_only(&self, addresses: &[Address]) {
        self.known.lock().retain(|address, _| addresses.binary_search(address).is_ok());
    }

    /// Waits for a turn to ask a worker that is, or is not, known to be `down`.
    pub async fn turn(&self, down: bool) -> OwnedSemaphorePermit {
        let turns = if down { &self.turns_of_the_down } else { &self.turns };
        turns.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    pub async fn ask(&self, turn: OwnedSemaphorePermit, address: &Address, query: StatusQuery) -> Answer {
        let mut asking = pin!(timeout(LIMIT, self.call(address, Request::Status(query))));
        let early = timeout(TURN, &mut asking).await;
        drop(turn);
        let outcome = match early {
            Ok(outcome) => outcome,
            Err(_) => asking.await,
        };
        let (link, answer) = match outcome.unwrap_or_else(|_| Err(NetError::Silent(LIMIT).to_string())) {
            Ok((session, status)) => (Ok(session), Ok(status)),
            Err(error) => (Err(error.clone()), Err(error)),
        };
        self.known.lock().insert(address.clone(), link);
        answer
    }

    async fn call(&self, address: &Address, request: Request) -> Result<(Session, WorkerStatus), String> {
        let on = async |mut session: Session| {
            let status = overview::answer(session.call(&request, &[]).await.map(|(reply, _)| reply))?;
            Ok((session, status))
        };
        // A kept session fails if the worker has restarted, which says nothing of how it is now.
        if let Some(session) = self.take(address)
            && let Ok(answered) = on(session).await
        {
            return Ok(answered);
        }
        match Session::open(&self.env, address, &self.gate.observer()).await {
            Ok((_, welcome)) if welcome.version.is_empty() => Err("it runs a release that reports no status".into()),
            Ok((session, _)) => on(session).await,
            Err(error) => Err(error.to_string()),
        }
    }

    fn take(&self, address: &Address) -> Option<Session> {
        let mut known = self.known.lock();
        known.get(address)?.as_ref().ok()?;
        known.remove(address)?.ok()
    }
}
