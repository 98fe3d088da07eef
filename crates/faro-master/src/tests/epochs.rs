use std::time::Duration;

use faro_format::{BootId, SlotId, WorkerId};
use faro_net::Address;
use faro_net::message::{Failure, Renew, Welcome};
use faro_registry::Listed;

use super::fixture::{Fixture, KEY, current};
use crate::ShuffleKey;
use crate::placements::Stuck;
use crate::roster::Run;

#[test]
fn ten_thousand_reports_of_one_failure_open_one_epoch() {
    let mut fixture = Fixture::new(&["a", "b", "c"]);
    assert_eq!(current(&fixture.place(KEY)[0]), [0, 1].into());
    for _ in 0..10_000 {
        let slot = fixture.advance(0, &[0]).unwrap();
        assert_eq!((slot.epochs.len(), current(&slot)), (2, [1, 2].into()));
    }
}

#[test]
fn copies_span_hosts_even_when_one_host_has_most_workers() {
    let mut fixture = Fixture::new(&["a", "a", "a", "a", "b"]);
    for slot in fixture.place(KEY) {
        assert!(current(&slot).contains(&4) && current(&slot).len() == 2, "{slot:?}");
    }
}

#[test]
fn one_worker_under_two_names_is_one_copy() {
    let mut fixture = Fixture::new(&["a", "alias"]);
    fixture.answers(1, 0, 0);
    assert_eq!(fixture.place(KEY)[0].epochs[0].workers.len(), 1);
    assert!(fixture.roster.troubles(fixture.now).contains("are one worker"));
}

#[test]
fn a_slot_goes_on_with_one_copy_and_regains_the_second() {
    let mut fixture = Fixture::new(&["a", "b"]);
    fixture.place(KEY);
    assert_eq!(current(&fixture.advance(0, &[0]).unwrap()), [1].into());
    assert_eq!(fixture.advance(1, &[]).unwrap().epochs.len(), 2, "the failed worker is still shunned");
    fixture.now += Duration::from_secs(11);
    assert_eq!(current(&fixture.advance(1, &[]).unwrap()), [0, 1].into());
}

#[test]
fn a_restarted_worker_is_not_shunned_for_its_former_run() {
    let mut fixture = Fixture::new(&["a", "b"]);
    fixture.place(KEY);
    fixture.answers(0, 0, 1);
    assert_eq!(current(&fixture.advance(0, &[0]).unwrap()), [0, 1].into());
}

#[test]
fn shunned_workers_are_tried_in_turn_and_dead_ones_never() {
    let mut fixture = Fixture::new(&["a", "b"]);
    fixture.place(KEY);
    assert_eq!(current(&fixture.advance(0, &[0, 1]).unwrap()), [0].into());
    fixture.now += Duration::from_secs(1);
    assert_eq!(current(&fixture.advance(1, &[0]).unwrap()), [1].into());
    (0..2).for_each(|index| fixture.dies(index));
    assert_eq!(fixture.advance(2, &[1]), Err(Stuck::NoWorker));
}

#[test]
fn workers_that_one_task_could_not_reach_still_take_a_new_shuffle_and_one_that_refused_does_not() {
    let mut fixture = Fixture::new(&["a", "b"]);
    fixture.place(KEY);
    fixture.advance(0, &[0, 1]).unwrap();
    assert_eq!((fixture.roster.members(fixture.now).len(), fixture.roster.hopeful_members(fixture.now).len()), (0, 2));
    let full = Failure { worker: 0, cause: "full".into(), refused: true };
    fixture.roster.blame(Run { worker: WorkerId(0), boot: BootId(0) }, &full, fixture.now);
    assert_eq!(fixture.roster.hopeful_members(fixture.now).len(), 1);
}

#[test]
fn old_epochs_follow_a_worker_to_its_new_address() {
    let mut fixture = Fixture::new(&["a", "b", "c"]);
    fixture.dies(2);
    let before = fixture.place(KEY).remove(0);
    fixture.dies(0);
    fixture.answers(2, 0, 1);
    let after = fixture.placements.describe(KEY, SlotId(0), &fixture.roster).unwrap();
    assert!(after.version > before.version);
    assert_eq!(after.epochs[0].workers[0].address, "c:3");
}

#[test]
fn a_shuffle_written_after_its_release_gets_a_new_id() {
    let mut fixture = Fixture::new(&["a", "b"]);
    let before = fixture.place(KEY).remove(0);
    fixture.place(ShuffleKey(8));
    assert_eq!(fixture.placements.release(KEY).len(), 2);
    assert_eq!(fixture.placements.describe(KEY, SlotId(0), &fixture.roster), None);
    for _ in 0..2 {
        let after = fixture.advance(0, &[]).unwrap();
        assert!(after.version > before.version);
        assert_eq!((after.stored_as, after.epochs.len()), (2, 1));
    }
    assert_eq!(fixture.placements.renewal(), Renew { horizon: 3, live: vec![(1..3).into()], ..Renew::default() });
}

#[test]
fn a_worker_stays_where_it_answers_whoever_claims_its_id_elsewhere() {
    let mut fixture = Fixture::new(&["a", "b", "c"]);
    let before = fixture.place(KEY).remove(0);
    for boot in [0, 9] {
        fixture.answers(2, 0, boot);
        assert_eq!(fixture.first_slot(), before);
    }
    fixture.dies(0);
    assert_eq!(fixture.first_slot().epochs[0].workers[0].address, "c:3");
}

#[test]
fn tasks_are_sent_where_a_worker_advertises() {
    let mut fixture = Fixture::new(&["a", "b"]);
    fixture.greets(0, Some(Welcome { address: "[fd00::1]:7700".into(), ..Welcome::default() }));
    assert_eq!(fixture.place(KEY)[0].epochs[0].workers[0].address, "[fd00::1]:7700");
}

#[test]
fn a_worker_is_replaced_only_if_it_cannot_be_elsewhere() {
    let mut fixture = Fixture::new(&["a", "b"]);
    fixture.place(KEY);
    let is_replaced = |fixture: &Fixture| fixture.first_slot().epochs[0].workers[0].replaced;
    fixture.greets(0, Some(Welcome { worker: 5, node: "another machine".into(), ..Welcome::default() }));
    assert!(!is_replaced(&fixture));
    fixture.answers(0, 6, 0);
    assert!(is_replaced(&fixture));

    fixture.listing.push(Listed { worker: Some(WorkerId(0)), ..Address::new("c", 3).into() });
    fixture.dies(2);
    fixture.settle();
    assert!(!is_replaced(&fixture), "the registry lists it at another address");
    fixture.answers(2, 7, 0);
    assert!(is_replaced(&fixture), "another worker is there");
}
