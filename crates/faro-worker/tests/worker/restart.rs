//! What a worker serves after it stops, crashes, or finds its files damaged.

use std::sync::Arc;

use faro_format::checksum;
use faro_net::Address;
use faro_net::message::RefusalCode;
use faro_worker::segment::{HEADER_LEN, Header};
use faro_worker::{MemoryDisk, Settings, Worker};
use tokio::task::JoinSet;

use crate::support::*;

/// A disk with one file of three segments, each of four maps and four partitions.
async fn three_segments() -> (Arc<MemoryDisk>, String, Contents) {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(settings(), &[&disk]).await;
    let (mut client, mut pushed) = (node.client(APP).await, Contents::new());
    for first in [0, 4, 8] {
        pushed.extend(client.fill(0, first..first + 4, 4, 12).await.unwrap());
        node.flushed().await;
    }
    let [(name, _)] = &disk.data_files()[..] else { panic!("a replica has one file") };
    (disk.clone(), name.clone(), pushed)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_shutdown_under_load_keeps_exactly_what_it_acknowledged() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(settings(), dir.path()).await;
    let (id, boot, mut writers) = (node.worker.id(), node.worker.boot(), JoinSet::new());
    for first in (0..8).map(|writer| writer << 20) {
        let mut client = node.client(APP).await;
        writers.spawn(async move {
            let mut pushed = Contents::new();
            for map in first.. {
                let Ok(contents) = client.fill(0, map..map + 1, 4, 2000).await else { break };
                pushed.extend(contents);
            }
            pushed
        });
    }
    node.until(|stats| stats.pushes > 100).await;
    node.worker.shutdown().await.unwrap();
    let pushed: Contents = writers.join_all().await.into_iter().flatten().collect();
    let node = Node::real(settings(), dir.path()).await;
    assert!(node.worker.id() == id && node.worker.boot() != boot);
    assert!(node.client(APP).await.read(0).await.unwrap() == pushed);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_survives_a_power_cut_and_its_cursors_do_not() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(settings(), &[&disk]).await;
    let (id, mut client, mut begun) = (node.worker.id(), node.client(APP).await, fetch(0, ALL, ALL, 1));
    let pushed = client.fill(0, 0..3, 3, 100).await.unwrap();
    client.chunk(&mut begun).await.unwrap();
    node.worker.shutdown().await.unwrap();
    disk.crash(|_| 0);
    let node = Node::simulated(settings(), &[&disk]).await;
    let mut client = node.client(APP).await;
    assert_eq!((node.worker.id(), client.read(0).await.unwrap()), (id, pushed));
    assert_eq!(refusal(client.chunk(&mut begun).await), RefusalCode::Unavailable);
}

#[tokio::test(start_paused = true)]
async fn a_torn_tail_costs_only_its_extents_and_is_never_appended_to() {
    let (disk, name, mut pushed) = three_segments().await;
    disk.crash(|unsynced| unsynced - 5);
    let torn = disk.data_files()[0].clone();
    let node = Node::simulated(eager(), &[&disk]).await;
    let mut client = node.client(APP).await;
    pushed.retain(|&(partition, map), _| partition < 3 || map < 8);
    pushed.extend(client.fill(0, 20..21, 4, 12).await.unwrap());
    node.flushed().await;
    assert_eq!(client.read(0).await.unwrap(), pushed);
    assert!(torn.0 == name && disk.data_files().contains(&torn));
}

#[tokio::test(start_paused = true)]
async fn a_flipped_byte_anywhere_costs_at_most_its_segment() {
    let (disk, name, pushed) = three_segments().await;
    let len = disk.data_files()[0].1;
    let header = disk.edit(&name, |bytes| Header::parse(bytes).unwrap()).unwrap();
    assert_eq!(header.end() as usize * 3, len);
    for at in 0..len {
        assert!(disk.flip(at as u64));
        let node = Node::simulated(settings(), &[&disk]).await;
        let mut client = node.client(APP).await;
        let within = (at % (len / 3)) as u64;
        let most_lost = match within {
            _ if within < header.directories_at() => 16,
            _ if within < header.blocks_at() => 4,
            _ => 1,
        };
        for (maps, wanted, limit) in [(ALL, 48, MIB), (ALL, 48, 50), (1..11, 40, MIB)] {
            let (read, clean) = client.salvage(fetch(0, ALL, maps, limit)).await.unwrap();
            assert!(clean && read.iter().all(|(pair, blocks)| pushed[pair] == *blocks));
            assert!(read.len() >= wanted - most_lost, "byte {at}: {} of {wanted} under {limit}", read.len());
            assert!(read.len() < wanted || wanted < 48 || most_lost == 4, "byte {at} is not damaged");
        }
        disk.flip(at as u64);
    }
}

