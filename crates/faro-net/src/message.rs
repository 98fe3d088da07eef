//! The headers of frames, as Protocol Buffers. Blocks travel beside them, in the frame's payload.
//!
//! Messages grow by adding fields, so that clients and workers can be upgraded separately.

use std::ops::Range;

use faro_credentials::{Pass, Proof};
use faro_format::AppId;

use crate::ledger::{Consult, Declare, Declared, Loss};
use crate::status::{Drain, Evict, StatusQuery, WorkerStatus};

/// What a client asks. The first request on a connection is [`Request::Hello`].
#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Request {
    /// Binds the connection to one application. Answered by [`Reply::Welcome`].
    #[prost(message, tag = "1")]
    Hello(Hello),
    /// Gives a worker the batch in the payload. Answered by [`Reply::Done`] once it can be fetched.
    #[prost(message, tag = "2")]
    Push(Push),
    /// Asks a worker for blocks. Answered by [`Reply::Chunk`].
    #[prost(message, tag = "3")]
    Fetch(Fetch),
    /// Extends the application's lease on a worker, and releases shuffles. Answered by [`Reply::Renewed`] if it asks.
    #[prost(message, tag = "4")]
    Renew(Renew),
    /// Asks the master where a slot's batches are, or for its next epoch. Answered by [`Reply::Located`].
    #[prost(message, tag = "5")]
    Locate(Locate),
    /// Asks a worker for its state. Answered by [`Reply::Status`].
    #[prost(message, tag = "6")]
    Status(StatusQuery),
    /// Starts a worker's drain, or calls it off. Answered by [`Reply::Done`].
    #[prost(message, tag = "7")]
    Drain(Drain),
    /// Removes an application from a worker. Answered by [`Reply::Done`].
    #[prost(message, tag = "8")]
    Evict(Evict),
    /// Enters a finished attempt in the master's ledger. Answered by [`Reply::Done`].
    #[prost(message, tag = "9")]
    Declare(Declare),
    /// Asks the master's ledger which pairs have data. Answered by [`Reply::Declared`].
    #[prost(message, tag = "10")]
    Consult(Consult),
    /// Tells the master of lost attempts. Answered by [`Reply::Done`] once the engine knows.
    #[prost(message, tag = "11")]
    Loss(Loss),
}

/// What a server answers.
#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Reply {
    /// The connection is open for requests.
    #[prost(message, tag = "1")]
    Welcome(Welcome),
    /// The request is carried out.
    #[prost(message, tag = "2")]
    Done(()),
    /// The payload holds blocks.
    #[prost(message, tag = "3")]
    Chunk(Chunk),
    /// A slot's epochs.
    #[prost(message, tag = "4")]
    Located(Slot),
    /// The request is not carried out.
    #[prost(message, tag = "5")]
    Refused(Refusal),
    /// The server is alive, and the real reply is still to come.
    #[prost(message, tag = "6")]
    Busy(()),
    /// A worker's state.
    #[prost(message, boxed, tag = "7")]
    Status(Box<WorkerStatus>),
    /// The lease is extended.
    #[prost(message, tag = "8")]
    Renewed(Renewed),
    /// Which pairs have data.
    #[prost(message, tag = "9")]
    Declared(Declared),
}

/// Who a client is.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct Hello {
    /// The application's id, as 16 little-endian bytes.
    #[prost(bytes = "vec", tag = "1")]
    pub app: Vec<u8>,
    /// The secret that the server demands, if it demands one.
    #[prost(bytes = "vec", tag = "2")]
    pub key: Vec<u8>,
    /// How the engine knows the application. Only its master says.
    #[prost(message, optional, tag = "3")]
    pub info: Option<AppInfo>,
    /// What a worker with credentials goes by, in place of `app`. Any one that holds will do.
    #[prost(message, repeated, tag = "4")]
    pub proofs: Vec<Proof>,
}

impl Hello {
    /// The greeting of a task of `app` to a worker.
    pub fn new(app: AppId) -> Self {
        Self { app: app.0.to_le_bytes().to_vec(), ..Self::default() }
    }

    /// The application, if the field is well formed.
    pub fn app_id(&self) -> Option<AppId> {
        Some(AppId(u128::from_le_bytes(self.app.as_slice().try_into().ok()?)))
    }
}

impl std::fmt::Debug for Hello {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hello").field("app", &self.app_id()).finish_non_exhaustive()
    }
}

/// How an engine knows an application. All of it is users' text.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct AppInfo {
    /// The engine's own id for it.
    #[prost(string, tag = "1")]
    pub id: String,
    /// Its name.
    #[prost(string, tag = "2")]
    pub name: String,
    /// Who runs it.
    #[prost(string, tag = "3")]
    pub user: String,
}

