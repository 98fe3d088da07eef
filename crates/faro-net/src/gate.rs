//! How a server decides who a client is.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use faro_credentials::{Claims, File, Keyring, Result, now, self_signed};
use faro_format::AppId;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::current::Current;
use crate::identity::Keys;
use crate::message::{Hello, Refusal, RefusalCode};
use crate::tls::Channel;
use crate::{Caller, Identity, Role, Tenant, tls};

/// How a server decides who a client is. The default lets everyone in, without TLS.
#[derive(Clone, Default)]
pub struct Gate {
    tls: Option<Arc<ServerConfig>>,
    lock: Option<Current<Lock>>,
}

/// One version of a worker's file, ready for use.
pub(crate) struct Lock {
    keyring: Keyring,
    certificate: Arc<CertifiedKey>,
    pub observer: Arc<Keys>,
}

/// What a connection was let in on, which must hold for as long as it is used.
pub(crate) struct Admission(Current<Lock>, Claims);

impl Gate {
    /// The gate of a worker with this file. It follows the file, and so do its open connections. Reads from disk.
    pub fn load(worker_file: &Path) -> Result<Self> {
        let lock = Current::follow(worker_file, |file, _| {
            let File::Worker(keyring) = file else { return Err(file.mistaken_for("worker.toml")) };
            let certificate = Arc::new(tls::certified_key(&keyring.chain, &keyring.key)?);
            Ok(Lock { certificate, observer: Arc::new(Keys::new(keyring.observer_passes())?), keyring })
        })?;
        Ok(Self { tls: Some(tls::server_config(Arc::new(lock.clone()))), lock: Some(lock) })
    }

    /// A gate that demands TLS and leaves the greeting to its server, and the new certificate that clients must pin.
    pub fn private() -> Result<(Self, Vec<u8>)> {
        let (certificate, key) = self_signed()?;
        let resolver = SingleCertAndKey::from(tls::certified_key(std::slice::from_ref(&certificate), &key)?);
        Ok((Self { tls: Some(tls::server_config(Arc::new(resolver))), lock: None }, certificate.0))
    }

    /// Whether it asks for no credentials.
    pub fn is_open(&self) -> bool {
        self.lock.is_none()
    }

    /// What this worker shows the others when it asks for their status.
    pub fn observer(&self) -> Identity {
        self.lock.clone().map_or_else(|| Hello::new(AppId(0)).into(), Identity::observer)
    }

    /// Whether `token` is the cluster's `console.token`. An open gate has none.
    pub fn admits_console_token(&self, token: &str) -> bool {
        self.lock.as_ref().is_some_and(|lock| lock.get().keyring.admits_console_token(token.trim()))
    }

    /// Its TLS settings, which always serve the newest certificate.
    pub fn tls(&self) -> Option<Arc<ServerConfig>> {
        self.tls.clone()
    }

    /// When its `certificate` and its oldest `authority` expire, in seconds since 1970.
    pub fn expiries(&self) -> Vec<(&'static str, i64)> {
        let Some(lock) = self.lock.as_ref().map(Current::get) else { return Vec::new() };
        vec![("certificate", lock.keyring.expires), ("authority", lock.keyring.generations[0].expires)]
    }

    /// Who said `hello` over `channel`, which is absent outside TLS.
    pub(crate) fn judge(
        &self,
        hello: &Hello,
        channel: Option<&Channel>,
    ) -> Result<(Caller, Option<Admission>), Refusal> {
        if self.tls.is_some() && channel.is_none() {
            return Err(denied(MISSING));
        }
        let Some((lock, channel)) = self.lock.as_ref().zip(channel) else {
            let app = hello.app_id().ok_or_else(unnamed)?;
            return Ok((Caller { role: Role::Anyone, app, tenant: None, info: hello.info.clone() }, None));
        };
        let (current, mut refusal) = (lock.get(), denied(MISSING));
        for proof in &hello.proofs {
            if let Err(denial) = current.keyring.verify(proof, channel, now()) {
                refusal = denied(denial);
                continue;
            }
            let (role, Claims { name, quota, expires, .. }) = (Role::from(proof.purpose()), proof.claims.clone());
            let tenant = matches!(role, Role::Task | Role::Master).then_some(Tenant { name, quota, expires });
            let caller =
                Caller { role, app: proof.app(), tenant, info: hello.info.clone().filter(|_| role == Role::Master) };
            return Ok((caller, Some(Admission(lock.clone(), proof.claims.clone()))));
        }
        Err(refusal)
    }
}

impl Admission {
    /// Refuses once the credential has expired, or has been revoked or retired.
    pub fn check(&self) -> Result<(), Refusal> {
        self.0.get().keyring.honours(&self.1, now()).map_err(denied)
    }
}

const MISSING: &str = "it demands credentials, and this client has none; give a job the setting faro.credentials \
                       (in Spark, spark.faro.credentials), or a command --credentials FILE";

fn denied(reason: impl ToString) -> Refusal {
    Refusal::new(RefusalCode::Denied, reason.to_string())
}

/// The refusal of a connection that does not begin with a greeting.
pub(crate) fn unnamed() -> Refusal {
    denied("a connection opens by naming its application")
}

impl ResolvesServerCert for Current<Lock> {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.get().certificate.clone())
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").field("cluster", &self.keyring.cluster).finish_non_exhaustive()
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").field("tls", &self.tls.is_some()).field("lock", &self.lock).finish()
    }
}
