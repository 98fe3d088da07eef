//! Which partition a key goes to. The answer must be the same in every process of an application.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Bytewise, KeyOrder};
use crate::{Error, ErrorKind, Result};

/// Sends each key to a partition, the same one in every process.
///
/// ```
/// use faro_shuffle::Partitioner;
///
/// struct FirstByte;
///
/// impl Partitioner for FirstByte {
///     fn partitions(&self) -> u32 {
///         256
///     }
///
///     fn partition(&self, key: &[u8]) -> u32 {
///         key.first().map_or(0, |&byte| byte.into())
///     }
/// }
///
/// assert_eq!(FirstByte.partition(b"A"), 65);
/// ```
pub trait Partitioner: Send + Sync {
    /// How many partitions there are.
    fn partitions(&self) -> u32;

    /// The partition of `key`. One that is not below [`Self::partitions`] fails the writer.
    fn partition(&self, key: &[u8]) -> u32;

    /// A hash of whatever else decides the partition, by which [`Shuffle::from_bytes`](super::Shuffle::from_bytes)
    /// refuses a task whose partitioner is not the driver's.
    fn fingerprint(&self) -> u64 {
        0
    }
}

/// Spreads keys evenly. A key's partition is `xxh3_64(key) * partitions >> 64`, on every machine and in every release.
///
/// ```
/// use faro_shuffle::{HashPartitioner, Partitioner};
///
/// assert_eq!(HashPartitioner::new(1000).partition(b""), 175);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct HashPartitioner {
    partitions: u32,
}

impl HashPartitioner {
    /// A partitioner into `partitions` parts.
    pub fn new(partitions: u32) -> Self {
        Self { partitions }
    }
}

impl Partitioner for HashPartitioner {
    fn partitions(&self) -> u32 {
        self.partitions
    }

    fn partition(&self, key: &[u8]) -> u32 {
        ((u128::from(xxh3_64(key)) * u128::from(self.partitions)) >> 64) as u32
    }

    fn fingerprint(&self) -> u64 {
        1
    }
}

/// Cuts the keys into ranges, so that the partitions, each read in order, are in order one after another.
///
/// Bound `i` is the first key of partition `i + 1`. Equal bounds leave empty partitions between them.
///
/// ```
/// use faro_shuffle::{Bytewise, Partitioner, RangePartitioner};
///
/// let driver = RangePartitioner::from_sample(2, ["plum", "apple", "pear", "fig"], Bytewise);
/// assert_eq!(driver.bounds(), [b"pear"]);
///
/// let task = RangePartitioner::new(driver.bounds().to_vec(), Bytewise)?;
/// assert_eq!((task.partition(b"lime"), task.partition(b"pear")), (0, 1));
/// # Ok::<(), faro_shuffle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RangePartitioner<O = Bytewise> {
    order: O,
    bounds: Vec<Vec<u8>>,
    prefixes: Vec<u64>,
}

impl<O: KeyOrder> RangePartitioner<O> {
    /// A partitioner with one partition more than it has `bounds`, which must be in `order`.
    pub fn new(bounds: Vec<Vec<u8>>, order: O) -> Result<Self> {
        match bounds.windows(2).position(|pair| order.compare(&pair[0], &pair[1]).is_gt()) {
            Some(at) => {
                Err(Error::new(ErrorKind::Misuse, format!("range bounds {at} and {} are out of order", at + 1)))
            }
            None => Ok(Self::from_sorted(bounds, order)),
        }
    }

    /// A partitioner that cuts `sample` into `partitions` equal parts; into one if the sample is empty or `partitions`
    /// is zero. With 100 random keys for each partition, their sizes typically differ from the mean by 10%.
    pub fn from_sample(partitions: u32, sample: impl IntoIterator<Item: AsRef<[u8]>>, order: O) -> Self {
        let mut sample: Vec<_> = sample.into_iter().collect();
        sample.sort_unstable_by(|a, b| order.compare(a.as_ref(), b.as_ref()));
        let cuts = (1..partitions as usize).filter_map(|part| sample.get(part * sample.len() / partitions as usize));
        Self::from_sorted(cuts.map(|key| key.as_ref().to_vec()).collect(), order)
    }

    /// The bounds, for [`Self::new`] in another process.
    pub fn bounds(&self) -> &[Vec<u8>] {
        &self.bounds
    }

    fn from_sorted(bounds: Vec<Vec<u8>>, order: O) -> Self {
        Self { prefixes: bounds.iter().map(|bound| order.prefix(bound)).collect(), order, bounds }
    }
}

impl<O: KeyOrder> Partitioner for RangePartitioner<O> {
    fn partitions(&self) -> u32 {
        u32::try_from(self.bounds.len() + 1).unwrap_or(u32::MAX)
    }

    fn partition(&self, key: &[u8]) -> u32 {
        let prefix = self.order.prefix(key);
        let below = self.prefixes.partition_point(|&bound| bound < prefix);
        if self.prefixes.get(below) != Some(&prefix) {
            return below as u32;
        }
        let tied = &self.bounds[below..][..self.prefixes[below..].partition_point(|&bound| bound == prefix)];
        (below + tied.partition_point(|bound| self.order.compare(bound, key).is_le())) as u32
    }

    fn fingerprint(&self) -> u64 {
        self.bounds.iter().fold(2, |hash, bound| xxh3_64_with_seed(bound, hash))
    }
}
