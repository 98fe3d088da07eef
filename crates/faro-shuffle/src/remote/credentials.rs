//! What a master and its tasks show to workers and to each other. Only the master reads a file: tasks get their pass
//! from a shuffle's handle, and a renewed one from a later handle or from the master.

use faro_credentials::{date, now};
use faro_format::AppId;
use faro_net::message::Hello;
use faro_net::{CredentialsError, Env, Gate, Identity, Role};

use super::Ticket;
use crate::{Error, ErrorKind, Result, Settings};

/// A credential that expires within this many seconds is worth a warning.
const SOON: i64 = 7 * 86_400;

/// A new application's identity, its master's gate, and that gate's certificate if it speaks TLS.
pub async fn of_master(settings: &Settings, env: &Env) -> Result<(Identity, Gate, Option<Vec<u8>>)> {
    let bad = |cause| Error::new(ErrorKind::Setting, format_args!("{}{cause}", settings.prefix));
    let identity = match settings.credentials.clone() {
        None => Identity::load(None, env)?,
        Some(file) => {
            let (env, path) = (env.clone(), file.clone());
            let identity =
                tokio::task::spawn_blocking(move || Identity::load(Some(&path), &env)).await?.map_err(bad)?;
            if identity.role() != Role::Master {
                return Err(bad(
                    CredentialsError::new("this is an operator's file, and a tenant's is needed").at(&file)
                ));
            }
            if let Some(expires) = identity.expires().filter(|expires| *expires < now() + SOON) {
                tracing::warn!("credentials {}: valid only until {}", file.display(), date(expires));
            }
            identity
        }
    };
    if settings.credentials.is_none() && !settings.encrypt {
        return Ok((identity, Gate::default(), None));
    }
    let (gate, certificate) = Gate::private()?;
    Ok((identity, gate, Some(certificate)))
}

/// What one application's tasks in this process show.
pub struct Credentials {
    pub to_master: Identity,
    pub to_workers: Identity,
}

impl Credentials {
    pub fn new(app: AppId, ticket: &Ticket) -> Result<Self> {
        let to_master = match &ticket.master_certificate {
            Some(certificate) => Identity::pinned(ticket.pass.clone(), certificate)?,
            None => ticket.pass.clone().into(),
        };
        let to_workers = ticket.task_pass.clone().map_or(Ok(Hello::new(app).into()), Identity::holding)?;
        Ok(Self { to_master, to_workers })
    }

    /// The serial number of the credential behind the pass, if there is one.
    pub fn serial(&self) -> Option<u64> {
        self.to_workers.pass().map(|pass| pass.claims.serial)
    }

    /// Takes the ticket's pass, if it is newer.
    pub fn learn(&self, ticket: &Ticket) -> Result<()> {
        let newer = ticket.task_pass.as_ref().filter(|pass| Some(pass.claims.serial) > self.serial());
        Ok(newer.map_or(Ok(()), |pass| self.to_workers.replace_pass(pass.clone()))?)
    }
}

impl From<CredentialsError> for Error {
    fn from(error: CredentialsError) -> Self {
        Self::new(ErrorKind::Setting, error)
    }
}
