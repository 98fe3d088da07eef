//! What a task needs to know of a shuffle, in a form that the engine can ship to it.

use std::fmt;
use std::sync::Arc;

use faro_format::codec::Layout;
use faro_master::ShuffleKey;
use prost::Message;

use crate::cipher::{self, ShuffleSecret};
use crate::{Error, ErrorKind, Result, WriterKind, local, remote};

/// The most partitions of one shuffle.
pub const MAX_PARTITIONS: u32 = 1 << 26;

/// The most partitions of a [declared](ShuffleSpec::declared) shuffle.
pub const MAX_DECLARED_PARTITIONS: u32 = faro_net::ledger::SET_LIMIT;

/// A library that would ignore a handle's secret, and write in the clear, knows only version 1.
const VERSION: u8 = 2;

const WRITERS: [WriterKind; 3] = [WriterKind::Bypass, WriterKind::Serialized, WriterKind::Sort];

/// What an engine says of a shuffle when it registers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShuffleSpec {
    /// The engine's own id for it, which messages use too. No two registered shuffles share one.
    pub id: ShuffleKey,
    /// How many maps write it. Their indexes count from zero.
    pub maps: u32,
    /// How many partitions it has.
    pub partitions: u32,
    /// What is known of its records.
    pub layout: Layout,
    /// Whether writers compute [`crate::MapOutput::digest`].
    pub digest: bool,
    /// Whether maps combine the records of a key before they write them.
    pub combine: bool,
    /// Whether its serialized records can be moved about as bytes, each without its neighbours.
    pub movable: bool,
    /// Whether attempts on workers declare to the master which partitions they wrote. It is for an engine that tells
    /// readers only which attempts won, and [opens them by those](crate::PageManager::declared_reader).
    pub declared: bool,
}

impl ShuffleSpec {
    /// A shuffle of opaque records that can be moved, with no digest and no combining.
    pub fn new(id: ShuffleKey, maps: u32, partitions: u32) -> Self {
        let (digest, combine, declared) = Default::default();
        Self { id, maps, partitions, layout: Layout::Records, digest, combine, movable: true, declared }
    }

    pub(crate) fn most_partitions(&self) -> u32 {
        if self.declared { MAX_DECLARED_PARTITIONS } else { MAX_PARTITIONS }
    }
}

/// Where a shuffle is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind<'a> {
    /// On the cluster's workers.
    Remote,
    /// In files on the hosts that run its maps.
    Local {
        /// Why not on workers.
        reason: &'a str,
    },
}

/// What a shuffle's store needs to find it.
pub(crate) enum Ticket {
    Remote(Box<remote::Ticket>),
    Local(local::Ticket),
}

/// A registered shuffle. It holds a secret, which its `Debug` form leaves out.
#[derive(Clone)]
pub struct ShuffleHandle {
    pub(crate) spec: ShuffleSpec,
    pub(crate) writer: WriterKind,
    pub(crate) ticket: Arc<Ticket>,
    /// Present if its blocks are encrypted, in whichever store.
    pub(crate) secret: Option<ShuffleSecret>,
}

#[derive(Message)]
#[prost(skip_debug)]
struct Wire {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint32, tag = "2")]
    maps: u32,
    #[prost(uint32, tag = "3")]
    partitions: u32,
    /// Present for [`Layout::Rows`].
    #[prost(uint32, optional, tag = "4")]
    fields: Option<u32>,
    #[prost(bool, tag = "5")]
    stream: bool,
    #[prost(bool, tag = "20")]
    framed: bool,
    #[prost(bool, tag = "6")]
    digest: bool,
    #[prost(bool, tag = "11")]
    combine: bool,
    #[prost(bool, tag = "12")]
    immovable: bool,
    /// A position in [`WRITERS`].
    #[prost(uint32, tag = "13")]
    writer: u32,
    #[prost(bool, tag = "14")]
    declared: bool,
    #[prost(bytes = "vec", optional, tag = "15")]
    secret: Option<Vec<u8>>,
    /// The tickets come last, so that a handle which is cut short has none.
    #[prost(message, optional, tag = "30")]
    remote: Option<remote::Ticket>,
    #[prost(message, optional, tag = "31")]
    local: Option<local::Ticket>,
}

