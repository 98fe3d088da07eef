//! The partitioners and the pool that come with the library.

use faro_shuffle::{BoundedPool, Bytewise, ErrorKind, HashPartitioner, MemoryPool, Partitioner, RangePartitioner};

use crate::rig::assert_fails;

/// The expected values are from the reference implementation of XXH3, in C.
#[test]
fn hashed_keys_go_where_every_release_sends_them() {
    let keys = [&b""[..], b"faro", b"a key of over sixteen bytes", &[7; 300]];
    assert_eq!(keys.map(|key| HashPartitioner::new(1_000_000).partition(key)), [175_880, 655_611, 957_470, 542_668]);
}

#[test]
fn a_key_goes_after_exactly_the_bounds_that_are_not_above_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut key = || (0..random.u8(..11)).map(|_| random.choice([0, 0, 0, 255]).unwrap()).collect::<Vec<u8>>();
    for partitions in [1, 2, 7, 300] {
        let ranges = RangePartitioner::from_sample(partitions, (0..100).map(|_| key()), Bytewise);
        assert_eq!(ranges.partitions(), partitions);
        for key in (0..500).map(|_| key()) {
            assert_eq!(ranges.partition(&key) as usize, ranges.bounds().iter().filter(|bound| **bound <= key).count());
        }
    }
    assert_eq!(RangePartitioner::from_sample(5, [""; 0], Bytewise).partitions(), 1);
    assert_fails(RangePartitioner::new(vec![vec![2], vec![1]], Bytewise), ErrorKind::Misuse, "out of order");
}

#[test]
fn a_bounded_pool_grants_no_more_than_it_has_or_than_an_equal_share() {
    let pool = BoundedPool::new(100);
    pool.join();
    assert_eq!(pool.acquire(0, 80), 80);
    pool.join();
    assert_eq!((pool.acquire(80, 10), pool.acquire(0, 70)), (0, 20));
    pool.release(80);
    assert_eq!((pool.acquire(0, 80), pool.acquire(20, 70)), (50, 30));
    assert_eq!((pool.used(), pool.peak()), (100, 100));
}
