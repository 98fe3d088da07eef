//! What the binary says when it cannot start, and how it runs and stops.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::support::{Running, assert_fails, await_data, faro};

#[test]
fn a_bad_flag_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path().to_str().unwrap();
    for (flag, value, cause) in [
        ("--listen", "localhost", "port is missing"),
        ("--listen", "7700", "host is missing"),
        ("--listen", "127.0.0.1:99999", "port is not a number"),
        ("--memory", "lots", "expected a size"),
        ("--memory", "1MiB", "the least is 24.0 MiB"),
        ("--lease", "300", "with its unit"),
        ("--lease", "1ms", "too short"),
        ("--dir-cap", "1k", "too small"),
    ] {
        assert_fails(&["worker", "--dir", dir, flag, value], 2, &[flag, cause]);
    }
    assert_fails(&["worker"], 2, &["--dir"]);
    assert_fails(&["bench", "--cluster", "127.0.0.1"], 2, &["--cluster", "port is missing"]);
}

#[test]
fn an_unusable_directory_is_named() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name).to_str().unwrap().to_owned();
    let refused = |dirs: &[&str], code, cause| {
        let paths: Vec<_> = dirs.iter().map(|dir| format!("--dir={}", path(dir))).collect();
        let args: Vec<_> =
            ["worker", "--listen=127.0.0.1:0"].into_iter().chain(paths.iter().map(String::as_str)).collect();
        assert_fails(&args, code, &[&path(dirs[dirs.len() - 1]), cause]);
    };
    std::fs::write(path("file"), "").unwrap();
    refused(&["file"], 1, "not a directory");
    refused(&["file/below"], 1, "cannot use the directory");
    // Permissions do not stop root, but this stops anyone.
    std::fs::create_dir_all(path("blocked/worker.id")).unwrap();
    refused(&["blocked"], 1, "cannot use the directory");
    refused(&["a", "a/../a"], 2, "given twice");

    let first = Running::worker(&root.path().join("a"), &[]);
    refused(&["a"], 1, "held by another worker");
    drop((first, Running::worker(&root.path().join("b"), &[])));
    refused(&["a", "b"], 1, "belongs to worker");
    std::fs::write(path("b/worker.id"), "faro-worker 9 0123456789abcdef\n").unwrap();
    refused(&["b"], 1, "format version 9");
}

#[test]
fn a_port_in_use_is_named() {
    let (dir, taken) = (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    assert_fails(&["worker", "--listen", &address, "--dir", dir.path().to_str().unwrap()], 1, &[&address, "in use"]);
}

#[test]
fn bench_verifies_and_releases_its_data_and_the_worker_stops_cleanly() {
    let dir = tempfile::tempdir().unwrap();
    let (mut worker, address) = Running::worker(dir.path(), &["--memory", "24m"]);
    assert_fails(&["bench", "--cluster", &address, "--batch-size", "5m"], 2, &["--batch-size", "4.0 MiB"]);
    let output = faro(&["bench", "--cluster", &address, "--size", "40m", "--block-size", "3000"]).output().unwrap();
    assert!(output.status.success() && String::from_utf8(output.stdout).unwrap().contains("came back intact"));
    await_data(dir.path(), false);
    worker.signal(Signal::TERM);
    assert!(worker.child.wait().unwrap().success());
}

#[test]
fn an_interrupted_bench_releases_its_data() {
    let dir = tempfile::tempdir().unwrap();
    let (_worker, address) = Running::worker(dir.path(), &["--memory", "24m"]);
    let mut bench = Running::start(faro(&["bench", "--cluster", &address, "--size", "20g"]));
    await_data(dir.path(), true);
    bench.signal(Signal::INT);
    assert_eq!(bench.child.wait().unwrap().code(), Some(1));
    assert_eq!(bench.log.next().unwrap().unwrap(), "error: interrupted");
    await_data(dir.path(), false);
}

#[test]
fn local_prints_a_working_cluster_and_leaves_nothing_behind() {
    let temporary = tempfile::tempdir().unwrap();
    let mut command = faro(&["local"]);
    command.env("TMPDIR", temporary.path());
    let mut local = Running::start(command);
    let mut printed = BufReader::new(local.child.stdout.take().unwrap());
    let cluster = printed.by_ref().lines().find_map(|line| Some(line.ok()?.split_once("faro.cluster=")?.1.to_owned()));
    let cluster = cluster.unwrap();
    assert_eq!(cluster.split(',').count(), 3);
    assert!(faro(&["bench", "--cluster", &cluster, "--size", "1m"]).output().unwrap().status.success());
    local.signal(Signal::INT);
    assert!(local.child.wait().unwrap().success());
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn local_prints_each_engines_settings_with_the_jars_that_are_beside_it() {
    let folder = tempfile::TempDir::with_prefix_in("my faro ", env!("CARGO_TARGET_TMPDIR")).unwrap();
    let folder = folder.path().canonicalize().unwrap();
    std::fs::hard_link(env!("CARGO_BIN_EXE_faro"), folder.join("faro")).unwrap();
    std::fs::write(folder.join("faro-spark.jar"), "").unwrap();
    let mut command = Command::new(folder.join("faro"));
    command
        .args(["local", "--workers", "1", "--dir"])
        .arg(&folder)
        .env_clear()
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut local = Running::start(command);
    let lines = BufReader::new(local.child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let printed: Vec<_> = lines.take_while(|line| line != "-D faro.replicas=1").collect();
    for line in [
        &format!("--driver-class-path '{}/faro-spark.jar' \\", folder.display()),
        "--conf spark.faro.replicas=1",
        "faro.replicas: 1",
        "-libjars /path/to/faro-mapreduce.jar \\",
    ] {
        assert!(printed.iter().any(|printed| printed == line), "{line} is not in {printed:#?}");
    }
}
