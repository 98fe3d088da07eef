//! What the library does when nothing goes wrong.

use std::thread;

use faro_shuffle::page::MAX_PIECE;
use faro_shuffle::{
    BoundedPool, Bytewise, HashPartitioner, MapStatus, Plan, RangePartitioner, Shuffle, ShuffleManager,
};

use crate::rig::{Records, Rig, add, drain, numbers, read_all, write};

/// What [`numbers`] gives when `times` copies of it are ordered and added.
fn sums(count: u32, len: usize, times: u8) -> Records {
    let mut records = numbers(count, len);
    records.iter_mut().for_each(|(_, value)| value[0] = times);
    records.sort();
    records
}

pub fn a_shuffle_and_its_statuses_cross_between_managers_as_bytes(rig: &Rig) {
    let [driver, mapper, reducer] = [(); 3].map(|()| rig.manager(8 << 20).0);
    let input = numbers(1000, 8);
    let bounds = RangePartitioner::from_sample(4, input.iter().map(|(key, _)| key), Bytewise).bounds().to_vec();
    let plan = || Plan::new(1, RangePartitioner::new(bounds.clone(), Bytewise).unwrap()).order(Bytewise);
    let shuffle = driver.register_shuffle(plan()).unwrap().to_bytes();

    let status = write(&mapper, &Shuffle::from_bytes(&shuffle, plan()).unwrap(), 0, &input).to_bytes();
    drop(mapper);

    let (shuffle, status) = (Shuffle::from_bytes(&shuffle, plan()).unwrap(), MapStatus::from_bytes(&status).unwrap());
    assert!(status.counts().eq((0..4).map(|partition| (partition, 250))));
    assert!(status.sizes().all(|(_, size)| size > 0) && status.bytes() > 0 && rig.holds_data());
    let read = |partition| drain(&mut reducer.reader(&shuffle, partition..=partition, .., [&status]).unwrap()).unwrap();
    assert!((0..4).flat_map(read).eq(sums(1000, 8, 1)));
}

pub fn only_the_winning_attempt_is_read(rig: &Rig) {
    let (manager, _) = rig.manager(0);
    let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(3)).order(Bytewise)).unwrap();
    let mut abandoned = manager.writer(&shuffle, 0).unwrap();
    numbers(40_000, 100).iter().for_each(|(key, value)| abandoned.write(key, value).unwrap());
    drop(abandoned);
    for (count, status) in [10, 20].map(|count| (count, write(&manager, &shuffle, 0, &numbers(count, 1)))) {
        assert_eq!(read_all(&manager, &shuffle, &[status]).unwrap(), sums(count, 1, 1));
    }
}

pub fn both_ends_spill_and_merge_within_the_pool(rig: &Rig) {
    const POOL: usize = 2 << 20;
    let (manager, pool) = rig.manager(POOL);
    let shuffle = manager.register_shuffle(Plan::new(2, HashPartitioner::new(2)).combine(add).order(Bytewise)).unwrap();
    let input = numbers(40_000, 100);
    let write_twice = |map| {
        let mut writer = manager.writer(&shuffle, map).unwrap();
        let allocated = allocation_counter::measure(|| {
            input.iter().chain(&input).for_each(|(key, value)| writer.write(key, value).unwrap());
        });
        assert!(allocated.bytes_max < POOL as u64 && allocated.bytes_total > 4 * POOL as u64, "{allocated:?}");
        writer.finish().unwrap()
    };
    let winners = [0, 1].map(write_twice);
    assert!(winners.iter().all(|status| status.spills().runs > 4 && status.records() == 40_000));

    let mut reader = manager.reader(&shuffle, .., .., &winners).unwrap();
    assert!(drain(&mut reader).unwrap() == sums(40_000, 100, 4));
    assert!(reader.spills().runs > 4 && reader.spills().bytes > 2 * POOL as u64, "{:?}", reader.spills());
    assert!((POOL / 2..=POOL).contains(&pool.peak()));
    assert_eq!((pool.used(), rig.spills().len()), (0, 0));
}

pub fn few_keys_are_combined_without_a_spill(rig: &Rig) {
    let (manager, _) = rig.manager(0);
    let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(2)).combine(add).order(Bytewise)).unwrap();
    let status = write(&manager, &shuffle, 0, &vec![numbers(500, 8); 200].concat());
    assert_eq!((status.records(), status.spills().runs), (500, 0));
    assert_eq!(read_all(&manager, &shuffle, &[status]).unwrap(), sums(500, 8, 200));
}

pub fn a_reader_with_no_memory_merges_in_several_passes(rig: &Rig) {
    let (manager, _) = rig.manager(0);
    let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(1)).order(Bytewise)).unwrap();
    let winners = [write(&manager, &shuffle, 0, &numbers(200, 50_000))];
    let mut reader = manager.reader(&shuffle, .., .., &winners).unwrap();
    let mut expected = sums(200, 50_000, 1);
    assert!(reader.read().unwrap().unwrap().0 == expected.remove(0).0);
    assert!(reader.spills().runs > 30 && reader.spills().passes >= 2, "{:?}", reader.spills());
    assert!((1..=2).contains(&rig.spills().len()));
    assert!(drain(&mut reader).unwrap() == expected);
}

