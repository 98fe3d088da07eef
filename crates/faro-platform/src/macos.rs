//! macOS's side of each call.

use std::ffi::c_void;
use std::fs::File;

use rustix::fs::fcntl_nocache;
use rustix::io::Result;
use rustix::mm::{MapFlags, mmap_anonymous};

use crate::{READ_WRITE, UNBACKED};

/// The hard limit reads as infinite, but a soft one above `OPEN_MAX` may be refused, which would leave 256.
pub fn most_descriptors(hard_limit: u64) -> u64 {
    hard_limit.min(10_240)
}

pub fn set_direct(file: &File, direct: bool) -> Result<()> {
    fcntl_nocache(file, direct)
}

/// There are no transparent huge pages.
pub fn prefer_huge_pages(_: *mut c_void, _: usize) {}

/// `MADV_DONTNEED` is only a hint here, so fresh pages are mapped over the old.
pub unsafe fn discard_memory(start: *mut c_void, len: usize) -> Result<()> {
    // SAFETY: the caller promises that the range is of its own mapping, and that nothing sees it turn to zeros.
    unsafe { mmap_anonymous(start, len, READ_WRITE, UNBACKED | MapFlags::FIXED) }.map(drop)
}
