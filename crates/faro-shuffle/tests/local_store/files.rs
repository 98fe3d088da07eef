use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use faro_shuffle::{Env, ErrorKind, MapIndex, PageManager, PartitionId, Settings, page};
use fastrand::Rng;

use crate::support::{RESOURCES, Rig, attempt, descriptors, settings, spec};

#[tokio::test]
async fn any_range_of_any_shape_comes_back_whole_and_in_order() {
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let partitions = [1, 2, 7, 200, 201, 3000][seed as usize % 6];
        let (count, len) = [(0, 1), (30, 10), (6000, 900), (2, 5 << 20)][seed as usize / 6];
        let mut rig = Rig::new(spec(rng.u32(1..3), partitions)).await;
        let outputs = rig.write(count, len).await;
        assert_eq!(rig.files().len(), 2 * outputs.len());
        let stats = rig.read(0..partitions).await.unwrap().stats();
        assert_eq!((stats.bytes, stats.local_bytes), (outputs.iter().map(|output| output.bytes).sum(), stats.bytes));
        let start = rng.u32(..partitions);
        rig.read(start..rng.u32(start..=partitions)).await.unwrap();
    }
}

#[tokio::test]
async fn output_spills_only_if_its_memory_is_refused() {
    for granting in [true, false] {
        let mut rig = Rig::new(spec(1, 50)).await;
        let mut writer = rig.writer(0);
        for _ in 0..100 {
            writer.grant(if granting { writer.memory_wanted() } else { 0 });
            writer.make_room().await.unwrap();
            let mut page = writer.new_page(0);
            for (partition, record) in (0..200).map(|_| rig.record(0, 1000)) {
                page.extend(page::entry_header(record.len() as u32, partition.0));
                page.extend(record);
                page.resize(page.len().next_multiple_of(8), 0);
            }
            writer.submit(page).unwrap();
        }
        let output = writer.finish().await.unwrap();
        assert_eq!(writer.finish().await.unwrap().local, output.local);
        let local = output.local.unwrap();
        assert_eq!(local.lengths.iter().sum::<u64>(), fs::metadata(rig.file(0, "data")).unwrap().len());
        assert!(
            if granting { local.spills == 0 } else { local.spilled_bytes > output.bytes * 3 / 4 },
            "{} spills",
            local.spills
        );
        rig.read(0..50).await.unwrap();
    }
}

#[tokio::test]
async fn thousands_of_spills_take_one_descriptor_and_have_no_name() {
    let mut rig = Rig::new(spec(1, 500)).await;
    let mut writer = rig.writer(0);
    for _ in 0..3000 {
        rig.add(&mut writer, 0, 8, 300).await;
        writer.spill().await.unwrap();
    }
    assert_eq!((descriptors(rig.dir.path()), rig.files()), (1, vec![]));
    assert_eq!(writer.finish().await.unwrap().local.unwrap().spills, 3000);
    assert_eq!(descriptors(rig.dir.path()), 0);
    rig.read(0..500).await.unwrap();
}

#[tokio::test]
async fn an_abandoned_attempt_leaves_nothing() {
    let mut rig = Rig::new(spec(1, 5)).await;
    let mut writer = rig.writer(0);
    rig.add(&mut writer, 0, 5000, 1000).await;
    assert_eq!(descriptors(rig.dir.path()), 1, "it has not spilled");
    drop(writer);
    assert_eq!((descriptors(rig.dir.path()), rig.files()), (0, vec![]));
}

#[tokio::test]
async fn files_are_private_and_go_with_their_shuffle_or_their_manager() {
    let mut rig = Rig::new(spec(2, 3)).await;
    rig.write(10, 10).await;
    for path in rig.files().iter().flat_map(|file| file.ancestors().take(3)) {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    assert_eq!(rig.manager.register_shuffle(spec(1, 1)).await.unwrap_err().kind(), ErrorKind::Misuse);
    rig.manager.unregister_shuffle(rig.handle.id());
    assert_eq!(rig.read(0..3).await.err().unwrap().kind(), ErrorKind::Lost);
    let gone = async {
        while !rig.files().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), gone).await.unwrap();

    rig.written.clear();
    rig.write(10, 10).await;
    rig.read(0..3).await.unwrap();
    rig.manager.stop().await;
    assert_eq!(fs::read_dir(rig.dir.path()).unwrap().count(), 0);
    let error = rig.writer(0).finish().await.unwrap_err();
    assert!(error.to_string().contains("cannot write map output in"), "{error}");
}