/// Who a worker is. A master gives only `pass`.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Welcome {
    /// The worker's id.
    #[prost(fixed64, tag = "1")]
    pub worker: u64,
    /// The id of this run of it.
    #[prost(fixed64, tag = "2")]
    pub boot: u64,
    /// How long it keeps the data of an application that has gone quiet.
    #[prost(uint64, tag = "3")]
    pub lease_ms: u64,
    /// The machine that it is on, or empty if its address tells.
    #[prost(string, tag = "4")]
    pub node: String,
    /// That machine's zone, or empty.
    #[prost(string, tag = "5")]
    pub zone: String,
    /// How much more it can take.
    #[prost(message, optional, tag = "6")]
    pub load: Option<Load>,
    /// The release of Faro that it runs.
    #[prost(string, tag = "7")]
    pub version: String,
    /// Where tasks reach it, as `HOST:PORT`, or empty for wherever the master did.
    #[prost(string, tag = "8")]
    pub address: String,
    /// From a master with credentials: the newest pass of its tasks.
    #[prost(message, optional, boxed, tag = "15")]
    pub pass: Option<Box<Pass>>,
}

/// How much more a worker can take, for placement.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Load {
    /// The bytes that it may still store on its writable disks.
    #[prost(uint64, tag = "1")]
    pub free: u64,
    /// How hard it has lately been pressed, from 0 to 1,000.
    #[prost(uint32, tag = "2")]
    pub busy: u32,
    /// It takes no new data.
    #[prost(bool, tag = "3")]
    pub draining: bool,
}

/// A worker's answer to a renewal.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Renewed {
    /// How much more it can take.
    #[prost(message, optional, tag = "1")]
    pub load: Option<Load>,
    /// The application's shuffles that have been fetched from since its last renewal.
    #[prost(uint64, repeated, tag = "2")]
    pub fetched: Vec<u64>,
}

/// What one worker holds of one slot during one epoch: the unit that is pushed to, stored and fetched from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct ReplicaKey {
    /// The shuffle.
    #[prost(uint64, tag = "1")]
    pub shuffle: u64,
    /// The slot.
    #[prost(uint32, tag = "2")]
    pub slot: u32,
    /// The epoch.
    #[prost(uint32, tag = "3")]
    pub epoch: u32,
}

/// The header of a batch: one attempt's blocks for one slot, in order of partition.
///
/// An attempt sends a slot's next batch only after this one is acknowledged. A resent batch is stored again, and
/// readers drop the duplicate.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Push {
    /// Where it goes.
    #[prost(message, required, tag = "1")]
    pub key: ReplicaKey,
    /// The run of the worker that the placement names. Any other refuses.
    #[prost(fixed64, tag = "2")]
    pub boot: u64,
    /// The map's index.
    #[prost(uint32, tag = "3")]
    pub map: u32,
    /// The attempt.
    #[prost(uint64, tag = "4")]
    pub attempt: u64,
    /// Counts the attempt's batches from zero.
    #[prost(uint64, tag = "5")]
    pub batch: u64,
    /// The engine's id for the shuffle, for those who watch.
    #[prost(uint64, optional, tag = "6")]
    pub label: Option<u64>,
    /// The size of the batch's records before encoding, likewise.
    #[prost(uint64, tag = "7")]
    pub raw_bytes: u64,
}

/// A range of ids, without its end.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Span {
    /// The first.
    #[prost(uint64, tag = "1")]
    pub start: u64,
    /// One past the last.
    #[prost(uint64, tag = "2")]
    pub end: u64,
}

impl Span {
    /// The same ids as a range.
    pub fn range(self) -> Range<u64> {
        self.start..self.end
    }
}

impl From<Range<u64>> for Span {
    fn from(range: Range<u64>) -> Self {
        Self { start: range.start, end: range.end }
    }
}

/// Asks for the next blocks of some partitions from some maps.
///
/// Following the cursor yields, once each, all such blocks that were acknowledged before the first request, those of
/// one map and partition in the order of their arrival. The worker keeps nothing between requests. A replica that it
/// does not know has no blocks: only the reader can tell whether that is right.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Fetch {
    /// Where from.
    #[prost(message, required, tag = "1")]
    pub key: ReplicaKey,
    /// Which partitions.
    #[prost(message, required, tag = "2")]
    pub partitions: Span,
    /// Which map indexes.
    #[prost(message, required, tag = "3")]
    pub maps: Span,
    /// Empty at first, then [`Chunk::cursor`].
    #[prost(bytes = "vec", tag = "4")]
    pub cursor: Vec<u8>,
    /// The most bytes wanted. A chunk goes past it only to hold one block.
    #[prost(uint32, tag = "5")]
    pub max_bytes: u32,
    /// The worker that is meant, or zero for any. Another one at its address refuses.
    #[prost(fixed64, tag = "6")]
    pub worker: u64,
}

