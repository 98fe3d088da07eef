use std::collections::BTreeSet;
use std::time::Duration;

use faro_format::WorkerId;
use faro_net::Address;
use faro_net::message::Load;
use faro_registry::{Listed, RegistryError};

use super::fixture::{Fixture, KEY, ROOMY, current, shares};
use crate::roster::WINDOW;

const MINUTE: Duration = Duration::from_secs(60);

/// Lists `count` addresses at which nobody is, under the ids of real workers. Every other one is silent.
fn forge(fixture: &mut Fixture, count: u64) {
    for index in 0..count {
        let address = Address::new(&format!("forged{index}"), 1);
        if index % 2 == 0 {
            fixture.network.insert(address.clone(), None);
        }
        fixture.listing.push(Listed { worker: Some(WorkerId(index % 3)), ..address.into() });
    }
}

fn used(fixture: &mut Fixture) -> BTreeSet<u64> {
    fixture.place_many(3).into_iter().flatten().collect()
}

#[test]
fn a_master_of_a_large_cluster_keeps_to_its_window_however_many_shuffles_it_places() {
    let mut fixture = Fixture::large(1500, 12_345);
    for _ in 0..5 {
        fixture.settle();
        assert_eq!(fixture.place_many(10).len(), 1280);
        fixture.now += MINUTE;
    }
    assert_eq!(fixture.most_kept, WINDOW);
}

#[test]
fn the_window_moves_past_workers_that_die_or_drain_and_takes_in_those_that_join() {
    let mut fixture = Fixture::large(1000, 0);
    fixture.settle();
    let gone: Vec<_> = used(&mut fixture).into_iter().take(100).collect();
    gone[..50].iter().for_each(|&worker| fixture.dies(worker as usize));
    gone[50..].iter().for_each(|&worker| fixture.loads(worker as usize, Load { draining: true, ..ROOMY }));
    fixture.settle();
    let now_used = used(&mut fixture);
    assert!(now_used.len() > 180 && gone.iter().all(|worker| !now_used.contains(worker)));

    (0..200).for_each(|index| {
        fixture.add(&format!("new{index}"), &format!("zone{}", index / 2 % 3), &format!("new{}", index / 2), true)
    });
    fixture.settle();
    assert!(used(&mut fixture).iter().any(|&worker| worker >= 1000));
}

#[test]
fn thousands_of_forged_entries_change_nothing_for_a_running_master() {
    let mut fixture = Fixture::large(3, 0);
    fixture.settle();
    let (before, spread) = (fixture.place(KEY).remove(0), shares(&fixture.place_many(1), 3));
    forge(&mut fixture, 5000);
    fixture.roster.listed(Ok(fixture.listing.clone()), fixture.now);
    fixture.roster.plan(fixture.now);
    assert_eq!(shares(&fixture.place_many(1), 3), spread);
    assert_eq!(fixture.first_slot(), before);
}

#[test]
fn a_new_master_finds_three_workers_among_thousands_of_forged_entries_with_few_connections() {
    let mut fixture = Fixture::large(3, 0);
    forge(&mut fixture, 5000);
    fixture.roster.listed(Ok(fixture.listing.clone()), fixture.now);
    let began = fixture.now;
    while fixture.roster.members(fixture.now).len() < 3 {
        let kept = fixture.roster.plan(fixture.now);
        assert!(kept.len() < 520 && fixture.now < began + MINUTE / 4, "{} addresses at once", kept.len());
        kept.iter().for_each(|address| _ = fixture.call(address));
        fixture.now += Duration::from_millis(250);
    }
}

#[test]
fn a_holder_that_returns_outside_the_window_is_found_with_hints_or_without() {
    for hints in [true, false] {
        let mut fixture = Fixture::empty(0);
        (0..1000).for_each(|index| fixture.add(&format!("pod{index}"), "", "", hints));
        fixture.settle();
        let holder = *current(&fixture.place(KEY)[0]).first().unwrap();
        let outside = (0..1000).find(|&at| !fixture.kept.contains(&fixture.address(at))).unwrap();
        fixture.dies(holder as usize);
        fixture.answers(outside, holder, 1);
        fixture.listing[outside].worker = hints.then_some(WorkerId(holder));
        fixture.now += if hints { Duration::ZERO } else { MINUTE / 6 };
        fixture.settle();
        let found = fixture.first_slot().epochs.remove(0).workers.into_iter().find(|at| at.worker == holder);
        assert_eq!(found.unwrap().address, fixture.address(outside).to_string());
        assert!(fixture.kept.len() <= WINDOW + 2);
    }
}

#[test]
fn workers_stay_in_use_while_the_registry_is_down_or_has_lost_them_all() {
    let mut fixture = Fixture::large(4, 0);
    fixture.settle();
    fixture.roster.listed(Err(RegistryError::Unavailable("down".into())), fixture.now);
    fixture.now += MINUTE;
    assert_eq!(used(&mut fixture).len(), 4);
    fixture.listing.clear();
    for _ in 0..2 {
        fixture.settle();
        assert_eq!(used(&mut fixture).len(), 4);
        fixture.now += MINUTE;
    }
}

#[test]
fn an_unlisted_worker_gets_no_new_data_after_a_while_and_is_forgotten_once_it_is_gone_and_holds_nothing() {
    let mut fixture = Fixture::large(4, 0);
    fixture.settle();
    fixture.place(KEY);
    let leaver = fixture.listing.pop().unwrap().address;
    fixture.settle();
    fixture.now += MINUTE;
    assert_eq!(used(&mut fixture), [0, 1, 2].into());

    fixture.network.insert(leaver.clone(), None);
    fixture.call(&leaver);
    fixture.settle();
    assert!(fixture.kept.contains(&leaver));
    fixture.placements.release(KEY).into_iter().for_each(|worker| _ = fixture.roster.let_go(worker, fixture.now));
    fixture.now += 6 * MINUTE;
    fixture.settle();
    assert!(!fixture.kept.contains(&leaver));
}
