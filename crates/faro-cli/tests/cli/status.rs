//! `faro status`.

use faro_net::message::{AppInfo, Reply, Welcome};
use faro_net::server::{Connection, accept_loop};
use faro_net::status::{AppStatus, DiskStatus, WorkerStatus};
use faro_net::{Address, Env, Gate};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Runtime;

use crate::rig::Rig;
use crate::support::{faro, run};

/// The first row under the heading that begins with `heading`, with one space between its words.
fn first_row(output: &str, heading: &str) -> String {
    let row = output.lines().skip_while(|line| !line.starts_with(heading)).nth(1).unwrap();
    row.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_first_rows_say_which_job_fills_which_worker() {
    let rig = Rig::new(3);
    rig.run(&["status"]).expect(0, &["3 workers: 3 ready", "No application holds data", "/w2"]);
    let (small, large) = (rig.app("app-1", "report", "ann"), rig.app("app-2", "nightly", "bob"));
    small.push(0, 1).and(small.push(1, 1)).and(large.push(0, 128)).and(large.push(1, 768)).unwrap();

    let (out, full) = (rig.run(&["status"]).expect(0, &[]).out, &rig.addresses[1]);
    let worker = first_row(&out, "WORKER");
    assert!(worker.starts_with(full) && worker.ends_with("3.0 MiB app-2 (nightly, by bob)"), "{out}");
    assert_eq!(first_row(&out, "APPLICATION"), format!("app-2 nightly bob 3.5 MiB 2 {full} (3.0 MiB)"));
    assert_eq!(first_row(&out, "SHUFFLE"), "7 app-2 3.5 MiB 0 B 2");

    let json: serde_json::Value = serde_json::from_str(&rig.run(&["status", "--json"]).out).unwrap();
    assert_eq!(json["applications"][0]["id"], large.identity.app().to_string());
    assert_eq!(json["applications"][1]["user"], "ann");
    assert_eq!(json["workers"].as_array().unwrap().len(), 3);
}

#[test]
fn a_filter_keeps_one_worker_or_one_application() {
    let rig = Rig::new(2);
    let (first, second) = (rig.app("app-1", "report", "ann"), rig.app("app-2", "nightly", "bob"));
    first.push(0, 1).and(second.push(1, 1)).unwrap();
    let (alias, own_id) = (rig.addresses[1].replace("127.0.0.1", "localhost"), second.identity.app().to_string());
    for filter in [["--worker", "NODE1"], ["--worker", &alias], ["--app", " app-2"], ["--app", &own_id]] {
        let out = rig.run(&["status", filter[0], filter[1]]).expect(0, &["app-2", &rig.addresses[1]]).out;
        assert!(!out.contains("app-1") && !out.contains(&rig.addresses[0]), "{out}");
    }
    rig.run(&["status", "--worker", "node9"]).expect(5, &["no worker is \"node9\"", &rig.addresses[0]]);
    rig.run(&["status", "--worker", "127.0.0.1"]).expect(5, &["could be", &rig.addresses[0], &rig.addresses[1]]);
    rig.run(&["status", "--app", "Nightly"]).expect(5, &["did you mean app-2 (nightly, by bob)?"]);
    run(&mut faro(&["status"])).expect(2, &["--cluster"]);
}

#[test]
fn a_worker_that_is_down_is_shown_and_changes_the_exit_code() {
    let mut rig = Rig::new(1);
    let dead = rig.add_dead();
    rig.run(&["status"]).expect(3, &["1 ready, 1 unreachable", "! No status (cannot connect", &dead]);
    rig.run(&["status", "--json"]).expect(3, &["\"state\":\"unreachable\""]);
    rig.run(&["status", "--worker", &dead]).expect(1, &[&dead, "cannot connect"]);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    run(rig.command(&["status"]).stdout(writer.try_clone().unwrap()).stderr(writer)).expect(3, &[]);
}

#[test]
fn names_and_reasons_cannot_steer_a_terminal_or_forge_a_log_line() {
    const HOSTILE: &str = "x\x1b[2J\nERROR forged\r\u{9b}\u{202e}";
    let mut rig = Rig::new(1);
    rig.app("app\x1b[1m", HOSTILE, HOSTILE).push(0, 1).unwrap();
    let commands: [&[&str]; 5] = [
        &["status"],
        &["status", "--json"],
        &["evict", "x"],
        &["drain", "node0", "--no-wait"],
        &["evict", "app\x1b[1m", "--reason", HOSTILE],
    ];
    let mut said: Vec<_> = commands.iter().map(|args| rig.run(args)).map(|ran| ran.out + &ran.err).collect();
    said.push(rig.workers[0].log.by_ref().map(|line| line.unwrap() + "\n").collect());
    for text in said {
        let is_plain = text.chars().all(|c| c == '\n' || !(c.is_control() || c == '\u{202e}'));
        assert!(is_plain && text.contains("forged") && !text.contains("\nERROR"), "{text:?}");
    }
}

/// The status of a made-up worker, of which number 1,234 is the fullest.
fn made_up(index: u64) -> WorkerStatus {
    let used = if index == 1234 { 95 << 30 } else { (index % 50) << 30 };
    let app = |number: u64| AppStatus {
        id: format!("{number:032x}"),
        info: Some(AppInfo { id: format!("app-{number}"), name: "etl".into(), user: "ann".into() }),
        held_bytes: used >> (1 + number),
        ..AppStatus::default()
    };
    WorkerStatus {
        id: format!("{index:016x}"),
        disks: vec![DiskStatus { name: "/mnt/a".into(), state: "writable".into(), used, free: (100 << 30) - used }],
        apps: (0..15).map(app).collect(),
        ..WorkerStatus::default()
    }
}

/// The address of a made-up worker of the release `version`.
fn serve(runtime: &Runtime, index: u64, version: &'static str) -> String {
    let listener = runtime.block_on(Env::system().network.listen(&Address::new("127.0.0.1", 0))).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(accept_loop(listener, move |mut connection: Connection| async move {
        let welcome = Welcome { version: version.into(), ..Welcome::default() };
        connection.handshake(&Gate::default(), |_, _| Ok(welcome)).await?;
        while connection.next().await?.is_some() {
            connection.replies.send(&Reply::Status(made_up(index).into()), &[][..]).await?;
        }
        Ok(())
    }));
    address
}

#[test]
fn a_worker_that_names_no_version_is_not_asked() {
    let runtime = Runtime::new().unwrap();
    run(&mut faro(&["status", "--cluster", &serve(&runtime, 0, "")])).expect(1, &["older than this command"]);
}

#[test]
fn fifteen_hundred_workers_fit_a_screen_or_two_with_the_fullest_first() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let runtime = Runtime::new().unwrap();
    let addresses: Vec<_> = (0..1500).map(|index| serve(&runtime, index, "made up")).collect();
    let status = |flags: &[&str]| run(faro(&["status", "--cluster", &addresses.join(",")]).args(flags));
    let out = status(&[]).expect(0, &["1500 workers: 1500 ready", "and 1485 more workers; --all lists them"]).out;
    assert!(out.lines().count() < 70 && first_row(&out, "WORKER").starts_with(&addresses[1234]), "{out}");
    assert_eq!(status(&["--all"]).out.matches(" ready  ").count(), 1500);
}
