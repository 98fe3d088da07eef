//! The store's record of one disk, and the names of data files.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use faro_format::{AppId, BootId};
use faro_net::message::ReplicaKey;

use super::ledger::Usage;
use crate::DiskState;
use crate::pool::{Charge, Pool};
use crate::segment::{Found, Header, ReplicaId, Table};

/// A data file. No name is used twice, so a late deletion never hits later data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileName {
    /// Whose segments it holds.
    pub replica: ReplicaId,
    /// The run of the worker that created it. No other appends to it.
    pub boot: BootId,
    /// Counts that run's files.
    pub serial: u64,
}

impl FileName {
    /// The least name of `replica`.
    pub fn first(replica: ReplicaId) -> Self {
        Self { replica, ..Self::default() }
    }

    /// The file that `text` names, if a worker would have written it so.
    pub fn parse(text: &str) -> Option<Self> {
        let parts: Vec<_> = text.strip_suffix(".data")?.split('-').collect();
        let [app, shuffle, slot, epoch, boot, serial] = parts[..] else { return None };
        let key = ReplicaKey { shuffle: shuffle.parse().ok()?, slot: slot.parse().ok()?, epoch: epoch.parse().ok()? };
        let replica = ReplicaId { app: AppId(u128::from_str_radix(app, 16).ok()?), key };
        let name = Self { replica, boot: BootId(u64::from_str_radix(boot, 16).ok()?), serial: serial.parse().ok()? };
        (name.to_string() == text).then_some(name)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ReplicaId { app, key: ReplicaKey { shuffle, slot, epoch } } = self.replica;
        write!(f, "{app}-{shuffle}-{slot}-{epoch}-{}-{}.data", self.boot, self.serial)
    }
}

/// A segment on disk.
pub struct Stored {
    /// The index of its disk.
    pub disk: usize,
    pub file: FileName,
    pub header: Header,
    pub table: Table,
    /// Whether damage in it has been reported.
    pub reported: AtomicBool,
    _index: Charge,
}

impl Stored {
    /// The record of a segment in `file`, whose memory is charged to `pool`.
    pub(super) fn new(pool: &Arc<Pool>, disk: usize, file: FileName, Found { header, table }: Found) -> Self {
        Self { _index: pool.charge(Self::footprint(&table)), disk, file, header, table, reported: false.into() }
    }

    pub(super) fn usage(&self) -> Usage {
        let held = self.table.extents().last().map_or(0, |extent| extent.end.into());
        Usage { held, index: Self::footprint(&self.table) as u64 }
    }

    /// The memory that the record of a segment with `table` takes, with its share of the maps that hold it.
    fn footprint(table: &Table) -> usize {
        2 * size_of::<Self>() + size_of_val(table.extents())
    }
}

pub(super) struct File {
    pub len: u64,
    /// It is of this run, and no write to it has failed.
    pub appendable: bool,
}

pub(super) struct DiskRecord {
    pub name: String,
    pub state: DiskState,
    /// Its flusher is waiting for work.
    pub idle: bool,
    /// The length of `files` and `doomed` together, and of those being deleted.
    pub used: u64,
    /// What `used` could grow to when the disk was last examined.
    pub ceiling: u64,
    pub files: BTreeMap<FileName, File>,
    /// Files to delete, with their lengths.
    pub doomed: Vec<(FileName, u64)>,
}

impl DiskRecord {
    pub fn new(name: String) -> Self {
        let (files, doomed) = Default::default();
        Self { name, state: DiskState::Writable, idle: false, used: 0, ceiling: 0, files, doomed }
    }

    /// How much more may be stored on it.
    pub fn free(&self) -> u64 {
        if self.state == DiskState::Writable { self.ceiling.saturating_sub(self.used) } else { 0 }
    }
}
