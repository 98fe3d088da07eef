//! Overload delays pushes, keeps to the budget, and is fair.

use std::time::Duration;

use faro_format::AppId;
use faro_net::message::{Hello, RefusalCode, Request};
use faro_net::{Stream, frame};
use faro_worker::{MemoryDisk, Settings};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::support::*;

/// Connections that each announce a full batch, and send only a little of it.
async fn stall(node: &Node, count: usize) -> Vec<Box<dyn Stream>> {
    let push = frame::head(&node.client(APP).await.header(0, 0), 4 * MIB);
    let bytes = [frame::head(&Request::Hello(Hello::new(APP)), 0), push, vec![0; 100]].concat();
    let mut streams = Vec::new();
    for _ in 0..count {
        streams.push(node.raw(&bytes).await);
    }
    node.until(|stats| stats.waiting_pushes > 0).await;
    streams
}

#[tokio::test]
async fn ten_times_the_budget_is_delayed_and_none_of_it_refused() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(Settings { memory: 24 << 20, ..settings() }, dir.path()).await;
    let mut pushes = JoinSet::new();
    for map in 0..240 {
        let mut client = node.client(APP).await;
        pushes.spawn(async move { client.fill(0, map..map + 1, 16, 64 << 10).await.unwrap() });
    }
    let mut pushed = Contents::new();
    while let Some(contents) = pushes.join_next().await {
        pushed.extend(contents.unwrap());
        assert!(node.worker.stats().memory_used <= 24 << 20);
    }
    assert!(node.worker.stats().delayed_pushes > 0);
    assert!(node.client(APP).await.read(0).await.unwrap() == pushed);
}

#[tokio::test]
async fn memory_returns_after_clients_die_in_the_middle_of_pushes() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(settings(), dir.path()).await;
    for _ in 0..5 {
        let stalled = stall(&node, 30).await;
        assert!(node.worker.stats().memory_used >= 8 << 20);
        drop(stalled);
        node.until(|stats| stats.memory_used == 0 && stats.waiting_pushes == 0).await;
    }
    node.client(APP).await.fill(0, 0..20, 3, MIB).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_client_that_freezes_in_the_middle_of_a_push_loses_its_memory() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let _frozen = stall(&node, 6).await;
    node.until(|stats| stats.memory_used == 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_client_that_trickles_a_push_or_a_fetch_loses_its_memory_after_five_minutes() {
    let node = Node::simulated(eager(), &[&MemoryDisk::new("a")]).await;
    let mut client = node.client(APP).await;
    client.fill(0, 0..1, 1, MIB).await.unwrap();
    node.flushed().await;
    let hello = frame::head(&Request::Hello(Hello::new(APP)), 0);
    let [mut pusher, mut fetcher] = [node.raw(&hello).await, node.raw(&hello).await];
    pusher.write_all(&frame::head(&client.header(0, 1), MIB)).await.unwrap();
    fetcher.write_all(&frame::head(&Request::Fetch(fetch(0, ALL, ALL, MIB)), 0)).await.unwrap();
    for (seconds, held_mib) in [(290, 2), (20, 0)] {
        for _ in 0..seconds / 5 {
            sleep(Duration::from_secs(5)).await;
            pusher.write_all(&[0]).await.ok();
            fetcher.read_exact(&mut [0]).await.unwrap();
        }
        assert_eq!(node.worker.stats().memory_used >> 20, held_mib);
    }
}

#[tokio::test(start_paused = true)]
async fn an_application_that_floods_the_worker_delays_neither_another_nor_fetches() {
    let node = Node::simulated(eager(), &[&MemoryDisk::new("a")]).await;
    let mut flooder = node.client(APP).await;
    let earlier = flooder.fill(1, 0..10, 100, 90).await.unwrap();
    node.flushed().await;
    let _flood = stall(&node, 100).await;
    let began = Instant::now();
    node.client(AppId(0xb)).await.fill(0, 0..20, 1, MIB).await.unwrap();
    assert_eq!(flooder.read(1).await.unwrap(), earlier);
    assert!(began.elapsed() < Duration::from_secs(1) && node.worker.stats().waiting_pushes > 50);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_push_is_refused_when_its_shuffle_is_released() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let _flood = stall(&node, 10).await;
    let (mut waiter, mut master) = (node.client(APP).await, node.client(APP).await);
    let (waiting, began) = (node.worker.stats().waiting_pushes, Instant::now());
    let release = async {
        node.until(|stats| stats.waiting_pushes > waiting).await;
        master.renew(2, &[0], false).await;
    };
    assert_eq!(refusal(tokio::join!(waiter.fill(1, 0..1, 1, MIB), release).0), RefusalCode::Released);
    assert!(began.elapsed() < Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn the_index_of_small_blocks_is_charged() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    node.client(APP).await.fill(0, 0..2, 50_000, 1).await.unwrap();
    let stats = node.worker.stats();
    assert!(stats.memory_used >= stats.pushed_bytes + 100_000 * 12);
}

#[tokio::test(start_paused = true)]
async fn a_full_index_refuses_pushes_until_a_release() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let mut client = node.client(APP).await;
    let error = client.fill(0, 0..100, 100_000, 1).await.err().unwrap();
    assert!(error.refusal() == Some(RefusalCode::Unavailable) && error.to_string().contains("--memory"));
    client.renew(1, &[], false).await;
    client.fill(1, 0..1, 1, 1).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn read_data_makes_way_for_new_data_long_before_memory_is_short() {
    let node = Node::simulated(Settings { memory: 64 << 20, ..settings() }, &[&MemoryDisk::new("a")]).await;
    let mut client = node.client(APP).await;
    client.fill(0, 0..4, 1, MIB).await.unwrap();
    client.read(0).await.unwrap();
    sleep(Duration::from_secs(5)).await;
    assert_eq!(node.worker.stats().flushes, 0);
    client.fill(1, 0..8, 1, MIB).await.unwrap();
    sleep(Duration::from_secs(5)).await;
    assert_eq!(node.worker.stats().unflushed_bytes >> 20, 8);
}

#[tokio::test(start_paused = true)]
async fn under_pressure_read_data_is_flushed_first_and_then_the_largest() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(Settings { memory: 64 << 20, ..settings() }, &[&disk]).await;
    let mut client = node.client(APP).await;
    client.fill(0, 0..1, 1, 1000).await.unwrap();
    client.fill(1, 0..1, 1, 1000).await.unwrap();
    client.read(1).await.unwrap();
    sleep(Duration::from_secs(2)).await;
    client.fill(2, 0..11, 1, MIB).await.unwrap();
    for shuffle in 3..33 {
        client.fill(shuffle, 0..1, 1, MIB).await.unwrap();
    }
    node.until(|stats| stats.flushes >= 2).await;
    let shuffles: Vec<_> = disk.data_files().iter().map(|file| file.0.split('-').nth(1).unwrap().to_owned()).collect();
    assert_eq!(shuffles, ["1", "2"]);
}
