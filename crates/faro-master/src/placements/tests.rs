use std::time::Duration;

use faro_format::BootId;
use faro_net::{Address, NetError};

use super::*;

const KEY: ShuffleKey = ShuffleKey(7);

struct Fixture {
    addresses: Vec<Address>,
    roster: Roster,
    placements: Placements,
    now: Instant,
}

impl Fixture {
    /// Worker `i` listens on the `i`th host of the list.
    fn new(hosts: &[&str]) -> Self {
        let addresses: Vec<Address> = hosts.iter().zip(1..).map(|(host, port)| Address::new(host, port)).collect();
        let (roster, placements) = (Roster::new(&addresses), Placements::new(2, 0));
        let mut fixture = Self { addresses, roster, placements, now: Instant::now() };
        (0..hosts.len()).for_each(|index| fixture.answers(index, index as u64, 0));
        fixture
    }

    fn answers(&mut self, at: usize, worker: u64, boot: u64) {
        self.roster.contacted(&self.addresses[at], Ok(Run { worker: WorkerId(worker), boot: BootId(boot) }), self.now);
    }

    fn dies(&mut self, at: usize) {
        self.roster.contacted(&self.addresses[at], Err(NetError::Unreachable("refused".into())), self.now);
    }

    fn place(&mut self, key: ShuffleKey) -> Vec<Slot> {
        self.placements.place(key, 1000, &self.roster.ring(self.now), &self.roster)
    }

    fn advance(&mut self, epoch: u32, failed: &[u64]) -> Result<Slot, Stuck> {
        let failures: Vec<_> =
            failed.iter().map(|&worker| Failure { worker, cause: "test".into(), refused: false }).collect();
        let key = ReplicaKey { shuffle: 0, slot: 0, epoch };
        self.placements.advance(KEY, key, &failures, &mut self.roster, self.now)?;
        Ok(self.placements.describe(KEY, SlotId(0), &self.roster).unwrap())
    }
}

fn current(slot: &Slot) -> BTreeSet<u64> {
    slot.epochs.last().unwrap().workers.iter().map(|location| location.worker).collect()
}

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
fn a_large_cluster_uses_no_more_pairs_than_it_has_workers() {
    let hosts: Vec<String> = (0..300).map(|index| format!("host{}", index / 2)).collect();
    let mut fixture = Fixture::new(&hosts.iter().map(String::as_str).collect::<Vec<_>>());
    let pairs: BTreeSet<_> =
        (0..50).flat_map(|key| fixture.place(ShuffleKey(key))).map(|slot| current(&slot)).collect();
    assert_eq!(pairs.len(), 300);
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
    assert_eq!((fixture.roster.ring(fixture.now).len(), fixture.roster.hopeful_ring(2, fixture.now).len()), (0, 2));
    let full = Failure { worker: 0, cause: "full".into(), refused: true };
    fixture.roster.blame(Run { worker: WorkerId(0), boot: BootId(0) }, &full, fixture.now);
    assert_eq!(fixture.roster.hopeful_ring(2, fixture.now).len(), 1);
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
