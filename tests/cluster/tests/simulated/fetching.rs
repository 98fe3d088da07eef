//! What a reader does when a copy fails it, and when it may say that data is lost.

use std::time::Duration;

use faro_cluster_tests::{Cluster, Harm, Kind, Node, Plan, Trap, log, simulate};
use faro_shuffle::ErrorKind::Lost;
use futures_util::future::{join, join_all};
use tokio::time::sleep;

use crate::{SECOND, assert_fails, assert_logged, last_asked, timed};

/// Stops a worker, lets `change` at each of its files, and starts it again.
async fn tamper(cluster: &Cluster, worker: usize, change: impl Fn(&mut Vec<u8>)) {
    cluster.stop(worker).await.unwrap();
    let disk = &cluster.disks(worker)[0];
    assert!(disk.data_files().iter().filter_map(|(name, _)| disk.edit(name, &change)).count() > 0);
    cluster.start(worker).await;
}

#[test]
fn a_reader_whose_worker_fails_midway_goes_on_at_a_copy_that_is_laid_out_differently() {
    for (fault, limit) in [("dead", SECOND), ("frozen", 10 * SECOND), ("cut off", 10 * SECOND)] {
        simulate(Plan::workers(2), async move |cluster| {
            let app = cluster.app(&[]).await;
            let shuffle = app.shuffle(6, 1).await;
            let mut attempts: Vec<_> = (0..6).map(|map| shuffle.attempt(&app.executor, map)).collect();
            for attempt in &mut attempts {
                attempt.store(100, 8000).await.unwrap();
            }
            // Only this worker begins a new segment here.
            tamper(&cluster, 0, |_| ()).await;
            sleep(SECOND).await;
            for mut attempt in attempts {
                attempt.add(300, 8000).await.unwrap();
                shuffle.commit(attempt.finish().await.unwrap());
            }

            let mut reading = shuffle.reading(&app.executor, .., ..);
            assert_eq!(reading.step().await, Ok(true));
            sleep(SECOND).await;
            let serving = last_asked(&cluster, Kind::Fetch);
            assert_eq!(cluster.stats(1 - serving).fetches, 0);
            match fault {
                "dead" => cluster.kill(serving).await,
                "frozen" => cluster.freeze(serving),
                _ => cluster.cut_off(serving),
            }
            let (read, took) = timed(reading.finish()).await;
            assert!(read == Ok(2400) && took < limit, "{fault}: {read:?} after {took:?}");
            assert_eq!(log::lines("read on from a sound copy").len(), 1);
        });
    }
}

#[test]
fn a_silent_worker_delays_the_first_readers_of_a_process_and_no_later_ones() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(2, 30).await;
        shuffle.write(&app.executor, 300, 50).await.unwrap();
        cluster.freeze(1);
        let mut slow = Vec::new();
        for partition in 0..30 {
            let (read, took) = timed(shuffle.reading(&app.executor, partition..=partition, ..).finish()).await;
            assert!(read.unwrap() > 0);
            slow.extend((took > SECOND).then_some(took));
        }
        assert!(matches!(slow[..], [once] if once < 10 * SECOND), "{slow:?}");
    });
}

#[test]
fn a_range_read_gets_only_its_maps_and_leaves_the_partition_whole() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(8, 1).await;
        shuffle.write(&app.executor, 50, 1000).await.unwrap();
        for on_disk in [false, true] {
            if on_disk {
                join(tamper(&cluster, 0, |_| ()), tamper(&cluster, 1, |_| ())).await;
            }
            assert_eq!(shuffle.reading(&app.executor, .., 3..5).finish().await, Ok(100));
            let stats = [0, 1].map(|worker| cluster.stats(worker));
            let sent: u64 =
                stats.iter().map(|it| if on_disk { it.fetched_from_disk } else { it.fetched_from_memory }).sum();
            assert!((90_000..110_000).contains(&sent), "{sent} bytes");
            assert_eq!(shuffle.read(&app.executor).await, Ok(400));
        }
    });
}

#[test]
fn damage_to_one_copy_is_read_around_and_the_same_damage_to_both_is_a_loss() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        |file| file[5] ^= 1,
        |file| file[77] ^= 1,
        |file| file[5000] ^= 1,
        |file| *file.last_mut().unwrap() ^= 1,
        |file| file.truncate(file.len() - 1),
    ];
    for (damage, first) in damages.into_iter().flat_map(|damage| [(damage, 0), (damage, 1)]) {
        simulate(Plan::workers(2), async move |cluster| {
            let app = cluster.app(&[]).await;
            let shuffle = app.shuffle(3, 1).await;
            shuffle.write(&app.executor, 50, 100).await.unwrap();
            tamper(&cluster, first, damage).await;
            assert_eq!(shuffle.read(&app.executor).await, Ok(150));
            tamper(&cluster, 1 - first, damage).await;
            let (read, took) = timed(shuffle.read(&app.executor)).await;
            assert_fails(read, Lost, &["shuffle 0", "partition 0", "host0:7700", "host1:7700"]);
            assert!(took < SECOND, "nothing is worth waiting for, but it took {took:?}");
            shuffle.write(&app.executor, 50, 100).await.unwrap();
            assert_eq!(shuffle.read(&app.executor).await, Ok(150));
        });
    }
}

