//! The master as its application sees it, and the waits around its decisions.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use faro_format::{AppId, AttemptId, SlotId};
use faro_net::ledger::{Declare, Loss, MAX_SLOTS};
use faro_net::message::{AppInfo, Hello, Locate, Refusal, RefusalCode, Slot};
use faro_net::{Address, Env, Gate, Identity, Pass};
use faro_registry::{Cluster, Follower};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::ledger::Ledger;
use crate::placements::{Placements, Stuck};
use crate::roster::Roster;
use crate::summary::Summaries;
use crate::{ShuffleKey, crew, service};

/// How long the first shuffle waits for slow workers, when enough others have answered.
const STRAGGLERS: Duration = Duration::from_secs(1);

/// How long a shuffle waits for more addresses to be tried, when too few workers have answered.
const SEARCH: Duration = Duration::from_secs(30);

/// How long a reader that found a loss is held, at most, while the engine withdraws what is lost.
const WITHDRAWAL: Duration = Duration::from_secs(10);

/// What a master is started with.
#[derive(Clone, Debug)]
pub struct MasterConfig {
    /// The workers.
    pub cluster: Cluster,
    /// Copies of each batch.
    pub replicas: usize,
    /// Where to listen for tasks.
    pub listen: Address,
    /// How long to wait for a worker to return when none answers.
    pub worker_wait: Duration,
    /// How the engine knows the application.
    pub info: AppInfo,
    /// What it shows workers, which names the application.
    pub identity: Identity,
    /// What it demands of tasks, besides its key.
    pub gate: Gate,
}

/// Why a shuffle was not placed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MasterError {
    /// No worker can take it. Another store might.
    #[error("no worker is usable ({0})")]
    NoWorker(String),
    /// A worker will not work with this application, which an operator must mend.
    #[error("{0}")]
    Rejected(String),
    /// Its id is in use.
    #[error("it is already registered")]
    Duplicate,
}

/// A running master. Dropping it without [`Master::stop`] leaves the data to the workers' leases.
pub struct Master {
    shared: Arc<Shared>,
    port: u16,
    started: Instant,
    crew: tokio::sync::Mutex<JoinSet<()>>,
    _service: AbortOnDropHandle<()>,
}

pub(crate) struct Shared {
    pub env: Env,
    pub app: AppId,
    pub key: [u8; 16],
    pub config: MasterConfig,
    pub state: Mutex<State>,
    pub follower: Follower,
    /// Has a permit when the working set must be planned again.
    pub roster_changed: Notify,
    /// Fires when it has been.
    pub planned: Notify,
    /// Fires when workers have finished a shuffle's summary.
    pub summed_up: Notify,
    /// Fires when attempts are condemned, withdrawn or released.
    pub ledger_changed: Notify,
    pub stopped: CancellationToken,
}

pub(crate) struct State {
    pub roster: Roster,
    pub placements: Placements,
    pub summaries: Summaries,
    pub ledger: Ledger,
    /// Has the keeper of an address renew at once.
    pub prompts: BTreeMap<Address, Arc<Notify>>,
}

impl Master {
    /// Listens, and begins to contact the workers.
    pub async fn start(config: MasterConfig, env: Env) -> io::Result<Self> {
        let listener = env.network.listen(&config.listen).await?;
        let port = listener.local_addr()?.port();
        let roster = Roster::new(config.cluster.to_string(), config.replicas, env.entropy.draw() as u32);
        let placements = Placements::new(config.replicas, env.entropy.draw() as u16);
        let (summaries, ledger, prompts) = Default::default();
        let shared = Arc::new(Shared {
            app: config.identity.app(),
            key: env.entropy.draw().to_le_bytes(),
            state: Mutex::new(State { roster, placements, summaries, ledger, prompts }),
            follower: Follower::new(&config.cluster, &env, config.identity.app()),
            roster_changed: Notify::new(),
            planned: Notify::new(),
            summed_up: Notify::new(),
            ledger_changed: Notify::new(),
            stopped: CancellationToken::new(),
            env,
            config,
        });
        let crew = JoinSet::from_iter([crew::run(shared.clone())]);
        let service = tokio::spawn(service::serve(shared.clone(), listener));
        Ok(Self {
            shared,
            port,
            started: Instant::now(),
            crew: tokio::sync::Mutex::new(crew),
            _service: AbortOnDropHandle::new(service),
        })
    }

