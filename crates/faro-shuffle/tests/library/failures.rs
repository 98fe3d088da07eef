//! What the library does with mistakes and faults: a clear error that sticks, and nothing left behind.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use faro_shuffle::ErrorKind::{Cancelled, Lost, Misuse, Setting, Unavailable};
use faro_shuffle::{
    BoundedPool, Bytewise, HashPartitioner, MapStatus, Partitioner, Plan, RangePartitioner, Shuffle, ShuffleManager,
};

use crate::rig::{Rig, add, assert_fails, drain, numbers, read_all, write};

fn plan() -> Plan {
    Plan::new(1, HashPartitioner::new(2))
}

pub fn wrong_winners_ranges_and_plans_are_refused(rig: &Rig) {
    let (manager, _) = rig.manager(0);
    let [shuffle, other] = [(); 2].map(|()| manager.register_shuffle(plan()).unwrap());
    let [first, second, foreign] = [&shuffle, &shuffle, &other].map(|to| write(&manager, to, 0, &numbers(9, 1)));
    assert_fails(manager.reader(&shuffle, .., .., []), Misuse, "no status is given for map 0");
    assert_fails(manager.reader(&shuffle, .., .., [&first, &second]), Misuse, "two attempts of map 0");
    assert_fails(manager.reader(&shuffle, .., .., [&foreign]), Misuse, "of another shuffle");
    assert_fails(manager.reader(&shuffle, 1..=2, .., [&first]), Misuse, "1..3 is not a range of its 2 partitions");
    assert_fails(manager.reader(&shuffle, .., 2.., [&first]), Misuse, "of its 1 maps");
    assert_fails(manager.writer(&shuffle, 1), Misuse, "there is no map 1");
    assert_fails(manager.register_shuffle(Plan::new(1, HashPartitioner::new(0))), Misuse, "no partitions");
    assert_fails(manager.register_shuffle(Plan::new(1, HashPartitioner::new(u32::MAX))), Misuse, "over the limit");
    assert_eq!(read_all(&manager, &shuffle, &[first.clone(), first.clone()]).unwrap().len(), 9);

    let ranges = Plan::new(1, RangePartitioner::new(vec![vec![1]], Bytewise).unwrap());
    for plan in [plan().order(Bytewise), plan().combine(add), Plan::new(1, HashPartitioner::new(3)), ranges] {
        assert_fails(Shuffle::from_bytes(&shuffle.to_bytes(), plan), Misuse, "another plan");
    }
    assert_fails(Shuffle::from_bytes(&first.to_bytes(), plan()), Misuse, "not a registered shuffle");
    let bytes = first.to_bytes();
    for at in 0..bytes.len() {
        let changed = [&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat();
        assert_fails(MapStatus::from_bytes(&changed), Misuse, "damaged");
        assert_fails(MapStatus::from_bytes(&bytes[..at]), Misuse, "damaged");
    }
}

pub fn an_unregistered_shuffle_is_lost_and_its_files_go(rig: &Rig) {
    let await_deletion = || {
        let deadline = Instant::now() + Duration::from_secs(30);
        while rig.holds_data() {
            assert!(Instant::now() < deadline, "the data is still there");
            std::thread::sleep(Duration::from_millis(5));
        }
    };
    let (manager, _) = rig.manager(0);
    let shuffle = manager.register_shuffle(plan()).unwrap();
    let winners = [write(&manager, &shuffle, 0, &numbers(100, 10))];
    let stranger = rig.manager(0).0.register_shuffle(plan()).unwrap();
    assert_eq!(stranger.id(), shuffle.id());
    manager.unregister_shuffle(&stranger);
    assert!(read_all(&manager, &shuffle, &winners).is_ok() && rig.holds_data());
    manager.unregister_shuffle(&shuffle);
    await_deletion();
    assert_fails(read_all(&manager, &shuffle, &winners), Lost, "shuffle 0: ");

    write(&manager, &manager.register_shuffle(plan()).unwrap(), 0, &numbers(100, 10));
    assert!(rig.holds_data());
    drop(manager);
    await_deletion();
}

pub fn a_partition_out_of_range_fails_the_writer_for_good(rig: &Rig) {
    struct ByLength;
    impl Partitioner for ByLength {
        fn partitions(&self) -> u32 {
            2
        }

        fn partition(&self, key: &[u8]) -> u32 {
            key.len() as u32
        }
    }
    let (manager, pool) = rig.manager(8 << 20);
    let mut writer = manager.writer(&manager.register_shuffle(Plan::new(1, ByLength)).unwrap(), 0).unwrap();
    writer.write("a", "").unwrap();
    assert!(pool.used() > 0);
    let cause = "shuffle 0: the partitioner chose partition 2, but there are 2";
    assert_fails(writer.write("ab", ""), Misuse, cause);
    assert_eq!(pool.used(), 0);
    assert_fails(writer.write("a", ""), Misuse, cause);
    assert_fails(writer.finish(), Misuse, cause);
}

pub fn a_panic_in_the_combiner_fails_the_writer_for_good(rig: &Rig) {
    let (manager, pool) = rig.manager(8 << 20);
    let shuffle = manager.register_shuffle(plan().combine(|_: &[u8], _: &mut Vec<u8>, _: &[u8]| panic!())).unwrap();
    let mut writer = manager.writer(&shuffle, 0).unwrap();
    writer.write("key", "1").unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| writer.write("key", "2"))).is_err());
    assert_fails(writer.finish(), Misuse, "panicked");
    assert_eq!(pool.used(), 0);
}

