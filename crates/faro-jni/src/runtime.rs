//! The process's one async runtime, and the short waits that Java threads make on it.

use std::sync::OnceLock;
use std::time::Duration;

use tokio::runtime::{Builder, EnterGuard, Runtime};

use crate::allocator;
use crate::guard::{Failure, Result};

/// How long a Java thread stays away from its cancellation checks.
const SLICE: Duration = Duration::from_millis(100);

/// Tasks encode and decode on their own threads, which leaves these little but socket calls.
const TASK_SLOTS_PER_THREAD: usize = 4;

static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();

/// The runtime, sized by the first caller.
pub fn start(task_slots: usize) -> Result<&'static Runtime> {
    let threads = (task_slots / TASK_SLOTS_PER_THREAD).max(1);
    RUNTIME
        .get_or_init(|| {
            allocator::keep_freed_memory();
            let runtime =
                Builder::new_multi_thread().worker_threads(threads).thread_name("faro-io").enable_all().build()?;
            runtime.spawn(allocator::release_when_idle());
            Ok(runtime)
        })
        .as_ref()
        .map_err(|error| Failure::Other(format!("cannot start Faro's network threads: {error}")))
}

/// Lets this thread spawn tasks, once the runtime has started.
pub fn enter() -> Option<EnterGuard<'static>> {
    Some(RUNTIME.get()?.as_ref().ok()?.enter())
}

/// Runs `future` on this thread to its end, which it must reach in bounded time.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}

/// Runs a cancel-safe `future` on this thread, and drops it if it is still waiting after one slice.
pub fn for_a_slice<T>(future: impl Future<Output = faro_shuffle::Result<T>>) -> Result<Option<T>> {
    allocator::note_use();
    Ok(block_on(tokio::time::timeout(SLICE, future)).ok().transpose()?)
}
