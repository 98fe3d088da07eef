//! What an application gets beside those that take all that they can. A disk that is stepped by hand is a slow one.

use std::time::Duration;

use faro_format::AppId;
use faro_net::Identity;
use faro_net::message::{Hello, RefusalCode};
use faro_worker::{Fault, MemoryDisk, Settings};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::cluster::Cluster;
use crate::support::*;

const BATCH: usize = 256 << 10;

/// With the clock paused, this returns once nothing else can run.
async fn settle() {
    sleep(Duration::from_millis(2)).await;
}

/// Pushes for ever, to each of so many `shuffles` in turn.
async fn flood(node: &Node, identity: &Identity, shuffles: u64, floods: &mut JoinSet<()>) {
    let mut client = node.connect(identity).await.unwrap();
    floods.spawn(async move {
        for shuffle in (0..shuffles).cycle() {
            client.fill(shuffle, 0..1, 1, BATCH).await.unwrap();
        }
    });
}

/// Lets `disk` write, a job at a time, until the worker holds 300 MiB.
async fn write_slowly(node: &Node, disk: &MemoryDisk) {
    while node.worker.stats().held_bytes < 300 << 20 {
        disk.step();
        settle().await;
    }
    assert!(node.worker.stats().waiting_pushes > 0, "the disk is the limit");
}

/// The part, in percent, that the lesser of two got.
fn lesser_part(held: impl Iterator<Item = u64>) -> u64 {
    let [most, least] = held.collect::<Vec<_>>()[..] else { panic!("two compete") };
    100 * least / (most + least)
}

#[tokio::test(start_paused = true)]
async fn neither_connections_nor_large_replicas_win_an_application_more_of_the_disk() {
    let (disk, mut floods) = (MemoryDisk::new("a"), JoinSet::new());
    let node = Node::simulated(settings(), &[&disk]).await;
    disk.set_fault(Some(Fault::Hang));
    for (app, connections, shuffles) in [(1, 30, 1), (2, 1, 20)] {
        for _ in 0..connections {
            flood(&node, &Hello::new(AppId(app)).into(), shuffles, &mut floods).await;
        }
    }
    write_slowly(&node, &disk).await;
    assert!(lesser_part(node.worker.monitor().status(&everything()).apps.iter().map(|app| app.held_bytes)) >= 45);
}

#[tokio::test(start_paused = true)]
async fn more_applications_win_a_tenant_no_more_of_the_disk() {
    // With one push at a time, a tenant is not always asking when memory comes free.
    for (connections, least_part) in [(10, 45), (1, 33)] {
        let (cluster, disk, mut floods) = (Cluster::new(None), MemoryDisk::new("a"), JoinSet::new());
        let node = Node::simulated(cluster.guard(settings()), &[&disk]).await;
        disk.set_fault(Some(Fault::Hang));
        for identity in
            ["a"; 10].map(|tenant| cluster.master(tenant)).iter().chain(&vec![cluster.master("b"); connections])
        {
            flood(&node, identity, 1, &mut floods).await;
        }
        write_slowly(&node, &disk).await;
        let part = lesser_part(node.worker.monitor().status(&everything()).tenants.iter().map(|it| it.held_bytes));
        assert!(part >= least_part, "{part}% over {connections} connections");
    }
}

#[tokio::test(start_paused = true)]
async fn a_small_application_waits_for_no_flush_when_floods_have_taken_all_the_memory_that_they_can() {
    for (flooders, tenant) in [(1, "a"), (20, "b")] {
        let (cluster, disk, mut floods) = (Cluster::new(None), MemoryDisk::new("a"), JoinSet::new());
        let node = Node::simulated(cluster.guard(Settings { memory: 128 << 20, ..settings() }), &[&disk]).await;
        disk.set_fault(Some(Fault::Hang));
        for _ in 0..flooders {
            flood(&node, &cluster.master("a"), 1, &mut floods).await;
        }
        node.until(|stats| stats.waiting_pushes == flooders).await;
        let mut small = node.connect(&cluster.master(tenant)).await.unwrap();
        let pushed = small.fill(0, 0..18, 1, BATCH).await.unwrap();
        assert!(small.read(0).await.unwrap() == pushed);
        let stats = node.worker.stats();
        assert_eq!((stats.delayed_pushes, stats.flushes), (flooders, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn one_read_overtakes_the_hundred_that_another_application_has_waiting() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(eager(), &[&disk]).await;
    for app in [APP, AppId(1)] {
        node.client(app).await.fill(0, 0..1, 1, 100).await.unwrap();
    }
    node.flushed().await;
    disk.set_fault(Some(Fault::Hang));
    let mut reads = Vec::new();
    for app in [APP; 100].into_iter().chain([AppId(1)]) {
        let mut client = node.client(app).await;
        reads.push(tokio::spawn(async move { client.read(0).await.unwrap() }));
        settle().await;
    }
    while !reads[100].is_finished() {
        assert!(disk.step());
        settle().await;
    }
    assert!(node.worker.stats().fetches <= 10);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_fills_the_index_leaves_room_for_small_applications_and_for_other_tenants() {
    let cluster = Cluster::new(None);
    let node = Node::simulated(cluster.guard(Settings { memory: 24 << 20, ..eager() }), &[&MemoryDisk::new("a")]).await;
    // Returns how many batches a new application of `tenant` gets in, up to `most`.
    let fill = async |tenant, most| {
        let mut client = node.connect(&cluster.master(tenant)).await.unwrap();
        for map in 0..most {
            if let Err(error) = client.fill(0, map..map + 1, 2000, 1).await {
                assert!(error.refusal() == Some(RefusalCode::Unavailable) && error.to_string().contains("index"));
                return map;
            }
            node.flushed().await;
        }
        most
    };
    assert!(fill("a", 1000).await < 1000);
    assert_eq!(fill("a", 5).await, 5);
    for _ in 0..10 {
        fill("a", 1000).await;
    }
    assert_eq!((fill("a", 1).await, fill("b", 5).await), (0, 5));
}
