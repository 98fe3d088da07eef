//! Merging workers' answers.

use faro_console::overview::{Overview, Partition, Partitions, Rates, Report, State};
use faro_net::NetError;
use faro_net::message::{AppInfo, Reply};
use faro_net::status::{ReplicaStatus, ShuffleStatus, WorkerStatus};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{address, status};

fn merge(statuses: impl IntoIterator<Item = WorkerStatus>) -> Overview {
    let reply = |(index, status): (usize, WorkerStatus)| (address(index), Ok(Reply::Status(status.into())));
    Overview::of(statuses.into_iter().enumerate().map(reply).collect())
}

fn replica(slot: u32, epoch: u32, sizes: &[(u32, u64)]) -> ReplicaStatus {
    let (partitions, sizes): (Vec<_>, Vec<_>) = sizes.iter().copied().unzip();
    let (bytes, partition_count) = (sizes.iter().sum(), sizes.len() as u64);
    ReplicaStatus { slot, epoch, bytes, raw_bytes: 2 * bytes, partition_count, partitions, sizes }
}

/// The picture of a shuffle with each of `replicas` on a worker of its own.
fn picture(replicas: Vec<ReplicaStatus>) -> Partitions {
    let holder = |(index, replica): (usize, _)| {
        let mut status = status(&index.to_string(), 1);
        status.apps[0].shuffles = vec![ShuffleStatus { replicas: vec![replica], ..Default::default() }];
        status
    };
    merge(replicas.into_iter().enumerate().map(holder)).applications[0].shuffles[0].partitions.clone().unwrap()
}

#[test]
fn a_worker_counts_once_and_any_worker_may_name_the_application() {
    let mut knowing = status("2", 1);
    knowing.apps[0].info = Some(AppInfo { name: "nightly".into(), ..Default::default() });
    knowing.apps[0].held_bytes = 30;
    let overview = merge([status("1", 1), status("1", 1), knowing]);
    let app = &overview.applications[0];
    assert_eq!((overview.totals.workers, app.held_bytes, &*app.name), (2, 40, "nightly"));
    assert_eq!(app.workers[0].address, address(2).to_string());
}

#[test]
fn a_state_names_the_worst_of_a_worker() {
    let with = |id: &str, disks: &[&str], drain_left_ms| {
        let mut status = WorkerStatus { drain_left_ms, ..status(id, 1) };
        status.disks.resize(disks.len(), status.disks[0].clone());
        status.disks.iter_mut().zip(disks).for_each(|(disk, state)| disk.state = state.to_string());
        status
    };
    let overview = merge([
        with("1", &["writable"], None),
        with("2", &["writable", "hung"], None),
        with("3", &["full", "failed"], None),
        with("4", &["full"], Some(1)),
    ]);
    let states: Vec<_> = overview.workers.iter().map(|worker| worker.state).collect();
    assert_eq!(states, [State::Ready, State::Degraded, State::Unwritable, State::Draining]);
    assert_eq!(overview.totals.disk_free, 180);
    let lost = Overview::of(vec![(address(0), Err(NetError::Unreachable("refused".into())))]);
    assert_eq!((lost.workers[0].state, lost.totals.answering), (State::Unreachable, 0));
}

#[test]
fn a_restart_gives_no_rate() {
    let rates = |earlier, now| {
        let report =
            Report { address: &address(0), answer: Ok(&status("1", now)), earlier: Some(&status("1", earlier)) };
        Overview::merge([report]).totals.rates
    };
    assert_eq!((rates(5, 8), rates(8, 5)), (Some(Rates { push: 1000, fetch: 0 }), None));
}

#[test]
fn copies_count_once_and_epochs_add_up() {
    let behind = replica(0, 0, &[(0, 10)]);
    let (first, second) = (replica(0, 0, &[(0, 10), (1, 500)]), replica(0, 1, &[(1, 400)]));
    let seen = picture(vec![behind, first, second.clone(), second, replica(1, 0, &[(3, 20)])]);
    assert_eq!((seen.count, seen.bytes, seen.raw_bytes, seen.median, seen.sampled), (3, 930, Some(1860), 20, false));
    assert_eq!((seen.largest[0], seen.columns[2]), (Partition { id: 1, bytes: 900 }, None));
}

#[test]
fn what_workers_do_not_know_is_not_made_up() {
    let sample = ReplicaStatus { partition_count: 9000, raw_bytes: 0, ..replica(0, 0, &[(u32::MAX, 1)]) };
    let seen = picture(vec![sample, replica(1, 0, &[(0, 1)])]);
    assert_eq!((seen.count, seen.raw_bytes, seen.sampled), (9001, None, true));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_partition_is_taller_than_its_column(slots in vec(btree_map(0..5000u32, 1..1000u64, 1..50), 1..4)) {
        let sizes = |slot: usize| slots[slot].iter().map(|(id, size)| (4 * id + slot as u32, *size)).collect::<Vec<_>>();
        let seen = picture((0..2 * slots.len()).map(|copy| replica(copy as u32 / 2, 0, &sizes(copy / 2))).collect());
        prop_assert!(seen.columns.len() <= 400);
        prop_assert_eq!(seen.bytes, slots.iter().flat_map(|slot| slot.values()).sum::<u64>());
        for (id, size) in (0..slots.len()).flat_map(sizes) {
            prop_assert!(seen.columns[(id / seen.column_width) as usize].unwrap().bytes >= size);
        }
    }
}
