//! When data goes, and that it never goes earlier or reads as empty afterwards.

use faro_cluster_tests::{Node, Plan, simulate};
use faro_shuffle::ErrorKind::{Lost, Unavailable};
use futures_util::future::join;
use tokio::time::sleep;

use crate::{SECOND, assert_fails, assert_logged, holders, timed};

fn with_lease(seconds: u32) -> Plan {
    let mut plan = Plan { tick: SECOND / 40, ..Plan::workers(2) };
    (plan.settings.lease, plan.settings.flush_after) = (seconds * SECOND, SECOND);
    plan
}

#[test]
fn a_released_shuffle_is_deleted_and_reads_as_lost_while_its_neighbours_stay() {
    simulate(with_lease(300), async |cluster| {
        let app = cluster.app(&[]).await;
        let (kept, released) = (app.shuffle(2, 4).await, app.shuffle(2, 4).await);
        kept.write(&app.executor, 50, 100).await.unwrap();
        sleep(3 * SECOND).await;
        let before = cluster.held(0);
        released.write(&app.executor, 50, 100).await.unwrap();
        sleep(3 * SECOND).await;
        assert!(cluster.held(0) > before);
        app.driver.unregister_shuffle(released.spec.id);
        sleep(SECOND).await;
        assert_eq!(cluster.held(0), before);
        assert_fails(released.read(&app.executor).await, Lost, &["shuffle 1", "released"]);
        assert_eq!(kept.read(&app.executor).await, Ok(100));
    });
}

#[test]
fn a_release_in_the_middle_of_a_read_is_a_loss_and_not_an_end() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(2, 1).await;
        shuffle.write(&app.executor, 1000, 8000).await.unwrap();
        let mut reading = shuffle.reading(&app.executor, .., ..);
        assert_eq!(reading.step().await, Ok(true));
        app.driver.unregister_shuffle(shuffle.spec.id);
        cluster.assert_empty_within(SECOND).await;
        assert_fails(reading.finish().await, Lost, &["released"]);
    });
}

#[test]
fn a_shuffle_can_be_written_again_with_its_old_handle_after_each_release() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let (shuffle, stale) = (app.shuffle(3, 7).await, app.new_executor(1));
        for round in 1..=3 {
            shuffle.write(&app.executor, 10 * round, 100).await.unwrap();
            for executor in [&app.executor, &stale, &app.new_executor(2)] {
                assert_eq!(shuffle.read(executor).await, Ok(30 * round));
            }
            app.driver.unregister_shuffle(shuffle.spec.id);
            if round == 2 {
                app.executor.unregister_shuffle(shuffle.spec.id);
            }
            cluster.assert_empty_within(SECOND).await;
        }
        assert_logged("written again after its release");
    });
}

#[test]
fn an_id_that_is_registered_again_after_its_release_names_a_new_shuffle() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let first = app.shuffle(2, 2).await;
        first.write(&app.executor, 10, 100).await.unwrap();
        app.driver.unregister_shuffle(first.spec.id);
        let spec = faro_shuffle::ShuffleSpec { partitions: 9, ..first.spec };
        let second = app.register(spec).await.unwrap().unwrap();
        second.write(&app.executor, 30, 100).await.unwrap();
        assert_eq!(second.read(&app.executor).await, Ok(60));
        assert_fails(first.read(&app.executor).await, Lost, &["shuffle 0"]);
    });
}

#[test]
fn a_worker_that_was_away_at_the_release_deletes_the_shuffle_when_it_returns() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(2, 4).await;
        shuffle.write(&app.executor, 50, 100).await.unwrap();
        cluster.stop(0).await.unwrap();
        app.driver.unregister_shuffle(shuffle.spec.id);
        sleep(10 * SECOND).await;
        assert_eq!(holders(&cluster), [0]);
        cluster.start(0).await;
        cluster.assert_empty_within(2 * SECOND).await;
    });
}

#[test]
fn stopping_frees_everything_within_five_seconds_even_on_a_restarted_worker_and_waits_for_no_frozen_one() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(2, 6).await;
        shuffle.write(&app.executor, 50, 100).await.unwrap();
        cluster.stop(0).await.unwrap();
        cluster.start(0).await;
        cluster.freeze(2);
        let ((), took) = timed(app.driver.stop()).await;
        assert!(took < 4 * SECOND, "{took:?}");
        assert_eq!(holders(&cluster), [2]);
        assert_fails(shuffle.write(&app.executor, 50, 100).await, Unavailable, &["the application has stopped"]);
        assert_eq!(holders(&cluster), [2]);
    });
}

