//! Nothing that happens to ZooKeeper costs a running application its data, or stops it.

use std::thread::sleep;

use faro_cluster_tests::Registered;
use zookeeper_client::{Acls, CreateMode, Error};

use crate::{SECOND, SESSION, app_node, children, cluster, tree};

/// The sessions that own ephemeral nodes, one for each node.
fn owners(cluster: &Registered) -> Vec<i64> {
    let owners = cluster.operate(async |client| {
        let mut owners = Vec::new();
        for path in tree(client, "/faro").await? {
            owners.extend(client.check_stat(&path).await?.map(|stat| stat.ephemeral_owner).filter(|&owner| owner != 0));
        }
        Ok(owners)
    });
    owners.unwrap_or_default()
}

/// Deletes all of Faro's nodes in one transaction, and returns how many there were.
fn delete_all(cluster: &Registered) -> usize {
    let delete = || {
        cluster.operate(async |client| {
            let (paths, mut transaction) = (tree(client, "/faro").await?, client.new_multi_writer());
            paths.iter().try_for_each(|path| transaction.add_delete(path, None))?;
            Ok(transaction.commit().await?.len())
        })
    };
    (0..10).find_map(|_| delete().ok()).expect("the nodes stand still for a moment")
}

#[test]
fn an_outage_that_expires_every_session_stops_nothing_and_everyone_registers_again() {
    let mut cluster = cluster(3);
    let driver = cluster.driver(&[]);
    let before = driver.written(12, 100);
    driver.until("three workers, a master and a shuffle", || owners(&cluster).len() == 5);
    let sessions = owners(&cluster);

    cluster.zookeeper.stop();
    driver.idle(2 * SESSION);
    cluster.workers[0] = None;
    let during = driver.written(12, 200);
    assert_eq!((driver.read(&before), driver.read(&during)), (100, 200));
    cluster.add(1);

    cluster.zookeeper.start();
    driver.until("new sessions for three workers, a master and two shuffles", || {
        let now = owners(&cluster);
        now.len() == 6 && now.iter().all(|session| !sessions.contains(session))
    });
    assert_eq!((driver.read(&before), driver.read(&during)), (100, 200));
}

#[test]
fn a_deleteall_frees_nothing_while_the_driver_is_paused_and_a_worker_has_just_restarted() {
    let mut cluster = cluster(2);
    let driver = cluster.driver(&[("replicas", "1")]);
    let shuffle = driver.written(16, 100);
    driver.until("the nodes", || app_node(&cluster).1 == ["0", "master"]);
    let path = app_node(&cluster).0;
    driver.until("the watches", || cluster.zookeeper.watchers(&format!("{path}/0")) == 2);
    cluster.stop(0);
    cluster.start(0).unwrap();

    assert!(delete_all(&cluster) >= 6);
    sleep(SESSION + SECOND);
    assert_eq!(cluster.zookeeper.watchers(&path), 1, "the worker that knows the master saw its node go");
    assert_eq!((cluster.holders(), children(&cluster, "/faro/workers").len()), (vec![0, 1], 2));
    assert_eq!(children(&cluster, "/faro/apps"), [""; 0]);

    assert_eq!(driver.read(&shuffle), 100);
    driver.until("the nodes to be back", || app_node(&cluster) == (path.clone(), vec!["0".into(), "master".into()]));
    delete_all(&cluster);
    assert_eq!(driver.read(&driver.written(16, 50)), 50);
    driver.until("the nodes to be back again", || app_node(&cluster).1 == ["0", "1", "master"]);
    assert_eq!(driver.read(&shuffle), 100);
}

#[test]
fn another_applications_farewell_copied_into_a_node_frees_nothing() {
    let cluster = cluster(2);
    let other = cluster.driver(&[]);
    other.written(1, 10);
    other.until("the nodes", || app_node(&cluster).1 == ["0", "master"]);
    other.master.cut(true);
    other.run(other.driver.stop());
    let theirs = app_node(&cluster).0;
    let farewell = cluster.operate(async |client| client.get_data(&theirs).await).unwrap().0;
    other.until("the farewell to take effect", || cluster.holders().is_empty());
    cluster.operate(async |client| client.delete(&theirs, None).await).unwrap();

    let driver = cluster.driver(&[]);
    let shuffle = driver.written(1, 10);
    driver.until("the nodes", || app_node(&cluster).1 == ["0", "master"]);
    let path = app_node(&cluster).0;
    driver.until("the watches", || cluster.zookeeper.watchers(&format!("{path}/0")) == 2);
    cluster.operate(async |client| client.set_data(&path, &farewell, None).await).unwrap();
    cluster.operate(async |client| client.delete(&format!("{path}/0"), None).await).unwrap();
    assert!((0..300).any(|_| {
        sleep(SECOND / 10);
        cluster.zookeeper.watchers(&path) == 2
    }));
    sleep(SECOND / 5);
    assert_eq!(driver.read(&shuffle), 10);
}

#[test]
fn thousands_of_forged_workers_stop_neither_a_running_application_nor_a_new_one() {
    let cluster = cluster(3);
    let running = cluster.driver(&[]);
    let shuffle = running.written(12, 100);
    let id = cluster.workers[0].as_ref().unwrap().id();
    let mut forged =
        vec!["junk".to_owned(), format!("{id},{},,", cluster.address(1)), format!("7,{},,", cluster.address(2))];
    forged.extend((0..2000).map(|index| format!("{id},{}{index}.invalid:1,,", ["silent", "dead", "dead"][index % 3])));
    let forge = cluster.operate(async |client| {
        let (mut transaction, options) =
            (client.new_multi_writer(), CreateMode::Persistent.with_acls(Acls::anyone_all()));
        forged.iter().try_for_each(|name| transaction.add_create(&format!("/faro/workers/{name}"), &[], &options))?;
        transaction.commit().await.map_err(Error::from)
    });
    assert_eq!(forge.unwrap().len(), 2003);

    running.until("the master to try forged addresses", || running.master.tries().len() > 100);
    assert_eq!((running.read(&shuffle), running.read(&running.written(12, 50))), (100, 50));
    assert_eq!(running.executors.tries().len(), 4, "tasks met the master and the three workers");
    running.run(running.driver.stop());
    assert_eq!(cluster.holders(), []);

    let new = cluster.driver(&[]);
    assert_eq!(new.read(&new.written(12, 50)), 50);
    assert!(cluster.holders().len() >= 2);
}
