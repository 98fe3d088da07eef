//! Disks that fill, fail, hang or crawl.

use std::time::Duration;

use faro_net::message::RefusalCode;
use faro_worker::{Disk, DiskState, Fault, MemoryDisk, Settings, ShutdownError};
use tokio::time::{Instant, sleep};

use crate::support::*;

const FAULTS: [(Fault, DiskState); 4] = [
    (Fault::Full, DiskState::Full),
    (Fault::WriteErrors, DiskState::Failed),
    (Fault::Errors, DiskState::Failed),
    (Fault::Hang, DiskState::Hung),
];

#[tokio::test(start_paused = true)]
async fn a_sick_disk_is_left_out_and_taken_back() {
    for (fault, state) in FAULTS {
        let (sick, sound) = (MemoryDisk::new("sick"), MemoryDisk::new("sound"));
        let node = Node::simulated(eager(), &[&sick, &sound]).await;
        let mut client = node.client(APP).await;
        sick.set_fault(Some(fault));
        let mut pushed = client.fill(0, 0..40, 4, MIB / 4).await.unwrap();
        node.flushed().await;
        node.until(|stats| stats.disks[0].state == state).await;
        assert!(sick.hits() > 0 && client.read(0).await.unwrap() == pushed, "{fault:?}");

        sick.set_fault(None);
        node.until(|stats| stats.disks[0].state == DiskState::Writable).await;
        pushed.extend(client.fill(0, 40..42, 4, 100).await.unwrap());
        node.flushed().await;
        assert!(node.worker.stats().disks[0].used > 0, "{fault:?}");
        node.worker.shutdown().await.unwrap();
        let node = Node::simulated(eager(), &[&sick, &sound]).await;
        assert!(node.client(APP).await.read(0).await.unwrap() == pushed, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_writable_disk_pushes_are_refused_promptly_and_memory_is_still_served() {
    for (fault, _) in FAULTS {
        let disk = MemoryDisk::new("only");
        let node = Node::simulated(settings(), &[&disk]).await;
        let mut client = node.client(APP).await;
        disk.set_fault(Some(fault));
        let (began, mut pushed) = (Instant::now(), Contents::new());
        let error = loop {
            let map = pushed.len() as u32;
            match client.fill(0, map..map + 1, 1, MIB).await {
                Ok(contents) => pushed.extend(contents),
                Err(error) => break error,
            }
        };
        assert!(error.refusal() == Some(RefusalCode::Unavailable) && error.to_string().contains("only"), "{error}");
        assert!(began.elapsed() <= Duration::from_secs(5));
        assert!(!pushed.is_empty() && client.read(0).await.unwrap() == pushed);
        let began = Instant::now();
        assert!(matches!(node.worker.shutdown().await, Err(ShutdownError::Unflushed(_))));
        assert!((20..=21).contains(&began.elapsed().as_secs()), "{fault:?}: {:?}", began.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_fetch_from_a_hung_or_failing_disk_is_refused_and_the_other_disk_serves() {
    for fault in [Fault::Hang, Fault::Errors] {
        let (sick, sound) = (MemoryDisk::new("sick"), MemoryDisk::new("sound"));
        let node = Node::simulated(eager(), &[&sick, &sound]).await;
        let mut client = node.client(APP).await;
        let first = client.fill(0, 0..1, 2, MIB).await.unwrap();
        node.flushed().await;
        let second = client.fill(1, 0..1, 2, MIB).await.unwrap();
        node.flushed().await;
        assert_eq!((sick.data_files().len(), sound.data_files().len()), (1, 1));

        sick.set_fault(Some(fault));
        let began = Instant::now();
        for _ in 0..10 {
            assert_eq!(refusal(client.read(0).await), RefusalCode::Unavailable);
        }
        assert!(client.read(1).await.unwrap() == second);
        assert!(began.elapsed() <= Duration::from_secs(5));
        sick.set_fault(None);
        assert!(client.read(0).await.unwrap() == first);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_disk_with_a_long_queue_is_not_taken_for_hung() {
    let disk = MemoryDisk::new("slow");
    let node = Node::simulated(eager(), &[&disk]).await;
    let pushed = node.client(APP).await.fill(0, 0..1, 2, 100).await.unwrap();
    node.flushed().await;
    disk.set_fault(Some(Fault::Hang));
    let mut reads = Vec::new();
    for _ in 0..6 {
        let mut client = node.client(APP).await;
        reads.push(tokio::spawn(async move { client.read(0).await }));
    }
    let began = Instant::now();
    while !reads.iter().all(|read| read.is_finished()) {
        sleep(Duration::from_secs(2)).await;
        disk.step();
    }
    assert!(began.elapsed() >= Duration::from_secs(12));
    for read in reads {
        assert_eq!(read.await.unwrap().unwrap(), pushed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_ends_after_its_release_leaves_no_file() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(eager(), &[&disk]).await;
    let mut client = node.client(APP).await;
    disk.set_fault(Some(Fault::Hang));
    client.fill(0, 0..1, 1, 100).await.unwrap();
    sleep(Duration::from_millis(100)).await;
    client.renew(1, &[], false).await;
    assert!(disk.step() && disk.data_files().len() == 1);
    disk.set_fault(None);
    node.until(|stats| disk.data_files().is_empty() && stats.memory_used == 0).await;
}

#[tokio::test]
async fn a_capped_directory_keeps_serving_and_deleting_and_then_takes_data_again() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(Settings { disk_cap: Some(8 << 20), ..eager() }, dir.path()).await;
    let mut client = node.client(APP).await;
    let kept = client.fill(0, 0..2, 1, MIB).await.unwrap();
    node.flushed().await;
    assert_eq!(refusal(client.fill(1, 0..100, 1, MIB).await), RefusalCode::Unavailable);
    let on_disk: u64 = dir.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!((4 << 20..=8 << 20).contains(&on_disk) && client.read(0).await.unwrap() == kept);
    client.renew(2, &[0], false).await;
    node.until(|stats| stats.disks[0].state == DiskState::Writable).await;
    client.fill(2, 0..1, 1, MIB).await.unwrap();
}

#[tokio::test]
async fn shuffles_on_disk_hold_no_descriptors() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(eager(), dir.path()).await;
    let mut client = node.client(APP).await;
    for shuffle in 0..2000 {
        client.fill(shuffle, 0..1, 1, 10).await.unwrap();
    }
    node.flushed().await;
    for shuffle in 0..2000 {
        assert_eq!(client.read(shuffle).await.unwrap().len(), 1);
    }
    let open = std::fs::read_dir("/dev/fd").unwrap().filter_map(|entry| entry.ok()?.path().read_link().ok());
    assert_eq!(open.filter(|path| path.starts_with(dir.path())).count(), 1, "only the lock is open");
}

#[tokio::test]
async fn a_disk_within_its_reserve_takes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(Settings { disk_reserve: Some(u64::MAX), ..settings() }, dir.path()).await;
    let error = node.client(APP).await.fill(0, 0..1, 1, 1).await.unwrap_err();
    assert!(error.to_string().ends_with("is full"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_stopping_worker_waits_for_a_sick_disk_to_return() {
    for (fault, _) in FAULTS {
        let disk = MemoryDisk::new("only");
        let node = Node::simulated(settings(), &[&disk]).await;
        let pushed = node.client(APP).await.fill(0, 0..3, 2, 100).await.unwrap();
        disk.set_fault(Some(fault));
        let stopping = tokio::spawn(node.worker.shutdown());
        sleep(Duration::from_secs(15)).await;
        assert!(disk.hits() > 0 && !stopping.is_finished(), "{fault:?}");
        disk.set_fault(None);
        stopping.await.unwrap().unwrap();
        disk.crash(|_| 0);
        let node = Node::simulated(settings(), &[&disk]).await;
        assert_eq!(node.client(APP).await.read(0).await.unwrap(), pushed, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopping_worker_waits_for_a_hung_disk_to_sync_it() {
    for returns in [true, false] {
        let disk = MemoryDisk::new("only");
        let node = Node::simulated(eager(), &[&disk]).await;
        node.client(APP).await.fill(0, 0..3, 2, 100).await.unwrap();
        node.flushed().await;
        disk.set_fault(Some(Fault::Hang));
        node.until(|stats| stats.disks[0].state == DiskState::Hung).await;
        let stopping = tokio::spawn(node.worker.shutdown());
        sleep(Duration::from_secs(15)).await;
        disk.set_fault((!returns).then_some(Fault::Hang));
        assert_eq!(stopping.await.unwrap().is_ok(), returns);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopping_worker_writes_past_the_cap_and_the_reserve() {
    let total = MemoryDisk::new("any").space().unwrap().total;
    for (disk_cap, disk_reserve) in [(Some(8 << 20), None), (None, Some(total - (8 << 20)))] {
        let (disk, settings) = (MemoryDisk::new("only"), Settings { disk_cap, disk_reserve, ..settings() });
        let node = Node::simulated(settings.clone(), &[&disk]).await;
        let pushed = node.client(APP).await.fill(0, 0..10, 1, MIB).await.unwrap();
        node.until(|stats| stats.disks[0].state == DiskState::Full && stats.unflushed_bytes > 0).await;
        node.worker.shutdown().await.unwrap();
        let node = Node::simulated(settings, &[&disk]).await;
        assert!(node.client(APP).await.read(0).await.unwrap() == pushed);
        assert_eq!(node.worker.stats().disks[0].state, DiskState::Full);
    }
}
