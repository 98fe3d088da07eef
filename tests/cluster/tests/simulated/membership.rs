//! Workers that join, leave and move under a name that resolves to many addresses.

use faro_cluster_tests::{Kind, Node, Plan, log, simulate};
use futures_util::future::join;
use tokio::time::sleep;

use crate::{SECOND, assert_logged, holders};

#[test]
fn a_running_application_gives_data_to_workers_that_join_and_none_to_one_that_has_left() {
    simulate(Plan::workers(4), async |cluster| {
        cluster.publish(0..2, false);
        let app = cluster.app_of_service(&[]).await;
        let first = app.shuffle(1, 12).await;
        first.write(&app.executor, 100, 100).await.unwrap();
        assert_eq!(holders(&cluster), [0, 1]);

        cluster.publish(1..4, false);
        sleep(3 * SECOND).await;
        let held = cluster.held(0);
        app.shuffle(1, 12).await.write(&app.executor, 100, 100).await.unwrap();
        assert_eq!((holders(&cluster), cluster.held(0)), (vec![0, 1, 2, 3], held));
        cluster.kill(1).await;
        assert_eq!(first.read(&app.executor).await, Ok(100), "the worker that left still serves");
        app.driver.stop().await;
        cluster.assert_empty_within(SECOND).await;
    });
}

#[test]
fn a_service_that_grows_from_one_worker_gives_its_shuffle_a_second_copy() {
    simulate(Plan::workers(2), async |cluster| {
        cluster.publish([1], false);
        let app = cluster.app_of_service(&[]).await;
        let shuffle = app.shuffle(2, 1).await;
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        assert_logged("starts with only 1 of 2 copies (workers.svc:7700 has 1 worker(s))");

        // The name now leads to the newcomer.
        cluster.publish(0..2, false);
        sleep(3 * SECOND).await;
        assert_eq!(shuffle.read(&app.new_executor(1)).await, Ok(20));
        shuffle.write(&app.executor, 20, 100).await.unwrap();
        assert_eq!(holders(&cluster), [0, 1]);
    });
}

#[test]
fn a_worker_with_an_address_of_each_family_is_one_worker() {
    simulate(Plan::workers(3), async |cluster| {
        cluster.publish([0], true);
        let app = cluster.app_of_service(&[]).await;
        app.shuffle(1, 1).await;
        assert_logged("are one worker");

        cluster.publish(0..3, true);
        sleep(3 * SECOND).await;
        let shuffle = app.shuffle(1, 24).await;
        shuffle.write(&app.executor, 240, 100).await.unwrap();
        let pushes = cluster.wire.sent(Kind::Push);
        assert!(cluster.workers().all(|host| pushes.iter().filter(|push| push.to == Node::Host(host)).count() == 2));
        cluster.kill(0).await;
        assert_eq!(shuffle.read(&app.executor).await, Ok(240));
    });
}

#[test]
fn a_reader_finds_the_only_copy_at_an_address_that_the_name_did_not_have_before() {
    simulate(Plan { spare_hosts: 1, ..Plan::workers(2) }, async |cluster| {
        cluster.publish(0..2, false);
        let app = cluster.app_of_service(&[("replicas", "1")]).await;
        let shuffle = app.shuffle(1, 16).await;
        shuffle.write(&app.executor, 100, 100).await.unwrap();
        assert_eq!(holders(&cluster), [0, 1]);
        cluster.stop(0).await.unwrap();
        cluster.publish([1], false);
        let comeback = async {
            sleep(10 * SECOND).await;
            cluster.start_on(0, 2).await;
            cluster.publish(1..3, false);
        };
        assert_eq!(join(shuffle.read(&app.executor), comeback).await.0, Ok(100));
    });
}

#[test]
fn a_name_service_that_fails_changes_nothing() {
    simulate(Plan::workers(3), async |cluster| {
        cluster.publish(0..3, false);
        let app = cluster.app_of_service(&[]).await;
        app.shuffle(1, 1).await;
        cluster.publish([], false);
        assert!(cluster.wire.env(Node::Driver).network.resolve("workers.svc").await.is_err());
        sleep(60 * SECOND).await;
        app.shuffle(1, 24).await.write(&app.executor, 100, 100).await.unwrap();
        assert_eq!((holders(&cluster), log::lines("worker 10.")), (vec![0, 1, 2], vec![]));
    });
}

#[test]
fn a_release_is_told_to_the_workers_that_hold_the_shuffle_and_to_no_other() {
    simulate(Plan::workers(5), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        let (holding, before) = (holders(&cluster), cluster.wire.sent(Kind::Renew).len());
        app.driver.unregister_shuffle(shuffle.handle.id());
        cluster.assert_empty_within(SECOND).await;
        let mut told: Vec<_> = cluster.wire.sent(Kind::Renew)[before..].iter().map(|sent| sent.to).collect();
        told.sort();
        assert_eq!(told, holding.into_iter().map(Node::Host).collect::<Vec<_>>());
    });
}
