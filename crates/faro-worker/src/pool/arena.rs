//! Address space that is mapped once and handed out in ranges.
//!
//! Fresh memory costs more in page faults than the socket read that fills it, so ranges are reused and backed by huge
//! pages. A range has one owner: it is either in the free lists or in exactly one [`Region`].

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::{io, slice};

use rustix::mm;

const HUGE_PAGE: usize = 2 << 20;

/// Regions start on cache lines.
const UNIT: usize = 64;

struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping is plain memory, reached only through regions, which never overlap.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: every region holds the mapping alive, so none is left.
        unsafe { mm::munmap(self.start.as_ptr().cast(), self.len) }.ok();
    }
}

/// A range of an arena. Its bytes are whatever its last owner left.
pub struct Region {
    mapping: Arc<Mapping>,
    offset: usize,
    len: usize,
}

impl Deref for Region {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range lies in the mapping, anonymous memory is initialised, and only this region reaches it.
        unsafe { slice::from_raw_parts(self.mapping.start.as_ptr().add(self.offset), self.len) }
    }
}

impl DerefMut for Region {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and the region is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.mapping.start.as_ptr().add(self.offset), self.len) }
    }
}

/// The bytes that a region of `len` takes.
pub fn footprint(len: usize) -> usize {
    len.max(1).next_multiple_of(UNIT)
}

/// A best-fit allocator over one mapping.
pub struct Arena {
    mapping: Arc<Mapping>,
    /// Free ranges, as offset to length. No two touch.
    free: BTreeMap<usize, usize>,
    /// The same, as (length, offset).
    by_length: BTreeSet<(usize, usize)>,
    /// Which huge pages have been handed out since they were last given back.
    touched: Vec<bool>,
}

impl Arena {
    /// Reserves `capacity` bytes, none of which is resident before it is used.
    pub fn new(capacity: usize) -> io::Result<Self> {
        let len = capacity.saturating_add(HUGE_PAGE);
        let start = faro_platform::reserve_memory(len)?;
        let start = NonNull::new(start.cast::<u8>()).ok_or(io::ErrorKind::OutOfMemory)?;
        let mut arena = Self {
            mapping: Arc::new(Mapping { start, len }),
            free: BTreeMap::new(),
            by_length: BTreeSet::new(),
            touched: vec![false; capacity.div_ceil(HUGE_PAGE)],
        };
        arena.insert(arena.origin(), capacity / UNIT * UNIT);
        Ok(arena)
    }

    /// A region of `len` bytes, if a free range is that long.
    pub fn allocate(&mut self, len: usize) -> Option<Region> {
        let size = footprint(len);
        let &(available, offset) = self.by_length.range((size, 0)..).next()?;
        self.remove(offset, available);
        if available > size {
            self.insert(offset + size, available - size);
        }
        let first = offset - self.origin();
        self.touched[first / HUGE_PAGE..(first + size).div_ceil(HUGE_PAGE)].fill(true);
        Some(Region { mapping: self.mapping.clone(), offset, len })
    }

    /// Takes back a region of this arena.
    pub fn release(&mut self, region: Region) {
        assert!(Arc::ptr_eq(&region.mapping, &self.mapping), "the region is of another arena");
        let (mut offset, mut len) = (region.offset, footprint(region.len));
        if let Some(&after) = self.free.get(&(offset + len)) {
            self.remove(offset + len, after);
            len += after;
        }
        if let Some((&start, &before)) = self.free.range(..offset).next_back()
            && start + before == offset
        {
            self.remove(start, before);
            (offset, len) = (start, len + before);
        }
        self.insert(offset, len);
    }

    /// The most bytes that can be resident.
    pub fn resident(&self) -> usize {
        self.touched.iter().filter(|&&touched| touched).count() * HUGE_PAGE
    }

    /// Gives the huge pages that are wholly free back to the system.
    pub fn trim(&mut self) {
        let origin = self.origin();
        for (&offset, &len) in &self.free {
            for page in (offset - origin).div_ceil(HUGE_PAGE)..(offset - origin + len) / HUGE_PAGE {
                if std::mem::take(&mut self.touched[page]) {
                    let start = self.mapping.start.as_ptr().wrapping_add(origin + page * HUGE_PAGE);
                    // SAFETY: the page lies in a free range, so no region sees it turn to zeros.
                    unsafe { faro_platform::discard_memory(start.cast(), HUGE_PAGE) }.ok();
                }
            }
        }
    }

    /// The offset of the first whole huge page, where the ranges begin.
    fn origin(&self) -> usize {
        let address = self.mapping.start.addr().get();
        address.next_multiple_of(HUGE_PAGE) - address
    }

    fn insert(&mut self, offset: usize, len: usize) {
        self.free.insert(offset, len);
        self.by_length.insert((len, offset));
    }

    fn remove(&mut self, offset: usize, len: usize) {
        self.free.remove(&offset);
        self.by_length.remove(&(len, offset));
    }
}
