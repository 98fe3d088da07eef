//! How an exchange fails.

use std::io;
use std::time::Duration;

use crate::message::{Refusal, RefusalCode};

/// Why a request got no usable reply. The messages read on from the peer's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NetError {
    /// No connection could be opened.
    #[error("cannot connect: {0}")]
    Unreachable(String),
    /// An attempt to connect got no answer for this long.
    #[error("cannot connect: silent for {} s", .0.as_secs())]
    Unanswered(Duration),
    /// One side does not trust the other with a TLS session.
    #[error("{0}")]
    Untrusted(String),
    /// The connection ended.
    #[error("the connection broke: {0}")]
    Broken(String),
    /// Nothing moved on an open connection for this long.
    #[error("silent for {} s", .0.as_secs())]
    Silent(Duration),
    /// The peer kept saying that it was busy for this long.
    #[error("busy for {} s", .0.as_secs())]
    Slow(Duration),
    /// The peer sent something that Faro does not.
    #[error("bad frame: {0}")]
    Malformed(String),
    /// The peer speaks this other version of the protocol.
    #[error("it speaks protocol version {0}, and this side version {ours}", ours = crate::frame::VERSION)]
    Version(u8),
    /// The peer understood, and said no.
    #[error("{}", .0.reason)]
    Refused(Refusal),
}

impl NetError {
    /// The code of a refusal.
    pub fn refusal(&self) -> Option<RefusalCode> {
        match self {
            Self::Refused(refusal) => Some(refusal.code()),
            _ => None,
        }
    }

    /// Whether the peer answered, and the two will not work together until an operator mends one of them.
    pub fn is_rejection(&self) -> bool {
        self.is_denial() || matches!(self, Self::Untrusted(_))
    }

    /// Whether the peer will not work with this client, which no other peer should hide. One that the client does not
    /// trust has denied nothing: it may have missed a rotation, or be a stranger at a worker's former address.
    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Version(_)) || self.refusal() == Some(RefusalCode::Denied)
    }

    /// Whether a reset or a flipped bit would explain it, so that it says nothing about the peer.
    pub(crate) fn may_be_passing(&self) -> bool {
        matches!(self, Self::Broken(_) | Self::Malformed(_)) || self.refusal() == Some(RefusalCode::Damaged)
    }

    /// Whether the peer did not answer at all.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Broken(_)) || self.is_timeout()
    }

    /// Whether finding it out took a whole timeout.
    pub(crate) fn is_timeout(&self) -> bool {
        matches!(self, Self::Unanswered(_) | Self::Silent(_))
    }

    /// The error for a well-formed reply to some other request.
    pub fn unexpected_reply() -> Self {
        Self::Malformed("the reply does not answer the request".into())
    }
}

impl From<io::Error> for NetError {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}
