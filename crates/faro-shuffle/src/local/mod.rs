//! The local store: each map attempt leaves one data file and one index file on the disk of the host that ran it.
//!
//! The files are either this library's, in a [`Directory`], or an engine's. An engine names the data file, commits it
//! and serves it to other hosts. In both cases a [`Feed`] proves a reader's input complete, and disks are touched only
//! on Tokio's blocking threads.

mod checksum;
mod directory;
mod feed;
mod files;
mod merge;
mod shelf;
mod sink;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use faro_format::block::Seed;
use faro_format::{AppId, AttemptId, ShuffleId};
use parking_lot::Mutex;

pub use self::checksum::Checksum;
pub(crate) use self::directory::Directory;
pub(crate) use self::feed::Progress;
pub use self::feed::{Feed, Piece};
pub use self::files::MapFiles;
pub use self::shelf::Reach;
use self::shelf::{Shelf, Stride};
pub use self::sink::{Destination, LocalOutput};
use self::sink::{FileSink, Target};
use crate::store::{Dealing, Sink, Store};
use crate::{Error, ErrorKind, Result, ShuffleKey, ShuffleSpec};

/// The local store's part of a handle.
#[derive(Clone, prost::Message)]
pub(crate) struct Ticket {
    /// Drawn at registration, so that no other shuffle's blocks or files pass for this one's.
    #[prost(fixed64, tag = "1")]
    pub nonce: u64,
    /// Where its files are, unless an engine keeps them.
    #[prost(string, optional, tag = "2")]
    pub dir: Option<String>,
    /// Why it is not on workers.
    #[prost(string, tag = "3")]
    pub reason: String,
}

/// The local shuffles that this process's tasks have opened.
pub(crate) struct LocalStores {
    shelf: Arc<Shelf>,
    open: Mutex<BTreeMap<ShuffleKey, Arc<LocalStore>>>,
}

impl LocalStores {
    pub fn new(native_memory: usize) -> Self {
        Self { shelf: Arc::new(Shelf::new(native_memory)), open: Mutex::default() }
    }

    pub fn open(&self, spec: ShuffleSpec, ticket: &Ticket) -> Arc<LocalStore> {
        let mut open = self.open.lock();
        if let Some(store) = open.get(&spec.id).filter(|store| store.nonce == ticket.nonce) {
            return store.clone();
        }
        let store = Arc::new(LocalStore {
            spec,
            nonce: ticket.nonce,
            seed: Seed::new(AppId(ticket.nonce.into()), ShuffleId(spec.id.0)),
            dir: ticket.dir.as_ref().map(PathBuf::from),
            shelf: self.shelf.clone(),
            stride: Stride::default(),
        });
        open.insert(spec.id, store.clone());
        store
    }

    pub fn forget(&self, id: ShuffleKey) {
        if let Some(store) = self.open.lock().remove(&id) {
            self.shelf.forget(store.nonce);
        }
    }
}

/// One shuffle on local disks.
pub(crate) struct LocalStore {
    spec: ShuffleSpec,
    nonce: u64,
    seed: Seed,
    dir: Option<PathBuf>,
    shelf: Arc<Shelf>,
    stride: Stride,
}

impl LocalStore {
    /// Where one attempt's batches go: to the file that an engine names, or else to this library's own.
    pub fn sink(&self, attempt: AttemptId, destination: Option<Destination>) -> Result<Box<dyn Sink>> {
        let target = match destination {
            Some(destination) => Target::Engine(destination),
            None => Target::Own(self.files(attempt)?),
        };
        Ok(Box::new(FileSink::new(self.spec.partitions, target)))
    }

    /// This library's own files of an attempt.
    pub fn files(&self, attempt: AttemptId) -> Result<MapFiles> {
        let unnamed = || Error::new(ErrorKind::Misuse, "its engine keeps its files, and must name them");
        let dir = self.dir.as_ref().ok_or_else(|| unnamed().in_shuffle(self.spec.id))?;
        Ok(MapFiles { data: dir.join(format!("{attempt}.data")), index: dir.join(format!("{attempt}.index")) })
    }
}

impl Store for LocalStore {
    fn dealing(&self) -> Dealing {
        Dealing::new(self.spec.partitions, 1)
    }

    fn seed(&self) -> Seed {
        self.seed
    }
}
