//! Errors, each with one meaning.

use std::collections::BTreeSet;
use std::fmt::Display;

use faro_format::{MapIndex, PartitionId};
use faro_master::ShuffleKey;

/// The result of this crate's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the caller should do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Someone must change a setting or the installation.
    Setting,
    /// Workers, the master or a disk cannot be used now. The task may be tried again.
    Unavailable,
    /// No copy of some map output is left. The engine must run those maps again.
    Lost,
    /// The caller broke this library's contract, or one of its limits.
    Misuse,
    /// The engine [cancelled](crate::Canceller) the task.
    Cancelled,
}

/// A failure, with a message that names its cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    map: Option<MapIndex>,
    partition: Option<PartitionId>,
    maps: Box<[MapIndex]>,
}

impl Error {
    /// What to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The map whose output is [lost](ErrorKind::Lost), if the fault is in one map's. In the local store it always is.
    pub fn map(&self) -> Option<MapIndex> {
        self.map
    }

    /// The partition of [that map](Self::map) in which the fault was found, if that is known.
    pub fn partition(&self) -> Option<PartitionId> {
        self.partition
    }

    /// All the maps whose output the reader found [lost](ErrorKind::Lost), ascending. Other readers may find more.
    pub fn maps(&self) -> &[MapIndex] {
        &self.maps
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), map: None, partition: None, maps: Box::default() }
    }

    pub(crate) fn of_map(self, map: MapIndex, partition: Option<PartitionId>) -> Self {
        Self { map: Some(map), partition, ..self.of_maps([map]) }
    }

    pub(crate) fn of_maps(self, maps: impl IntoIterator<Item = MapIndex>) -> Self {
        Self { maps: BTreeSet::from_iter(maps).into_iter().collect(), ..self }
    }

    pub(crate) fn in_shuffle(self, shuffle: ShuffleKey) -> Self {
        let name = format!("shuffle {shuffle}: ");
        if self.message.starts_with(&name) { self } else { Self { message: name + &self.message, ..self } }
    }
}

/// A task that panicked, or whose runtime is gone, has not done its work.
impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(ErrorKind::Unavailable, format_args!("a background task ended early: {error}"))
    }
}
