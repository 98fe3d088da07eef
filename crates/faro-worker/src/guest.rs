//! A client that has been let in, and what its role lets it ask.

use faro_format::AppId;
use faro_net::message::Request;
use faro_net::{Caller, Role};

use crate::refusal::{Cause, Refused};
use crate::share::Party;

/// The most bytes that are kept of a name.
const MAX_NAME: usize = 200;

/// The client of one connection.
pub struct Guest {
    pub caller: Caller,
    pub party: Party,
}

impl Guest {
    /// The guest that `caller` is.
    pub fn new(caller: Caller) -> Self {
        let tenant = caller.tenant.as_ref().map_or("", |tenant| &tenant.name).into();
        Self { party: Party { tenant, app: caller.app }, caller }
    }

    /// Whether it speaks for an application. Observers and operators do not.
    pub fn has_app(&self) -> bool {
        !matches!(self.caller.role, Role::Observer | Role::Operator)
    }

    /// The one tenant whose status it sees, unless it sees all.
    pub fn scope(&self) -> Option<&str> {
        (self.caller.role == Role::Master).then_some(&self.party.tenant)
    }

    /// The most that its tenant may hold.
    pub fn quota(&self) -> Option<u64> {
        self.caller.tenant.as_ref()?.quota
    }

    /// Refuses `request` unless its role allows it.
    pub fn authorize(&self, request: &Request) -> Result<(), Refused> {
        let (roles, act): (&[Role], _) = match request {
            Request::Push(_) => (&[Role::Task, Role::Master], "push data"),
            Request::Fetch(_) => (&[Role::Task, Role::Master], "fetch data"),
            Request::Renew(_) => (&[Role::Master], "renew or release an application's data"),
            Request::Status(_) => (&[Role::Master, Role::Observer, Role::Operator], "see a worker's status"),
            Request::Drain(_) => (&[Role::Operator], "drain a worker; use the operator's"),
            Request::Evict(_) => (&[Role::Operator], "evict an application; use the operator's"),
            _ => (&[], "ask that of a worker"),
        };
        self.caller.require(roles, act).map_err(|refusal| Cause::Access.because(refusal.reason))
    }
}

/// As much of a name as a worker keeps and reports.
pub fn clip(name: &str) -> String {
    clip_to(name, MAX_NAME)
}

/// `text`, or its beginning and an ellipsis if it is longer than `len` bytes.
pub fn clip_to(text: &str, len: usize) -> String {
    if text.len() <= len {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(len - '…'.len_utf8())])
    }
}

/// The application whose id is `text`.
pub fn parse_app(text: &str) -> Option<AppId> {
    let text = Some(text.trim()).filter(|text| text.len() == 32)?;
    u128::from_str_radix(text, 16).ok().map(AppId)
}
