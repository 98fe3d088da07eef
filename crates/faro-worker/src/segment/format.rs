//! A segment's bytes on disk: header, extent table, run directories, blocks.
//!
//! Each of the first three has a checksum, as each block has. Every version keeps the header's length, its magic, its
//! version field and its final checksum, so that another version can be told from damage.

use std::ops::Range;

use bytes::{Buf, BufMut};
use faro_format::{AppId, checksum, varint};
use faro_net::message::ReplicaKey;

use super::{Extent, ReplicaId, Table};

/// The version of the format.
pub const VERSION: u32 = 1;

/// The length of a segment's header.
pub const HEADER_LEN: usize = 76;

/// The most bytes in each of a segment's table, directories and blocks.
pub const MAX_SEGMENT: usize = 512 << 20;

pub(super) const MAGIC: &[u8; 4] = b"FSEG";

/// Why some bytes are not the part of a segment that they should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// They fail their checksum, or say something impossible.
    #[error("it is damaged")]
    Damaged,
    /// They are intact, and of this other version.
    #[error("it has format version {0}, and this worker reads version {VERSION}")]
    Version(u32),
}

/// What a segment begins with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// Whose blocks it holds.
    pub replica: ReplicaId,
    /// Orders the replica's segments, across all its files.
    pub number: u64,
    /// Where in its file it begins, so that a header inside a block is not taken for one.
    pub position: u64,
    /// The length of the extent table.
    pub table_len: u32,
    /// The length of the run directories.
    pub directories_len: u32,
    /// The length of the blocks.
    pub blocks_len: u32,
    /// The checksum of the extent table.
    pub table_checksum: u32,
}

impl Header {
    /// The header at the front of `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        let checked = bytes.get(..HEADER_LEN).and_then(verified).and_then(|fields| fields.strip_prefix(MAGIC));
        let mut fields = checked.ok_or(FormatError::Damaged)?;
        let version = fields.get_u32_le();
        if version != VERSION {
            return Err(FormatError::Version(version));
        }
        let app = AppId(fields.get_u128_le());
        let key = ReplicaKey { shuffle: fields.get_u64_le(), slot: fields.get_u32_le(), epoch: fields.get_u32_le() };
        let header = Self {
            replica: ReplicaId { app, key },
            number: fields.get_u64_le(),
            position: fields.get_u64_le(),
            table_len: fields.get_u32_le(),
            directories_len: fields.get_u32_le(),
            blocks_len: fields.get_u32_le(),
            table_checksum: fields.get_u32_le(),
        };
        let longest = header.table_len.max(header.directories_len).max(header.blocks_len);
        let possible = longest as usize <= MAX_SEGMENT && header.position.max(header.number) < 1 << 63;
        possible.then_some(header).ok_or(FormatError::Damaged)
    }

    /// The header's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(HEADER_LEN);
        out.put_slice(MAGIC);
        out.put_u32_le(VERSION);
        out.put_u128_le(self.replica.app.0);
        out.put_u64_le(self.replica.key.shuffle);
        out.put_u32_le(self.replica.key.slot);
        out.put_u32_le(self.replica.key.epoch);
        out.put_u64_le(self.number);
        out.put_u64_le(self.position);
        for field in [self.table_len, self.directories_len, self.blocks_len, self.table_checksum] {
            out.put_u32_le(field);
        }
        out.put_u32_le(checksum(&out));
        out
    }

    /// Where in the file the run directories begin.
    pub fn directories_at(&self) -> u64 {
        self.position + HEADER_LEN as u64 + u64::from(self.table_len)
    }

    /// Where in the file the blocks begin.
    pub fn blocks_at(&self) -> u64 {
        self.directories_at() + u64::from(self.directories_len)
    }

    /// Where in the file the segment ends.
    pub fn end(&self) -> u64 {
        self.blocks_at() + u64::from(self.blocks_len)
    }
}

/// What precedes the checksum at the end of `bytes`, if that matches it.
fn verified(bytes: &[u8]) -> Option<&[u8]> {
    let (body, sum) = bytes.split_last_chunk()?;
    (checksum(body) == u32::from_le_bytes(*sum)).then_some(body)
}

