//! `faro check`.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::rig::Rig;
use crate::support::{Running, faro, run};

#[test]
fn a_sound_cluster_passes_and_is_left_empty() {
    let mut rig = Rig::new(2);
    rig.addresses.push(rig.addresses[0].replace("127.0.0.1", "localhost"));
    let out = rig.run(&["check"]).expect(0, &["2 workers: pushed, fetched intact and released"]).out;
    assert!(out.lines().all(|line| line.starts_with("ok ")), "{out}");
    let json: serde_json::Value = serde_json::from_str(&rig.run(&["status", "--json"]).out).unwrap();
    assert!(json["workers"].as_array().unwrap().iter().all(|it| it["fetched_bytes"].as_u64() > Some(256 << 10)));
    assert_eq!(json["applications"], serde_json::json!([]));
}

#[test]
fn each_failure_names_its_worker_and_its_fix() {
    let mut rig = Rig::new(1);
    let dead = rig.add_dead();
    let web = TcpListener::bind("127.0.0.1:0").unwrap();
    let not_faro = web.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in web.incoming().flatten() {
            stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")).ok();
        }
    });
    let (_worker, full) = Running::worker(&rig.path("full"), &["--memory=32m", "--dir-reserve=1000TiB"]);
    // No resolver sends a name with an empty label anywhere.
    rig.addresses.extend(["no..name:7700".into(), not_faro.clone(), full.clone()]);

    let out = rig.run(&["check"]).expect(3, &["4 checks failed", "1 worker: pushed, fetched intact"]).out;
    for (step, worker, fix) in [
        ("name lookup", "no..name:7700", "DNS"),
        ("connection", &dead, "start the worker"),
        ("connection", &not_faro, "another service"),
        ("round trip", &full, "free some room"),
    ] {
        let mut lines = out.lines().skip_while(|line| !line.starts_with(&format!("FAIL  {step:12} {worker}: ")));
        assert!(lines.nth(1).is_some_and(|line| line.contains("Fix: ") && line.contains(fix)), "{step}:\n{out}");
    }
}

#[test]
fn credentials_are_tried_and_their_expiry_is_told() {
    let (rig, other, open) = (Rig::secure(1), Rig::secure(0), Rig::new(1));
    let check = |rig: &Rig, file: &str| rig.run(&["check", "--credentials", file]);
    check(&rig, &rig.file("default")).expect(0, &["1 worker: accepted", "fetched intact"]);
    check(&rig, &rig.file("operator")).expect(0, &["1 worker: accepted", "WARN", "an operator may not push"]);
    rig.run(&["check"]).expect(4, &["FAIL  credentials", "demands credentials"]);
    check(&rig, &other.file("default")).expect(4, &["FAIL  credentials", "different clusters"]);
    check(&open, &rig.file("default")).expect(4, &["FAIL  credentials", "runs without credentials"]);

    run(faro(&["credentials", "add"]).arg(rig.path("credentials")).args(["brief", "--expires", "2d"])).expect(0, &[]);
    check(&rig, &rig.file("brief")).expect(0, &["WARN  credentials  the file of brief expires in", "fetched intact"]);
}
