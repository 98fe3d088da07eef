//! The system calls that differ between Linux and macOS. No other crate asks which system it is on.
//!
//! Each changes speed, memory use or a limit, and never the bytes that are stored or sent.

use std::ffi::c_void;
use std::fs::File;
use std::{io, ptr};

use rustix::fs::{FallocateFlags, fallocate};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("Faro builds for Linux and macOS only");

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
const UNBACKED: MapFlags = MapFlags::PRIVATE.union(MapFlags::NORESERVE);

/// Has reads and writes of `file` bypass the page cache, or use it again. While they bypass it, Linux refuses any
/// that is not aligned. It is an error where the file system cannot.
pub fn set_direct(file: &File, direct: bool) -> io::Result<()> {
    Ok(system::set_direct(file, direct)?)
}

/// Gives an empty `file` its blocks for `len` bytes, so that writes within them need not extend it.
pub fn preallocate(file: &File, len: u64) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::empty(), 0, len)?)
}

/// Maps `len` bytes of zeros, in huge pages where there are any. None is resident before it is used.
pub fn reserve_memory(len: usize) -> io::Result<*mut c_void> {
    // SAFETY: the kernel chooses the address, so nothing is replaced.
    let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), len, READ_WRITE, UNBACKED) }?;
    system::prefer_huge_pages(start, len);
    Ok(start)
}

/// Gives pages back to the system. They stay mapped, and are zeros when next read.
///
/// # Safety
///
/// The range must be whole pages from [`reserve_memory`], to which nothing refers.
pub unsafe fn discard_memory(start: *mut c_void, len: usize) -> io::Result<()> {
    // SAFETY: the caller's promise is the same.
    Ok(unsafe { system::discard_memory(start, len) }?)
}

/// Allows as many open files as the system does. Where it refuses, the old limit stands.
pub fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    if let Some(current) = limit.current {
        let most = system::most_descriptors(limit.maximum.unwrap_or(u64::MAX));
        setrlimit(Resource::Nofile, Rlimit { current: Some(most.max(current)), ..limit }).ok();
    }
}

/// Has `malloc` return large freed blocks to the system at once. Only glibc's needs telling.
pub fn limit_free_heap() {
    #[cfg(target_env = "gnu")]
    system::glibc::limit_free_heap();
}

/// Has `malloc` return the free pages amid its heap to the system. Only glibc's needs telling.
pub fn trim_heap() {
    #[cfg(target_env = "gnu")]
    system::glibc::malloc_trim(0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discarded_pages_are_zeros_and_their_neighbours_are_kept() {
        const PART: usize = 2 << 20;
        let start = reserve_memory(2 * PART).unwrap().cast::<u8>();
        // SAFETY: all of it lies in the new mapping, and the slice is made after the last change.
        let bytes = unsafe {
            start.write_bytes(7, 2 * PART);
            discard_memory(start.cast(), PART).unwrap();
            std::slice::from_raw_parts(start, 2 * PART)
        };
        assert!(bytes[..PART] == vec![0; PART] && bytes[PART..] == vec![7; PART]);
    }
}
