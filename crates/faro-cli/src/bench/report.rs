//! What the benchmark measures, and its table.

use std::time::Duration;

/// The heading over the rows of [`Tally::row`].
pub const HEADING: &str = "            GB  seconds     GB/s  requests   p50 ms   p90 ms   p99 ms   max ms";

/// The requests of one phase.
#[derive(Default)]
pub struct Tally {
    /// From the first request to the last reply.
    pub elapsed: Duration,
    bytes: u64,
    latencies: Vec<Duration>,
}

impl Tally {
    /// Counts a request that moved `bytes`.
    pub fn record(&mut self, bytes: usize, latency: Duration) {
        self.bytes += bytes as u64;
        self.latencies.push(latency);
    }

    /// Counts the requests of `other` too.
    pub fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.latencies.extend(other.latencies);
    }

    /// The phase as one line of the table.
    pub fn row(mut self, phase: &str) -> String {
        self.latencies.sort_unstable();
        let (gigabytes, seconds, requests) =
            (self.bytes as f64 / 1e9, self.elapsed.as_secs_f64(), self.latencies.len());
        let percentiles = [50, 90, 99, 100].map(|percent| {
            let latency = self.latencies.get((requests * percent).div_ceil(100).saturating_sub(1));
            format!("{:9.2}", latency.map_or(0.0, |latency| latency.as_secs_f64() * 1e3))
        });
        format!("{phase:5}{gigabytes:9.3}{seconds:9.2}{:9.2}{requests:10}{}", gigabytes / seconds, percentiles.concat())
    }
}
