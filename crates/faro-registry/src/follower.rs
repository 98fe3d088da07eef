//! A master's side of the registry: it hears which workers are listed, and under ZooKeeper says what it has released.

use std::future::pending;

use faro_format::AppId;
use faro_net::message::Renew;
use faro_net::{Address, Env};
use tokio::time::sleep;

use crate::names::Names;
use crate::zookeeper::Publisher;
use crate::{Cluster, Listed, RegistryError};

/// What a master is to the registry.
pub trait Application: Send + Sync {
    /// Takes all that is listed now, or why that is not known.
    fn listed(&self, listing: Result<Vec<Listed>, RegistryError>);

    /// Its shuffles now.
    fn renewal(&self) -> Renew;
}

/// One application's view of a cluster. Nothing that the application does waits for it.
pub struct Follower(Source);

enum Source {
    List(Vec<Address>, Env),
    ZooKeeper(Box<Publisher>),
}

impl Follower {
    /// A follower that has not yet contacted anyone.
    pub fn new(cluster: &Cluster, env: &Env, app: AppId) -> Self {
        Self(match cluster {
            Cluster::List(addresses) => Source::List(addresses.clone(), env.clone()),
            Cluster::ZooKeeper(ensemble) => Source::ZooKeeper(Box::new(Publisher::new(ensemble.clone(), env, app))),
        })
    }

    /// What workers need for [`Renew::signer`].
    pub fn signer(&self) -> Vec<u8> {
        self.publisher().map(Publisher::signer).unwrap_or_default()
    }

    /// Follows the cluster until it is cancelled.
    pub async fn run(&self, application: &dyn Application) {
        match &self.0 {
            Source::ZooKeeper(publisher) => publisher.run(application).await,
            Source::List(addresses, env) => {
                let (mut names, mut told) = (Names::new(addresses), Vec::new());
                loop {
                    let addresses = names.resolve(env).await;
                    if addresses != told {
                        application.listed(Ok(addresses.iter().cloned().map(Listed::from).collect()));
                        told = addresses;
                    }
                    match names.interval() {
                        Some(interval) => sleep(interval).await,
                        None => pending().await,
                    }
                }
            }
        }
    }

    /// Notes that a shuffle was placed or released.
    pub fn shuffles_changed(&self) {
        if let Some(publisher) = self.publisher() {
            publisher.changed.notify_one();
        }
    }

    /// Once [`Self::run`] is cancelled, says that the application has stopped. If `freed` then finds that every worker
    /// knows, removes its last trace. The caller sets the deadline.
    pub async fn leave(&self, freed: impl Future<Output = bool>) {
        match self.publisher() {
            Some(publisher) => publisher.leave(freed).await,
            None => drop(freed.await),
        }
    }

    fn publisher(&self) -> Option<&Publisher> {
        match &self.0 {
            Source::ZooKeeper(publisher) => Some(publisher),
            Source::List(..) => None,
        }
    }
}
