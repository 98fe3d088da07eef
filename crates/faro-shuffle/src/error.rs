//! Errors, each with one meaning.

use std::fmt::Display;

use faro_master::ShuffleKey;

/// The result of this crate's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the caller should do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Someone must change a setting or the installation.
    Setting,
    /// Workers or the master cannot be used now. The task may be tried again.
    Unavailable,
    /// No copy of some map output is left. The engine must run those maps again.
    Lost,
    /// The caller broke this library's contract, or one of its limits.
    Misuse,
}

/// A failure, with a message that names its cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// What to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn in_shuffle(self, shuffle: ShuffleKey) -> Self {
        Self::new(self.kind, format_args!("shuffle {shuffle}: {}", self.message))
    }
}

/// A task that panicked, or whose runtime is gone, has not done its work.
impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(ErrorKind::Unavailable, format_args!("a background task ended early: {error}"))
    }
}
