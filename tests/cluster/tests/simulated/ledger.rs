//! Declared shuffles, whose readers learn from the master which pairs have data.

use faro_cluster_tests::{App, Cluster, Kind, Plan, Shuffle, simulate};
use faro_shuffle::ErrorKind::{Lost, Misuse, Unavailable};
use faro_shuffle::{AttemptId, MAX_DECLARED_PARTITIONS, MapIndex, ShuffleSpec, Source};
use futures_util::future::join;
use tokio::time::{sleep, timeout};

use crate::{SECOND, assert_fails, holders, timed};

async fn declared(app: &App, maps: u32, partitions: u32) -> Shuffle {
    app.register(ShuffleSpec { declared: true, ..app.spec(maps, partitions) }).await.unwrap().unwrap()
}

fn winners(shuffle: &Shuffle) -> Vec<AttemptId> {
    (0..shuffle.spec.maps).map(|map| shuffle.winner(map)).collect()
}

/// Does what an engine does: waits for a loss, takes a second, and withdraws what is lost.
async fn withdraw_losses(app: &App, shuffles: &[&Shuffle]) -> Vec<AttemptId> {
    let mut lost = app.driver.next_loss().await;
    sleep(SECOND).await;
    for shuffle in shuffles {
        lost.iter().for_each(|&attempt| app.driver.withdraw(shuffle.spec.id, attempt));
    }
    lost.sort();
    lost
}

async fn kill(cluster: &Cluster, workers: &[usize]) {
    for &worker in workers {
        cluster.kill(worker).await;
    }
}

#[test]
fn readers_get_exactly_the_winners_records_however_sparse_they_are() {
    for (partitions, records) in [(1, 0), (7, 500), (1100, 40), (100_000, 3)] {
        simulate(Plan::workers(3), async move |cluster| {
            let app = cluster.app(&[]).await;
            let shuffle = declared(&app, 5, partitions).await;
            shuffle.write(&app.executor, records, 40).await.unwrap();
            let mut loser = shuffle.attempt(&app.executor, 2);
            loser.add(100, 40).await.unwrap();
            loser.finish().await.unwrap();

            let other = app.new_executor(1);
            let low = shuffle.reading(&other, ..partitions / 3, ..).finish().await.unwrap();
            let high = shuffle.reading(&other, partitions / 3.., ..).finish().await.unwrap();
            assert_eq!(low + high, 5 * records);
            assert_eq!(shuffle.reading(&other, .., 1..3).finish().await, Ok(2 * records));
        });
    }
}

#[test]
fn more_pairs_than_one_request_holds_are_asked_about_in_several() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = declared(&app, 3, MAX_DECLARED_PARTITIONS / 2).await;
        shuffle.write(&app.executor, 20, 40).await.unwrap();
        assert_eq!(shuffle.read(&app.executor).await, Ok(60));
        assert_eq!(cluster.wire.sent(Kind::Ledger).len(), 3 + 2);

        let too_many = ShuffleSpec { declared: true, ..app.spec(1, MAX_DECLARED_PARTITIONS + 1) };
        assert_fails(app.register(too_many).await, Misuse, &["over the limit of 4194304"]);
    });
}

#[test]
fn an_attempt_that_is_unfinished_withdrawn_or_released_is_lost_and_never_empty() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = declared(&app, 3, 4).await;
        shuffle.write(&app.executor, 0, 40).await.unwrap();
        let source = |partitions| vec![Source { map: MapIndex(0), attempt: AttemptId(99), partitions }];
        let mut stranger = app.executor.declared_reader(&shuffle.handle, source(0..4)).unwrap();
        assert_fails(stranger.next_len().await, Lost, &["no output of map 0 (attempt 99)"]);
        assert_fails(app.executor.declared_reader(&shuffle.handle, source(3..5)), Misuse, &["3..5 is not a range"]);

        app.driver.withdraw(shuffle.spec.id, shuffle.winner(1));
        assert_eq!(shuffle.read(&app.executor).await.unwrap_err().maps(), [MapIndex(1)]);
        app.driver.unregister_shuffle(shuffle.spec.id);
        assert_eq!(shuffle.read(&app.executor).await.unwrap_err().maps().len(), 3);
    });
}

