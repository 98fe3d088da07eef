//! All that a master does in the background: it follows the registry, runs a keeper for each address of the working
//! set, and at the end tells everyone that the application has stopped.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use faro_net::message::Renew;
use faro_registry::{Application, Listed, RegistryError};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::keeper::Keeper;
use crate::master::Shared;
use crate::summary;

/// The working set also changes with time alone: quickly while addresses are first tried, and slowly after that.
const REVIEW_UNSETTLED: Duration = Duration::from_millis(250);
const REVIEW: Duration = Duration::from_secs(2);

/// A plan for a large cluster takes in all the contacts of this long.
const GATHER: Duration = Duration::from_millis(10);

/// How long stopping waits for a worker, which may be restarting, to confirm. One that does not frees the data when it
/// hears from ZooKeeper, or when the lease lapses.
const FAREWELL: Duration = Duration::from_secs(3);

pub async fn run(shared: Arc<Shared>) {
    let work = async { tokio::join!(biased; shared.follower.run(&*shared), supervise(&shared)) };
    let stop = async {
        shared.stopped.cancelled().await;
        let deadline = Instant::now() + FAREWELL;
        summary::wrap_up(&shared).await;
        deadline
    };
    let deadline = tokio::select! {
        biased;
        deadline = stop => deadline,
        _ = work => unreachable!("the supervisor never returns"),
    };
    let addresses = shared.state.lock().roster.to_notify(Instant::now());
    let farewells = addresses.into_iter().map(|(address, holds, may_hold)| {
        let keeper = Keeper::new(shared.clone(), address);
        async move { keeper.say_farewell(holds).await || !may_hold }
    });
    let farewells: JoinSet<_> = farewells.collect();
    let freed = async { farewells.join_all().await.into_iter().all(|freed| freed) };
    timeout_at(deadline, shared.follower.leave(freed)).await.ok();
}

async fn supervise(shared: &Arc<Shared>) {
    let mut keepers = BTreeMap::new();
    loop {
        let (is_settled, is_small) = {
            let state = &mut *shared.state.lock();
            let kept = state.roster.plan(Instant::now());
            keepers.retain(|address, _| kept.contains(address));
            state.prompts.retain(|address, _| kept.contains(address));
            for address in kept {
                keepers.entry(address).or_insert_with_key(|address| {
                    let prompt = Arc::new(Notify::new());
                    state.prompts.insert(address.clone(), prompt.clone());
                    AbortOnDropHandle::new(tokio::spawn(Keeper::new(shared.clone(), address.clone()).keep(prompt)))
                });
            }
            (state.roster.is_settled(), state.roster.is_small())
        };
        shared.planned.notify_waiters();
        summary::log_finished(shared, Instant::now());
        if !is_small {
            sleep(GATHER).await;
        }
        timeout(if is_settled { REVIEW } else { REVIEW_UNSETTLED }, shared.roster_changed.notified()).await.ok();
    }
}

impl Application for Shared {
    fn listed(&self, listing: Result<Vec<Listed>, RegistryError>) {
        self.state.lock().roster.listed(listing, Instant::now());
        self.roster_changed.notify_one();
    }

    fn renewal(&self) -> Renew {
        // A worker must not hear of a release from the registry before its keeper has asked it about the shuffle.
        let state = self.state.lock();
        state.placements.renewal_keeping(state.summaries.shuffles())
    }
}
