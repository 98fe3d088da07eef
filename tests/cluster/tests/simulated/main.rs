//! Faro's promises, tested through the public API of `faro-shuffle` on a simulated cluster. Times are simulated too.

mod contract;
mod fetching;
mod ledger;
mod lifetime;
mod membership;
mod placement;
mod pressure;
mod pushing;
mod seeds;
mod summaries;

use std::time::Duration;

use faro_cluster_tests::{Cluster, Kind, Node, log};
use faro_shuffle::{ErrorKind, Result};
use tokio::time::Instant;

const SECOND: Duration = Duration::from_secs(1);

/// The result of `work`, and how long it took.
async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let began = Instant::now();
    (work.await, began.elapsed())
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, causes: &[&str]) {
    let error = result.err().expect("it fails");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(causes.iter().all(|cause| error.to_string().contains(cause)), "{error} does not name all of {causes:?}");
}

#[track_caller]
fn assert_logged(text: &str) {
    assert!(!log::lines(text).is_empty(), "no line says {text:?}");
}

/// The host that got the latest request of `kind`.
fn last_asked(cluster: &Cluster, kind: Kind) -> usize {
    let Node::Host(host) = cluster.wire.sent(kind).last().expect("there was one").to else { panic!("not a worker") };
    host
}

/// The workers that hold any data.
fn holders(cluster: &Cluster) -> Vec<usize> {
    cluster.workers().filter(|&worker| cluster.held(worker) > 0).collect()
}
