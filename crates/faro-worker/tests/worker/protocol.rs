//! The contracts of push and fetch, and what bad frames do, on real sockets and directories.

use std::os::unix::fs::PermissionsExt;

use faro_format::AppId;
use faro_format::codec::MAX_PAYLOAD;
use faro_net::frame;
use faro_net::message::{Fetch, Hello, Locate, RefusalCode, Request};
use tokio::io::AsyncReadExt;

use crate::support::*;

#[tokio::test]
async fn a_fetch_takes_only_its_partitions_and_maps_from_memory_and_from_disk() {
    for on_disk in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let mut node = Node::real(settings(), dir.path()).await;
        let mut expected = node.client(APP).await.fill(0, 0..50, 100, 90).await.unwrap();
        if on_disk {
            node.worker.shutdown().await.unwrap();
            node = Node::real(settings(), dir.path()).await;
        }
        expected.retain(|(partition, map), _| (10..13).contains(partition) && (7..31).contains(map));
        let mut client = node.client(APP).await;
        assert_eq!(client.salvage(fetch(0, 10..13, 7..31, MIB)).await.unwrap(), (expected, true));
        assert_eq!(node.worker.stats().fetched_from_disk > 0, on_disk);
    }
}

#[tokio::test]
async fn the_longest_block_comes_back_under_any_limit() {
    for settings in [settings(), eager()] {
        let dir = tempfile::tempdir().unwrap();
        let node = Node::real(settings.clone(), dir.path()).await;
        let mut client = node.client(APP).await;
        let pushed = client.fill(0, 0..3, 1, MAX_PAYLOAD).await.unwrap();
        if settings.flush_after.is_zero() {
            node.flushed().await;
        }
        for limit in [0, 1000, 3 * MIB, u32::MAX as usize] {
            assert!(client.salvage(fetch(0, ALL, ALL, limit)).await.unwrap() == (pushed.clone(), true));
        }
    }
}

#[tokio::test]
async fn a_range_of_partitions_is_one_read_and_a_directory_is_read_once() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(settings(), dir.path()).await;
    node.client(APP).await.fill(0, 0..20, 100, 90).await.unwrap();
    node.worker.shutdown().await.unwrap();
    let node = Node::real(settings(), dir.path()).await;
    let mut client = node.client(APP).await;
    for (partitions, maps, reads) in [(10..60, ALL, 1), (5..6, 2..4, 3), (5..6, 4..9, 4)] {
        client.salvage(fetch(0, partitions, maps, MIB)).await.unwrap();
        assert_eq!(node.worker.stats().disk_reads, reads);
    }
}

#[tokio::test]
async fn files_are_private_and_add_about_two_bytes_to_a_run() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("data");
    let node = Node::real(settings(), &dir).await;
    node.client(APP).await.fill(0, 0..100, 100, 90).await.unwrap();
    let pushed = node.worker.stats().pushed_bytes;
    node.worker.shutdown().await.unwrap();
    let files: Vec<_> = dir.read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap()).collect();
    assert!(files.iter().chain([&dir.metadata().unwrap()]).all(|file| file.permissions().mode() & 0o077 == 0));
    assert!((pushed..pushed + 22_000).contains(&files.iter().map(|file| file.len()).sum()));
}

#[tokio::test]
async fn an_application_reaches_only_its_own_data() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(settings(), dir.path()).await;
    let (mut owner, mut other) = (node.client(APP).await, node.client(AppId(APP.0 + 1)).await);
    let pushed = owner.fill(0, 0..2, 2, 10).await.unwrap();
    assert!(other.read(0).await.unwrap().is_empty());
    other.renew(9, &[], true).await;
    assert_eq!(owner.read(0).await.unwrap(), pushed);
}

