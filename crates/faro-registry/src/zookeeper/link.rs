//! Sessions with ZooKeeper. An expired one is final, so those who need one for long open the next.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use zookeeper_client::{Acl, Acls, Client, CreateMode, CreateOptions, Error};

use super::Ensemble;
use super::login::Login;
use crate::{RegistryError, cluster};

/// How long a dead worker stays listed. The server may narrow it.
const SESSION_TIMEOUT: Duration = Duration::from_secs(20);

const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(3);

/// A session, which ends when its last clone is dropped.
#[derive(Clone)]
pub struct Session {
    pub client: Client,
    acl: Vec<Acl>,
}

impl Session {
    /// Tries each server once. The login is read each time, so a new password needs no restart.
    pub async fn open(ensemble: &Ensemble) -> Result<Self, RegistryError> {
        let mut connector = Client::connector().with_session_timeout(SESSION_TIMEOUT).with_fail_eagerly();
        let mut acl = Acls::anyone_all().to_vec();
        if let Some(file) = &ensemble.auth {
            let login = Login::read(file).await?;
            (connector, acl) = (login.apply(connector), login.acl);
        }
        let connected = connector.connect(&cluster::join(&ensemble.servers)).await;
        Ok(Self { client: connected.map_err(|error| ensemble.explain(&error))?, acl })
    }

    pub fn persistent(&self) -> CreateOptions<'_> {
        CreateMode::Persistent.with_acls(Acls::new(&self.acl))
    }

    pub fn ephemeral(&self) -> CreateOptions<'_> {
        CreateMode::Ephemeral.with_acls(Acls::new(&self.acl))
    }
}

/// Spaces out the tries at something that fails, and logs each spell of failures once.
pub struct Retry {
    /// What the failures mean for the user.
    meaning: &'static str,
    pause: Duration,
    last: Option<(RegistryError, Instant)>,
}

impl Retry {
    pub fn new(meaning: &'static str) -> Self {
        Self { meaning, pause: FIRST_RETRY, last: None }
    }

    pub async fn after(&mut self, error: RegistryError) {
        let spell = self.last.take().filter(|(_, retried)| retried.elapsed() < 2 * SESSION_TIMEOUT);
        if spell.as_ref().is_none_or(|(before, _)| *before != error) {
            tracing::warn!("{error}; {}", self.meaning);
            self.pause = FIRST_RETRY;
        }
        // Every client of an ensemble loses it at the same moment.
        sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.pause = (2 * self.pause).min(SLOWEST_RETRY);
        self.last = Some((error, Instant::now()));
    }
}

/// One session after another.
pub struct Link<'a> {
    ensemble: &'a Ensemble,
    session: Option<Session>,
}

impl<'a> Link<'a> {
    pub fn new(ensemble: &'a Ensemble) -> Self {
        Self { ensemble, session: None }
    }

    pub async fn session(&mut self) -> Result<Session, RegistryError> {
        match &self.session {
            Some(session) if !session.client.state().is_terminated() => Ok(session.clone()),
            _ => Ok(self.session.insert(Session::open(self.ensemble).await?).clone()),
        }
    }

    /// Explains why work on the session failed. After a refusal, the next session reads the login again.
    pub fn failed(&mut self, error: &Error) -> RegistryError {
        let error = self.ensemble.explain(error);
        if matches!(error, RegistryError::Refused(_)) {
            self.session = None;
        }
        error
    }
}

/// Passes over a failure that only says that someone else changed the nodes meanwhile.
pub fn raced<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NoNode | Error::NodeExists | Error::NotEmpty) => Ok(None),
        result => result.map(Some),
    }
}