#[test]
fn a_straggler_does_not_bring_a_released_shuffle_back() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = declared(&app, 2, 4).await;
        let [mut pushing, mut finishing] = [0, 1].map(|map| shuffle.attempt(&app.executor, map));
        pushing.store(50, 40).await.unwrap();
        app.driver.unregister_shuffle(shuffle.spec.id);
        cluster.assert_empty_within(SECOND).await;

        assert_fails(pushing.store(50, 40).await, Unavailable, &["released while this attempt ran"]);
        assert_fails(finishing.writer.finish().await, Unavailable, &["released while this attempt ran"]);
        assert_eq!(holders(&cluster), []);
    });
}

#[test]
fn the_engine_hears_once_of_all_that_two_dead_workers_held_before_the_reader_fails() {
    simulate(Plan::workers(4), async |cluster| {
        let app = cluster.app(&[("worker.wait", "2s")]).await;
        let narrow = declared(&app, 2, 1).await;
        narrow.write(&app.executor, 50, 40).await.unwrap();
        let victims = holders(&cluster);
        let [wide, later] = [declared(&app, 3, 8).await, declared(&app, 2, 8).await];
        wide.write(&app.executor, 200, 40).await.unwrap();
        kill(&cluster, &victims).await;
        later.write(&app.executor, 200, 40).await.unwrap();

        let (read, lost) = join(timed(narrow.read(&app.executor)), withdraw_losses(&app, &[&narrow, &wide])).await;
        assert_eq!(read.0.unwrap_err().maps(), [MapIndex(0), MapIndex(1)]);
        assert!(read.1 < 5 * SECOND, "the reader is let go when all is withdrawn, not after {:?}", read.1);
        assert_eq!(lost, [winners(&narrow), winners(&wide)].concat());

        let mut late = wide.reading(&app.executor, .., ..);
        wide.write(&app.executor, 200, 40).await.unwrap();
        assert_fails(late.step().await, Lost, &["lost or withdrawn"]);
        assert!(timeout(SECOND, app.driver.next_loss()).await.is_err(), "a late reader condemns nothing");
        assert_eq!((wide.read(&app.executor).await, later.read(&app.executor).await), (Ok(600), Ok(400)));
    });
}

#[test]
fn workers_that_crashed_and_came_back_lose_the_attempts_of_every_shuffle_that_they_shared() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let [first, second] = [declared(&app, 2, 2).await, declared(&app, 2, 2).await];
        for shuffle in [&first, &second] {
            shuffle.write(&app.executor, 50, 40).await.unwrap();
        }
        kill(&cluster, &[0, 1]).await;
        join(cluster.start(0), cluster.start(1)).await;
        sleep(3 * SECOND).await;

        let (read, lost) = join(timed(first.read(&app.executor)), withdraw_losses(&app, &[&first, &second])).await;
        assert_fails(read.0, Lost, &["no copy is left"]);
        assert!(read.1 >= SECOND, "the reader is held until the engine has withdrawn them");
        assert_eq!(lost, [winners(&first), winners(&second)].concat());
    });
}

#[test]
fn a_process_that_is_never_told_of_releases_still_reads_the_shuffles_that_it_has_forgotten() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[("replicas", "1")]).await;
        let first = declared(&app, 2, 6).await;
        cluster.kill(0).await;
        first.write(&app.executor, 100, 40).await.unwrap();
        for _ in 0..70 {
            declared(&app, 1, 1).await.write(&app.executor, 1, 40).await.unwrap();
        }
        let asked = cluster.wire.sent(Kind::Locate).len();
        assert_eq!(first.read(&app.executor).await, Ok(200));
        assert!(cluster.wire.sent(Kind::Locate).len() > asked, "it has had to learn the later epochs again");
    });
}
