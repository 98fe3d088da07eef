//! Who a client has proved to be, and what it may ask.

use faro_credentials::Purpose;
use faro_format::AppId;

use crate::message::{AppInfo, Refusal, RefusalCode};

/// What a client has proved to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The server has no credentials, so everyone may do everything.
    Anyone,
    /// A task, which pushes and fetches its application's data.
    Task,
    /// An application's master, which also renews and releases it, and sees its tenant's status.
    Master,
    /// Another worker, which sees all status and nothing else.
    Observer,
    /// An operator, who sees all status, drains and evicts.
    Operator,
}

impl From<Purpose> for Role {
    fn from(purpose: Purpose) -> Self {
        match purpose {
            Purpose::Task => Self::Task,
            Purpose::Master => Self::Master,
            Purpose::Operator => Self::Operator,
            Purpose::Observer => Self::Observer,
        }
    }
}

/// A tenant's claims.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenant {
    /// Its name.
    pub name: String,
    /// The most that its applications may hold on one worker.
    pub quota: Option<u64>,
    /// When its credential expires, in seconds since 1970.
    pub expires: Option<i64>,
}

/// A client that a server has let in.
#[derive(Clone, Debug)]
pub struct Caller {
    /// What it is.
    pub role: Role,
    /// The application to which its connection is bound. It means nothing for an observer or an operator.
    pub app: AppId,
    /// That application's tenant, if the server has credentials.
    pub tenant: Option<Tenant>,
    /// How the engine knows the application. Only a master says.
    pub info: Option<AppInfo>,
}

impl Caller {
    /// Refuses to let it `act`, unless it has one of `roles`.
    pub fn require(&self, roles: &[Role], act: &str) -> Result<(), Refusal> {
        if self.role == Role::Anyone || roles.contains(&self.role) {
            return Ok(());
        }
        Err(Refusal::new(RefusalCode::Denied, format!("this credential may not {act}")))
    }
}
