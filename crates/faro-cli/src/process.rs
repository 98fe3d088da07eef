//! What every command needs of its process: a runtime, a heap, and the signals that end it.

use std::io;
use std::num::NonZeroUsize;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::Failure;

/// A runtime of `threads` threads. The default leaves half the cores to disks and to the kernel's networking.
pub fn runtime(threads: Option<NonZeroUsize>) -> io::Result<Runtime> {
    let half = || std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 16));
    let threads = threads.map_or_else(half, NonZeroUsize::get);
    Builder::new_multi_thread().worker_threads(threads).thread_name("faro-net").enable_all().build()
}

/// Runs a command that asks workers. It does not stay for a name lookup that it has given up on.
pub fn ask(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}

/// Has the C library return freed heap to the system, where it would keep the index of a past shuffle for good.
/// Needs a runtime.
pub fn keep_heap_small() {
    faro_platform::limit_free_heap();
    tokio::spawn(async {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            faro_platform::trim_heap();
        }
    });
}

/// SIGTERM and SIGINT, caught from the moment this is made.
pub struct Stop([Signal; 2]);

impl Stop {
    /// Starts to catch them. Needs a runtime.
    pub fn catch() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    /// Returns at the next one.
    pub async fn requested(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
