//! Faro's shuffle library.
//!
//! A [`ShuffleManager`] registers a shuffle and returns a [`ShuffleHandle`]. The handle gives each map attempt a
//! [`Writer`] and each reduce task a [`Reader`]. Records cross in [pages](page), many at a time.
//!
//! A writer succeeds only when every record it took is stored, and a reader ends only after proving its input
//! complete. Every `async` method is safe to cancel and to call again, so a caller can wait in short steps. All
//! methods need a Tokio runtime's context.

mod cipher;
mod error;
mod handle;
mod local;
mod manager;
mod reader;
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
pub use handle::{MAX_PARTITIONS, ShuffleHandle, ShuffleSpec, StoreKind};
pub use local::{Checksum, Destination, Feed, LocalOutput, MapFiles, Piece, Reach};
pub use manager::{MasterOptions, Resources, ShuffleManager};
pub use reader::{Input, ReadStats, Reader};
pub use settings::Settings;
pub use writer::{MAX_RECORD, MAX_SERIALIZED_PARTITIONS, MapOutput, Writer, WriterKind};
