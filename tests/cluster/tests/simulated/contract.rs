//! What the library promises a caller when nothing fails: its limits, its reports, and cancellation.

use std::time::Duration;

use faro_cluster_tests::{App, Kind, Node, Plan, Shuffle, simulate};
use faro_shuffle::ErrorKind::{Misuse, Setting};
use faro_shuffle::page::{self, CONTINUES, MAX_PIECE};
use faro_shuffle::{
    AppInfo, AttemptId, Input, Layout, MAX_PARTITIONS, MapIndex, MapOutput, MasterOptions, PartitionId, ShuffleHandle,
    ShuffleKey, ShuffleSpec,
};
use tokio::time::{sleep, timeout};

use crate::assert_fails;

/// Cancels `step` each time that it has to wait, and calls it again. Fails if it never had to.
async fn in_fits<T>(mut step: impl AsyncFnMut() -> T) -> T {
    for cancelled in 0.. {
        if let Ok(result) = timeout(Duration::from_millis(1), step()).await {
            assert!(cancelled > 0, "it was never cancelled");
            return result;
        }
        sleep(Duration::from_millis(2)).await;
    }
    unreachable!()
}

async fn write(app: &App, shuffle: &Shuffle, attempt: u64, records: &[(u32, &[u8])]) -> MapOutput {
    let mut writer = app.executor.writer(&shuffle.handle, MapIndex(0), AttemptId(attempt)).unwrap();
    for (partition, record) in records {
        writer.write(PartitionId(*partition), record).await.unwrap();
    }
    writer.finish().await.unwrap()
}

/// The entries that attempt 0 of map 0 wrote to partition 0.
async fn entries(app: &App, shuffle: &Shuffle) -> Vec<Vec<u8>> {
    let input = Input { map: MapIndex(0), attempt: AttemptId(0), partition: PartitionId(0) };
    let (mut reader, mut entries) = (app.executor.reader(&shuffle.handle, vec![input]).unwrap(), Vec::new());
    while let Some(len) = reader.next_len().await.unwrap() {
        let mut page = vec![0xa5; len];
        assert_eq!(reader.fill(&mut page[..len - 1]), Ok(0), "a shorter page takes nothing and skips nothing");
        let filled = reader.fill(&mut page).unwrap();
        entries.extend(page::entries(&page[..filled]).map(|entry| entry.bytes.to_vec()));
    }
    assert_eq!(reader.next_len().await, Ok(None));
    entries
}

#[test]
fn every_wait_can_be_cancelled_and_repeated_without_losing_or_repeating_anything() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let spec = app.spec(1, 5);
        let shuffle = in_fits(async || app.register(spec).await).await.unwrap().unwrap();
        let mut attempt = shuffle.attempt(&app.executor, 0);
        attempt.pages(1000, 4000).into_iter().for_each(|page| attempt.writer.submit(page).unwrap());
        in_fits(async || attempt.writer.make_room().await).await.unwrap();

        // A page that arrives in the middle of a cancelled flush goes after it.
        attempt.pages(1000, 4000).into_iter().for_each(|page| attempt.writer.submit(page).unwrap());
        assert!(timeout(Duration::from_millis(1), attempt.writer.spill()).await.is_err());
        attempt.pages(10, 100).into_iter().for_each(|page| attempt.writer.submit(page).unwrap());
        attempt.writer.grant(1000);
        assert_eq!(in_fits(async || attempt.writer.spill().await).await, Ok(1000));

        for _ in 0..1000 {
            let (partition, record) = attempt.record(4000);
            while timeout(Duration::from_millis(1), attempt.writer.write(partition, &record)).await.is_err() {}
        }
        let output = in_fits(async || attempt.writer.finish().await).await.unwrap();
        let finished = attempt.finish().await.unwrap();
        assert_eq!((&finished.output.weights, finished.output.bytes), (&output.weights, output.bytes));
        assert_eq!(cluster.workers().map(|worker| cluster.stats(worker).pushed_bytes).sum::<u64>(), 2 * output.bytes);
        shuffle.commit(finished);

        let mut reading = shuffle.reading(&app.executor, .., ..);
        assert_eq!(in_fits(async || reading.finish().await).await, Ok(3010));
        in_fits(async || app.driver.stop().await).await;
        cluster.assert_empty_within(crate::SECOND).await;
    });
}

#[test]
fn cancelling_a_write_inside_a_long_record_fails_the_writer() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let mut writer = app.shuffle(1, 1).await.attempt(&app.executor, 0).writer;
        let record = noise(4 * MAX_PIECE);
        assert!(timeout(Duration::from_millis(1), writer.write(PartitionId(0), &record)).await.is_err());
        assert_fails(writer.write(PartitionId(0), &record).await, Misuse, &["unfinished"]);
        assert_fails(writer.finish().await, Misuse, &["unfinished"]);
    });
}

