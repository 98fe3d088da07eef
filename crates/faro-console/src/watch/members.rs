//! Which workers to ask. A registry that is slow or down delays no survey for long, and its last list stands.

use std::time::Duration;

use faro_net::{Address, Env};
use faro_registry::Cluster;
use serde::Serialize;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

/// How long a list is used before it is looked up again.
const KEEP: Duration = Duration::from_secs(10);

/// How long the survey that starts a look waits for it.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Members {
    env: Env,
    cluster: Option<Cluster>,
    /// Ascending.
    addresses: Vec<Address>,
    error: Option<String>,
    looked: Option<Instant>,
    looking: Option<JoinHandle<Result<Vec<Address>, String>>>,
}

/// Where the list of workers stands.
#[derive(Serialize)]
pub struct Source<'a> {
    /// The console knows of no workers but its own process's.
    alone: bool,
    /// Why the list may be out of date.
    error: Option<&'a str>,
}

impl Members {
    pub fn new(env: Env, cluster: Option<Cluster>) -> Self {
        let error = cluster.is_some().then(|| "no answer yet".to_owned());
        Self { env, cluster, addresses: Vec::new(), error, looked: None, looking: None }
    }

    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    pub fn source(&self) -> Source<'_> {
        Source { alone: self.cluster.is_none(), error: self.error.as_deref() }
    }

    /// Looks the list up again if that is due. Returns whether there is a new one.
    pub async fn refresh(&mut self) -> bool {
        let Some(cluster) = &self.cluster else { return false };
        let starts = self.looking.is_none() && self.looked.is_none_or(|looked| looked.elapsed() > KEEP);
        if starts {
            let (cluster, env) = (cluster.clone(), self.env.clone());
            self.looking = Some(tokio::spawn(async move { cluster.workers(&env).await.map_err(|e| e.to_string()) }));
        }
        let Some(looking) = self.looking.as_mut().filter(|looking| starts || looking.is_finished()) else {
            return false;
        };
        let Ok(found) = timeout(PATIENCE, looking).await else { return false };
        (self.looking, self.looked) = (None, Some(Instant::now()));
        match found.unwrap_or_else(|panic| Err(panic.to_string())) {
            Ok(mut addresses) => {
                addresses.sort();
                addresses.dedup();
                (self.addresses, self.error) = (addresses, None);
            }
            Err(error) => self.error = Some(error),
        }
        self.error.is_none()
    }
}