#[tokio::test]
async fn an_id_that_is_registered_again_never_reads_the_files_of_its_forerunner() {
    let mut rig = Rig::new(spec(1, 3)).await;
    rig.manager.unregister_shuffle(rig.handle.id());
    rig.write(10, 10).await;
    rig.handle = rig.manager.register_shuffle(spec(1, 3)).await.unwrap();
    assert_eq!(rig.read(0..3).await.err().unwrap().kind(), ErrorKind::Lost);
    let stale = rig.file(0, "data");
    rig.manager.unregister_shuffle(rig.handle.id());
    assert!(!stale.exists());
}

#[tokio::test]
async fn another_process_reads_with_only_the_handle() {
    let mut rig = Rig::new(spec(2, 3)).await;
    rig.write(100, 100).await;
    let _driver = std::mem::replace(&mut rig.manager, PageManager::new(settings(&[]), RESOURCES, Env::system()));
    rig.read(0..3).await.unwrap();
}

#[tokio::test]
async fn readers_in_short_strides_read_ahead_for_each_other() {
    let mut rig = Rig::new(spec(3, 1000)).await;
    rig.write(20_000, 8).await;
    for partition in [0, 2] {
        rig.read(partition..partition + 1).await.unwrap();
    }
    rig.files().iter().for_each(|file| fs::remove_file(file).unwrap());
    for partition in 3..30 {
        rig.read(partition..partition + 1).await.unwrap();
    }
    assert_eq!(rig.read(500..501).await.err().unwrap().kind(), ErrorKind::Lost);
}

#[tokio::test]
async fn reading_ahead_gives_every_partition_its_own_records() {
    let mut rig = Rig::new(spec(4, 700)).await;
    rig.write(900, 20).await;
    for partition in (0..700).chain((0..700).rev().step_by(3)) {
        rig.read(partition..partition + 1).await.unwrap();
    }
}

#[tokio::test]
async fn encrypted_output_is_unreadable_in_its_spills_and_its_file() {
    for encrypt in [false, true] {
        let make = |mut settings: Settings| {
            settings.encrypt = encrypt;
            PageManager::new(settings, RESOURCES, Env::system())
        };
        let mut rig = Rig::with(spec(1, 1), make).await;
        let mut writer = rig.writer(0);
        rig.add(&mut writer, 0, 3000, 1000).await;
        writer.spill().await.unwrap();
        let secret = rig.written[&(0, 0)][0][100..132].to_vec();
        let shows = |path| fs::read(path).unwrap().windows(32).any(|bytes| bytes == secret);
        let mut open = fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
        let spill = open.find(|fd| fs::read_link(fd).is_ok_and(|target| target.starts_with(rig.dir.path()))).unwrap();
        assert_eq!(shows(spill), !encrypt);
        writer.finish().await.unwrap();
        assert_eq!(shows(rig.file(0, "data")), !encrypt);
        rig.read(0..1).await.unwrap();
    }
}

#[tokio::test]
async fn a_bad_folder_map_or_partition_is_refused_by_name() {
    let mut rig = Rig::new(spec(2, 3)).await;
    rig.write(10, 10).await;
    let file = rig.file(0, "data");
    let manager = PageManager::new(settings(&[("dir", file.to_str().unwrap())]), RESOURCES, Env::system());
    let error = manager.register_shuffle(spec(1, 1)).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Setting && error.to_string().contains(".data (faro.dir)"), "{error}");
    assert!(manager.with_engine_files().err().unwrap().to_string().contains("faro.dir has no use here"));

    let error = rig.manager.writer(&rig.handle, MapIndex(2), attempt(2)).err().unwrap();
    assert_eq!(error.to_string(), "shuffle 7: there is no map 2: it was registered with 2");
    let mut inputs = rig.inputs(0..3);
    inputs[0].partition = PartitionId(3);
    assert!(rig.manager.reader(&rig.handle, inputs).err().unwrap().to_string().contains("no partition 3"));
}
