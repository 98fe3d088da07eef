//! The library's own allocator. It is not the JVM's `malloc`, whose arenas and thresholds suit neither pages nor batches.

use std::ffi::c_long;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use libmimalloc_sys::{mi_collect, mi_option_set_default, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;

/// Longer than a typical reduce stage, so that the next maps find their pages still resident. Faulting them in
/// again took a twentieth of a map stage's CPU.
const KEEP_FREED_MILLIS: c_long = 30_000;

/// A process that has not shuffled for a whole period of this length gives its free memory back.
const IDLE: Duration = Duration::from_secs(10);

static IN_USE: AtomicBool = AtomicBool::new(false);

/// Notes that a task is shuffling.
pub fn note_use() {
    IN_USE.store(true, Ordering::Relaxed);
}

/// Returns free memory to the system whenever the process is idle. By itself mimalloc does so only while it is called.
pub async fn release_when_idle() {
    loop {
        tokio::time::sleep(IDLE).await;
        if !IN_USE.swap(false, Ordering::Relaxed) {
            // SAFETY: any thread may collect at any time, and only free memory is touched.
            unsafe { mi_collect(true) };
        }
    }
}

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
