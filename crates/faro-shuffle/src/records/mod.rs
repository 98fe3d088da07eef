//! The shuffle of keyed records, for engines written in Rust. It is built on the shuffle of pages.
//!
//! Its calls block. Sorting, encoding and spills run on the caller's thread, and the network runs on threads that the
//! manager owns, so neither can stall the other.

mod keys;
mod manager;
mod page_sorter;
mod partition;
mod plan;
mod pool;
mod reader;
mod record;
mod sort;
mod status;
mod task;
mod writer;

use prost::Message;

pub use self::keys::{Bytewise, Combiner, KeyOrder};
pub use self::manager::ShuffleManager;
pub use self::page_sorter::PageSorter;
pub use self::partition::{HashPartitioner, Partitioner, RangePartitioner};
pub use self::plan::{Plan, Shuffle};
pub use self::pool::{BoundedPool, MemoryPool};
pub use self::reader::Reader;
pub use self::sort::SpillStats;
pub use self::status::MapStatus;
pub use self::task::Canceller;
pub use self::writer::Writer;
use crate::{Error, ErrorKind, Result};

const VERSION: u8 = 1;

/// A version, the message, and a checksum of both that is mixed with `what` the message is.
fn pack(what: &str, message: &impl Message) -> Vec<u8> {
    let mut bytes = [vec![VERSION], message.encode_to_vec()].concat();
    bytes.extend(checksum(what, &bytes));
    bytes
}

fn unpack<M: Message + Default>(what: &str, bytes: &[u8]) -> Result<M> {
    let damaged = || Error::new(ErrorKind::Misuse, format_args!("these bytes are not {what}, or are damaged"));
    match bytes.split_last_chunk().filter(|(body, sum)| checksum(what, body) == **sum) {
        Some(([VERSION, message @ ..], _)) => M::decode(message).map_err(|_| damaged()),
        Some(([version, ..], _)) => Err(Error::new(
            ErrorKind::Setting,
            format_args!("{what} has version {version}, and this library reads version {VERSION}"),
        )),
        _ => Err(damaged()),
    }
}

fn checksum(what: &str, bytes: &[u8]) -> [u8; 4] {
    (faro_format::checksum(what.as_bytes()) ^ faro_format::checksum(bytes)).to_le_bytes()
}