    /// The port on which it listens.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The greeting that lets a task in. It holds a secret.
    pub fn pass(&self) -> Hello {
        Hello { key: self.shared.key.to_vec(), ..Hello::new(self.shared.app) }
    }

    /// What its tasks show workers, if it has credentials. It holds a secret.
    pub fn task_pass(&self) -> Option<Pass> {
        self.shared.task_pass()
    }

    /// Places a shuffle and returns its slots. Safe to cancel.
    ///
    /// With `insist` there is no other store to turn to, so it waits for workers that have stopped answering and takes
    /// one that has lately failed.
    pub async fn register(&self, key: ShuffleKey, partitions: u32, insist: bool) -> Result<Vec<Slot>, MasterError> {
        let MasterConfig { replicas, worker_wait, .. } = self.shared.config;
        // ZooKeeper's list fills over a moment after an outage, and is worth waiting for when it is empty.
        let (began, is_live) = (Instant::now(), matches!(self.shared.config.cluster, Cluster::ZooKeeper(_)));
        let decide = |State { roster, placements, .. }: &mut State, now| {
            if placements.contains(key) {
                return Ok(Err(MasterError::Duplicate));
            }
            let mut members = roster.hopeful_members(now);
            let is_short = members.len() < replicas;
            let young_until = roster.first_listed().map(|listed| listed + STRAGGLERS).filter(|&until| now < until);
            if let Some(until) = young_until.filter(|_| !roster.is_settled() || (is_live && is_short)) {
                return Err(until);
            }
            if is_short && !roster.is_settled() && now < began + SEARCH {
                return Err(began + SEARCH);
            }
            if let Some(rejection) = roster.rejection().filter(|_| is_short) {
                return Ok(Err(MasterError::Rejected(rejection)));
            }
            if members.is_empty() && insist {
                members.extend(roster.last_resort());
            }
            if members.is_empty() {
                return match roster.dark_since().or(is_live.then_some(self.started)).map(|since| since + worker_wait) {
                    Some(deadline) if insist && now < deadline => Err(deadline),
                    _ => Ok(Err(MasterError::NoWorker(roster.troubles(now)))),
                };
            }
            if is_short {
                let (copies, troubles) = (members.len(), roster.troubles(now));
                tracing::warn!("shuffle {key} starts with only {copies} of {replicas} copies ({troubles})");
            }
            Ok(Ok(placements.place(key, partitions, &members, roster)))
        };
        self.shared.decide(decide).await.inspect(|_| self.shared.follower.shuffles_changed())
    }

    /// Has the workers that hold a shuffle delete it, and troubles no other. An unknown one is ignored.
    pub fn release(&self, key: ShuffleKey) {
        let state = &mut *self.shared.state.lock();
        let subject = state.placements.take_subject(key);
        state.sum_up(subject);
        let State { roster, placements, prompts, ledger, .. } = state;
        ledger.release(key);
        self.shared.ledger_changed.notify_waiters();
        for worker in placements.release(key) {
            prompts.get(roster.let_go(worker, Instant::now())).inspect(|prompt| prompt.notify_one());
        }
        self.shared.follower.shuffles_changed();
    }

    /// Waits until readers have found a loss, and returns the attempts, of any shuffle, that it took. Safe to cancel.
    ///
    /// From the first call on, such a reader fails only once its own are [withdrawn](Self::withdraw), or after a wait.
    pub async fn next_loss(&self) -> Vec<AttemptId> {
        self.shared.await_ledger(|ledger| Some(ledger.take_news()).filter(|news| !news.is_empty())).await
    }

