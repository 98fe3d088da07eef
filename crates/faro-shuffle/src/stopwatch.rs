//! Times waits that may be cancelled.

use std::time::Duration;

use tokio::time::Instant;

/// Adds the time for which it lived to a total.
pub(crate) struct Stopwatch<'a> {
    began: Instant,
    total: &'a mut Duration,
}

impl<'a> Stopwatch<'a> {
    pub fn start(total: &'a mut Duration) -> Self {
        Self { began: Instant::now(), total }
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        *self.total += self.began.elapsed();
    }
}
