//! What a worker knows of an application: how long it keeps its data, and which shuffles are released.

use std::ops::Range;

use faro_net::message::Renew;
use tokio::time::Instant;

/// An application's lease. The set of released shuffles only grows.
pub struct Lease {
    /// When the application was last heard from, or else when it stopped.
    pub heard: Instant,
    /// Everything is released. The lease stays only to refuse late pushes, and nothing extends it.
    pub stopped: bool,
    /// Ascending, and no two touch.
    released: Vec<Range<u64>>,
}

impl Lease {
    /// A lease that starts now.
    pub fn new() -> Self {
        Self { heard: Instant::now(), stopped: false, released: Vec::new() }
    }

    /// Whether `shuffle` is gone for good.
    pub fn is_released(&self, shuffle: u64) -> bool {
        let after = self.released.partition_point(|range| range.end <= shuffle);
        self.stopped || self.released.get(after).is_some_and(|range| range.contains(&shuffle))
    }

    /// Adds what `renew` releases. Returns whether any of it is news.
    pub fn apply(&mut self, mut renew: Renew) -> bool {
        renew.live.sort_unstable_by_key(|span| span.start);
        let (mut released, mut from) = (self.released.clone(), 0);
        for live in renew.live {
            released.push(from..live.start.min(renew.horizon));
            from = from.max(live.end).max(live.start);
        }
        released.push(from..renew.horizon);
        released.retain(|range| !range.is_empty());
        released.sort_unstable_by_key(|range| range.start);
        released.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        let news = released != self.released || (renew.stopped && !self.stopped);
        self.released = released;
        self.stopped |= renew.stopped;
        news
    }
}
