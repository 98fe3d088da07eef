//! What a writer does when a push fails, and what that costs.

use faro_cluster_tests::{Harm, Kind, Node, Plan, Trap, log, simulate};
use faro_net::message::Request;
use faro_shuffle::ErrorKind::Unavailable;
use faro_worker::Fault;
use futures_util::future::{join, join_all, try_join_all};
use tokio::time::sleep;

use crate::{SECOND, assert_fails, assert_logged, holders, timed};

#[test]
fn an_ordinary_task_asks_the_master_nothing_and_stores_each_batch_twice() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 30).await;
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.add(500, 100).await.unwrap();
        let finished = attempt.finish().await.unwrap();
        let stored: u64 = cluster.workers().map(|worker| cluster.stats(worker).pushed_bytes).sum();
        assert_eq!(stored, 2 * finished.output.bytes);
        shuffle.commit(finished);
        assert_eq!(shuffle.read(&app.executor).await, Ok(500));
        assert!(cluster.wire.sent(Kind::Locate).is_empty());
    });
}

#[test]
fn a_dead_worker_costs_a_writer_under_a_second_and_earlier_batches_stay_where_they_are() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 6).await;
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.store(1000, 1000).await.unwrap();
        let stored = || cluster.stats(1).pushed_bytes + cluster.stats(2).pushed_bytes;
        let before = stored();
        cluster.kill(0).await;
        attempt.add(10, 100).await.unwrap();
        let (finished, took) = timed(attempt.finish()).await;
        assert!(took < SECOND, "{took:?}");
        assert!(stored() - before < 10_000, "only the last batches are sent again");
        assert_logged("worker host0:7700 failed");
        shuffle.commit(finished.unwrap());
        assert_eq!(shuffle.read(&app.executor).await, Ok(1010));
    });
}

#[test]
fn a_silent_worker_costs_under_ten_seconds_once_per_process() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let (first, second) = (app.shuffle(30, 6).await, app.shuffle(30, 6).await);
        cluster.freeze(0);
        let (written, took) = timed(first.write(&app.executor, 20, 100)).await;
        assert!(written.is_ok() && (SECOND..10 * SECOND).contains(&took), "{written:?} after {took:?}");
        assert_logged("silent");
        let rest = async { (second.write(&app.executor, 20, 100).await, first.read(&app.executor).await) };
        let (outcome, took) = timed(rest).await;
        assert!(outcome == (Ok(()), Ok(600)) && took < SECOND, "{outcome:?} after {took:?}");
    });
}

#[test]
fn many_writers_in_several_processes_that_meet_one_failure_cause_one_reallocation() {
    simulate(Plan::workers(4), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(120, 1).await;
        let executors: Vec<_> = (0..4).map(|index| app.new_executor(index)).collect();
        let mut attempts: Vec<_> = (0..120).map(|map| shuffle.attempt(&executors[map as usize % 4], map)).collect();
        try_join_all(attempts.iter_mut().map(|attempt| attempt.store(1, 50))).await.unwrap();
        cluster.kill(holders(&cluster)[0]).await;
        for finished in join_all(attempts.into_iter().map(|attempt| attempt.finish())).await {
            shuffle.commit(finished.unwrap());
        }
        assert_eq!(log::lines("reallocated").len(), 1);
        assert_eq!(cluster.wire.sent(Kind::Locate).len(), executors.len());
        assert_eq!(shuffle.read(&app.executor).await, Ok(120));
    });
}

#[test]
fn a_batch_whose_reply_is_lost_is_stored_twice_and_read_once_however_the_maps_are_split() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(4, 1).await;
        for map in 0..4 {
            let mut attempt = shuffle.attempt(&app.executor, map);
            for worker in [0, 1] {
                cluster.wire.arm(Trap { on: Kind::Push, to: Some(Node::Host(worker)), harm: Harm::LoseReply });
            }
            // Even maps lose the replies to their first batch, and odd ones to their last.
            attempt.add(10, 100).await.unwrap();
            if map % 2 == 0 {
                attempt.writer.spill().await.unwrap();
            }
            shuffle.commit(attempt.finish().await.unwrap());
        }
        assert_eq!((cluster.stats(0).pushes, cluster.stats(1).pushes), (10, 10), "six batches, four of them twice");
        for split in 0..=4 {
            assert_eq!(shuffle.reading(&app.executor, .., ..split).finish().await, Ok(10 * split as usize));
            assert_eq!(shuffle.reading(&app.executor, .., split..).finish().await, Ok(40 - 10 * split as usize));
        }
    });
}

