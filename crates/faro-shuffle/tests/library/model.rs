//! Seeded shuffles of every kind, against lists and maps in memory.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use faro_shuffle::{Bytewise, HashPartitioner, Partitioner, Plan, RangePartitioner};
use fastrand::Rng;

use crate::rig::{Records, Rig, add, drain, write};

/// Every order with every way of combining, with no memory and with enough.
const SEEDS: u64 = 18;

type Compare = fn(&[u8], &[u8]) -> Ordering;

/// It has no prefix, and ties keys that differ.
fn caseless_descending(a: &[u8], b: &[u8]) -> Ordering {
    b.iter().map(u8::to_ascii_lowercase).cmp(a.iter().map(u8::to_ascii_lowercase))
}

fn records(random: &mut Rng, count: usize) -> Records {
    let mut record = || {
        let stem = random.choice([&b""[..], b"\0\0\0", b"longer than a prefix"]).unwrap();
        let ending: Vec<_> = (0..random.u8(..7)).map(|_| random.choice(*b"aAbB\0\xff").unwrap()).collect();
        let longest = if random.u16(..500) == 0 { 40_000 } else { random.choice([1, 9, 9, 400]).unwrap() };
        let mut value = vec![0; random.usize(..longest)];
        random.fill(&mut value);
        ([stem, &ending].concat(), value)
    };
    (0..count).map(|_| record()).collect()
}

fn part_of(random: &mut Rng, count: u32) -> Range<u32> {
    let start = random.u32(..count);
    start..random.u32(start..=count)
}

pub fn any_plan_budget_and_range_gives_the_records_of_a_simple_model(rig: &Rig) {
    let (mut writers_spilled, mut readers_spilled) = (0, 0);
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let (maps, partitions) = (random.u32(1..4), random.choice([1, 3, 200, 201]).unwrap());
        let counts: Vec<_> = (0..maps).map(|_| random.choice([0, 5, 8000, 8000, 8000]).unwrap()).collect();
        let inputs: Vec<_> = counts.into_iter().map(|count| records(random, count)).collect();
        let ranges = RangePartitioner::from_sample(partitions, records(random, 300).iter().map(|r| &r.0), Bytewise);
        let hashes = HashPartitioner::new(partitions);
        let (plan, partitioner): (_, &dyn Partitioner) =
            if random.bool() { (Plan::new(maps, hashes), &hashes) } else { (Plan::new(maps, ranges.clone()), &ranges) };
        let (plan, order): (_, Compare) = match seed % 3 {
            0 => (plan, |_, _| Ordering::Equal),
            1 => (plan.order(Bytewise), <[u8]>::cmp),
            _ => (plan.order(caseless_descending), caseless_descending),
        };
        let (plan, combines) = match seed / 3 % 3 {
            0 => (plan, false),
            1 => (plan.combine(add), true),
            _ => (plan.combine_in_readers(add), true),
        };

        let (manager, pool) = rig.manager(if seed / 9 % 2 == 0 { 0 } else { 32 << 20 });
        let shuffle = manager.register_shuffle(plan).unwrap();
        let winners: Vec<_> = (0..).zip(&inputs).map(|(map, input)| write(&manager, &shuffle, map, input)).collect();
        writers_spilled += winners.iter().filter(|status| status.spills().runs > 1).count();

        for (partitions, maps) in [(0..partitions, 0..maps), (part_of(random, partitions), part_of(random, maps))] {
            let mut reader = manager.reader(&shuffle, partitions.clone(), maps.clone(), &winners).unwrap();
            let mut found = drain(&mut reader).unwrap();
            readers_spilled += usize::from(reader.spills().runs > 1);
            assert!(found.is_sorted_by(|a, b| order(&a.0, &b.0).is_le()), "seed {seed}");

            let written = maps.clone().flat_map(|map| inputs[map as usize].clone());
            let mut expected: Records =
                written.filter(|(key, _)| partitions.contains(&partitioner.partition(key))).collect();
            if combines {
                let mut sums = BTreeMap::<_, Vec<u8>>::new();
                expected.into_iter().for_each(|(key, value)| add(&[], sums.entry(key).or_default(), &value));
                expected = sums.into_iter().collect();
            }
            // The values of one key from one map must also come in the order in which they were written.
            for records in [&mut found, &mut expected] {
                records.sort_by(|a, b| if maps.len() == 1 { a.0.cmp(&b.0) } else { a.cmp(b) });
            }
            assert!(found == expected, "seed {seed}: {} records, of {}", found.len(), expected.len());
        }
        assert_eq!(pool.used(), 0, "seed {seed}");
    }
    assert!(writers_spilled >= 2 && readers_spilled >= 4, "{writers_spilled} and {readers_spilled} spilled");
}
