//! The commands, on workers that they find in a real ZooKeeper.

use std::time::{Duration, Instant};

use faro_cluster_tests::ZooKeeper;

use crate::support::{Running, faro, run};

#[test]
fn status_check_and_drain_follow_the_registered_workers() {
    let (mut zookeeper, root) = (ZooKeeper::new(Duration::from_secs(20)), tempfile::tempdir().unwrap());
    let cluster = format!("zk://{}/faro", zookeeper.address());
    let command = |args: &[&str]| run(faro(args).env("FARO_REGISTRY", &cluster));
    command(&["status"]).expect(1, &["no worker is registered at", &cluster]);

    let start = |node: &str| Running::worker(&root.path().join(node), &["--registry", &cluster, "--node", node]);
    let [(mut leaving, left), (_staying, stays)] = ["a", "b"].map(start);
    // A worker serves without waiting long for ZooKeeper.
    let deadline = Instant::now() + Duration::from_secs(60);
    while !command(&["status"]).out.contains("2 workers: 2 ready") {
        assert!(Instant::now() < deadline, "the workers did not register");
    }
    let checked = command(&["check"]).expect(0, &["2 workers: pushed, fetched intact and released"]);
    assert!(!checked.err.contains("INFO"), "{checked:?}");

    command(&["drain", "a"]).expect(0, &[&format!("{left} has exited.")]);
    assert!(leaving.child.wait().unwrap().success());
    command(&["status"]).expect(0, &["1 worker: 1 ready", &stays]);

    zookeeper.stop();
    command(&["status"]).expect(1, &["cannot reach ZooKeeper"]);
    command(&["check"]).expect(3, &["FAIL  cluster", "cannot reach ZooKeeper"]);
}