#[tokio::test]
async fn a_bad_request_is_refused_and_stores_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(settings(), dir.path()).await;
    let mut client = node.client(APP).await;
    let good = block(APP, 0, 0, 0, 100, &mut fastrand::Rng::with_seed(0));
    let mut flipped = good.clone();
    flipped[50] ^= 1;
    for batch in [[&good[..], &flipped].concat(), good[..99].to_vec(), vec![0xff; 200]] {
        assert_eq!(refusal(client.push(0, 0, &batch).await), RefusalCode::Damaged);
    }
    assert_eq!(refusal(client.push(1, 0, &good).await), RefusalCode::Damaged);
    assert_eq!(refusal(client.session.call(&Request::Locate(Locate::default()), &[]).await), RefusalCode::Denied);
    assert_eq!(
        refusal(client.salvage(Fetch { cursor: vec![1], ..fetch(0, ALL, ALL, MIB) }).await),
        RefusalCode::Denied
    );
    client.boot ^= 1;
    assert_eq!(refusal(client.push(0, 0, &good).await), RefusalCode::Unavailable);
    assert!(client.read(0).await.unwrap().is_empty());
    assert_eq!(node.worker.stats().memory_used, 0);
}

#[tokio::test]
async fn any_offset_in_a_cursor_leads_to_the_end() {
    for settings in [settings(), eager()] {
        let dir = tempfile::tempdir().unwrap();
        let node = Node::real(settings.clone(), dir.path()).await;
        let mut client = node.client(APP).await;
        let pushed = client.fill(0, 0..3, 3, 20).await.unwrap();
        if settings.flush_after.is_zero() {
            node.flushed().await;
        }
        let mut begun = fetch(0, ALL, ALL, 60);
        client.chunk(&mut begun).await.unwrap();
        for offset in (0..300).chain([u32::MAX]) {
            let mut fetch = begun.clone();
            fetch.cursor[16..20].copy_from_slice(&offset.to_le_bytes());
            let (read, _) = client.salvage(fetch).await.unwrap();
            assert!(read.iter().all(|(pair, blocks)| pushed[pair] == *blocks));
        }
    }
}

#[tokio::test]
async fn a_bad_frame_closes_its_connection_and_harms_nothing_else() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(settings(), dir.path()).await;
    let mut client = node.client(APP).await;
    let pushed = client.fill(0, 0..2, 2, 10).await.unwrap();
    let hello = frame::head(&Request::Hello(Hello::new(APP)), 0);
    let changed = |at: usize, to: u8| [&hello[..at], &[to], &hello[at + 1..]].concat();
    for (bytes, cause) in [
        (b"GET / HTTP/1.1\r\n".to_vec(), "not Faro's protocol"),
        (changed(3, 9)[..16].to_vec(), "version 9"),
        (changed(7, 0x7f)[..16].to_vec(), "over the limit"),
        (changed(20, 0xee), "checksum"),
        ([&hello[..], &frame::head(&client.header(0, 0), 5 * MIB)[..16]].concat(), "over the limit"),
        (frame::head(&client.header(0, 0), 0), "naming its application"),
    ] {
        let mut answer = Vec::new();
        node.raw(&bytes).await.read_to_end(&mut answer).await.unwrap();
        assert!(String::from_utf8_lossy(&answer).contains(cause), "{cause}");
        assert_eq!(client.read(0).await.unwrap(), pushed);
    }
}

#[tokio::test]
async fn a_fetch_that_is_meant_for_another_worker_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(settings(), dir.path()).await;
    let (mut client, id) = (node.client(APP).await, node.worker.id().0);
    let pushed = client.fill(0, 0..2, 2, 10).await.unwrap();
    let meant_for = |worker| Fetch { worker, ..fetch(0, ALL, ALL, MIB) };
    let error = client.salvage(meant_for(id ^ 1)).await.unwrap_err();
    assert_eq!(error.refusal(), Some(RefusalCode::Unavailable));
    assert!(error.to_string().contains("another worker now listens at this address"), "{error}");
    for worker in [id, 0] {
        assert_eq!(client.salvage(meant_for(worker)).await.unwrap(), (pushed.clone(), true));
    }
}
