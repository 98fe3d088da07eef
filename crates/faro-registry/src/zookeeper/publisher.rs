//! A master's session: it watches the list of workers, and keeps the nodes of its application and its shuffles.
//!
//! A shuffle's node is deleted in the transaction that writes the renewal which releases it, or in a later one.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use faro_format::AppId;
use faro_net::Env;
use faro_net::message::Renew;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use zookeeper_client::{Error, SessionState};

use super::link::{Link, Retry, Session, raced};
use super::signed::Signer;
use super::{Ensemble, read_name};
use crate::Application;

const MASTER: &str = "master";

/// The most shuffles of one application that have nodes. The holders of later ones watch the application's.
const MAX_NODES: usize = 4096;

/// The most creations and deletions of one transaction.
const MAX_OPERATIONS: usize = 1024;

/// Changes within this time share a transaction.
const GATHER: Duration = Duration::from_millis(20);

/// Every master hears of every worker that comes or goes. So each waits before it lists them again, for a random time
/// of up to this much for each worker, which bounds the bytes that it reads in a second whatever the cluster's size.
const RELIST_PER_WORKER: Duration = Duration::from_millis(8);
const SLOWEST_RELIST: Duration = Duration::from_secs(12);

pub struct Publisher {
    ensemble: Ensemble,
    path: String,
    signer: Signer,
    pub changed: Notify,
    session: Mutex<Option<Session>>,
}

impl Publisher {
    pub fn new(ensemble: Ensemble, env: &Env, app: AppId) -> Self {
        let (changed, session) = Default::default();
        Self { path: ensemble.app_path(app), ensemble, signer: Signer::new(env), changed, session }
    }

    pub fn signer(&self) -> Vec<u8> {
        self.signer.public_key()
    }

    pub async fn run(&self, application: &dyn Application) {
        let mut link = Link::new(&self.ensemble);
        let mut retry = Retry::new("the application goes on with the workers that it knows");
        loop {
            let error = match link.session().await {
                Err(error) => error,
                Ok(session) => {
                    *self.session.lock() = Some(session.clone());
                    let Err(error) = tokio::select! {
                        failed = self.list(&session, application) => failed,
                        never = self.keep_publishing(&session, application) => match never {},
                    };
                    link.failed(&error)
                }
            };
            application.listed(Err(error.clone()));
            retry.after(error).await;
        }
    }

    async fn list(&self, session: &Session, application: &dyn Application) -> Result<Infallible, Error> {
        let path = self.ensemble.workers_path();
        loop {
            let (names, watch) = match raced(session.client.list_and_watch_children(&path).await)? {
                Some(listed) => listed,
                None => match session.client.check_and_watch_stat(&path).await? {
                    (None, watch) => (Vec::new(), watch),
                    (Some(_), _) => continue,
                },
            };
            application.listed(Ok(names.iter().filter_map(|name| read_name(name)).collect()));
            let spread = (RELIST_PER_WORKER * names.len() as u32).min(SLOWEST_RELIST);
            drop(names);
            watch.changed().await;
            sleep(GATHER + spread.mul_f64(fastrand::f64())).await;
        }
    }

    /// A master that may not write can still list, so these failures end nothing.
    async fn keep_publishing(&self, session: &Session, application: &dyn Application) -> Infallible {
        let mut retry = Retry::new("workers hear of released shuffles only from the master itself");
        loop {
            let Err(error) = self.publish(session, application).await;
            retry.after(self.ensemble.explain(&error)).await;
        }
    }

    async fn publish(&self, session: &Session, application: &dyn Application) -> Result<Infallible, Error> {
        let mut written = None;
        loop {
            let Some((children, watch)) = raced(session.client.list_and_watch_children(&self.path).await)? else {
                self.create(session).await?;
                continue;
            };
            let mut watch = pin!(watch.changed());
            loop {
                let renewal = application.renewal();
                let Some(touched) = raced(self.write(session, &children, &renewal, written.as_ref()).await)? else {
                    break;
                };
                written = Some(renewal);
                tokio::select! {
                    biased;
                    _ = &mut watch => break,
                    () = self.changed.notified(), if !touched => sleep(GATHER).await,
                }
            }
            sleep(GATHER).await;
        }
    }

    /// Only workers create the nodes above the application's, so that theirs is the ACL on them.
    async fn create(&self, session: &Session) -> Result<(), Error> {
        if raced(session.client.create(&self.path, &[], &session.persistent()).await)?.is_none()
            && let (None, watch) = session.client.check_and_watch_stat(&self.ensemble.apps_path()).await?
        {
            watch.changed().await;
        }
        Ok(())
    }

    /// Takes one step from `children` towards what `renewal` says. Returns whether it changed any child.
    async fn write(
        &self,
        session: &Session,
        children: &[String],
        renewal: &Renew,
        written: Option<&Renew>,
    ) -> Result<bool, Error> {
        let live = renewal.live.iter().flat_map(|span| span.range()).take(MAX_NODES).map(|id| id.to_string());
        let wanted: BTreeSet<_> = live.chain((!renewal.stopped).then(|| MASTER.to_owned())).collect();
        let is_ours = |name: &&String| *name == MASTER || name.parse::<u64>().is_ok();
        let present: BTreeSet<_> = children.iter().filter(is_ours).cloned().collect();
        let mut transaction = session.client.new_multi_writer();
        if written != Some(renewal) || wanted != present {
            transaction.add_set_data(&self.path, &self.signer.sign(renewal), None)?;
        }
        for name in present.symmetric_difference(&wanted).take(MAX_OPERATIONS) {
            let path = format!("{}/{name}", self.path);
            match wanted.contains(name) {
                true => transaction.add_create(&path, &[], &session.ephemeral())?,
                false => transaction.add_delete(&path, None)?,
            }
        }
        transaction.commit().await?;
        Ok(wanted != present)
    }

    /// What this leaves undone, the session's end and the workers' reaping do.
    pub async fn leave(&self, freed: impl Future<Output = bool>) {
        let session = self.session.lock().take();
        let session = session.filter(|session| session.client.state() == SessionState::SyncConnected);
        let announce = async {
            let session = session.as_ref()?;
            let stopped = Renew { stopped: true, ..Renew::default() };
            loop {
                let children = session.client.list_children(&self.path).await.ok()?;
                self.write(session, &children, &stopped, None).await.ok()?;
                if children.len() <= MAX_OPERATIONS {
                    return Some(session);
                }
            }
        };
        if let (Some(session), true) = tokio::join!(announce, freed) {
            session.client.delete(&self.path, None).await.ok();
        }
    }
}