#[test]
fn starting_the_master_again_changes_nothing_and_a_port_in_use_is_named() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[("master.port", "7077")]).await;
        let shuffle = app.shuffle(1, 1).await;
        let options = MasterOptions { bind_host: "app".into(), advertise_host: "app".into(), app: AppInfo::default() };
        app.driver.start_master(options.clone()).await.unwrap();
        assert_fails(app.executor.start_master(options).await, Setting, &["app:7077", "faro.master.port"]);
        assert_fails(app.executor.register_shuffle(app.spec(1, 1)).await, Misuse, &["not started"]);
        assert_eq!(shuffle.write(&app.executor, 1, 100).await, Ok(()));
    });
}

#[test]
fn records_of_every_awkward_length_come_back_as_they_were_under_every_layout() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let lengths = [0, 1, 7, 8, 0, MAX_PIECE - 1, MAX_PIECE, 9, MAX_PIECE + 1, 2 * MAX_PIECE, 2 * MAX_PIECE + 3, 0];
        let records = lengths.map(noise);
        for layout in [Layout::Records, Layout::Rows { fields: 0 }, Layout::Rows { fields: 2 }, Layout::Stream] {
            let shuffle = app.register(ShuffleSpec { layout, ..app.spec(1, 1) }).await.unwrap().unwrap();
            let output = write(&app, &shuffle, 0, &records.each_ref().map(|record| (0, &record[..]))).await;
            assert_eq!(output.records, lengths.len() as u64);
            let read = entries(&app, &shuffle).await;
            assert!(if layout == Layout::Stream { read.concat() == records.concat() } else { read == records });
        }
    });
}

#[test]
fn no_maps_no_partitions_no_records_and_records_of_no_bytes_are_ordinary() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        for (maps, partitions) in [(0, 5), (0, 0), (3, 0), (3, 5)] {
            let shuffle = app.shuffle(maps, partitions).await;
            shuffle.write(&app.executor, 0, 0).await.unwrap();
            assert_eq!(shuffle.read(&app.executor).await, Ok(0));
        }
        assert!(cluster.wire.sent(Kind::Push).is_empty() && cluster.wire.sent(Kind::Fetch).is_empty());

        let spec = ShuffleSpec { layout: Layout::Rows { fields: 0 }, ..app.spec(1, 2) };
        let shuffle = app.register(spec).await.unwrap().unwrap();
        let output = write(&app, &shuffle, 0, &[(0, &[][..]); 3]).await;
        assert!(matches!(output.weights[..], [(1..), 0]), "{output:?}");
        assert_eq!(entries(&app, &shuffle).await, [[0; 0]; 3]);
    });
}

#[test]
fn ids_are_full_width_and_those_that_differ_only_in_high_bits_stay_apart() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let spec = ShuffleSpec { id: ShuffleKey(u64::MAX), ..app.spec(u32::MAX, 3) };
        let shuffle = app.register(spec).await.unwrap().unwrap();
        let maps = [0, 1 << 31, u32::MAX - 1];
        for (map, attempt) in [(maps[0], 7), (maps[1], 7 | 1 << 32), (maps[2], u64::MAX), (maps[0], 7 | 1 << 63)] {
            app.number_attempts_from(attempt);
            let mut attempt = shuffle.attempt(&app.executor, map);
            attempt.add(20, 100).await.unwrap();
            shuffle.commit(attempt.finish().await.unwrap());
        }
        for worker in cluster.workers() {
            assert_eq!(shuffle.read(&app.executor).await, Ok(60));
            assert_eq!(shuffle.reading(&app.executor, .., maps[worker]..=maps[worker]).finish().await, Ok(20));
            cluster.stop(worker).await.unwrap();
            cluster.start(worker).await;
        }
    });
}

#[test]
fn a_million_partitions_make_a_small_handle_and_need_no_call_to_the_master() {
    simulate(Plan::workers(5), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(2, 1_000_000).await;
        assert!(shuffle.handle.to_bytes().len() < 1000);
        shuffle.write(&app.executor, 500, 40).await.unwrap();
        assert_eq!(shuffle.read(&app.executor).await, Ok(1000));
        assert_eq!(cluster.wire.requests_to(Node::Driver), 1, "the greeting that proves it reachable");
    });
}

#[test]
fn spills_at_any_moment_keep_every_record_in_order_and_return_the_whole_grant() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 10_000).await;
        let (mut attempt, mut rng) = (shuffle.attempt(&app.executor, 0), fastrand::Rng::with_seed(1));
        let (mut granted, mut records) = (0, 0);
        for round in 0..40 {
            let (count, len) = [(1, MAX_PIECE * 3 / 2), (3000, 40), (20, 30_000), (0, 0), (1, 32)][round % 5];
            for page in attempt.pages(count, len) {
                let grant = if rng.bool() { attempt.writer.memory_wanted() } else { 0 };
                attempt.writer.grant(grant);
                granted += grant;
                attempt.writer.make_room().await.unwrap();
                attempt.writer.submit(page).unwrap();
                if rng.u8(..5) == 0 {
                    assert_eq!(attempt.writer.spill().await, Ok(std::mem::take(&mut granted)));
                }
            }
            records += count;
        }
        shuffle.commit(attempt.finish().await.unwrap());
        assert_eq!(shuffle.read(&app.executor).await, Ok(records));
    });
}

