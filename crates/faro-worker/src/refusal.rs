//! Why a worker says no. The cause decides both what the client does next and what is counted.

use faro_net::message::{Refusal, RefusalCode};

/// The causes for which a worker refuses a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The credential is bad, or does not allow it.
    Access,
    /// The application is over its quota.
    Quota,
    /// An operator has evicted the application.
    Evicted,
    /// No worker would carry it out.
    Invalid,
    /// Its shuffle or its application is released.
    Released,
    /// Its batch arrived with a corrupt block.
    Damaged,
    /// The worker is draining or stopping.
    Leaving,
    /// No disk takes data, the index is full, or the tenant has too many applications.
    NoRoom,
    /// The disk that holds its data cannot be read.
    Unreadable,
    /// It is meant for another worker, or another run of this one.
    Stale,
}

impl Cause {
    /// Every cause.
    pub const ALL: [Self; 10] = [
        Self::Access,
        Self::Quota,
        Self::Evicted,
        Self::Invalid,
        Self::Released,
        Self::Damaged,
        Self::Leaving,
        Self::NoRoom,
        Self::Unreadable,
        Self::Stale,
    ];

    /// Its name as a metric's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Access => "access",
            Self::Quota => "quota",
            Self::Evicted => "evicted",
            Self::Invalid => "invalid",
            Self::Released => "released",
            Self::Damaged => "damaged",
            Self::Leaving => "leaving",
            Self::NoRoom => "no_room",
            Self::Unreadable => "unreadable",
            Self::Stale => "stale",
        }
    }

    /// A refusal for this cause.
    pub(crate) fn because(self, reason: impl Into<String>) -> Refused {
        Refused { cause: self, reason: reason.into() }
    }
}

/// A refusal that is still to be counted and sent.
#[derive(Debug)]
pub struct Refused {
    pub cause: Cause,
    reason: String,
}

impl From<Refused> for Refusal {
    fn from(Refused { cause, reason }: Refused) -> Self {
        let code = match cause {
            Cause::Access | Cause::Quota | Cause::Evicted | Cause::Invalid => RefusalCode::Denied,
            Cause::Released => RefusalCode::Released,
            Cause::Damaged => RefusalCode::Damaged,
            Cause::Leaving | Cause::NoRoom | Cause::Unreadable | Cause::Stale => RefusalCode::Unavailable,
        };
        Self::new(code, reason)
    }
}
