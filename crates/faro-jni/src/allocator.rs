//! The library's own allocator. It is not the JVM's `malloc`, whose arenas and thresholds suit neither pages nor batches.

use std::ffi::c_long;

use libmimalloc_sys::{mi_option_set_default, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;

/// Longer than a typical reduce stage, so that the next maps find their pages still resident. Faulting them in
/// again took a twentieth of a map stage's CPU.
const KEEP_FREED_MILLIS: c_long = 30_000;

/// Has freed memory wait a while for reuse before it goes back to the system.
pub fn keep_freed_memory() {
    // SAFETY: it stores one number, which mimalloc reads afresh whenever it frees; either value is sound there.
    unsafe { mi_option_set_default(PURGE_DELAY, KEEP_FREED_MILLIS) };
}

#[cfg(test)]
mod tests {
    use libmimalloc_sys::mi_option_get;

    use super::*;

    #[test]
    fn the_option_that_is_set_is_the_one_whose_default_is_a_second() {
        // SAFETY: it reads one number.
        let delay = || unsafe { mi_option_get(PURGE_DELAY) };
        assert_eq!(delay(), 1000);
        keep_freed_memory();
        assert_eq!(delay(), KEEP_FREED_MILLIS);
    }
}
