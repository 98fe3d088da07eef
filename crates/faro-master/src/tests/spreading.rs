use std::collections::BTreeSet;

use faro_net::message::Load;

use super::fixture::{Fixture, ROOMY, shares};

fn sited(sites: &[(&str, &str)]) -> Fixture {
    let mut fixture = Fixture::empty(0);
    sites.iter().enumerate().for_each(|(index, (zone, node))| fixture.add(&format!("pod{index}"), zone, node, false));
    fixture.settle();
    fixture
}

#[test]
fn copies_span_zones_or_else_nodes_or_else_workers_and_alike_workers_take_equal_shares() {
    for (sites, apart) in [
        ([("x", "a"), ("X", "b"), ("y", "c"), ("y", "d")], 2),
        ([("x", "a"), ("x", "a"), ("x", "b"), ("x", "b")], 2),
        ([("", "a"), ("", "a"), ("", "b"), ("", "b")], 2),
        ([("x", "a"); 4], 1),
    ] {
        let slots = sited(&sites).place_many(1);
        let spans = |copies: &BTreeSet<u64>| copies.iter().map(|worker| worker / apart).collect::<BTreeSet<_>>().len();
        assert!(slots.iter().all(|copies| spans(copies) == 2), "{sites:?}: {slots:?}");
        assert_eq!(shares(&slots, 4), [2; 4], "{sites:?}");
    }
}

#[test]
fn a_small_zone_shares_its_copies_evenly_and_the_first_worker_to_name_a_zone_takes_no_more() {
    let sites: Vec<_> = (0..8).map(|index| (if index < 6 { "x" } else { "y" }, "")).collect();
    assert_eq!(shares(&sited(&sites).place_many(1), 8)[6..], [4, 4]);
    assert_eq!(shares(&sited(&[("x", ""), ("", ""), ("", ""), ("", "")]).place_many(1), 4), [2; 4]);
}

#[test]
fn a_worker_with_little_room_or_much_load_takes_less_and_small_differences_change_nothing() {
    for (load, at_most, at_least) in [
        (Load { free: ROOMY.free / 10, ..ROOMY }, 70, 10),
        (Load { busy: 900, ..ROOMY }, 100, 10),
        (Load { free: ROOMY.free / 3 * 2, busy: 300, ..ROOMY }, 200, 200),
        (Load { free: 0, ..ROOMY }, 0, 0),
        (Load { draining: true, ..ROOMY }, 0, 0),
    ] {
        let mut fixture = Fixture::new(&["a", "b", "c", "d", "e", "f"]);
        fixture.loads(3, load);
        let slots = fixture.place_many(100);
        assert!((at_least..=at_most).contains(&shares(&slots, 6)[3]), "{load:?}: {:?}", shares(&slots, 6));
        assert!(slots.iter().collect::<BTreeSet<_>>().len() <= 6, "weights make no new pairs");
    }
}

#[test]
fn a_full_worker_still_keeps_a_shuffle_from_being_short_of_copies_and_a_draining_one_does_not() {
    let mut fixture = Fixture::new(&["a", "b"]);
    fixture.loads(0, Load { free: 0, ..ROOMY });
    assert_eq!(fixture.place_many(1)[0], [0, 1].into());
    fixture.loads(0, Load { draining: true, ..ROOMY });
    assert_eq!(fixture.place_many(1)[0], [1].into());
    assert!(fixture.roster.troubles(fixture.now).contains("a:1: it is draining"));
}

#[test]
fn applications_spread_evenly_over_a_large_cluster_across_zones_and_on_one_family_of_pairs() {
    const WORKERS: usize = 1500;
    let mut slots = Vec::new();
    for app in 0..100 {
        let mut fixture = Fixture::large(WORKERS, app * (u32::MAX / 100));
        fixture.settle();
        slots.extend(fixture.place_many(3));
    }
    let zones = |copies: &BTreeSet<u64>| copies.iter().map(|worker| worker / 2 % 3).collect::<BTreeSet<_>>().len();
    assert!(slots.iter().all(|copies| zones(copies) == 2));
    assert_eq!(slots.iter().collect::<BTreeSet<_>>().len(), WORKERS);
    let mean = 2 * slots.len() / WORKERS;
    assert!(shares(&slots, WORKERS).iter().all(|share| share.abs_diff(mean) < mean / 5));
}
