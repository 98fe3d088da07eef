//! `faro drain` and `faro evict`.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;

use crate::rig::Rig;
use crate::support::{Running, faro, run};

/// A drain of the first worker that has begun, and the rest of what it prints.
fn drain(rig: &Rig) -> (Running, impl Iterator<Item = String> + use<>) {
    let mut drain = Running::start(rig.command(&["drain", "node0"]));
    let mut printed = BufReader::new(drain.child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = printed.next().unwrap();
    assert!(first.contains("takes no new data") && first.contains("of app-1 (etl, by ann)"), "{first}");
    (drain, printed)
}

#[test]
fn a_drain_refuses_new_data_and_ends_when_the_rest_is_released() {
    let mut rig = Rig::new(1);
    let app = rig.app("app-1", "etl", "ann");
    app.push(0, 1).unwrap();
    let (mut drain, printed) = drain(&rig);
    assert!(app.push(0, 1).unwrap_err().to_string().contains("draining"));
    rig.run(&["status"]).expect(0, &["1 draining", " left"]);
    rig.run(&["check"]).expect(0, &["WARN", "since it is draining"]);
    assert!(drain.child.try_wait().unwrap().is_none());

    app.stop(0);
    assert_eq!(printed.last().unwrap(), format!("{} has exited.", rig.addresses[0]));
    assert!(drain.child.wait().unwrap().success() && rig.workers[0].child.wait().unwrap().success());
}

#[test]
fn at_its_deadline_a_drain_says_what_was_left_and_that_is_on_disk() {
    let mut rig = Rig::new(1);
    rig.app("app-1", "etl", "ann").push(0, 1).unwrap();
    run(&mut faro(&["drain", &rig.addresses[0], "--deadline", "1s"]))
        .expect(3, &["exited at the deadline with 4.0 KiB of app-1"]);
    assert!(rig.workers[0].child.wait().unwrap().success());
    run(faro(&["inspect"]).arg(rig.path("w0"))).expect(0, &["1 file, no damage"]);
}

#[test]
fn a_worker_that_is_killed_while_it_drains_is_no_success() {
    let mut rig = Rig::new(1);
    rig.app("app-1", "etl", "ann").push(0, 1).unwrap();
    let (mut watching, _printed) = drain(&rig);
    rig.workers[0].child.kill().unwrap();
    assert!(watching.log.next().unwrap().unwrap().contains("before its drain had ended, with 4.0 KiB of app-1"));
    assert_eq!(watching.child.wait().unwrap().code(), Some(3));
}

#[test]
fn a_drain_outlives_its_command_until_it_is_undone() {
    let rig = Rig::new(1);
    let app = rig.app("app-1", "etl", "ann");
    app.push(0, 1).unwrap();
    rig.run(&["drain", "node0", "--deadline", "3d", "--no-wait"]).expect(0, &["within 3d 0h"]);
    let (mut interrupted, _) = drain(&rig);
    interrupted.signal(Signal::INT);
    assert!(interrupted.log.next().unwrap().unwrap().contains("the drain goes on"));
    assert!(app.push(0, 1).is_err());
    let json: serde_json::Value = serde_json::from_str(&rig.run(&["status", "--json"]).out).unwrap();
    assert!(json["workers"][0]["drain_left_ms"].as_u64().unwrap() > 2 * 86_400_000, "watching moved the deadline");

    let (mut watching, _) = drain(&rig);
    rig.run(&["drain", "node0", "--undo"]).expect(0, &["takes data again"]);
    assert!(watching.log.next().unwrap().unwrap().contains("was called off"));
    app.push(0, 1).unwrap();
    rig.run(&["drain", "node0", "--undo"]).expect(0, &["was not draining"]);
}

#[test]
fn an_evicted_application_is_told_why_by_every_worker_and_others_go_on() {
    let rig = Rig::new(2);
    let (runaway, other) = (rig.app("app-1", "etl", "ann"), rig.app("app-10", "report", "bob"));
    runaway.push(0, 1).and(other.push(0, 1)).unwrap();
    rig.run(&["evict", "app-1", "--reason", "too big"]).expect(0, &["Evicted app-1 (etl, by ann)", "2 workers"]);
    for worker in 0..2 {
        assert!(runaway.push(worker, 1).unwrap_err().to_string().contains("too big"));
        other.push(worker, 1).unwrap();
    }
    rig.run(&["status", "--app", "app-1"]).expect(5, &["did you mean app-10"]);
}

#[test]
fn an_unknown_or_ambiguous_id_evicts_nothing() {
    let mut rig = Rig::new(1);
    let twins = [rig.app("local-1", "a", "ann"), rig.app("local-1", "b", "bob")];
    twins[0].push(0, 1).and(twins[1].push(0, 1)).unwrap();
    let ids = twins.each_ref().map(|twin| twin.identity.app().to_string());
    rig.run(&["evict", "other"]).expect(5, &["no application with the id \"other\""]);
    rig.run(&["evict", " "]).expect(2, &["empty"]);
    rig.run(&["evict", "local-1"]).expect(5, &["2 applications", &ids[0], &ids[1]]);
    rig.run(&["status"]).expect(0, &[&ids[0], &ids[1]]);

    let dead = rig.add_dead();
    rig.run(&["evict", &ids[1]]).expect(3, &["Evicted local-1 (b, by bob)", "1 worker did not", &dead]);
    assert!(twins[0].push(0, 1).is_ok() && twins[1].push(0, 1).is_err());
}

#[test]
fn only_the_operators_credential_changes_a_worker() {
    let rig = Rig::secure(1);
    let app = rig.app("app-1", "etl", "ann");
    app.push(0, 1).unwrap();
    let (tenant, operator) = (rig.file("default"), rig.file("operator"));
    rig.run(&["status"]).expect(4, &["--credentials"]);
    for change in [&["drain", "node0", "--no-wait"][..], &["evict", "app-1"]] {
        rig.run(change).expect(4, &["--credentials"]);
        run(rig.command(change).env("FARO_CREDENTIALS", &tenant)).expect(4, &["operator.toml"]);
    }
    app.push(0, 1).unwrap();
    rig.run(&["status", "--credentials", &operator]).expect(0, &["TENANT", "default", "app-1"]);
    rig.run(&["evict", "app-1", "--credentials", &operator]).expect(0, &["Evicted"]);
    rig.run(&["drain", "node0", "--credentials", &operator]).expect(0, &["has exited"]);
}
