//! Keeps in touch with one worker: learns who it is, renews the lease, and says when the application has stopped.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use faro_format::{BootId, WorkerId};
use faro_net::message::{Renew, Request};
use faro_net::{Address, Identity, NetError, Session};
use tokio::time::{Instant, sleep, timeout};

use crate::master::Shared;
use crate::roster::Run;

/// Renewals also tell the master that a worker has gone silent, so they are this frequent even under a long lease.
const RENEW_AT_LEAST_EVERY: Duration = Duration::from_secs(5);

const FIRST_RETRY: Duration = Duration::from_millis(25);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);

/// How long stopping waits for a worker, which may be restarting, to confirm. One that does not frees
/// the data when the lease lapses.
const FAREWELL: Duration = Duration::from_secs(3);

pub async fn keep(shared: Arc<Shared>, address: Address) {
    let identity = shared.config.identity.clone().with_info(shared.config.info.clone());
    let keeper = Keeper { shared: &shared, address, identity };
    shared.stopped.run_until_cancelled(keeper.stay_in_touch()).await;
    let farewell = async {
        while keeper.say_farewell().await.is_err() && keeper.holds_data() {
            sleep(4 * FIRST_RETRY).await;
        }
    };
    timeout(FAREWELL, farewell).await.ok();
}

struct Keeper<'a> {
    shared: &'a Shared,
    address: Address,
    identity: Identity,
}

impl Keeper<'_> {
    async fn stay_in_touch(&self) {
        let mut pause = FIRST_RETRY;
        loop {
            let began = Instant::now();
            let Err(error) = self.renew_until_failure().await;
            self.record(Err(error));
            pause = if began.elapsed() > SLOWEST_RETRY { FIRST_RETRY } else { (pause * 2).min(SLOWEST_RETRY) };
            sleep(pause).await;
        }
    }

    async fn renew_until_failure(&self) -> Result<Infallible, NetError> {
        let (mut session, welcome) = Session::open(&self.shared.env, &self.address, &self.identity).await?;
        self.record(Ok(Run { worker: WorkerId(welcome.worker), boot: BootId(welcome.boot) }));
        let interval = Duration::from_millis(welcome.lease_ms / 5).clamp(FIRST_RETRY, RENEW_AT_LEAST_EVERY);
        loop {
            let renewal = Request::Renew(self.shared.state.lock().placements.renewal());
            session.call(&renewal, &[]).await?;
            tokio::select! {
                biased;
                () = session.closed() => return Err(NetError::Broken("closed by the worker".into())),
                () = self.shared.prompts[&self.address].notified() => {}
                () = sleep(interval) => {}
            }
        }
    }

    async fn say_farewell(&self) -> Result<(), NetError> {
        let (mut session, _) = Session::open(&self.shared.env, &self.address, &self.identity).await?;
        session.call(&Request::Renew(Renew { stopped: true, ..Renew::default() }), &[]).await.map(drop)
    }

    fn holds_data(&self) -> bool {
        let state = self.shared.state.lock();
        state.placements.holders().any(|worker| *state.roster.address(worker) == self.address)
    }

    fn record(&self, outcome: Result<Run, NetError>) {
        let before = self.shared.state.lock().roster.contacted(&self.address, outcome.clone(), Instant::now());
        self.shared.contacted.notify_waiters();
        match (before, outcome) {
            (None | Some(Ok(_)), Err(error)) => {
                tracing::warn!("worker {}: {error}; it gets no new data until it answers", self.address);
            }
            (Some(Err(_)), Ok(_)) => tracing::info!("worker {} answers again", self.address),
            _ => {}
        }
    }
}
