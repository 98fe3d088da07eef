//! Writers that outrun the disks slow down, and nothing stays stuck or leaks afterwards.

use std::rc::Rc;
use std::time::Duration;

use faro_cluster_tests::{Cluster, Kind, Plan, log, simulate};
use faro_worker::Fault;
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::{SECOND, assert_logged, timed};

/// Has the disk of `worker` do one job each `period`, and never returns.
async fn slow_disk(cluster: &Rc<Cluster>, worker: usize, period: Duration) {
    let disk = cluster.disks(worker)[0].clone();
    disk.set_fault(Some(Fault::Hang));
    loop {
        sleep(period).await;
        disk.step();
    }
}

#[test]
fn a_busy_worker_slows_its_writers_within_its_memory_and_is_not_taken_for_dead() {
    let plan = Plan { tick: SECOND / 40, ..Plan::workers(2) };
    let memory = plan.settings.memory;
    simulate(plan, async move |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(32, 64).await;
        let executors: Vec<_> = (0..8).map(|index| app.new_executor(index)).collect();
        let write = async |map: u32| {
            let mut attempt = shuffle.attempt(&executors[map as usize % 8], map);
            attempt.add(400, 8000).await.unwrap();
            let (finished, took) = timed(attempt.finish()).await;
            shuffle.commit(finished.unwrap());
            took
        };
        let watch = async {
            while cluster.stats(0).memory_used <= memory {
                sleep(SECOND / 10).await;
            }
        };
        let waits = tokio::select! {
            biased;
            () = slow_disk(&cluster, 0, 3 * SECOND) => unreachable!(),
            () = watch => panic!("the worker went past its memory"),
            waits = join_all((0..32).map(write)) => waits,
        };
        assert!(cluster.stats(0).delayed_pushes > 0 && waits.iter().any(|wait| *wait > 10 * SECOND), "{waits:?}");
        assert_eq!(log::lines("worker"), [""; 0]);
        cluster.disks(0)[0].set_fault(None);
        cluster.kill(1).await;
        assert_eq!(shuffle.read(&app.executor).await, Ok(32 * 400));
    });
}

#[test]
fn a_worker_whose_disk_hangs_under_load_is_left_and_the_job_finishes_elsewhere() {
    simulate(Plan { tick: SECOND / 40, ..Plan::workers(3) }, async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(8, 6).await;
        cluster.disks(0)[0].set_fault(Some(Fault::Hang));
        let (written, took) = timed(shuffle.write(&app.executor, 1000, 8000)).await;
        assert!(written.is_ok() && took < 15 * SECOND, "{written:?} after {took:?}");
        assert_logged("disk0.0 does not answer); reallocated");
        assert_eq!(shuffle.read(&app.executor).await, Ok(8000));
    });
}

#[test]
fn a_frozen_worker_holds_up_a_bounded_part_of_a_writers_output_and_is_used_again_when_it_thaws() {
    simulate(Plan { tick: SECOND / 40, ..Plan::workers(3) }, async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 3).await;
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.store(30, 100).await.unwrap();
        cluster.freeze(0);
        let mut taken = 0;
        while timeout(3 * SECOND, attempt.writer.make_room()).await.is_ok() {
            attempt.pages(10, 8000).into_iter().for_each(|page| attempt.writer.submit(page).unwrap());
            taken += 10;
            assert!(taken * 8000 < 8 << 20, "the writer keeps taking records");
        }
        shuffle.commit(attempt.finish().await.unwrap());
        sleep(30 * SECOND).await;
        cluster.thaw(0);
        sleep(15 * SECOND).await;
        assert_eq!(shuffle.read(&app.executor).await, Ok(30 + taken));
        let pushes = cluster.stats(0).pushes;
        app.shuffle(1, 3).await.write(&app.executor, 30, 100).await.unwrap();
        assert!(cluster.stats(0).pushes > pushes);
    });
}

#[test]
fn executors_that_die_in_the_middle_of_pushes_leave_no_memory_behind() {
    simulate(Plan { tick: SECOND / 40, ..Plan::workers(2) }, async |cluster| {
        let app = cluster.app(&[]).await;
        let mut waited = 0;
        for _ in 0..5 {
            let (shuffle, executor) = (app.shuffle(12, 2).await, app.new_executor(1));
            cluster.disks(0)[0].set_fault(Some(Fault::Hang));
            assert!(timeout(2 * SECOND, shuffle.write(&executor, 50, 100_000)).await.is_err());
            waited += cluster.stats(0).waiting_pushes;
            cluster.disks(0)[0].set_fault(None);
            app.driver.unregister_shuffle(shuffle.spec.id);
            sleep(3 * SECOND).await;
        }
        assert!(waited > 0);
        let left = [0, 1].map(|worker| cluster.stats(worker)).map(|stats| (stats.memory_used, stats.waiting_pushes));
        assert_eq!(left, [(0, 0); 2]);
        let (written, took) = timed(app.shuffle(2, 2).await.write(&app.executor, 10, 100_000)).await;
        assert!(written.is_ok() && took < SECOND, "{written:?} after {took:?}");
    });
}

#[test]
fn dropping_a_writer_against_frozen_workers_ends_its_pushes() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(20, 2).await;
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
        sleep(SECOND).await;
        let before = tasks();
        cluster.workers().for_each(|worker| cluster.freeze(worker));
        let mut writing = shuffle.write(&app.executor, 10, 100).boxed_local();
        assert!(timeout(SECOND, &mut writing).await.is_err() && tasks() > before);
        drop(writing);
        let pushes = cluster.wire.sent(Kind::Push).len();
        sleep(SECOND / 10).await;
        assert!(tasks() <= before);
        cluster.workers().for_each(|worker| cluster.thaw(worker));
        sleep(10 * SECOND).await;
        assert_eq!(cluster.wire.sent(Kind::Push).len(), pushes);
        assert_eq!(shuffle.read(&app.executor).await, Ok(200));
    });
}
