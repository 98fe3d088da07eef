//! Pages: the form in which records cross between an engine and Faro, many at a time.
//!
//! A page is a run of entries. Each is a little-endian `u32` length, a little-endian `u32` tag, the record's
//! bytes, and padding of any value up to a multiple of eight. The tag is the partition when writing and the map
//! index when reading. Pages never leave their process, so they carry no version.

/// Bytes in front of each record.
pub const ENTRY_HEADER: usize = 8;

/// The most bytes that one entry of a written page holds. A longer record is cut into pieces of this size.
pub const MAX_PIECE: usize = 2 << 20;

/// Set in the length of a written entry whose record goes on in the next entry.
pub const CONTINUES: u32 = 1 << 31;

/// The bytes that a record of `len` bytes takes in a page.
#[inline]
pub const fn entry_size(len: usize) -> usize {
    ENTRY_HEADER + len.next_multiple_of(8)
}

/// The header of an entry.
#[inline]
pub fn entry_header(len: u32, tag: u32) -> [u8; ENTRY_HEADER] {
    (u64::from(tag) << 32 | u64::from(len)).to_le_bytes()
}

/// One entry of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The partition in a written page, the map index in a read one.
    pub tag: u32,
    /// The record, or one piece of it.
    pub bytes: &'a [u8],
    /// Whether the record goes on in the next entry.
    pub continues: bool,
}

/// The entry at the front of `page`, or `None` if there is no whole one.
#[inline]
pub fn first_entry(page: &[u8]) -> Option<Entry<'_>> {
    let (header, rest) = page.split_first_chunk::<ENTRY_HEADER>()?;
    let header = u64::from_le_bytes(*header);
    let bytes = rest.get(..(header as u32 & !CONTINUES) as usize)?;
    Some(Entry { tag: (header >> 32) as u32, bytes, continues: header as u32 & CONTINUES != 0 })
}

/// The entries of `page`, in order.
pub fn entries(mut page: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let entry = first_entry(page)?;
        page = page.get(entry_size(entry.bytes.len())..).unwrap_or_default();
        Some(entry)
    })
}
