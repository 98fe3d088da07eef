//! Whole jobs under random faults, each a function of its seed.
//!
//! `FARO_SEEDS=0..10000` or `FARO_SEEDS=17` chooses the seeds. A seed that fails prints its log.

mod faults;
mod job;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, panic, thread};

const USUAL_SEEDS: Range<u64> = 0..1000;

/// How often each thing happened.
type Counts = BTreeMap<String, u64>;

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = env::var("FARO_SEEDS") else { return USUAL_SEEDS };
    let number = |text: &str| text.trim().parse::<u64>().expect("FARO_SEEDS is SEED or FIRST..END");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(first, end)| number(first)..number(end))
}

/// Runs `test` for each of `seeds` on all cores, and fails if any does.
fn on_all_cores<T: Send>(seeds: Range<u64>, test: fn(u64) -> T) -> Vec<T> {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&seed| seed < seeds.end);
        mine.map(|seed| (seed, panic::catch_unwind(|| test(seed)).ok())).collect::<Vec<_>>()
    };
    let outcomes: BTreeMap<_, _> = thread::scope(|scope| {
        let threads: Vec<_> = (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let failed: Vec<_> = outcomes.iter().filter(|(_, outcome)| outcome.is_none()).map(|(seed, _)| seed).collect();
    assert!(failed.is_empty(), "{} seeds failed; FARO_SEEDS=SEED replays one: {failed:?}", failed.len());
    outcomes.into_values().flatten().collect()
}

#[test]
fn every_read_is_right_or_lost_and_none_is_lost_while_a_copy_is_left() {
    let runs = on_all_cores(chosen_seeds(), |seed| job::run(seed).counts);
    let mut total = Counts::new();
    for (event, count) in runs.iter().flatten() {
        *total.entry(event.clone()).or_default() += count;
    }
    println!("{} seeds: {total:#?}", runs.len());
    if runs.len() >= USUAL_SEEDS.count() {
        let faults = faults::ALL.iter().map(|fault| format!("{fault:?}"));
        let missing: Vec<_> = faults.chain(job::events()).filter(|event| !total.contains_key(event)).collect();
        assert!(missing.is_empty(), "these never happened: {missing:?}");
    }
}

#[test]
fn a_seed_replays_exactly_and_no_two_are_alike() {
    let seeds = chosen_seeds();
    let mut traces =
        on_all_cores(seeds.start..seeds.end.min(seeds.start + (seeds.end - seeds.start).div_ceil(8)), |seed| {
            let (first, second) = (job::run(seed), job::run(seed));
            assert_eq!(first, second);
            first.trace
        });
    traces.sort_unstable();
    assert!(traces.is_sorted_by(|a, b| a < b));
}
