//! Linux's side of each call.

use std::ffi::c_void;
use std::fs::File;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::Result;
use rustix::mm::{Advice, madvise};

pub fn most_descriptors(hard_limit: u64) -> u64 {
    hard_limit
}

pub fn set_direct(file: &File, direct: bool) -> Result<()> {
    fcntl_setfl(file, if direct { OFlags::DIRECT } else { OFlags::empty() })
}

pub fn prefer_huge_pages(start: *mut c_void, len: usize) {
    // SAFETY: this advice changes no contents. A kernel without huge pages refuses it, which only costs speed.
    unsafe { madvise(start, len, Advice::LinuxHugepage) }.ok();
}

pub unsafe fn discard_memory(start: *mut c_void, len: usize) -> Result<()> {
    // SAFETY: the caller promises that nothing sees the range turn to zeros.
    unsafe { madvise(start, len, Advice::LinuxDontNeed) }
}

#[cfg(target_env = "gnu")]
pub mod glibc {
    use std::ffi::c_int;

    const M_TRIM_THRESHOLD: c_int = -1;
    const M_MMAP_THRESHOLD: c_int = -3;

    // SAFETY: these are glibc's signatures. Both functions take the allocator's locks and touch no live memory.
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        pub safe fn malloc_trim(pad: usize) -> c_int;
    }

    pub fn limit_free_heap() {
        mallopt(M_TRIM_THRESHOLD, 2 << 20);
        mallopt(M_MMAP_THRESHOLD, 1 << 20);
    }
}