/// The header of a payload of whole blocks.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Chunk {
    /// Where to go on from. It only moves forward, and only the worker can read it. Absent at the end.
    #[prost(bytes = "vec", optional, tag = "1")]
    pub cursor: Option<Vec<u8>>,
}

/// All that a master says of its application's shuffles. Any one of them makes up for those that were missed.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Renew {
    /// The id of the next shuffle. A lower id that is not in `live` is released for good.
    #[prost(uint64, tag = "1")]
    pub horizon: u64,
    /// The ids in use, ascending.
    #[prost(message, repeated, tag = "2")]
    pub live: Vec<Span>,
    /// The application has stopped, and all its data is released.
    #[prost(bool, tag = "3")]
    pub stopped: bool,
    /// The Ed25519 public key of the renewals that the master leaves in ZooKeeper, or empty.
    #[prost(bytes = "vec", tag = "4")]
    pub signer: Vec<u8>,
    /// The master reads [`Reply::Renewed`]. One of the first release takes that for a bad frame, and gets
    /// [`Reply::Done`].
    #[prost(bool, tag = "5")]
    pub reads_renewed: bool,
}

/// Asks for a slot's epochs.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Locate {
    /// The engine's id for the shuffle.
    #[prost(uint64, tag = "1")]
    pub shuffle: u64,
    /// The slot.
    #[prost(uint32, tag = "2")]
    pub slot: u32,
    /// Asks for an epoch after this one, which opens only if this one is current.
    #[prost(message, optional, tag = "3")]
    pub advance: Option<ReplicaKey>,
    /// The workers of that epoch that failed the client. With none, it opens only to gain copies.
    #[prost(message, repeated, tag = "4")]
    pub failures: Vec<Failure>,
    /// The engine never writes the shuffle again after releasing it, so a straggler does not bring it back.
    #[prost(bool, tag = "5")]
    pub release_is_final: bool,
}

/// A worker that failed a client.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Failure {
    /// The worker's id.
    #[prost(fixed64, tag = "1")]
    pub worker: u64,
    /// What happened.
    #[prost(string, tag = "2")]
    pub cause: String,
    /// The worker itself said no. Otherwise the fault may be the client's own.
    #[prost(bool, tag = "3")]
    pub refused: bool,
}

/// Where a slot's batches are.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Slot {
    /// The workers of each epoch so far. The last takes pushes.
    #[prost(message, repeated, tag = "1")]
    pub epochs: Vec<Placement>,
    /// Grows with each change of epochs or addresses, so that caches only move forward.
    #[prost(uint64, tag = "2")]
    pub version: u64,
    /// The id under which workers hold the shuffle. One that is written again after its release gets a new id.
    #[prost(uint64, tag = "3")]
    pub stored_as: u64,
}

/// The workers that take a slot's batches during one epoch.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Placement {
    /// One for each copy.
    #[prost(message, repeated, tag = "1")]
    pub workers: Vec<Location>,
}

/// A worker in a placement.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Location {
    /// Its id.
    #[prost(fixed64, tag = "1")]
    pub worker: u64,
    /// The run of it that was placed.
    #[prost(fixed64, tag = "2")]
    pub boot: u64,
    /// Where it was last seen, as `HOST:PORT`.
    #[prost(string, tag = "3")]
    pub address: String,
    /// A new worker has taken its address, so it is not worth waiting for.
    #[prost(bool, tag = "4")]
    pub replaced: bool,
}

/// A server's no.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Refusal {
    /// What the client should do about it.
    #[prost(enumeration = "RefusalCode", tag = "1")]
    pub code: i32,
    /// The cause, for people.
    #[prost(string, tag = "2")]
    pub reason: String,
}

impl Refusal {
    /// A refusal of `code`.
    pub fn new(code: RefusalCode, reason: impl Into<String>) -> Self {
        Self { code: code.into(), reason: reason.into() }
    }
}

/// The kinds of refusal, named for the client's next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum RefusalCode {
    /// Try elsewhere: the server has restarted, is stopping, has no room, or cannot read its disk.
    Unavailable = 0,
    /// Send it again: the request arrived damaged.
    Damaged = 1,
    /// Ask the master: the shuffle or the application is released.
    Released = 2,
    /// Stop: the client may not do this, or asks what this server does not know.
    Denied = 3,
}
