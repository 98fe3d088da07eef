//! One line in the driver's log for each shuffle: its bytes, compression, skew and reallocations.
//!
//! Tasks tell the master nothing, so it asks the holders: when one has served a fetch, since the maps are then done, or
//! else at the release or the stop. Each keeper asks its own worker on its own connection, ahead of the renewal that
//! would delete the data, so no job waits and no worker waits for another. A line is logged once, when all have
//! answered or time is up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytesize::ByteSize;
use faro_format::{ShuffleId, WorkerId};
use faro_net::message::{Renew, Reply, Request, Welcome};
use faro_net::status::{ReplicaStatus, StatusQuery};
use faro_net::{NetError, Session, Sizes};
use tokio::time::{Instant, timeout};

use crate::ShuffleKey;
use crate::master::{Shared, State};

/// How long a line waits for its holders.
const PATIENCE: Duration = Duration::from_secs(3);

/// How long a renewal or the stop is put off for the sake of lines.
const MOST_DELAY: Duration = Duration::from_secs(1);

/// What the master itself knows of a shuffle.
pub struct Subject {
    pub key: ShuffleKey,
    pub stored_as: ShuffleId,
    /// The workers of each epoch of each slot.
    pub placements: Vec<Vec<WorkerId>>,
    pub reallocations: usize,
}

/// A line in the making.
struct Draft {
    subject: Subject,
    due: Instant,
    unasked: BTreeSet<WorkerId>,
    answered: BTreeSet<WorkerId>,
    replicas: Vec<ReplicaStatus>,
}

/// The lines that are waiting for workers.
#[derive(Default)]
pub struct Summaries(BTreeMap<ShuffleId, Draft>);

impl Summaries {
    /// The shuffles whose data is still needed for a line.
    pub fn shuffles(&self) -> impl Iterator<Item = ShuffleId> {
        self.0.keys().copied()
    }

    /// A shuffle that `worker` is still to be asked about. The search begins at `from`, and wraps around.
    fn question(&self, worker: WorkerId, from: ShuffleId) -> Option<ShuffleId> {
        self.0
            .range(from..)
            .chain(self.0.range(..from))
            .find(|(_, draft)| draft.unasked.contains(&worker))
            .map(|(&shuffle, _)| shuffle)
    }

    /// Takes a worker's first word on a shuffle, or its having none.
    fn hear(&mut self, shuffle: ShuffleId, worker: WorkerId, replicas: Option<Vec<ReplicaStatus>>) {
        let Some(draft) = self.0.get_mut(&shuffle) else { return };
        if let (true, Some(replicas)) = (draft.unasked.remove(&worker), replicas) {
            draft.answered.insert(worker);
            draft.replicas.extend(replicas);
        }
    }
}

impl State {
    /// Begins the lines of `subjects`, and has their holders asked. One that is down is not waited for.
    pub fn sum_up(&mut self, subjects: impl IntoIterator<Item = Subject>) {
        for subject in subjects {
            let holders = subject.placements.iter().flatten().copied();
            let reachable = holders.filter_map(|worker| Some((worker, self.prompts.get(self.roster.reach(worker)?)?)));
            let unasked = reachable.inspect(|(_, prompt)| prompt.notify_one()).map(|(worker, _)| worker).collect();
            let (due, (answered, replicas)) = (Instant::now() + PATIENCE, Default::default());
            match (Draft { subject, due, unasked, answered, replicas }) {
                draft if draft.unasked.is_empty() => draft.log(),
                draft => drop(self.summaries.0.insert(draft.subject.stored_as, draft)),
            }
        }
    }
}

/// Logs the lines that wait for no worker that still answers, and those that are due by `time`.
pub fn log_finished(shared: &Shared, time: Instant) {
    let State { summaries, roster, .. } = &mut *shared.state.lock();
    let is_hopeless = |draft: &Draft| draft.unasked.iter().all(|&worker| roster.reach(worker).is_none());
    for (_, draft) in summaries.0.extract_if(.., |_, draft| time >= draft.due || is_hopeless(draft)) {
        draft.log();
        shared.summed_up.notify_waiters();
        shared.follower.shuffles_changed();
    }
}

/// Logs the line of every shuffle that has had none. The keepers must still be running.
pub async fn wrap_up(shared: &Shared) {
    let all_heard = async {
        loop {
            let logged = shared.summed_up.notified();
            {
                let state = &mut *shared.state.lock();
                let subjects = state.placements.take_subjects(|_| true);
                state.sum_up(subjects);
                if state.summaries.0.is_empty() {
                    return;
                }
            }
            logged.await;
        }
    };
    timeout(MOST_DELAY, all_heard).await.ok();
    log_finished(shared, Instant::now() + PATIENCE);
}

/// Asks the worker of `session` all that it is to be asked, and returns a renewal that releases nothing unasked.
pub async fn ask(shared: &Shared, session: &mut Session, welcome: &Welcome) -> Result<Renew, NetError> {
    let (worker, until) = (WorkerId(welcome.worker), Instant::now() + MOST_DELAY);
    let mut shuffle = ShuffleId(0);
    let renewal = loop {
        shuffle = {
            let state = shared.state.lock();
            let Some(next) = state.summaries.question(worker, shuffle) else { break state.placements.renewal() };
            next
        };
        // The first release names no version, and would hang up on the question.
        let is_worth_it = !welcome.version.is_empty() && Instant::now() < until;
        let replicas = if is_worth_it { replicas(shared, session, shuffle).await? } else { None };
        shared.state.lock().summaries.hear(shuffle, worker, replicas);
    };
    log_finished(shared, Instant::now());
    Ok(renewal)
}

async fn replicas(
    shared: &Shared,
    session: &mut Session,
    shuffle: ShuffleId,
) -> Result<Option<Vec<ReplicaStatus>>, NetError> {
    let query = StatusQuery { apps: 1, shuffles: 1, app: Some(shared.app.to_string()), shuffle: Some(shuffle.0) };
    match session.call(&Request::Status(query), &[]).await {
        Ok((Reply::Status(status), _)) => {
            Ok(Some(status.apps.into_iter().flat_map(|app| app.shuffles).flat_map(|it| it.replicas).collect()))
        }
        Ok(_) | Err(NetError::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

impl Draft {
    fn log(&self) {
        let Subject { key, placements, reallocations, .. } = &self.subject;
        let is_whole = placements.iter().all(|copies| copies.iter().any(|worker| self.answered.contains(worker)));
        let data = match Sizes::of(&self.replicas) {
            Some(sizes) if is_whole => describe(&sizes),
            Some(sizes) => format!("at least {}", describe(&sizes)),
            None if is_whole => "no data".into(),
            None => "its workers did not say how much data".into(),
        };
        tracing::info!("shuffle {key} in summary: {data}; reallocations: {reallocations}");
    }
}

fn describe(sizes: &Sizes) -> String {
    let ((largest, most), median) = (sizes.partitions[0], sizes.median());
    let times = |more: u64, less: u64| format!("{:.1}x", more as f64 / less.max(1) as f64);
    format!(
        "{} in {} partition{}; compression: {}; skew: {}{} (partition {largest} has {}, the median {})",
        ByteSize(sizes.bytes),
        sizes.count,
        if sizes.count == 1 { "" } else { "s" },
        sizes.raw_bytes.map_or("unknown".into(), |raw| times(raw, sizes.bytes)),
        if sizes.sampled { "about " } else { "" },
        times(most, median),
        ByteSize(most),
        ByteSize(median),
    )
}