#[test]
fn a_writer_does_not_finish_while_one_copy_of_one_batch_is_unacknowledged() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.store(10, 100).await.unwrap();
        attempt.add(10, 100).await.unwrap();
        let stall = cluster.wire.stall(Node::Executor(0), Node::Host(1));
        let heal = async move {
            sleep(3 * SECOND).await;
            assert!(stall.was_hit());
        };
        let ((finished, took), ()) = join(timed(attempt.finish()), heal).await;
        assert!(took >= 3 * SECOND, "{took:?}");
        shuffle.commit(finished.unwrap());
        cluster.kill(0).await;
        assert_eq!(shuffle.read(&app.executor).await, Ok(20));
    });
}

#[test]
fn after_a_reallocation_any_one_worker_can_still_be_done_without() {
    simulate(Plan::workers(4), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 16).await;
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.store(100, 100).await.unwrap();
        let stall = cluster.wire.stall(Node::Executor(0), Node::Host(2));
        attempt.add(100, 100).await.unwrap();
        shuffle.commit(attempt.finish().await.unwrap());
        assert_logged("reallocated");
        drop(stall);
        for worker in cluster.workers() {
            cluster.stop(worker).await.unwrap();
            assert_eq!(shuffle.read(&app.new_executor(1)).await, Ok(200));
            cluster.start(worker).await;
        }
    });
}

#[test]
fn a_worker_that_crashed_and_came_back_on_its_port_takes_no_push_meant_for_its_earlier_run() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.store(10, 100).await.unwrap();
        cluster.kill(0).await;
        cluster.start(0).await;
        attempt.add(10, 100).await.unwrap();
        shuffle.commit(attempt.finish().await.unwrap());
        assert_logged("has restarted");
        assert_eq!(shuffle.read(&app.executor).await, Ok(20));
    });
}

#[test]
fn an_attempt_that_stops_or_finishes_late_changes_nothing_for_its_twin_or_its_neighbours() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(2, 4).await;
        let mut attempts = [0, 0, 0, 1].map(|map| shuffle.attempt(&app.executor, map));
        try_join_all(attempts.iter_mut().map(|attempt| attempt.store(20, 100))).await.unwrap();
        let [winner, mut late, mut abandoned, mut neighbour] = attempts;
        shuffle.commit(winner.finish().await.unwrap());
        abandoned.add(20, 100).await.unwrap();
        assert!(tokio::time::timeout(SECOND / 1000, abandoned.finish()).await.is_err());
        late.add(5, 100).await.unwrap();
        let late = late.finish().await.unwrap();
        neighbour.add(20, 100).await.unwrap();
        shuffle.commit(neighbour.finish().await.unwrap());
        assert_eq!(shuffle.read(&app.executor).await, Ok(60));
        shuffle.commit(late);
        assert_eq!(shuffle.read(&app.executor).await, Ok(65));
    });
}

#[test]
fn a_panic_in_a_push_fails_the_writer_for_good_and_no_later_batch_leaves() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.writer.grant(32 << 20);
        cluster.wire.arm(Trap { on: Kind::Push, to: None, harm: Harm::Panic });
        assert_fails(attempt.store(3000, 1000).await, Unavailable, &["shuffle 0", "panic"]);
        assert_eq!(log::take_panics(), 1);
        assert_fails(attempt.add(1, 100).await, Unavailable, &["panic"]);
        assert_fails(attempt.writer.finish().await, Unavailable, &["panic"]);
        sleep(SECOND).await;
        let is_first = |request: &Request| matches!(request, Request::Push(push) if push.batch == 0);
        assert!(cluster.wire.sent(Kind::Push).iter().all(|sent| is_first(&sent.request)));
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        assert_eq!(shuffle.read(&app.executor).await, Ok(10));
    });
}