impl Table {
    /// The table of the segment that begins with `header`.
    pub fn parse(header: &Header, mut bytes: &[u8]) -> Result<Self, FormatError> {
        if checksum(bytes) != header.table_checksum {
            return Err(FormatError::Damaged);
        }
        let mut extents = Vec::new();
        while !bytes.is_empty() {
            extents.push(take_extent(&mut bytes, extents.last()).ok_or(FormatError::Damaged)?);
        }
        let last = extents.last().copied().unwrap_or_default();
        let whole = (last.end, last.directory_end) == (header.blocks_len, header.directories_len);
        whole.then(|| Self(extents.into())).ok_or(FormatError::Damaged)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (index, extent) in self.0.iter().enumerate() {
            let fields = [
                extent.partition - self.before(index).partition,
                self.blocks(index).len() as u32,
                extent.min_map,
                extent.max_map - extent.min_map,
                self.directory(index).len() as u32,
            ];
            fields.into_iter().for_each(|field| varint::put(&mut out, field.into()));
        }
        out
    }
}

fn take_extent(bytes: &mut &[u8], previous: Option<&Extent>) -> Option<Extent> {
    let before = previous.copied().unwrap_or_default();
    let partition = before.partition.checked_add(varint::take(bytes)?)?;
    let end = before.end.checked_add(varint::take(bytes)?)?;
    let min_map: u32 = varint::take(bytes)?;
    let max_map = min_map.checked_add(varint::take(bytes)?)?;
    let directory_end = before.directory_end.checked_add(varint::take(bytes)?)?;
    let ascends = end > before.end && (previous.is_none() || partition > before.partition);
    ascends.then_some(Extent { partition, min_map, max_map, end, directory_end })
}

/// Where each run of an extent begins, and whose it is: blocks do not carry their map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directory {
    /// The map and offset of each run, ascending.
    runs: Box<[(u32, u32)]>,
    end: u32,
}

impl Directory {
    /// The directory of extent `index` of `table`. An extent of one map has no bytes, and counts as one run.
    pub fn parse(table: &Table, index: usize, bytes: &[u8]) -> Result<Self, FormatError> {
        let (extent, blocks) = (table.0[index], table.blocks(index));
        let parse = || {
            let (mut bytes, mut runs) = (verified(bytes)?, Vec::new());
            let (mut map, mut at) = (extent.min_map, blocks.start);
            while !bytes.is_empty() {
                map = map.checked_add(varint::take(&mut bytes)?)?;
                runs.push((map, at));
                at = at.checked_add(varint::take(&mut bytes)?)?;
            }
            ((map, at) == (extent.max_map, blocks.end)).then_some(runs)
        };
        let runs = if extent.min_map == extent.max_map { Some(vec![(extent.min_map, blocks.start)]) } else { parse() };
        Ok(Self { runs: runs.ok_or(FormatError::Damaged)?.into(), end: blocks.end })
    }

    /// Appends the directory of `extent`, whose runs have these maps and lengths.
    pub(super) fn put(extent: &Extent, runs: impl Iterator<Item = (u32, usize)>, out: &mut Vec<u8>) {
        if extent.min_map == extent.max_map {
            return;
        }
        let (start, mut previous) = (out.len(), extent.min_map);
        for (map, len) in runs {
            varint::put(out, (map - previous).into());
            varint::put(out, len as u64);
            previous = map;
        }
        out.put_u32_le(checksum(&out[start..]));
    }

    /// Where the runs of `maps` are.
    pub fn cut(&self, maps: &Range<u64>) -> Range<u32> {
        let first_from = |map| self.start(self.runs.partition_point(|run| u64::from(run.0) < map));
        first_from(maps.start)..first_from(maps.end)
    }

    /// Where the first run after `offset` begins, or else the extent ends.
    pub fn next_run(&self, offset: u32) -> u32 {
        self.start(self.runs.partition_point(|run| run.1 <= offset))
    }

    /// The memory that it takes.
    pub(crate) fn footprint(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.runs)
    }

    fn start(&self, run: usize) -> u32 {
        self.runs.get(run).map_or(self.end, |run| run.1)
    }
}
