//! What workers hear through ZooKeeper, and what they clear away there.

use crate::{SECOND, app_node, children, cluster};

#[test]
fn only_the_holders_watch_a_shuffle_and_they_free_it_though_the_master_cannot_reach_them() {
    let cluster = cluster(5);
    let driver = cluster.driver(&[]);
    let (first, second) = (driver.written(1, 10), driver.written(1, 10));
    driver.until("the nodes", || app_node(&cluster).1 == ["0", "1", "master"]);
    let path = app_node(&cluster).0;
    let watchers = || ["/0", "/1", ""].map(|node| cluster.zookeeper.watchers(&format!("{path}{node}")));
    driver.until("a watch by each holder, and no other", || watchers() == [2, 2, 0]);
    assert_eq!(cluster.holders().len(), 3);

    driver.master.cut(true);
    driver.master.take_written();
    driver.driver.unregister_shuffle(first.spec.id);
    driver.until("the release", || cluster.holders().len() == 2);
    assert_eq!(driver.read(&second), 10);
    driver.run(driver.driver.stop());
    driver.until("the stop", || cluster.holders().is_empty());
    assert_eq!(driver.master.take_written(), [], "the workers heard it from ZooKeeper alone");
}

#[test]
fn a_release_is_heard_though_the_shuffle_never_had_a_node() {
    let mut cluster = cluster(2);
    let driver = cluster.driver(&[]);
    driver.run(driver.shuffle(1, 1));
    cluster.zookeeper.stop();
    let shuffle = driver.written(4, 100);
    driver.master.cut(true);
    driver.driver.unregister_shuffle(shuffle.spec.id);
    driver.idle(SECOND / 2);
    assert_eq!(cluster.holders(), [0, 1]);
    cluster.zookeeper.start();
    driver.until("the release", || cluster.holders().is_empty());
}

#[test]
fn workers_reap_the_node_of_a_dead_driver_and_not_that_of_an_idle_one() {
    let mut cluster = cluster(0);
    cluster.settings.lease = SECOND;
    cluster.add(2);
    let (dead, idle) = (cluster.driver(&[]), cluster.driver(&[]));
    dead.written(1, 10);
    dead.until("the nodes", || app_node(&cluster).1 == ["0", "master"]);
    let path = app_node(&cluster).0;
    idle.until("both nodes", || children(&cluster, "/faro/apps").len() == 2);
    idle.until("the reaping", || children(&cluster, "/faro/apps").len() == 1 && cluster.holders().is_empty());
    assert_ne!(app_node(&cluster).0, path);
}