#[test]
fn a_flipped_byte_in_a_greeting_a_push_or_a_fetch_fails_no_task() {
    for (on, to) in [(Kind::Hello, Some(Node::Driver)), (Kind::Hello, None), (Kind::Push, None), (Kind::Fetch, None)] {
        // Waiting for a longer header than was sent is a silence, and that of the master is an error at once.
        let offsets: Vec<_> =
            if to.is_some() { (0..4).chain(8..18).collect() } else { (0..24).chain([40, 200]).collect() };
        for harm in offsets.into_iter().flat_map(|at| [Harm::FlipRequest(at), Harm::FlipReply(at)]) {
            simulate(Plan { tick: SECOND / 40, ..Plan::workers(2) }, async move |cluster| {
                let app = cluster.app(&[]).await;
                let shuffle = app.shuffle(1, 1).await;
                cluster.wire.arm(Trap { on, to, harm });
                assert_eq!(shuffle.write(&app.executor, 3, 100).await, Ok(()), "{harm:?} on {on:?}");
                assert_eq!(shuffle.read(&app.executor).await, Ok(3), "{harm:?} on {on:?}");
                assert_eq!(cluster.wire.sprung(), [harm]);
            });
        }
    }
}

#[test]
fn a_full_worker_loses_its_slots_keeps_serving_and_is_used_again_when_it_has_room() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let (before, during) = (app.shuffle(2, 6).await, app.shuffle(2, 6).await);
        before.write(&app.executor, 50, 100).await.unwrap();
        cluster.disks(0)[0].set_fault(Some(Fault::Full));
        sleep(3 * SECOND).await;
        during.write(&app.executor, 50, 100).await.unwrap();
        assert_logged("disk0.0 is full); reallocated");
        assert_eq!((before.read(&app.executor).await, during.read(&app.executor).await), (Ok(100), Ok(100)));
        assert!(cluster.stats(0).fetches > 0);

        cluster.disks(0)[0].set_fault(None);
        sleep(15 * SECOND).await;
        let pushes = cluster.stats(0).pushes;
        app.shuffle(2, 6).await.write(&app.executor, 50, 100).await.unwrap();
        assert!(cluster.stats(0).pushes > pushes);
    });
}

#[test]
fn a_writer_waits_for_a_worker_to_return_but_only_as_long_as_it_is_told() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[("worker.wait", "10s")]).await;
        let shuffle = app.shuffle(1, 1).await;
        join(cluster.kill(0), cluster.kill(1)).await;
        let back = async {
            sleep(5 * SECOND).await;
            cluster.start(1).await;
        };
        let (written, ()) = join(shuffle.write(&app.executor, 10, 100), back).await;
        assert_eq!((written, shuffle.read(&app.executor).await), (Ok(()), Ok(10)));

        cluster.kill(1).await;
        let (written, took) = timed(shuffle.write(&app.executor, 10, 100)).await;
        assert_fails(written, Unavailable, &["shuffle 0", "host0:7700", "host1:7700", "cannot connect"]);
        assert!((9 * SECOND..12 * SECOND).contains(&took), "{took:?}");
    });
}

#[test]
fn a_writer_that_reaches_the_master_but_no_worker_gives_up_after_the_wait() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[("worker.wait", "10s")]).await;
        let shuffle = app.shuffle(1, 1).await;
        let _stalls = [0, 1, 2].map(|worker| cluster.wire.stall(Node::Executor(0), Node::Host(worker)));
        let (written, took) = timed(shuffle.write(&app.executor, 10, 100)).await;
        assert_fails(written, Unavailable, &["shuffle 0", "worker host", "silent"]);
        assert!(took < 25 * SECOND, "{took:?}");
    });
}

#[test]
fn a_damaged_greeting_followed_by_a_damaged_version_is_not_taken_for_another_version() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        let harms = [Harm::FlipReply(10), Harm::FlipReply(3)];
        for harm in harms {
            cluster.wire.arm(Trap { on: Kind::Hello, to: Some(Node::Host(0)), harm });
        }
        assert_eq!(shuffle.write(&app.executor, 3, 100).await, Ok(()));
        assert_eq!(cluster.wire.sprung(), harms);
    });
}