#[tokio::test]
async fn a_file_cut_or_deleted_under_a_running_worker_gives_what_is_left() {
    let dir = tempfile::tempdir().unwrap();
    let node = Node::real(eager(), dir.path()).await;
    let mut client = node.client(APP).await;
    let mut pushed = client.fill(0, 0..1, 10, 1000).await.unwrap();
    node.flushed().await;
    let mut paths = dir.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let path = paths.find(|path| path.extension().unwrap() == "data").unwrap();
    let file = std::fs::File::options().write(true).open(&path).unwrap();
    file.set_len(file.metadata().unwrap().len() - 1500).unwrap();
    pushed.retain(|pair, _| pair.0 < 8);
    assert_eq!(client.read(0).await.unwrap(), pushed);
    std::fs::remove_file(path).unwrap();
    assert!(client.read(0).await.unwrap().is_empty());
    assert_eq!(node.worker.stats().damaged_segments, 1);

    let later = client.fill(0, 1..2, 10, 1000).await.unwrap();
    node.flushed().await;
    assert_eq!(client.read(0).await.unwrap(), later);
}

#[tokio::test]
async fn beyond_loopback_needs_the_operators_word() {
    let settings = Settings { listen: Address::new("0.0.0.0", 0), ..settings() };
    let start = |settings| Worker::start(settings, pipes(), vec![MemoryDisk::new("a")]);
    assert!(start(settings.clone()).await.err().unwrap().to_string().contains("--insecure"));
    assert!(start(Settings { insecure: true, ..settings }).await.is_ok());
}

#[tokio::test]
async fn another_format_version_is_refused_by_name() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(settings(), &[&disk]).await;
    node.client(APP).await.fill(0, 0..1, 1, 1).await.unwrap();
    node.worker.shutdown().await.unwrap();
    let name = &disk.data_files()[0].0;
    disk.edit(name, |bytes| {
        bytes[4] = 7;
        let sum = checksum(&bytes[..HEADER_LEN - 4]);
        bytes[HEADER_LEN - 4..HEADER_LEN].copy_from_slice(&sum.to_le_bytes());
    });
    let error = Worker::start(settings(), pipes(), vec![disk.clone()]).await.err().unwrap().to_string();
    assert!(error.contains(name) && error.contains("format version 7"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_corrupt_block_costs_the_rest_of_its_run_only_if_no_intact_block_follows() {
    let rng = &mut fastrand::Rng::with_seed(0);
    let blocks: Vec<_> = (0..8).map(|_| block(APP, 0, 0, 0, 100, rng)).collect();
    let (checksum, length, payload) = (0, 4, 50);
    for (flips, kept) in [
        (&[(0, payload), (2, checksum), (7, payload)][..], &[1, 3, 4, 5, 6][..]),
        (&[(2, length)], &[0, 1]),
        (&[(2, payload), (3, payload)], &[0, 1]),
    ] {
        let disk = MemoryDisk::new("a");
        let node = Node::simulated(settings(), &[&disk]).await;
        let mut client = node.client(APP).await;
        client.push(0, 0, &blocks.concat()).await.unwrap();
        let mut expected = client.fill(0, 1..2, 1, 100).await.unwrap();
        expected.insert((0, 0), kept.iter().map(|&index: &usize| blocks[index].clone()).collect());
        node.flushed().await;
        let damage = |bytes: &mut Vec<u8>| {
            let first = Header::parse(bytes).unwrap().blocks_at() as usize;
            flips.iter().for_each(|(index, at)| bytes[first + index * blocks[0].len() + at] ^= 1);
        };
        disk.edit(&disk.data_files()[0].0, damage).unwrap();
        assert_eq!(client.read(0).await.unwrap(), expected, "{flips:?}");
        assert_eq!(node.worker.stats().damaged_segments, 1);
        for limit in (1..400).step_by(13).filter(|_| kept.len() > 2) {
            assert_eq!(client.salvage(fetch(0, ALL, ALL, limit)).await.unwrap(), (expected.clone(), true), "{limit}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_that_cannot_be_read_at_the_start_costs_only_itself() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(settings(), &[&disk]).await;
    node.client(APP).await.fill(0, 0..2, 2, 100).await.unwrap();
    let kept = node.client(APP).await.fill(1, 0..2, 2, 100).await.unwrap();
    node.worker.shutdown().await.unwrap();
    assert!(disk.spoil(&disk.data_files()[0].0));
    let node = Node::simulated(eager(), &[&disk]).await;
    let mut client = node.client(APP).await;
    assert!(disk.hits() > 0 && client.read(0).await.unwrap().is_empty());
    assert_eq!(client.read(1).await.unwrap(), kept);
    client.renew(2, &[1], false).await;
    node.until(|_| disk.data_files().len() == 1).await;
}
