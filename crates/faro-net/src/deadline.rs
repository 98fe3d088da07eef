//! Deadlines that judge the other side, and not this process's own pauses.

use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;

use crate::NetError;

/// The end of every wait, which is timed afresh.
const GRACE: Duration = Duration::from_secs(1);

/// Waits up to `limit` for the other side. A process that was stopped wakes with its timers overdue and its sockets not
/// yet looked at, so the last second counts only from then.
pub async fn within<T>(limit: Duration, wait: impl Future<Output = T>) -> Result<T, NetError> {
    let mut wait = pin!(wait);
    match timeout(limit.saturating_sub(GRACE), &mut wait).await {
        Ok(done) => Ok(done),
        Err(_) => timeout(limit.min(GRACE), wait).await.map_err(|_| NetError::Silent(limit)),
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;
    use tokio::time::{Instant, advance, sleep};

    use super::*;

    const LIMIT: Duration = Duration::from_secs(6);

    #[tokio::test(start_paused = true)]
    async fn silence_fails_at_the_limit() {
        let began = Instant::now();
        assert_eq!(within(LIMIT, std::future::pending::<()>()).await, Err(NetError::Silent(LIMIT)));
        assert_eq!(began.elapsed(), LIMIT);
    }

    #[tokio::test(start_paused = true)]
    async fn a_reply_seen_just_after_a_long_pause_is_in_time() {
        let (reply, replied) = oneshot::channel();
        let waiting = tokio::spawn(within(LIMIT, replied));
        sleep(GRACE).await;
        advance(10 * LIMIT).await;
        sleep(GRACE / 2).await;
        reply.send(()).unwrap();
        assert_eq!(waiting.await.unwrap(), Ok(Ok(())));
    }
}