pub fn a_spill_cut_short_fails_the_reader_for_good(rig: &Rig) {
    let (manager, pool) = rig.manager(512 << 10);
    let shuffle = manager.register_shuffle(plan().order(Bytewise)).unwrap();
    let winners = [write(&manager, &shuffle, 0, &numbers(20_000, 100))];
    let mut reader = manager.reader(&shuffle, .., .., &winners).unwrap();
    reader.read().unwrap();
    let spill = File::options().write(true).open(&rig.spills()[0]).unwrap();
    spill.set_len(spill.metadata().unwrap().len() / 2).unwrap();
    drop(spill);
    assert_fails(drain(&mut reader), Unavailable, "cut short");
    assert_fails(reader.read(), Unavailable, "cut short");
    assert_eq!((pool.used(), rig.spills().len()), (0, 0));
}

pub fn dropped_and_cancelled_tasks_leave_no_memory_or_spills(rig: &Rig) {
    let (manager, pool) = rig.manager(1 << 20);
    let (shuffle, input) = (manager.register_shuffle(plan().combine(add)).unwrap(), numbers(20_000, 100));
    let winners = [write(&manager, &shuffle, 0, &input)];
    for cancels in [false, true] {
        let mut writer = manager.writer(&shuffle, 0).unwrap();
        input.iter().for_each(|(key, value)| writer.write(key, value).unwrap());
        let mut reader = manager.reader(&shuffle, .., .., &winners).unwrap();
        reader.read().unwrap();
        assert!(pool.used() > 0 && rig.spills().len() >= 2);
        if cancels {
            writer.canceller().cancel();
            reader.canceller().cancel();
            assert_fails(writer.write("key", ""), Cancelled, "cancelled");
            assert_fails(reader.read(), Cancelled, "cancelled");
        } else {
            drop((writer, reader));
        }
        assert_eq!((pool.used(), rig.spills().len()), (0, 0));
    }
}

#[test]
fn cancelling_ends_a_wait_for_workers_that_are_gone() {
    let mut rig = Rig::remote();
    let (manager, _) = rig.manager(0);
    let mut writer = manager.writer(&manager.register_shuffle(plan()).unwrap(), 0).unwrap();
    writer.write("key", "value").unwrap();
    rig.workers.clear();
    let canceller = writer.canceller();
    let finishing = std::thread::spawn(|| writer.finish());
    std::thread::sleep(Duration::from_millis(200));
    assert!(!finishing.is_finished());
    canceller.cancel();
    assert_fails(finishing.join().unwrap(), Cancelled, "cancelled");
}

#[test]
fn a_manager_needs_a_store_and_a_folder_that_it_can_use() {
    assert_fails(ShuffleManager::remote(" ", BoundedPool::new(0)), Setting, "the cluster is empty");
    assert_fails(ShuffleManager::remote("nowhere:x", BoundedPool::new(0)), Setting, "cluster=nowhere");
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_fails(ShuffleManager::local(file.path(), BoundedPool::new(0)), Setting, file.path().to_str().unwrap());
}
