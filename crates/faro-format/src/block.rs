//! Blocks: whole records of one attempt for one partition, named, checksummed and decodable alone.
//!
//! A block is a checksum, four varints (payload length, partition, attempt, sequence and flags) and a payload from
//! the [codec]. The checksum covers all that follows it and is mixed with the shuffle's identity, so a
//! block of another shuffle never verifies. A batch is blocks laid end to end, in order of partition.

use crate::{AppId, AttemptId, PartitionId, ShuffleId, checksum, codec, varint};

/// The most bytes that one push carries.
pub const MAX_BATCH: usize = 4 << 20;

/// The longest header.
pub const MAX_HEADER: usize = 4 + 4 + 5 + 10 + 5;

/// The longest block.
pub const MAX_BLOCK: usize = MAX_HEADER + codec::MAX_PAYLOAD;

const LAST: u64 = 1;
const CONTINUES: u64 = 2;
const FLAG_BITS: u32 = 2;

/// What ties a block's checksum to one shuffle of one application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed(u32);

impl Seed {
    /// The seed of every block of `shuffle`.
    pub fn new(app: AppId, shuffle: ShuffleId) -> Self {
        Self(checksum(&[&app.0.to_le_bytes()[..], &shuffle.0.to_le_bytes()].concat()))
    }
}

/// A block's name and its place among the blocks of its (attempt, partition) pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The attempt that wrote it.
    pub attempt: AttemptId,
    /// The partition it belongs to.
    pub partition: PartitionId,
    /// Counts the pair's blocks from zero.
    pub sequence: u32,
    /// No block of this pair follows.
    pub last: bool,
    /// The block holds one piece of a record, which goes on in the pair's next block.
    pub continues: bool,
}

impl Header {
    /// Appends the block with this header and `payload`, which may be empty.
    pub fn write(&self, seed: Seed, payload: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        varint::put(out, payload.len() as u64);
        varint::put(out, self.partition.0.into());
        varint::put(out, self.attempt.0);
        let flags = u64::from(self.last) * LAST + u64::from(self.continues) * CONTINUES;
        varint::put(out, u64::from(self.sequence) << FLAG_BITS | flags);
        out.extend_from_slice(payload);
        let sum = checksum(&out[start + 4..]) ^ seed.0;
        out[start..start + 4].copy_from_slice(&sum.to_le_bytes());
    }
}

/// Why the front of some bytes is not a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// The bytes end before the block does.
    #[error("a block is cut short")]
    Truncated,
    /// No block has such a header.
    #[error("a block has an impossible header")]
    Malformed,
}

/// A block as it was found. Nothing in it can be trusted until [`Block::is_intact`] says so.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// Its name.
    pub header: Header,
    /// Its encoded records: the tail of `bytes`.
    pub payload: &'a [u8],
    /// All of it.
    pub bytes: &'a [u8],
}

impl<'a> Block<'a> {
    /// The block at the front of `input`.
    #[inline]
    pub fn parse(input: &'a [u8]) -> Result<Self, ParseError> {
        let (header, payload) = Self::locate(input)?;
        let bytes = input.get(..payload.end).ok_or(ParseError::Truncated)?;
        Ok(Self { header, payload: &bytes[payload.start..], bytes })
    }

    /// The header and the whole length of the block at the front of `input`, which need hold only that header.
    #[inline]
    pub fn measure(input: &[u8]) -> Result<(Header, usize), ParseError> {
        Self::locate(input).map(|(header, payload)| (header, payload.end))
    }

    #[inline]
    fn locate(input: &[u8]) -> Result<(Header, std::ops::Range<usize>), ParseError> {
        let unreadable = if input.len() < MAX_HEADER { ParseError::Truncated } else { ParseError::Malformed };
        let mut rest = &input[input.len().min(4)..input.len().min(MAX_HEADER)];
        let (len, header) = Self::take_header(&mut rest).ok_or(unreadable)?;
        if len > codec::MAX_PAYLOAD {
            return Err(ParseError::Malformed);
        }
        let start = input.len().min(MAX_HEADER) - rest.len();
        Ok((header, start..start + len))
    }

    #[inline]
    fn take_header(input: &mut &[u8]) -> Option<(usize, Header)> {
        let len = varint::take(input)?;
        let partition = PartitionId(varint::take(input)?);
        let attempt = AttemptId(varint::take(input)?);
        let place: u64 = varint::take(input)?;
        let sequence = u32::try_from(place >> FLAG_BITS).ok()?;
        Some((len, Header { attempt, partition, sequence, last: place & LAST != 0, continues: place & CONTINUES != 0 }))
    }

    /// Whether this is, bit for bit, a block that was written for the shuffle of `seed`.
    #[inline]
    pub fn is_intact(&self, seed: Seed) -> bool {
        self.bytes[..4] == (checksum(&self.bytes[4..]) ^ seed.0).to_le_bytes()
    }
}

/// The blocks that lie end to end in `input`. An error is the last item.
pub fn blocks(mut input: &[u8]) -> impl Iterator<Item = Result<Block<'_>, ParseError>> {
    std::iter::from_fn(move || {
        if input.is_empty() {
            return None;
        }
        let block = Block::parse(input);
        input = block.map_or(&[], |block| &input[block.bytes.len()..]);
        Some(block)
    })
}
