//! Random pushes, fetches, flushes and restarts, against a model.

use std::time::Duration;

use faro_worker::{MemoryDisk, Settings};
use tokio::time::sleep;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn every_read_equals_the_model() {
    let (mut from_memory, mut from_disk) = (0, 0);
    for seed in 0..40 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let disks = [MemoryDisk::new("a"), MemoryDisk::new("b")];
        let settings = Settings { flush_after: Duration::from_secs(2), lease: Duration::MAX, ..settings() };
        let mut node = Node::simulated(settings.clone(), &[&disks[0], &disks[1]]).await;
        let mut client = node.client(APP).await;
        let mut model = [Contents::new(), Contents::new()];
        let longest = [1, 100, 3000, 20_000][seed as usize % 4];
        for _ in 0..100 {
            let shuffle = rng.u64(0..2);
            let model = &mut model[shuffle as usize];
            match rng.u32(0..20) {
                0 => {
                    let stats = node.worker.stats();
                    from_memory += stats.fetched_from_memory;
                    from_disk += stats.fetched_from_disk;
                    node.worker.shutdown().await.unwrap();
                    node = Node::simulated(settings.clone(), &[&disks[1], &disks[0]]).await;
                    client = node.client(APP).await;
                }
                1..3 => sleep(Duration::from_secs(3)).await,
                3..14 => push(&mut client, shuffle, longest, model, rng).await,
                _ => {
                    let mut span = |end| if rng.bool() { ALL } else { rng.u64(0..end)..rng.u64(0..=end) };
                    let (partitions, maps) = (span(24), span(8));
                    let mut expected = model.clone();
                    expected.retain(|pair, _| partitions.contains(&pair.0.into()) && maps.contains(&pair.1.into()));
                    let mut fetch = fetch(shuffle, partitions, maps, [0, longest, 10 * longest, MIB][rng.usize(0..4)]);
                    let (mut read, mut more) = (Contents::new(), true);
                    while more {
                        let bytes;
                        (bytes, more) = client.chunk(&mut fetch).await.unwrap();
                        assert!(collect(APP, shuffle, &bytes, &mut read), "seed {seed}");
                        // The data moves to disk, and more arrives, in the middle of the read.
                        match rng.u32(0..100) {
                            0..3 => sleep(Duration::from_secs(3)).await,
                            3 => push(&mut client, shuffle, longest, model, rng).await,
                            _ => {}
                        }
                    }
                    assert!(read == expected, "seed {seed}");
                }
            }
        }
    }
    assert!(from_memory > 1 << 20 && from_disk > 1 << 20);
}

async fn push(client: &mut Client, shuffle: u64, longest: usize, model: &mut Contents, rng: &mut fastrand::Rng) {
    let (map, mut batch) = (rng.u32(0..8), Vec::new());
    for partition in 0..24 {
        for _ in 0..rng.u32(0..4).saturating_sub(1) {
            batch.extend(block(APP, shuffle, map, partition, rng.usize(0..=longest), rng));
        }
    }
    client.push(shuffle, map, &batch).await.unwrap();
    collect(APP, shuffle, &batch, model);
}
