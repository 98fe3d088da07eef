//! Finds the segments of a file from their headers and tables alone.

use std::io;

use super::format::MAGIC;
use super::{FormatError, HEADER_LEN, Header, ReplicaId, Table};

/// How much is read at a time in search of a header.
const WINDOW: usize = 256 << 10;

/// A segment in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// Its header.
    pub header: Header,
    /// Those of its extents that the file holds whole.
    pub table: Table,
}

/// What a file holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scan {
    /// The segments, in the file's order.
    pub segments: Vec<Found>,
    /// The places where the file is damaged or cut short.
    pub damage: Vec<u64>,
}

/// Why a file could not be scanned.
#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    /// It could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It has this other version of the format.
    #[error("{}", FormatError::Version(*.0))]
    Version(u32),
}

/// Scans a file of `len` bytes for segments of `replica`. `read` fills a buffer from an offset, as far as the file
/// goes, and returns how far that is.
pub fn scan(
    replica: ReplicaId,
    len: u64,
    mut read: impl FnMut(u64, &mut [u8]) -> io::Result<usize>,
) -> Result<Scan, ScanError> {
    let mut read = |at: u64, wanted: usize| {
        let mut bytes = vec![0; len.saturating_sub(at).min(wanted as u64) as usize];
        let got = read(at, &mut bytes)?;
        bytes.truncate(got);
        Ok(bytes)
    };
    let belongs = |header: &Header, at| header.replica == replica && header.position == at;
    let (mut scan, mut at) = (Scan::default(), 0);
    while at < len {
        let header = match Header::parse(&read(at, HEADER_LEN)?) {
            Ok(header) if belongs(&header, at) => header,
            Err(FormatError::Version(version)) => return Err(ScanError::Version(version)),
            _ => {
                scan.damage.push(at);
                let Some(header) = search(at + 1, &mut read, belongs)? else { break };
                header
            }
        };
        match Table::parse(&header, &read(header.position + HEADER_LEN as u64, header.table_len as usize)?) {
            Ok(table) if header.end() <= len => scan.segments.push(Found { header, table }),
            Ok(table) => {
                let whole = table.0.partition_point(|extent| header.blocks_at() + u64::from(extent.end) <= len);
                scan.segments.push(Found { header, table: Table(table.0[..whole].into()) });
                scan.damage.push(len);
            }
            Err(_) => scan.damage.push(header.position),
        }
        at = header.end();
    }
    Ok(scan)
}

/// The first header at or after `from` that `belongs` where it is.
fn search(
    mut from: u64,
    mut read: impl FnMut(u64, usize) -> io::Result<Vec<u8>>,
    belongs: impl Fn(&Header, u64) -> bool,
) -> io::Result<Option<Header>> {
    loop {
        let bytes = read(from, WINDOW)?;
        let candidates = (from..).zip(bytes.windows(HEADER_LEN)).filter(|(_, bytes)| bytes.starts_with(MAGIC));
        let mut headers = candidates.filter_map(|(at, bytes)| Header::parse(bytes).ok().filter(|h| belongs(h, at)));
        let found = headers.next();
        if found.is_some() || bytes.len() < WINDOW {
            return Ok(found);
        }
        from += (WINDOW - HEADER_LEN + 1) as u64;
    }
}
