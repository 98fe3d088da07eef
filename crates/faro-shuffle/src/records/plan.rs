//! What an engine says of a shuffle, and the registered shuffle that it ships to its tasks.
//!
//! Code cannot be shipped, so each process makes the plan anew, and is refused if it visibly differs from the driver's.

use std::fmt;
use std::sync::Arc;

use prost::Message;

use super::sort::Rules;
use super::{Combiner, KeyOrder, Partitioner, pack, unpack};
use crate::{Error, ErrorKind, Result, ShuffleHandle, ShuffleKey};

const WHAT: &str = "a registered shuffle";

/// How a shuffle's records are partitioned, combined and ordered.
///
/// ```
/// use faro_shuffle::{Bytewise, HashPartitioner, Plan};
///
/// let concatenate = |_: &[u8], held: &mut Vec<u8>, value: &[u8]| held.extend_from_slice(value);
/// let group_by_key = Plan::new(100, HashPartitioner::new(20)).combine_in_readers(concatenate).order(Bytewise);
/// ```
#[derive(Clone)]
pub struct Plan {
    pub(super) maps: u32,
    pub(super) partitioner: Arc<dyn Partitioner>,
    pub(super) rules: Rules,
    pub(super) writers_combine: bool,
}

impl Plan {
    /// A shuffle that `maps` tasks write, whose readers return the records as they come.
    pub fn new(maps: u32, partitioner: impl Partitioner + 'static) -> Self {
        Self { maps, partitioner: Arc::new(partitioner), rules: Rules::default(), writers_combine: false }
    }

    /// Has readers return their records in `order`. Equal keys of one map keep the order in which they were written.
    #[must_use]
    pub fn order(mut self, order: impl KeyOrder + 'static) -> Self {
        self.rules.order = Some(Arc::new(order));
        self
    }

    /// Has readers return each key once, with its values combined. Writers combine too, so that less is stored.
    #[must_use]
    pub fn combine(self, combiner: impl Combiner + 'static) -> Self {
        Self { writers_combine: true, ..self.combine_in_readers(combiner) }
    }

    /// As [`Self::combine`], but writers leave records as they are. It is faster if combining saves few bytes.
    #[must_use]
    pub fn combine_in_readers(mut self, combiner: impl Combiner + 'static) -> Self {
        self.rules.combiner = Some(Arc::new(combiner));
        Self { writers_combine: false, ..self }
    }

    fn outline(&self) -> Outline {
        Outline {
            maps: self.maps,
            partitions: self.partitioner.partitions(),
            fingerprint: self.partitioner.fingerprint(),
            ordered: self.rules.order.is_some(),
            combined: self.rules.combiner.is_some(),
            writers_combine: self.writers_combine,
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plan").field(&self.outline()).finish()
    }
}

/// What can be compared of two plans.
#[derive(Clone, PartialEq, Message)]
struct Outline {
    #[prost(uint32, tag = "1")]
    maps: u32,
    #[prost(uint32, tag = "2")]
    partitions: u32,
    #[prost(fixed64, tag = "3")]
    fingerprint: u64,
    #[prost(bool, tag = "4")]
    ordered: bool,
    #[prost(bool, tag = "5")]
    combined: bool,
    #[prost(bool, tag = "6")]
    writers_combine: bool,
}

#[derive(Message)]
struct Wire {
    #[prost(bytes, tag = "1")]
    handle: Vec<u8>,
    #[prost(fixed64, tag = "2")]
    token: u64,
    #[prost(message, required, tag = "3")]
    outline: Outline,
}

/// A registered shuffle. Clones are cheap.
///
/// ```
/// # use faro_shuffle::*;
/// # let driver = ShuffleManager::local(std::env::temp_dir(), BoundedPool::new(64 << 20))?;
/// let plan = || Plan::new(2, HashPartitioner::new(8));
/// let bytes = driver.register_shuffle(plan())?.to_bytes();
///
/// // In the process that runs a task:
/// let shuffle = Shuffle::from_bytes(&bytes, plan())?;
/// assert_eq!((shuffle.maps(), shuffle.partitions()), (2, 8));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Shuffle {
    pub(super) handle: ShuffleHandle,
    pub(super) plan: Plan,
    /// Its own among all applications, so that no other shuffle's map statuses pass for this one's.
    pub(super) token: u64,
}

impl Shuffle {
    /// The number by which errors and logs name it.
    pub fn id(&self) -> ShuffleKey {
        self.handle.id()
    }

    /// How many maps write it.
    pub fn maps(&self) -> u32 {
        self.plan.maps
    }

    /// How many partitions it has.
    pub fn partitions(&self) -> u32 {
        self.handle.spec.partitions
    }

    /// The shuffle as bytes, for [`Self::from_bytes`] in another process. They hold the secret that opens its data.
    pub fn to_bytes(&self) -> Vec<u8> {
        pack(WHAT, &Wire { handle: self.handle.to_bytes(), token: self.token, outline: self.plan.outline() })
    }

    /// The shuffle that [`Self::to_bytes`] made, given the plan with which it was registered.
    pub fn from_bytes(bytes: &[u8], plan: Plan) -> Result<Self> {
        let Wire { handle, token, outline } = unpack(WHAT, bytes)?;
        let (handle, given) = (ShuffleHandle::from_bytes(&handle)?, plan.outline());
        if given != outline {
            let cause = format!("it was registered with another plan: {outline:?}, not {given:?}");
            return Err(Error::new(ErrorKind::Misuse, cause).in_shuffle(handle.id()));
        }
        Ok(Self { handle, plan, token })
    }
}
