//! Faro's ids, pages, blocks and codecs. Nothing here does I/O.
//!
//! Records travel between an engine and Faro in a [`page`], are packed by the [`codec`], and are named and
//! checksummed as a [`block`]. `docs/formats.md` describes the bytes.

pub mod block;
pub mod codec;
mod ids;
pub mod page;
pub mod varint;

pub use ids::*;

/// The CRC-32C of `bytes`: the checksum of every Faro format.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}
