//! Notices when the link is what limits a task's pushes, so that writers spend CPU on fewer bytes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use faro_format::codec::Effort;

/// Below about 60 MiB a second for one task, the denser encoding saves more time than it takes.
const SLOW_NANOS_PER_MIB: u64 = 1_000_000_000 / 60;

/// A moving average of the nanoseconds that one task's pushes take for each MiB.
#[derive(Default)]
pub struct Pace(AtomicU64);

impl Pace {
    /// Notes that one task's pushes kept the link busy for `took` with `bytes`.
    pub fn note(&self, bytes: usize, took: Duration) {
        // One stall counts as no more than a slow link, so it takes several in a row to change the encoding.
        let sample = ((took.as_nanos() << 20) / bytes as u128).min(u128::from(3 * SLOW_NANOS_PER_MIB)) as u64;
        let average = self.0.load(Ordering::Relaxed);
        self.0.store((average * 7 + sample) / 8, Ordering::Relaxed);
    }

    pub fn effort(&self) -> Effort {
        if self.0.load(Ordering::Relaxed) > SLOW_NANOS_PER_MIB { Effort::Dense } else { Effort::Fast }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_link_makes_writers_dense_until_it_recovers_and_one_stall_does_not() {
        let pace = Pace::default();
        let after = |samples, millis_per_mib| {
            (0..samples).for_each(|_| pace.note(1 << 20, Duration::from_millis(millis_per_mib)));
            pace.effort()
        };
        assert_eq!([after(1, 60_000), after(10, 40), after(10, 2)], [Effort::Fast, Effort::Dense, Effort::Fast]);
    }
}
