//! When data is deleted, and when it is not.

use std::time::Duration;

use faro_net::message::RefusalCode;
use faro_worker::{Fault, MemoryDisk};
use tokio::time::{Instant, advance, sleep};

use crate::support::*;

#[tokio::test]
async fn release_and_stop_delete_files_of_this_run_and_of_earlier_ones() {
    let dir = tempfile::tempdir().unwrap();
    let files = || dir.path().read_dir().unwrap().count() - 1;
    let node = Node::real(eager(), dir.path()).await;
    node.client(APP).await.fill(0, 0..2, 2, 100).await.unwrap();
    let kept = node.client(APP).await.fill(1, 0..2, 2, 100).await.unwrap();
    node.worker.shutdown().await.unwrap();
    let node = Node::real(eager(), dir.path()).await;
    let mut client = node.client(APP).await;
    client.fill(2, 0..2, 2, 100).await.unwrap();
    node.flushed().await;
    assert_eq!(files(), 3);

    client.renew(3, &[1], false).await;
    node.until(|_| files() == 1).await;
    assert_eq!(refusal(client.read(0).await), RefusalCode::Released);
    assert!(client.read(0).await.unwrap_err().to_string().ends_with("the shuffle is released"));
    assert_eq!(refusal(client.fill(2, 0..1, 1, 1).await), RefusalCode::Released);
    assert_eq!(client.read(1).await.unwrap(), kept);

    client.renew(3, &[1], true).await;
    node.until(|stats| files() == 0 && stats.disks[0].used == 0 && stats.memory_used == 0).await;
    assert_eq!(refusal(client.fill(7, 0..1, 1, 1).await), RefusalCode::Released);
}

#[tokio::test(start_paused = true)]
async fn a_stale_renewal_revives_nothing_and_releases_nothing_newer() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let mut client = node.client(APP).await;
    client.renew(5, &[4, 1], false).await;
    client.renew(2, &[0, 1], false).await;
    for shuffle in 0..7 {
        let refused = client.fill(shuffle, 0..1, 1, 1).await.is_err();
        assert_eq!(refused, [0, 2, 3].contains(&shuffle), "shuffle {shuffle}");
    }
}

#[tokio::test(start_paused = true)]
async fn released_data_is_never_written_and_the_rest_is_once_it_has_aged() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(settings(), &[&disk]).await;
    let mut client = node.client(APP).await;
    client.fill(0, 0..1, 1, 100).await.unwrap();
    client.fill(1, 0..1, 1, 100).await.unwrap();
    sleep(Duration::from_secs(25)).await;
    assert!(disk.data_files().is_empty());
    client.renew(1, &[], false).await;
    sleep(Duration::from_secs(10)).await;
    assert_eq!((node.worker.stats().flushes, disk.data_files().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn traffic_and_restarts_extend_a_lease_and_silence_ends_it() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(settings(), &[&disk]).await;
    let mut client = node.client(APP).await;
    let pushed = client.fill(0, 0..2, 2, 100).await.unwrap();
    for _ in 0..3 {
        sleep(Duration::from_secs(290)).await;
        assert_eq!(client.read(0).await.unwrap(), pushed);
    }
    sleep(Duration::from_secs(290)).await;
    node.worker.shutdown().await.unwrap();
    let _node = Node::simulated(settings(), &[&disk]).await;
    sleep(Duration::from_secs(290)).await;
    assert_eq!(disk.data_files().len(), 1);
    sleep(Duration::from_secs(12)).await;
    assert!(disk.data_files().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_late_deletion_spares_what_a_returning_application_wrote() {
    let disks = [MemoryDisk::new("a"), MemoryDisk::new("b")];
    let node = Node::simulated(eager(), &[&disks[0], &disks[1]]).await;
    node.client(APP).await.fill(0, 0..1, 2, 100).await.unwrap();
    node.flushed().await;
    let holder = disks.iter().find(|disk| !disk.data_files().is_empty()).unwrap();
    holder.set_fault(Some(Fault::Errors));
    sleep(Duration::from_secs(310)).await;
    assert_eq!(holder.data_files().len(), 1);

    let mut client = node.client(APP).await;
    assert!(client.read(0).await.unwrap().is_empty());
    let pushed = client.fill(0, 1..3, 2, 100).await.unwrap();
    holder.set_fault(None);
    node.until(|_| holder.data_files().is_empty()).await;
    node.flushed().await;
    assert_eq!(client.read(0).await.unwrap(), pushed);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_application_is_forgotten_after_one_lease() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let mut client = node.client(APP).await;
    client.renew(0, &[], true).await;
    sleep(Duration::from_secs(290)).await;
    assert_eq!(refusal(client.read(0).await), RefusalCode::Released);
    sleep(Duration::from_secs(12)).await;
    assert!(client.read(0).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn time_in_which_the_worker_was_frozen_does_not_count_against_a_lease() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(eager(), &[&disk]).await;
    node.client(APP).await.fill(0, 0..2, 2, 100).await.unwrap();
    let heard = Instant::now();
    sleep(Duration::from_secs(100)).await;
    // Unlike a sleep, this moves the clock in one jump, during which no task runs.
    advance(Duration::from_secs(1000)).await;
    sleep(Duration::from_secs(190)).await;
    assert!(heard.elapsed() > settings().lease);
    assert_eq!((node.worker.stats().applications, disk.data_files().len()), (1, 1));
    sleep(Duration::from_secs(15)).await;
    assert!(disk.data_files().is_empty());
}
