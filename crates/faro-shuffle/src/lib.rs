//! Faro's shuffle library: it moves records from map tasks to reduce tasks, through local files or Faro's workers.
//!
//! ```
//! use faro_shuffle::{BoundedPool, Bytewise, HashPartitioner, Plan, ShuffleManager};
//!
//! let manager = ShuffleManager::local(std::env::temp_dir(), BoundedPool::new(64 << 20))?;
//! let add = |_key: &[u8], sum: &mut Vec<u8>, more: &[u8]| sum[0] += more[0];
//! let shuffle = manager.register_shuffle(Plan::new(2, HashPartitioner::new(4)).combine(add).order(Bytewise))?;
//!
//! let mut winners = Vec::new();
//! for (map, text) in [(0, "to be or"), (1, "not to be")] {
//!     let mut writer = manager.writer(&shuffle, map)?;
//!     text.split(' ').try_for_each(|word| writer.write(word, [1]))?;
//!     winners.push(writer.finish()?);
//! }
//!
//! let mut reader = manager.reader(&shuffle, 0..4, .., &winners)?;
//! let mut counts = Vec::new();
//! while let Some((word, sum)) = reader.read()? {
//!     counts.push(format!("{} {}", word.escape_ascii(), sum[0]));
//! }
//! assert_eq!(counts, ["be 2", "not 1", "or 1", "to 2"]);
//! manager.unregister_shuffle(&shuffle);
//! # Ok::<(), faro_shuffle::Error>(())
//! ```
//!
//! A writer succeeds only when every record it took is stored, and a reader ends only after proving its input
//! complete. An [`Error`]'s [kind](ErrorKind) says what to do about it.
//!
//! # Keyed records, for engines in Rust
//!
//! A [`ShuffleManager`] registers a [`Plan`], which has a [`Partitioner`] and may have a [`Combiner`] and a
//! [`KeyOrder`]. The [`Shuffle`] gives each map attempt a [`Writer`], which ends in a [`MapStatus`], and the statuses
//! of the winning attempts give each reduce task a [`Reader`]. Shuffles and statuses cross between processes as bytes.
//! Writers and readers spill and merge within what a [`MemoryPool`] grants. These calls block, and need no runtime.
//!
//! # Pages, for engines that sort and combine by themselves
//!
//! That is built on a [`PageManager`], which registers a [`ShuffleSpec`] and returns a [`ShuffleHandle`]. Its
//! [`PageWriter`]s and [`PageReader`]s move opaque records in [pages](page), many at a time. Their methods need a Tokio
//! runtime's context, and the `async` ones are safe to cancel and to call again, so a caller can wait in short steps.

mod cipher;
mod error;
mod handle;
mod local;
mod manager;
mod prefetch;
mod reader;
mod records;
mod remote;
mod settings;
mod stopwatch;
mod store;
mod writer;

pub use error::{Error, ErrorKind, Result};
pub use faro_format::codec::Layout;
pub use faro_format::{AttemptId, MapIndex, PartitionId, page};
pub use faro_master::ShuffleKey;
pub use faro_net::Env;
pub use faro_net::message::AppInfo;
pub use handle::{MAX_DECLARED_PARTITIONS, MAX_PARTITIONS, ShuffleHandle, ShuffleSpec, StoreKind};
pub use local::{Checksum, Destination, Feed, LocalOutput, MapFiles, Piece, Reach};
pub use manager::{MasterOptions, PageManager, Resources};
pub use reader::{Input, PageReader, ReadStats, Reading, Source};
pub use records::{
    BoundedPool, Bytewise, Canceller, Combiner, HashPartitioner, KeyOrder, MapStatus, MemoryPool, PageSorter,
    Partitioner, Plan, RangePartitioner, Reader, Shuffle, ShuffleManager, SpillStats, Writer,
};
pub use settings::{SETTINGS, Setting, Settings};
pub use writer::{MAX_RECORD, MAX_SERIALIZED_PARTITIONS, MapOutput, PageWriter, WriterKind};
