//! Keeps in touch with one address: learns who is there, renews the lease, and says when the application has stopped.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use faro_net::message::{Renew, Renewed, Reply, Request, Welcome};
use faro_net::{Address, Identity, NetError, Session};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::master::Shared;
use crate::summary;

/// Renewals also tell the master that a worker has gone silent, so they are this frequent even under a long lease.
const RENEW_AT_LEAST_EVERY: Duration = Duration::from_secs(5);

const FIRST_RETRY: Duration = Duration::from_millis(25);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);

pub struct Keeper {
    shared: Arc<Shared>,
    address: Address,
    identity: Identity,
}

impl Keeper {
    pub fn new(shared: Arc<Shared>, address: Address) -> Self {
        let identity = shared.config.identity.clone().with_info(shared.config.info.clone());
        Self { shared, address, identity }
    }

    /// Stays in touch until it is cancelled. `prompt` has it renew at once.
    pub async fn keep(self, prompt: Arc<Notify>) {
        let mut pause = FIRST_RETRY;
        loop {
            let began = Instant::now();
            let Err(error) = self.renew_until_failure(&prompt).await;
            self.record(Err(&error));
            pause = if began.elapsed() > SLOWEST_RETRY { FIRST_RETRY } else { (pause * 2).min(SLOWEST_RETRY) };
            sleep(pause).await;
        }
    }

    async fn renew_until_failure(&self, prompt: &Notify) -> Result<Infallible, NetError> {
        let (mut session, welcome) = Session::open(&self.shared.env, &self.address, &self.identity).await?;
        self.record(Ok(&welcome));
        let interval = Duration::from_millis(welcome.lease_ms / 5).clamp(FIRST_RETRY, RENEW_AT_LEAST_EVERY);
        loop {
            // This renewal answers every prompt so far.
            pin!(prompt.notified()).enable();
            let renewal = summary::ask(&self.shared, &mut session, &welcome).await?;
            let renewal = Renew { signer: self.shared.follower.signer(), reads_renewed: true, ..renewal };
            if let (Reply::Renewed(renewed), _) = session.call(&Request::Renew(renewal), &[]).await? {
                self.renewed(renewed);
            }
            tokio::select! {
                biased;
                () = session.closed() => return Err(NetError::Broken("closed by the worker".into())),
                () = prompt.notified() => {}
                () = sleep(interval) => {}
            }
        }
    }

    fn renewed(&self, renewed: Renewed) {
        let state = &mut *self.shared.state.lock();
        if renewed.load.is_some_and(|load| state.roster.loaded(&self.address, load, Instant::now())) {
            self.shared.roster_changed.notify_one();
        }
        let fetched = BTreeSet::from_iter(renewed.fetched);
        let subjects = state.placements.take_subjects(|shuffle| fetched.contains(&shuffle.0));
        state.sum_up(subjects);
    }

    /// Returns whether the worker confirmed. With `insist` it tries until then.
    pub async fn say_farewell(&self, insist: bool) -> bool {
        let farewell = async || {
            let (mut session, _) = Session::open(&self.shared.env, &self.address, &self.identity).await?;
            session.call(&Request::Renew(Renew { stopped: true, ..Renew::default() }), &[]).await
        };
        while farewell().await.is_err() {
            if !insist {
                return false;
            }
            sleep(4 * FIRST_RETRY).await;
        }
        true
    }

    fn record(&self, outcome: Result<&Welcome, &NetError>) {
        let is_news = self.shared.state.lock().roster.contacted(&self.address, outcome, Instant::now());
        self.shared.roster_changed.notify_one();
        match outcome {
            _ if !is_news => {}
            Err(error) => tracing::warn!("worker {}: {error}; it gets no new data until it answers", self.address),
            Ok(_) => tracing::info!("worker {} answers again", self.address),
        }
    }
}
