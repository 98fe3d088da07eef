//! The driver's line for each shuffle: what it says, and that it comes once and holds nothing up.

use faro_cluster_tests::{Kind, Plan, log, simulate};
use tokio::time::sleep;

use crate::{SECOND, timed};

#[track_caller]
fn only_line(shuffle: u64) -> String {
    let mut lines = log::lines(&format!("shuffle {shuffle} in summary: "));
    assert_eq!(lines.len(), 1, "{lines:?}");
    lines.remove(0)
}

#[test]
fn a_shuffle_is_summed_up_once_when_it_is_read_with_its_bytes_counted_once() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(4, 6).await;
        shuffle.write(&app.executor, 64, 8192).await.unwrap();
        sleep(12 * SECOND).await;
        assert!(log::lines("in summary").is_empty(), "more maps might have come");
        for _ in 0..2 {
            shuffle.read(&app.executor).await.unwrap();
            sleep(6 * SECOND).await;
            only_line(0);
        }
        app.driver.unregister_shuffle(shuffle.spec.id);
        app.driver.stop().await;
        let line = only_line(0);
        assert!(line.contains(": 2.0 MiB in 6 partitions; compression: 1.0x; skew: 1."), "{line}");
        assert!(line.ends_with("reallocations: 0") && cluster.wire.sent(Kind::Operate).len() == 3, "{line}");
    });
}

#[test]
fn an_unread_shuffle_is_summed_up_before_its_release_or_the_stop_deletes_it() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let mut shuffles = Vec::new();
        for _ in 0..20 {
            shuffles.push(app.shuffle(1, 1).await);
            shuffles.last().unwrap().write(&app.executor, 1, 10_240).await.unwrap();
        }
        app.shuffle(1, 1).await;
        shuffles[..10].iter().for_each(|shuffle| app.driver.unregister_shuffle(shuffle.spec.id));
        sleep(SECOND).await;
        assert_eq!(log::lines("in summary").len(), 10);
        let ((), took) = timed(app.driver.stop()).await;
        assert!(took < SECOND, "{took:?}");
        assert!((0..20).all(|shuffle| only_line(shuffle).contains("KiB in 1 partition;")));
        assert!(only_line(20).contains("no data"));
        cluster.assert_empty_within(SECOND).await;
    });
}

#[test]
fn a_silent_holder_delays_only_the_line_which_counts_the_reallocations() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(4, 6).await;
        shuffle.write(&app.executor, 32, 8192).await.unwrap();
        cluster.freeze(0);
        shuffle.write(&app.executor, 32, 8192).await.unwrap();
        app.driver.unregister_shuffle(shuffle.spec.id);
        sleep(SECOND).await;
        assert_eq!((cluster.held(1), cluster.held(2)), (0, 0));
        sleep(6 * SECOND).await;
        let (line, moves) = (only_line(0), log::lines("reallocated").len());
        assert!(moves > 0 && line.ends_with(&format!("reallocations: {moves}")), "{line}");
        assert!(line.contains("summary: 2.") && line.contains(" MiB in 6 partitions"), "{line}");
    });
}

#[test]
fn a_line_says_so_when_no_copy_of_some_data_could_be_asked() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[("replicas", "1")]).await;
        let (first, second) = (app.shuffle(2, 64).await, app.shuffle(2, 64).await);
        first.write(&app.executor, 100, 100).await.unwrap();
        second.write(&app.executor, 100, 100).await.unwrap();
        cluster.kill(0).await;
        app.driver.unregister_shuffle(first.spec.id);
        sleep(SECOND).await;
        cluster.kill(1).await;
        app.driver.stop().await;
        assert!(only_line(0).contains("at least") && only_line(1).contains("did not say"));
    });
}
