//! Workers that register, join, leave and move.

use std::collections::BTreeSet;

use faro_cluster_tests::Registered;
use faro_net::{Address, Env};

use crate::{SECOND, SESSION, app_node, children, cluster};

#[test]
fn workers_on_ipv6_register_what_they_advertise_and_a_job_leaves_no_node_behind() {
    let mut cluster = Registered::new(SESSION);
    (cluster.settings.listen, cluster.settings.advertise) = (Address::new("::1", 0), Some(Address::new("0::1", 0)));
    for zone in ["eu/west 1", "eu/west 1", "östra", "östra"] {
        (cluster.settings.zone, cluster.settings.node) = (zone.into(), "one machine".into());
        cluster.add(1);
    }
    let driver = cluster.driver(&[]);
    let registry = cluster.settings.registry.clone().unwrap();
    let advertised: BTreeSet<_> = (0..4).map(|worker| Address::new("0::1", cluster.address(worker).port())).collect();
    assert_eq!(driver.run(registry.workers(&Env::system())), Ok(advertised.into_iter().collect()));

    let shuffle = driver.written(64, 1000);
    driver.until("the shuffle's node", || app_node(&cluster).1 == ["0", "master"]);
    (0..2).for_each(|worker| cluster.stop(worker));
    assert_eq!(children(&cluster, "/faro/workers").len(), 2, "a worker that stops takes its node along");
    assert_eq!(driver.read(&shuffle), 1000, "the other zone has a copy of everything");

    (0..2).for_each(|worker| cluster.start(worker).unwrap());
    driver.driver.unregister_shuffle(shuffle.spec.id);
    driver.until("the release", || cluster.holders().is_empty() && app_node(&cluster).1 == ["master"]);
    driver.run(driver.driver.stop());
    assert_eq!(children(&cluster, "/faro/apps"), [""; 0]);
}

#[test]
fn a_running_application_uses_a_worker_that_joins_and_finds_one_that_returns_at_another_address() {
    let mut cluster = cluster(1);
    let driver = cluster.driver(&[("replicas", "1")]);
    let shuffle = driver.written(4, 100);
    let before = cluster.address(0);
    cluster.stop(0);
    cluster.add(1);
    driver.until("the master to greet the new worker", || driver.master.tries().contains_key(&cluster.address(1)));
    driver.written(4, 100);
    assert_eq!(cluster.holders(), [1]);

    while cluster.start(0).is_ok() && cluster.address(0) == before {
        cluster.stop(0);
    }
    assert_eq!(driver.read(&shuffle), 100);
}

#[test]
fn a_driver_that_starts_while_zookeeper_is_down_falls_back_or_waits_as_set() {
    let mut cluster = cluster(2);
    cluster.zookeeper.stop();
    let impatient = cluster.driver(&[("worker.wait", "0s")]);
    let error = impatient.run(impatient.register(impatient.spec(1, 1))).err().unwrap().to_string();
    assert!(error.contains(&format!("cannot reach ZooKeeper at zk://{}/faro", cluster.zookeeper.address())), "{error}");
    let (lenient, strict) = (cluster.driver(&[("fallback", "true")]), cluster.driver(&[]));
    assert!(lenient.run(lenient.register(lenient.spec(1, 1))).unwrap().is_none());

    let zookeeper = &mut cluster.zookeeper;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(SECOND / 2);
            zookeeper.start();
        });
        assert_eq!(strict.read(&strict.written(4, 100)), 100);
    });
    lenient.until("a shuffle on the workers", || lenient.run(lenient.register(lenient.spec(1, 1))).unwrap().is_some());
}

#[test]
fn a_worker_refuses_to_register_an_address_that_nobody_can_reach() {
    let mut cluster = cluster(0);
    cluster.settings.advertise = Some(Address::new("0.0.0.0", 7700));
    assert!(cluster.start(0).unwrap_err().to_string().contains("give --advertise"));
    (cluster.settings.advertise, cluster.settings.registry) = (None, Some("a:1".parse().unwrap()));
    assert!(cluster.start(0).unwrap_err().to_string().contains("--registry a:1 is not ZooKeeper"));
}
