//! An engine that keeps the files, and fetches them itself.

use std::fs::{self, File};
use std::path::PathBuf;

use bytes::Bytes;
use faro_shuffle::{Checksum, Destination, Env, ErrorKind, LocalOutput, MapIndex, PageManager, PageReader, Piece};

use crate::support::{RESOURCES, Rig, attempt, drain, settings, spec};

async fn rig(maps: u32, partitions: u32) -> Rig {
    let make = |_| PageManager::new(settings(&[]), RESOURCES, Env::system()).with_engine_files().unwrap();
    Rig::with(spec(maps, partitions), make).await
}

async fn write(rig: &mut Rig, map: u32, count: usize, checksum: Option<Checksum>) -> (Bytes, LocalOutput) {
    let file = rig.dir.path().join(map.to_string());
    File::create(&file).unwrap();
    let destination = Destination { file: file.clone(), checksum };
    let mut writer = rig.manager.writer_into(&rig.handle, MapIndex(map), attempt(map), Some(destination)).unwrap();
    rig.add(&mut writer, map, count, 300).await;
    let local = writer.finish().await.unwrap().local.unwrap();
    (fs::read(file).unwrap().into(), local)
}

fn supplying(pieces: Vec<Piece>) -> impl FnMut(&mut PageReader) {
    let mut pieces = pieces.into_iter();
    move |reader| match pieces.next() {
        Some(piece) => reader.feed().unwrap().supply(piece),
        None => reader.feed().unwrap().close(),
    }
}

#[tokio::test]
async fn streams_may_be_cut_anywhere() {
    let mut rig = rig(2, 9).await;
    let streams = [write(&mut rig, 0, 300, None).await.0, write(&mut rig, 1, 12_000, None).await.0];
    for longest in [1, 40, 5000, 1 << 20] {
        let mut pieces = Vec::new();
        for (map, mut rest) in (0..).zip(streams.clone()) {
            while !rest.is_empty() {
                let longest = if rest.len() > 100_000 { longest.max(5000) } else { longest };
                let bytes = rest.split_to(rig.rng.usize(0..=longest).min(rest.len()));
                pieces.push(Piece {
                    attempt: attempt(map),
                    partitions: 0..9,
                    bytes,
                    last: rest.is_empty(),
                    remote: map == 1,
                });
            }
        }
        let mut reader = rig.manager.fed_reader(&rig.handle, &rig.inputs(0..9), false).unwrap();
        assert!(drain(&mut reader, supplying(pieces)).await.unwrap() == rig.written);
        let stats = reader.stats();
        assert_eq!(
            [stats.local_bytes, stats.bytes - stats.local_bytes],
            streams.clone().map(|stream| stream.len() as u64)
        );
    }
}

#[tokio::test]
async fn a_map_that_the_engine_leaves_out_is_lost() {
    let mut rig = rig(2, 3).await;
    let (bytes, _) = write(&mut rig, 0, 30, None).await;
    write(&mut rig, 1, 30, None).await;
    let mut reader = rig.manager.fed_reader(&rig.handle, &rig.inputs(0..3), false).unwrap();
    assert_eq!(reader.feed().unwrap().missing(), [attempt(0), attempt(1)]);
    let first = Piece { attempt: attempt(0), partitions: 0..3, bytes, last: true, remote: true };
    let error = drain(&mut reader, supplying(vec![first])).await.unwrap_err();
    assert_eq!((error.kind(), error.map()), (ErrorKind::Lost, Some(MapIndex(1))));
    assert_eq!(reader.next_len().await, Err(error));
}

#[tokio::test]
async fn checksums_are_those_of_each_partitions_bytes() {
    use crc_fast::CrcAlgorithm::{Crc32Iscsi, Crc32IsoHdlc};
    let sum = |name: &str, bytes: &[u8]| match name {
        "adler32" => simd_adler32::adler32(&bytes).into(),
        "CRC32" => crc_fast::checksum(Crc32IsoHdlc, bytes),
        _ => crc_fast::checksum(Crc32Iscsi, bytes),
    };
    for (name, count) in ["adler32", "CRC32", "CRC32C"].into_iter().flat_map(|name| [(name, 20), (name, 20_000)]) {
        let (mut bytes, local) = write(&mut rig(1, 60).await, 0, count, Some(name.parse().unwrap())).await;
        let sums: Vec<_> = local.lengths.iter().map(|length| sum(name, &bytes.split_to(*length as usize))).collect();
        assert_eq!((local.checksums, bytes.len()), (sums, 0));
    }
}

#[tokio::test]
async fn a_full_disk_fails_the_writer_by_name() {
    let mut rig = rig(1, 3).await;
    let destination = Destination { file: PathBuf::from("/dev/full"), checksum: None };
    let mut writer = rig.manager.writer_into(&rig.handle, MapIndex(0), attempt(0), Some(destination)).unwrap();
    rig.add(&mut writer, 0, 30, 100).await;
    let error = writer.finish().await.unwrap_err();
    assert!(error.to_string().starts_with("shuffle 7: cannot write map output in /dev: No space left"), "{error}");
    assert_eq!(writer.finish().await, Err(error));
}