pub fn records_larger_than_the_pool_are_sorted_and_combined(rig: &Rig) {
    let (manager, pool) = rig.manager(1 << 20);
    let shuffle = manager.register_shuffle(Plan::new(2, HashPartitioner::new(2)).combine(add).order(Bytewise)).unwrap();
    // With a key of four bytes, the first two are the longest record of one piece and the shortest of two.
    let lens = [MAX_PIECE - 8, MAX_PIECE - 7, 1, 2 * MAX_PIECE + 5, 0];
    let records = |byte| (0_u32..).zip(lens).map(move |(key, len)| (key.to_be_bytes().to_vec(), vec![byte; len]));
    let input = records(1).chain([(vec![9; 3 << 20], vec![1])]).collect();
    let winners = [0, 1].map(|map| write(&manager, &shuffle, map, &input));
    let found = read_all(&manager, &shuffle, &winners).unwrap();
    assert!(found.into_iter().eq(records(2).chain([(vec![9; 3 << 20], vec![2])])));
    assert_eq!(pool.used(), 0);
}

pub fn tasks_that_share_a_small_pool_all_finish(rig: &Rig) {
    let (manager, pool) = rig.manager(1 << 20);
    let shuffle = manager.register_shuffle(Plan::new(8, HashPartitioner::new(2)).combine(add).order(Bytewise)).unwrap();
    let (input, expected) = (numbers(10_000, 100), sums(10_000, 100, 8));
    // Each thread drives two tasks in turn, as a join does, so neither may wait for the other's memory.
    let write_two = |first: u32| {
        let mut writers = [first, first + 1].map(|map| manager.writer(&shuffle, map).unwrap());
        for (key, value) in &input {
            writers.iter_mut().for_each(|writer| writer.write(key, value).unwrap());
        }
        writers.map(|writer| writer.finish().unwrap())
    };
    let winners = thread::scope(|scope| {
        [0, 2, 4, 6].map(|first| scope.spawn(move || write_two(first))).map(|task| task.join().unwrap()).concat()
    });
    let read_two = || {
        let mut readers = [(); 2].map(|()| manager.reader(&shuffle, .., .., &winners).unwrap());
        for (key, value) in &expected {
            readers.iter_mut().for_each(|reader| assert_eq!(reader.read().unwrap(), Some((&key[..], &value[..]))));
        }
    };
    thread::scope(|scope| {
        scope.spawn(read_two);
        scope.spawn(read_two);
    });
    assert!(winners.iter().all(|status| status.spills().runs > 1));
    assert!(pool.peak() <= 1 << 20 && pool.used() == 0);
}

pub fn shuffles_with_no_maps_or_no_records_are_empty(rig: &Rig) {
    let (manager, _) = rig.manager(0);
    for maps in [0, 2] {
        let shuffle = manager.register_shuffle(Plan::new(maps, HashPartitioner::new(5)).combine(add)).unwrap();
        let winners: Vec<_> = (0..maps).map(|map| write(&manager, &shuffle, map, &Vec::new())).collect();
        let mut reader = manager.reader(&shuffle, .., .., &winners).unwrap();
        assert!(reader.read().unwrap().is_none() && reader.read().unwrap().is_none());
    }
}

pub fn it_can_be_called_from_asynchronous_code(rig: &Rig) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (manager, _) = rig.manager(0);
        let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(2))).unwrap();
        let winners = [write(&manager, &shuffle, 0, &numbers(5000, 1000))];
        let mut reader = manager.reader(&shuffle, .., .., &winners).unwrap();
        assert_eq!(tokio::task::spawn_blocking(move || drain(&mut reader)).await.unwrap().unwrap().len(), 5000);
        assert_eq!(read_all(&manager, &shuffle, &winners).unwrap().len(), 5000);
    });
}

#[test]
fn an_encrypted_shuffle_shows_no_record_in_either_store() {
    let input = vec![(b"key".to_vec(), b"a secret value".to_vec())];
    for (rig, encrypt) in
        [false, true].into_iter().flat_map(|encrypt| [(Rig::local(), encrypt), (Rig::remote(), encrypt)])
    {
        let mut settings = rig.settings();
        settings.encrypt = encrypt;
        let manager = ShuffleManager::new(settings, BoundedPool::new(0)).unwrap();
        let shuffle = manager.register_shuffle(Plan::new(1, HashPartitioner::new(1))).unwrap();
        assert_eq!(read_all(&manager, &shuffle, &[write(&manager, &shuffle, 0, &input)]).unwrap(), input);
        assert_eq!(rig.into_stored().windows(14).any(|bytes| bytes == input[0].1), !encrypt);
    }
}