impl ShuffleHandle {
    /// The engine's own id for the shuffle.
    pub fn id(&self) -> ShuffleKey {
        self.spec.id
    }

    /// What was registered.
    pub fn spec(&self) -> ShuffleSpec {
        self.spec
    }

    /// Which store has it, and why.
    pub fn store(&self) -> StoreKind<'_> {
        match &*self.ticket {
            Ticket::Remote(_) => StoreKind::Remote,
            Ticket::Local(ticket) => StoreKind::Local { reason: &ticket.reason },
        }
    }

    /// Which writer its maps use.
    pub fn writer_kind(&self) -> WriterKind {
        self.writer
    }

    /// The handle as bytes, for [`Self::from_bytes`] in another process. They hold its secret.
    pub fn to_bytes(&self) -> Vec<u8> {
        let ShuffleSpec { id, maps, partitions, layout, digest, combine, movable, declared } = self.spec;
        let fields = if let Layout::Rows { fields } = layout { Some(fields) } else { None };
        let secret = self.secret.as_ref().map(|secret| secret.expose().to_vec());
        let (remote, local) = match &*self.ticket {
            Ticket::Remote(ticket) => (Some(remote::Ticket::clone(ticket)), None),
            Ticket::Local(ticket) => (None, Some(ticket.clone())),
        };
        let (stream, immovable, writer) = (layout == Layout::Stream, !movable, self.writer as u32);
        let wire = Wire {
            id: id.0,
            maps,
            partitions,
            fields,
            stream,
            framed: layout == Layout::Framed,
            digest,
            remote,
            local,
            combine,
            immovable,
            writer,
            secret,
            declared,
        };
        [vec![VERSION], wire.encode_to_vec()].concat()
    }

    /// The handle that [`Self::to_bytes`] made.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged = || Error::new(ErrorKind::Misuse, "these bytes are not a shuffle's handle");
        let (&version, bytes) = bytes.split_first().ok_or_else(damaged)?;
        if version != VERSION {
            let cause = format!("a shuffle's handle has version {version}, and this library reads version {VERSION}");
            return Err(Error::new(ErrorKind::Setting, cause + "; give the driver and its tasks one version of Faro"));
        }
        let wire = Wire::decode(bytes).map_err(|_| damaged())?;
        let Wire { id, maps, partitions, fields, stream, digest, combine, immovable, writer, declared, .. } = wire;
        let ticket = match (wire.remote, wire.local) {
            (Some(ticket), None) if ticket.is_whole() => Ticket::Remote(Box::new(ticket)),
            (None, Some(ticket)) => Ticket::Local(ticket),
            _ => return Err(damaged()),
        };
        let opaque = match (stream, wire.framed) {
            (true, _) => Layout::Stream,
            (_, true) => Layout::Framed,
            _ => Layout::Records,
        };
        let layout = fields.map_or(opaque, |fields| Layout::Rows { fields });
        let (id, movable) = (ShuffleKey(id), !immovable);
        let spec = ShuffleSpec { id, maps, partitions, layout, digest, combine, movable, declared };
        if partitions > spec.most_partitions() {
            return Err(damaged());
        }
        Ok(Self {
            spec,
            writer: *WRITERS.get(writer as usize).ok_or_else(damaged)?,
            ticket: Arc::new(ticket),
            secret: wire.secret.map(Into::into),
        })
    }

    /// A handle's `bytes`, made unreadable to all who lack the secret that the engine shares among its processes.
    pub fn seal(bytes: &[u8], engine_secret: &[u8]) -> Vec<u8> {
        cipher::seal_handle(bytes, engine_secret)
    }

    /// The bytes that [`Self::seal`] was given.
    pub fn unseal(sealed: &[u8], engine_secret: &[u8]) -> Result<Vec<u8>> {
        let cause = "a shuffle's handle does not open with this process's secret; give the driver and its tasks the \
                     same security settings";
        cipher::open_handle(sealed, engine_secret).ok_or_else(|| Error::new(ErrorKind::Setting, cause))
    }
}

impl fmt::Debug for ShuffleHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShuffleHandle")
            .field("spec", &self.spec)
            .field("store", &self.store())
            .field("writer", &self.writer)
            .finish_non_exhaustive()
    }
}