#[test]
fn two_copies_that_are_damaged_in_different_blocks_make_one_whole() {
    for (maps, records) in [(9, 100), (1, 900)] {
        simulate(Plan::workers(2), async move |cluster| {
            let app = cluster.app(&[]).await;
            let shuffle = app.shuffle(maps, 1).await;
            shuffle.write(&app.executor, records, 1000).await.unwrap();
            tamper(&cluster, 0, |file| [50_000, 550_000].into_iter().for_each(|at| file[at] ^= 1)).await;
            tamper(&cluster, 1, |file| [250_000, 750_000].into_iter().for_each(|at| file[at] ^= 1)).await;
            assert_eq!(shuffle.read(&app.executor).await, Ok(900));
            assert_logged("read on from a sound copy");
        });
    }
}

#[test]
fn a_flipped_byte_on_the_way_from_the_last_copy_is_not_a_loss() {
    for empty in [0, 1] {
        simulate(Plan::workers(2), async move |cluster| {
            let app = cluster.app(&[]).await;
            let shuffle = app.shuffle(1, 1).await;
            shuffle.write(&app.executor, 50, 100).await.unwrap();
            cluster.kill(empty).await;
            cluster.start(empty).await;
            cluster.wire.arm(Trap { on: Kind::Fetch, to: Some(Node::Host(1 - empty)), harm: Harm::FlipReply(1000) });
            assert_eq!(shuffle.read(&app.executor).await, Ok(50));
            assert_eq!(cluster.wire.sprung().len(), 1);
        });
    }
}

#[test]
fn what_both_workers_lost_in_a_crash_is_missed_even_though_the_last_blocks_are_there() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.store(10, 100).await.unwrap();
        join(cluster.kill(0), cluster.kill(1)).await;
        join(cluster.start(0), cluster.start(1)).await;
        attempt.add(10, 100).await.unwrap();
        shuffle.commit(attempt.finish().await.unwrap());
        let mut reading = shuffle.reading(&app.executor, .., ..);
        assert_fails(reading.step().await, Lost, &["block 0", "map 0"]);
        assert_fails(reading.step().await, Lost, &["block 0", "map 0"]);
    });
}

#[test]
fn restarting_every_worker_at_another_address_loses_nothing() {
    simulate(Plan { spare_hosts: 1, ..Plan::workers(3) }, async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(3, 9).await;
        shuffle.write(&app.executor, 100, 100).await.unwrap();
        for stopped in join_all(cluster.workers().map(|worker| cluster.stop(worker))).await {
            stopped.unwrap();
        }
        let back = async {
            sleep(20 * SECOND).await;
            join_all(cluster.workers().map(|worker| cluster.start_on(worker, (worker + 2) % 4))).await;
        };
        let ((read, took), ()) = join(timed(shuffle.read(&app.executor)), back).await;
        assert!(read == Ok(300) && took < 25 * SECOND, "{read:?} after {took:?}");
    });
}

#[test]
fn readers_wait_for_dead_workers_once_per_process_and_only_as_long_as_they_are_told() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[("worker.wait", "10s")]).await;
        let shuffle = app.shuffle(1, 1).await;
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        join(cluster.kill(0), cluster.kill(1)).await;
        for expected in [9 * SECOND..12 * SECOND, Duration::ZERO..SECOND] {
            let (read, took) = timed(shuffle.read(&app.executor)).await;
            assert_fails(read, Lost, &["shuffle 0", "host0:7700", "host1:7700", "cannot connect"]);
            assert!(expected.contains(&took), "{took:?}");
        }
    });
}

#[test]
fn a_reader_that_is_dropped_stops_fetching_and_blames_nobody() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(2, 1).await;
        shuffle.write(&app.executor, 1000, 8000).await.unwrap();
        let mut reading = shuffle.reading(&app.executor, .., ..);
        assert_eq!(reading.step().await, Ok(true));
        drop(reading);
        sleep(30 * SECOND).await;
        assert!(cluster.wire.sent(Kind::Fetch).len() < 8, "of some sixteen chunks");
        assert_eq!(shuffle.read(&app.executor).await, Ok(2000));
        assert_eq!(log::lines("worker"), [""; 0]);
    });
}

#[test]
fn workers_that_trade_addresses_before_the_master_knows_lose_nothing() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[("replicas", "1")]).await;
        let shuffle = app.shuffle(2, 4).await;
        shuffle.write(&app.executor, 100, 100).await.unwrap();
        join_all(cluster.workers().map(|worker| cluster.stop(worker))).await;
        sleep(10 * SECOND).await;
        let unaware: Vec<_> =
            cluster.workers().map(|host| cluster.wire.stall(Node::Driver, Node::Host(host))).collect();
        join_all(cluster.workers().map(|worker| cluster.start_on(worker, 1 - worker))).await;
        let learn = async move {
            sleep(3 * SECOND).await;
            drop(unaware);
        };
        assert_eq!(join(shuffle.read(&app.executor), learn).await.0, Ok(200));
        assert!(
            (0..2).any(|worker| cluster.stats(worker).refusals[faro_worker::Cause::Stale] > 0),
            "no fetch reached the wrong worker"
        );
    });
}

#[test]
fn nobody_waits_for_workers_that_have_come_back_empty() {
    simulate(Plan { spare_hosts: 1, ..Plan::workers(2) }, async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        for worker in cluster.workers() {
            cluster.kill(worker).await;
            cluster.replace_disks(worker);
            cluster.start(worker).await;
        }
        let (read, took) = timed(shuffle.read(&app.executor)).await;
        assert_fails(read, Lost, &["no intact copy"]);
        assert!(took < 3 * SECOND, "{took:?}");
    });
}
