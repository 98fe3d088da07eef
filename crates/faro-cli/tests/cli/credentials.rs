//! `faro credentials`, and the commands that take its files.

use std::fs;
use std::path::Path;

use faro_credentials::{Directory, Terms, now};
use tempfile::TempDir;

use crate::support::{Ran, Running, faro, run};

fn credentials(root: &Path, line: &str) -> Ran {
    run(faro(&["credentials"]).args(line.split(' ')).current_dir(root))
}

#[test]
fn tenants_are_added_renewed_revoked_and_shown_without_their_secrets() {
    let root = TempDir::new().unwrap();
    let mut said = String::new();
    for (line, code, words) in [
        ("init k", 0, &["worker.toml", "default.toml"][..]),
        ("init k", 1, &["never overwritten"]),
        ("add k etl --quota 2g --expires 2999-01-31", 0, &["k/etl.toml", "quota 2.0 GiB", "2999-01-31T00:00:00Z"]),
        ("add k etl", 1, &["etl exists"]),
        ("add k oncall --operator --expires 12H", 0, &["operator oncall, expires 20"]),
        ("add k x --expires 2001-01-01", 2, &["not in the future"]),
        ("add k x --expires 90", 2, &["such as 12h"]),
        ("add k x --quota 500", 2, &["with its unit"]),
        ("add nowhere x", 1, &["nowhere", "No such file"]),
        ("renew k etl --quota None", 0, &["no quota", "2999-01-31", "serial 5"]),
        ("renew k nobody", 1, &["no tenant or operator named \"nobody\""]),
        ("renew k oncall --quota 1g", 1, &["oncall is an operator"]),
        ("retire k", 1, &["rotate first"]),
        ("rotate k", 0, &["generation 2"]),
        ("revoke k oncall", 0, &["k/worker.toml"]),
        ("retire k", 1, &["cut off default, etl, operator;"]),
        ("renew k", 0, &["k/default.toml", "k/etl.toml", "k/operator.toml"]),
        ("retire k", 0, &["Retired"]),
        ("show k/etl.toml", 0, &["a tenant's file", "tenant etl, no quota", "generation 2"]),
        ("show k/worker.toml", 0, &["the workers' file", "oncall is revoked"]),
        ("show k", 0, &["the authority's file", "tenant default", "operator operator"]),
        ("show k/console.token", 1, &["line 1"]),
    ] {
        let ran = credentials(root.path(), line).expect(code, words);
        said += &(ran.out + &ran.err);
    }
    let texts: String = root
        .path()
        .join("k")
        .read_dir()
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    let long_words: Vec<_> = texts.split(['"', '\n']).filter(|word| word.len() > 40 && !word.contains(' ')).collect();
    assert!(long_words.len() > 10 && long_words.iter().all(|word| !said.contains(word)));
}

#[test]
fn an_expired_tenant_is_renewed_only_with_a_new_expiry() {
    let root = TempDir::new().unwrap();
    let expired = Terms { expires: Some(1_000_000_000), ..Terms::default() };
    Directory::init(root.path(), now()).unwrap().add("late", expired).unwrap();
    credentials(root.path(), "renew . late").expect(1, &["late expired at 2001-09-09", "--expires"]);
    credentials(root.path(), "renew . late --expires never").expect(0, &["never expires"]);
}

#[test]
fn a_worker_with_credentials_serves_the_bench_only_with_a_tenants() {
    let root = TempDir::new().unwrap();
    credentials(root.path(), "init .").expect(0, &[]);
    let file = |name: &str| root.path().join(name).to_str().unwrap().to_owned();
    let (_worker, address) = Running::worker(&root.path().join("data"), &["--credentials", &file("worker.toml")]);
    let bench = |flags: &[&str]| run(faro(&["bench", "--cluster", &address, "--size", "8MiB"]).args(flags));
    bench(&["--credentials", &file("default.toml")]).expect(0, &["intact"]);
    for (ran, reason) in
        [(bench(&[]), "demands credentials"), (bench(&["--credentials", &file("operator.toml")]), "may not")]
    {
        ran.expect(4, &[reason]);
    }
}