    /// Forgets an attempt, which can then no longer be read. Its data goes with its shuffle.
    pub fn withdraw(&self, key: ShuffleKey, attempt: AttemptId) {
        self.shared.state.lock().ledger.withdraw(key, attempt);
        self.shared.ledger_changed.notify_waiters();
    }

    /// Has every worker delete all of the application's data. Safe to cancel and to repeat.
    pub async fn stop(&self) {
        self.shared.stopped.cancel();
        self.crew.lock().await.join_next().await;
    }
}

impl Shared {
    pub fn task_pass(&self) -> Option<Pass> {
        self.config.identity.pass()?.for_tasks()
    }

    /// Answers a task.
    pub async fn locate(&self, request: &Locate) -> Result<Slot, Refusal> {
        let (key, slot) = (ShuffleKey(request.shuffle), SlotId(request.slot));
        let unavailable = |reason| Ok(Err(Refusal::new(RefusalCode::Unavailable, reason)));
        let decide = |State { roster, placements, .. }: &mut State, now| {
            if self.stopped.is_cancelled() {
                return unavailable("the application has stopped".to_owned());
            }
            if let Some(failed) = request.advance.filter(|failed| failed.slot == slot.0 && slot.0 < MAX_SLOTS) {
                if !placements.contains(key) {
                    if request.release_is_final {
                        return Ok(Err(released()));
                    }
                    self.follower.shuffles_changed();
                }
                match placements.advance(key, failed, &request.failures, roster, now) {
                    Ok(()) => {}
                    Err(Stuck::TooManyEpochs) => return unavailable(format!("slot {slot} has moved too often")),
                    Err(Stuck::NoWorker) => {
                        return match roster.dark_since().map(|since| since + self.config.worker_wait) {
                            Some(deadline) if now < deadline => Err(deadline),
                            _ => unavailable(MasterError::NoWorker(roster.troubles(now)).to_string()),
                        };
                    }
                }
            }
            Ok(placements.describe(key, slot, roster).ok_or_else(released))
        };
        self.decide(decide).await
    }

    pub fn declare(&self, request: &Declare) -> Result<(), Refusal> {
        let State { placements, ledger, .. } = &mut *self.state.lock();
        if placements.contains(ShuffleKey(request.shuffle)) { ledger.declare(request) } else { Err(released()) }
    }

    /// Returns once the engine knows of all that is lost, so that the reader's failure makes it recompute only once.
    pub async fn lose(&self, loss: &Loss) {
        let key = ShuffleKey(loss.shuffle);
        let attempts: Vec<_> = loss.attempts.iter().copied().map(AttemptId).collect();
        {
            let State { roster, placements, ledger, .. } = &mut *self.state.lock();
            ledger.condemn(key, &attempts, |key| placements.doubts(key, roster));
        }
        self.ledger_changed.notify_waiters();
        let withdrawn = |ledger: &mut Ledger| attempts.iter().all(|&id| !ledger.is_condemned(key, id)).then_some(());
        timeout(WITHDRAWAL, self.await_ledger(withdrawn)).await.ok();
    }

    async fn await_ledger<T>(&self, look: impl Fn(&mut Ledger) -> Option<T>) -> T {
        loop {
            let changed = self.ledger_changed.notified();
            if let Some(found) = look(&mut self.state.lock().ledger) {
                return found;
            }
            changed.await;
        }
    }

    /// Runs `decision` until it succeeds, again whenever the roster changes or the time that it returned has come.
    async fn decide<T>(&self, decision: impl Fn(&mut State, Instant) -> Result<T, Instant>) -> T {
        loop {
            let planned = self.planned.notified();
            let outcome = decision(&mut self.state.lock(), Instant::now());
            match outcome {
                Ok(decided) => return decided,
                Err(again) => timeout_at(again, planned).await.ok(),
            };
        }
    }
}

fn released() -> Refusal {
    Refusal::new(RefusalCode::Released, "it was released")
}
