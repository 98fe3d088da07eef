//! A worker's session: it keeps the worker's node, watches for releases, and reaps the nodes of lapsed applications.
//!
//! The worker serves whatever becomes of it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use zookeeper_client::{Client, Error, SessionState};

use super::link::{Link, Retry, Session, raced};
use super::{Ensemble, Holder, releases, write_name};
use crate::{Listed, RegistryError};

/// How long joining and leaving wait for ZooKeeper.
const PATIENCE: Duration = Duration::from_secs(2);

/// About this many workers look for lapsed applications in each lease, whatever the cluster's size.
const REAPERS: u32 = 2;
const STATS_AT_ONCE: usize = 256;

/// A worker's place in ZooKeeper. Dropping it ends the session.
pub struct Membership {
    member: Arc<Member>,
    task: AbortOnDropHandle<()>,
}

struct Member {
    ensemble: Ensemble,
    path: String,
    lease: Duration,
    holder: Arc<dyn Holder>,
    session: Mutex<Option<Session>>,
    /// Hears how the first try went.
    first: Mutex<Option<oneshot::Sender<Result<(), RegistryError>>>>,
}

impl Membership {
    /// Registers `worker`, and keeps it registered. It fails only if the first try is refused; an ensemble that is down
    /// is tried again in the background.
    pub async fn join(
        ensemble: Ensemble,
        worker: &Listed,
        lease: Duration,
        holder: Arc<dyn Holder>,
    ) -> Result<Self, RegistryError> {
        let path = format!("{}/{}", ensemble.workers_path(), write_name(worker));
        let (first, outcome) = oneshot::channel();
        let (session, first) = (Mutex::default(), Mutex::new(Some(first)));
        let member = Arc::new(Member { ensemble, path, lease, holder, session, first });
        let task = AbortOnDropHandle::new(tokio::spawn(member.clone().run()));
        match timeout(PATIENCE, outcome).await {
            Ok(Ok(Err(error @ RegistryError::Refused(_)))) => Err(error),
            _ => Ok(Self { member, task }),
        }
    }

    /// Removes the worker's node, so that no master tries a worker that has stopped.
    pub async fn leave(self) {
        self.task.abort();
        self.task.await.ok();
        let session = self.member.session.lock().take();
        if let Some(session) = session.filter(|session| session.client.state() == SessionState::SyncConnected) {
            timeout(PATIENCE, session.client.delete(&self.member.path, None)).await.ok();
        }
    }
}

impl Member {
    async fn run(self: Arc<Self>) {
        let mut link = Link::new(&self.ensemble);
        let mut retry = Retry::new("the worker goes on serving, and will register when it can");
        loop {
            let error = match link.session().await {
                Err(error) => error,
                Ok(session) => {
                    *self.session.lock() = Some(session.clone());
                    let Err(error) = tokio::select! {
                        failed = self.stay_listed(&session) => failed,
                        never = releases::watch(&self.ensemble, &session.client, &self.holder) => match never {},
                        never = self.keep_reaping(&session.client) => match never {},
                    };
                    link.failed(&error)
                }
            };
            if self.report(Err(error.clone())) && matches!(error, RegistryError::Refused(_)) {
                return;
            }
            retry.after(error).await;
        }
    }

    /// Returns whether [`Membership::join`] was still waiting to hear.
    fn report(&self, outcome: Result<(), RegistryError>) -> bool {
        self.first.lock().take().is_some_and(|first| first.send(outcome).is_ok())
    }

    /// The node of an earlier session or run says the same as a new one would, so it serves until it expires.
    async fn stay_listed(&self, session: &Session) -> Result<Infallible, Error> {
        let (client, apps) = (&session.client, self.ensemble.apps_path());
        loop {
            let (stat, apps_watch) = client.check_and_watch_stat(&apps).await?;
            if stat.is_none() {
                raced(client.mkdir(&apps, &session.persistent()).await)?;
                continue;
            }
            match client.create(&self.path, &[], &session.ephemeral()).await {
                Ok(_) => tracing::info!("registered at {}", self.ensemble),
                Err(Error::NodeExists) => {}
                Err(Error::NoNode) => {
                    raced(client.mkdir(&self.ensemble.workers_path(), &session.persistent()).await)?;
                    continue;
                }
                Err(error) => return Err(error),
            }
            if let (Some(_), watch) = client.check_and_watch_stat(&self.path).await? {
                self.report(Ok(()));
                tokio::select! {
                    _ = watch.changed() => {}
                    _ = apps_watch.changed() => {}
                }
            }
            // Lets a `deleteall` finish, which fails if nodes come back beneath it.
            sleep(Duration::from_millis(200 + fastrand::u64(..200))).await;
        }
    }

    async fn keep_reaping(&self, client: &Client) -> Infallible {
        loop {
            sleep(self.lease.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            if let Err(error) = self.reap(client).await {
                tracing::debug!("cannot reap lapsed applications: {}", self.ensemble.explain(&error));
            }
        }
    }

    /// Deletes the applications' nodes that have no master for a whole lease. ZooKeeper refuses if one has returned.
    async fn reap(&self, client: &Client) -> Result<(), Error> {
        let workers = client.check_stat(&self.ensemble.workers_path()).await?.map_or(0, |stat| stat.num_children);
        if fastrand::u32(..workers.max(1) as u32) >= REAPERS {
            return Ok(());
        }
        let apps = self.ensemble.apps_path();
        let paths: Vec<_> = client.list_children(&apps).await?.iter().map(|app| format!("{apps}/{app}")).collect();
        let mut deserted = Vec::new();
        for paths in paths.chunks(STATS_AT_ONCE) {
            let stats: Vec<_> = paths.iter().map(|path| client.check_stat(path)).collect();
            for (path, stat) in paths.iter().zip(join_all(stats).await) {
                deserted.extend(stat.ok().flatten().filter(|stat| stat.num_children == 0).map(|at| (path, at.version)));
            }
        }
        if !deserted.is_empty() {
            sleep(self.lease).await;
        }
        for (path, version) in deserted {
            client.delete(path, Some(version)).await.ok();
        }
        Ok(())
    }
}
