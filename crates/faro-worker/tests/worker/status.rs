//! What a worker says of itself: to operators, to masters and to metrics.

use std::time::Duration;

use faro_format::AppId;
use faro_net::message::{AppInfo, Hello, Push, Renew, Renewed, Reply, Request};
use faro_net::status::StatusQuery;
use faro_net::{Identity, frame};
use faro_worker::{Cause, Fault, MemoryDisk, Settings};
use tokio::time::sleep;

use crate::support::*;

fn master(app: AppId, text: &str) -> Identity {
    Identity::from(Hello::new(app)).with_info(AppInfo { id: text.into(), name: text.into(), user: text.into() })
}

async fn renewed(master: &mut Client) -> Renewed {
    match master.session.call(&Request::Renew(Renew { reads_renewed: true, ..Renew::default() }), &[]).await.unwrap().0
    {
        Reply::Renewed(renewed) => renewed,
        other => panic!("{other:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn sizes_are_exact_whether_data_is_open_sealed_flushed_or_recovered() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(settings(), &[&disk]).await;
    let (mut client, mut sizes) = (node.connect(&master(APP, "app-1")).await.unwrap(), vec![0; 3]);
    for map in 0..3 {
        let rng = &mut fastrand::Rng::with_seed(0);
        let blocks: Vec<_> = (0..3).map(|to| block(APP, 5, map, 2 * to, 100 << to, rng)).collect();
        sizes.iter_mut().zip(&blocks).for_each(|(size, block)| *size += block.len() as u64);
        let push = Push { key: key(5), boot: client.boot, map, label: Some(77), raw_bytes: 1000, ..Push::default() };
        client.session.call(&Request::Push(push), &blocks.concat()).await.unwrap();
        match map {
            0 => node.flushed().await,
            1 => drop(client.read(5).await.unwrap()),
            _ => {}
        }
    }
    let held = sizes.iter().sum::<u64>();
    let status = client.status(StatusQuery { app: Some("app-1".into()), ..about(APP, Some(5)) }).await;
    let (app, shuffle) = (&status.apps[0], &status.apps[0].shuffles[0]);
    assert_eq!((&app.id, &*app.info.as_ref().unwrap().user), (&APP.to_string(), "app-1"));
    assert_eq!((app.held_bytes, app.pushed_bytes, app.fetched_bytes), (held, held, held / 3 * 2));
    assert_eq!((shuffle.label, shuffle.held_bytes, shuffle.fetched_bytes), (Some(77), held, held / 3 * 2));
    let mut replica = shuffle.replicas[0].clone();
    assert_eq!((replica.slot, replica.epoch, replica.bytes, replica.raw_bytes), (3, 1, held, 3000));
    assert_eq!((&replica.partitions[..], &replica.sizes), (&[0, 2, 4][..], &sizes));

    node.worker.shutdown().await.unwrap();
    let node = Node::simulated(settings(), &[&disk]).await;
    replica.raw_bytes = 0;
    assert_eq!(node.worker.monitor().status(&about(APP, Some(5))).apps[0].shuffles[0].replicas, [replica]);
}

#[tokio::test(start_paused = true)]
async fn totals_follow_any_order_of_pushes_flushes_and_releases() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a"), &MemoryDisk::new("b")]).await;
    let (rng, mut held) = (&mut fastrand::Rng::with_seed(1), [[Some(0); 40]; 3]);
    for _ in 0..400 {
        let (app, shuffle) = (rng.usize(..3), rng.usize(..40));
        let mut client = node.client(AppId(app as u128)).await;
        match (rng.u8(..8), &mut held[app][shuffle]) {
            (0, size) => {
                *size = None;
                let live: Vec<_> = (0..40).filter(|&shuffle| held[app][shuffle as usize].is_some()).collect();
                client.renew(40, &live, false).await;
            }
            (1, _) => sleep(Duration::from_secs(3)).await,
            (2, size) => assert_eq!(client.read(shuffle as u64).await.is_ok(), size.is_some()),
            (_, Some(size)) => {
                let pushed = client.fill(shuffle as u64, 0..1, 2, rng.usize(1..500)).await.unwrap();
                *size += pushed.values().flatten().map(|block| block.len() as u64).sum::<u64>();
            }
            (_, None) => client.renew(0, &[], false).await,
        }
        let (status, mut listed) = (client.status(everything()).await, 0);
        assert!(status.apps.is_sorted_by(|a, b| a.held_bytes >= b.held_bytes));
        for app in status.apps {
            let held = held[usize::from_str_radix(&app.id, 16).unwrap()];
            assert!(app.shuffles.iter().all(|it| held[it.stored_as as usize] == Some(it.held_bytes)));
            assert_eq!(app.shuffles.iter().map(|it| it.held_bytes).sum::<u64>(), app.held_bytes);
            listed += app.held_bytes;
        }
        assert_eq!([listed, node.worker.stats().held_bytes], [held.iter().flatten().flatten().sum(); 2]);
    }
    assert!(node.worker.stats().flushes > 10);
    sleep(Duration::from_secs(310)).await;
    let stats = node.worker.stats();
    assert_eq!([stats.applications, stats.held_bytes, stats.index_bytes, stats.memory_used], [0; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_status_is_far_inside_a_frame_with_long_names_and_many_shuffles_and_partitions() {
    let node = Node::simulated(Settings { memory: 256 << 20, ..settings() }, &[&MemoryDisk::new("a")]).await;
    for app in 1000..1250 {
        let mut client = node.connect(&master(AppId(app), &"é".repeat(1000))).await.unwrap();
        for shuffle in 0..40 {
            client.fill(shuffle, 0..1, 1, 1).await.unwrap();
        }
    }
    let (mut client, rng) = (node.client(APP).await, &mut fastrand::Rng::with_seed(0));
    for first in (0..1_000_000).step_by(100_000) {
        let block = |to| block(APP, 0, 0, to, if to == 654_321 { 9000 } else { 1 }, rng);
        client.push(0, 0, &(first..first + 100_000).flat_map(block).collect::<Vec<_>>()).await.unwrap();
    }
    for query in [everything(), StatusQuery { shuffle: Some(0), ..everything() }] {
        let status = client.status(query).await;
        assert_eq!((status.app_count, status.apps.len(), status.apps[1].shuffle_count), (251, 200, 40));
        assert!(frame::head(&Reply::Status(status.into()), 0).len() < frame::MAX_HEADER / 2);
    }
    let status = client.status(about(APP, Some(0))).await;
    let replica = &status.apps[0].shuffles[0].replicas[0];
    assert_eq!((replica.partition_count, replica.partitions.len()), (1_000_000, 8000));
    assert!(replica.partitions.contains(&654_321));
    assert!(replica.partitions.windows(2).all(|pair| (1..200).contains(&(pair[1] - pair[0]))));
}

#[tokio::test(start_paused = true)]
async fn a_renewal_tells_what_was_fetched_since_the_last_and_how_much_more_fits() {
    let node = Node::simulated(Settings { disk_cap: Some(64 << 20), ..settings() }, &[&MemoryDisk::new("a")]).await;
    let mut client = node.connect(&master(APP, "app-1")).await.unwrap();
    assert_eq!((client.load.free, client.load.busy, client.load.draining), (64 << 20, 0, false));
    for shuffle in 0..3 {
        client.fill(shuffle, 0..1, 1, MIB).await.unwrap();
    }
    client.read(2).await.unwrap();
    client.read(0).await.unwrap();
    assert_eq!(renewed(&mut client).await.fetched, [0, 2]);
    for _ in ["in memory", "on disk"] {
        let Renewed { load, fetched } = renewed(&mut client).await;
        assert_eq!((load.unwrap().free >> 20, fetched.len()), (60, 0));
        node.flushed().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_is_busy_while_pushes_wait_and_not_for_long_after() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(settings(), &[&disk]).await;
    let mut client = node.client(APP).await;
    disk.set_fault(Some(Fault::Hang));
    let relief = async {
        sleep(Duration::from_millis(3500)).await;
        assert!(node.client(APP).await.load.busy > 500);
        disk.set_fault(None);
    };
    tokio::join!(client.fill(0, 0..30, 1, MIB), relief).0.unwrap();
    let stats = node.worker.stats();
    assert_eq!(stats.push_latency.buckets().filter(|&(_, count)| count > 0).last(), Some((10.0, 1)));
    client.renew(1, &[], false).await;
    sleep(Duration::from_secs(20)).await;
    assert!(node.client(APP).await.load.busy < 10);
}

#[tokio::test(start_paused = true)]
async fn requests_refusals_and_connections_are_counted() {
    let node = Node::simulated(eager(), &[&MemoryDisk::new("a")]).await;
    let mut client = node.client(APP).await;
    client.fill(0, 0..3, 1, 100).await.unwrap();
    node.flushed().await;
    client.read(0).await.unwrap();
    node.client(APP).await.push(0, 0, &[0xff; 100]).await.unwrap_err();
    node.until(|stats| stats.connections == 1).await;
    let stats = node.worker.monitor().stats();
    assert_eq!(
        [stats.push_latency, stats.fetch_latency, stats.flush_latency].map(|it| it.count()),
        [3, 1, stats.flushes]
    );
    assert_eq!((stats.accepted_connections, stats.refusals[Cause::Damaged]), (2, 1));
}