#[test]
fn the_digest_ignores_order_and_notices_partitions_bytes_and_repeats() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.register(ShuffleSpec { digest: true, ..app.spec(1, 2) }).await.unwrap().unwrap();
        let long = noise(MAX_PIECE + 100);
        let changed_first_piece = [&[!long[0]], &long[1..]].concat();
        let (a, b, long) = (&b"a"[..], &b"b"[..], &long[..]);
        let variants: [&[(u32, &[u8])]; 9] = [
            &[(0, a), (1, b), (0, long)],
            &[(0, long), (1, b), (0, a)],
            &[(1, a), (0, b), (0, long)],
            &[(0, a), (1, b), (1, long)],
            &[(0, a), (1, a), (0, long)],
            &[(0, a), (1, b), (0, &changed_first_piece)],
            &[(0, a), (0, a), (0, a), (1, b), (0, long)],
            &[(0, a), (1, b), (0, long), (0, &[])],
            &[],
        ];
        let mut digests = Vec::new();
        for (attempt, records) in (0..).zip(variants) {
            digests.push(write(&app, &shuffle, attempt, records).await.digest);
        }
        assert_eq!(digests[0], digests[1]);
        assert_eq!(digests.iter().collect::<std::collections::BTreeSet<_>>().len(), variants.len() - 1);
        assert_eq!(write(&app, &app.shuffle(1, 2).await, 9, variants[0]).await.digest, 0, "nobody asked for it");
    });
}

#[test]
fn a_bad_page_fails_the_writer_for_good_and_names_what_is_wrong() {
    let entry = |len: u32, partition| {
        [&page::entry_header(len, partition)[..], &vec![0; ((len & !CONTINUES) as usize).next_multiple_of(8)]].concat()
    };
    simulate(Plan::workers(2), async move |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 4).await;
        for (page, cause) in [
            (entry(8, 4), "partition 4, but there are 4"),
            (entry(8, u32::MAX), "partition -1"),
            (entry(16, 0)[..20].to_vec(), "ends inside an entry"),
            ([entry(8, 0), vec![0; 3]].concat(), "ends inside an entry"),
            (entry(MAX_PIECE as u32 + 1, 0), "at most 2097152 bytes"),
            ([entry(8 | CONTINUES, 0), entry(8, 1)].concat(), "one partition"),
            (vec![0; 8 << 20], "over 4194304 bytes"),
            (entry(8 | CONTINUES, 0), "unfinished"),
        ] {
            let mut writer = shuffle.attempt(&app.executor, 0).writer;
            assert_eq!(writer.submit(page).is_ok(), cause == "unfinished");
            assert_fails(writer.finish().await, Misuse, &["shuffle 0", cause]);
            assert_fails(writer.submit(entry(8, 0)), Misuse, &[cause]);
        }
        assert!(cluster.wire.sent(Kind::Push).is_empty());

        let mut writer = shuffle.attempt(&app.executor, 0).writer;
        writer.finish().await.unwrap();
        assert_fails(writer.submit(entry(8, 0)), Misuse, &["after the end"]);
        let mut writer = shuffle.attempt(&app.executor, 0).writer;
        writer.finish().await.unwrap();
        assert_fails(writer.write(PartitionId(0), b"late").await, Misuse, &["after the end"]);
    });
}

#[test]
fn a_shuffle_over_the_limit_or_under_an_id_in_use_is_refused() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        assert_fails(app.register(app.spec(1, MAX_PARTITIONS + 1)).await, Misuse, &["over the limit"]);
        let shuffle = app.shuffle(1, MAX_PARTITIONS).await;
        assert_fails(app.register(shuffle.spec).await, Misuse, &["shuffle 1", "already registered"]);
    });
}

#[test]
fn a_handle_of_another_version_is_refused_by_name_and_a_damaged_one_causes_no_panic() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let bytes = app.shuffle(1, 4).await.handle.to_bytes();
        assert_eq!(ShuffleHandle::from_bytes(&bytes).unwrap().to_bytes(), bytes);
        let newer = [&[bytes[0] + 1], &bytes[1..]].concat();
        assert_fails(ShuffleHandle::from_bytes(&newer), Setting, &["version 3", "version 2"]);
        for len in 0..bytes.len() {
            assert_fails(ShuffleHandle::from_bytes(&bytes[..len]), Misuse, &["not a shuffle's handle"]);
            let mut flipped = bytes.clone();
            flipped[len] ^= 0x55;
            if let Ok(handle) = ShuffleHandle::from_bytes(&flipped) {
                app.new_executor(1).writer(&handle, MapIndex(0), AttemptId(0)).ok();
            }
        }
    });
}

/// Bytes that do not compress.
fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}