#[test]
fn the_data_of_a_dead_driver_goes_when_its_lease_lapses_and_that_of_an_idle_one_stays() {
    simulate(with_lease(20), async |cluster| {
        let (idle, dead) = (cluster.app(&[]).await, cluster.app(&[]).await);
        let kept = idle.shuffle(2, 4).await;
        kept.write(&idle.executor, 50, 100).await.unwrap();
        sleep(3 * SECOND).await;
        let before = cluster.held(0);
        dead.shuffle(2, 4).await.write(&dead.executor, 50, 100).await.unwrap();
        drop(dead);
        sleep(18 * SECOND).await;
        assert!(cluster.held(0) > before);
        sleep(5 * SECOND).await;
        assert_eq!(cluster.held(0), before);
        sleep(100 * SECOND).await;
        assert_eq!(kept.read(&idle.executor).await, Ok(100));
    });
}

#[test]
fn applications_that_start_at_any_moment_of_the_sweep_keep_their_data() {
    simulate(with_lease(1), async |cluster| {
        for _ in 0..20 {
            let app = cluster.app(&[]).await;
            let shuffle = app.shuffle(1, 2).await;
            shuffle.write(&app.executor, 10, 100).await.unwrap();
            sleep(SECOND * 11 / 10).await;
            assert_eq!(shuffle.read(&app.executor).await, Ok(10));
        }
        assert_logged("deleted its data");
        cluster.assert_empty_within(3 * SECOND).await;
    });
}

#[test]
fn a_driver_paused_for_about_its_lease_gets_its_rows_or_a_loss_and_can_go_on() {
    let lost = [5, 15, 17, 19, 21, 23, 40].map(|pause| {
        simulate(with_lease(20), async move |cluster| {
            let app = cluster.app(&[]).await;
            let shuffle = app.shuffle(2, 4).await;
            shuffle.write(&app.executor, 50, 100).await.unwrap();
            let stalls = [0, 1].map(|host| cluster.wire.stall(Node::Driver, Node::Host(host)));
            sleep(pause * SECOND).await;
            assert!(stalls.iter().all(|stall| stall.was_hit()));
            drop(stalls);
            let read = shuffle.read(&app.executor).await;
            if read != Ok(100) {
                assert_fails(read.clone(), Lost, &["shuffle 0"]);
                shuffle.write(&app.executor, 50, 100).await.unwrap();
            }
            sleep(30 * SECOND).await;
            let next = app.shuffle(1, 1).await;
            next.write(&app.executor, 5, 100).await.unwrap();
            assert_eq!(join(shuffle.read(&app.executor), next.read(&app.executor)).await, (Ok(100), Ok(5)));
            read.is_err()
        })
    });
    assert_eq!(lost, [false, false, false, false, true, true, true]);
}

#[test]
fn running_tasks_keep_the_lease_of_a_paused_driver() {
    simulate(with_lease(20), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        let stalls = [0, 1].map(|host| cluster.wire.stall(Node::Driver, Node::Host(host)));
        let mut attempt = shuffle.attempt(&app.executor, 0);
        for _ in 0..6 {
            attempt.store(5, 100).await.unwrap();
            sleep(10 * SECOND).await;
        }
        shuffle.commit(attempt.finish().await.unwrap());
        assert!(stalls.iter().all(|stall| stall.was_hit()));
        assert_eq!(shuffle.read(&app.executor).await, Ok(30));
    });
}

#[test]
fn a_worker_that_returns_while_the_application_stops_is_told_too() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        app.shuffle(2, 4).await.write(&app.executor, 50, 100).await.unwrap();
        cluster.stop(0).await.unwrap();
        let restart = async {
            sleep(SECOND).await;
            assert_eq!(holders(&cluster), [0]);
            cluster.start(0).await;
        };
        join(app.driver.stop(), restart).await;
        cluster.assert_empty_within(SECOND).await;
    });
}

#[test]
fn a_straggler_does_not_bring_a_released_shuffle_back() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 4).await;
        let mut straggler = shuffle.attempt(&app.executor, 0);
        straggler.add(50, 100).await.unwrap();
        app.driver.unregister_shuffle(shuffle.spec.id);
        app.executor.unregister_shuffle(shuffle.spec.id);
        sleep(SECOND).await;
        assert_fails(straggler.writer.finish().await, Unavailable, &["released while this attempt ran"]);
        assert!(holders(&cluster).is_empty());
    });
}
