//! A cluster's credential files. They are made as of 1970, so their certificates ran out in 1980 and secure nothing.

use std::fs;
use std::path::Path;

use faro_credentials::{Credential, Directory, File, Keyring, Terms};
use tempfile::TempDir;

use crate::{copy, fixtures, keep_if_asked};

const THEN: i64 = 0;
const LIMITED: Terms = Terms { operator: false, quota: Some(1 << 30), expires: Some(THEN + 60) };

fn keyring(dir: &Path) -> Keyring {
    let Ok(File::Worker(keyring)) = File::read(&dir.join("worker.toml")) else { panic!("{dir:?}") };
    keyring
}

fn credential(dir: &Path, name: &str) -> Credential {
    let Ok(File::Client(credential)) = File::read(&dir.join(format!("{name}.toml"))) else { panic!("{dir:?}: {name}") };
    credential
}

fn admits(keyring: &Keyring, credential: &Credential) -> bool {
    keyring.verify(&credential.pass(1).prove(b"a channel"), b"a channel", THEN).is_ok()
}

fn check(dir: &Path) {
    let workers = keyring(dir);
    for (name, is_valid) in [("default", true), ("operator", true), ("limited", true), ("revoked", false)] {
        assert_eq!(admits(&workers, &credential(dir, name)), is_valid, "{dir:?}: {name}");
    }
    assert_eq!(Terms::from(&credential(dir, "limited").claims), LIMITED);
    assert!(workers.admits_console_token(fs::read_to_string(dir.join("console.token")).unwrap().trim()));

    let mut directory = Directory::open(dir).unwrap();
    directory.add("later", Terms::default()).unwrap();
    assert!(admits(&workers, &credential(dir, "later")), "the workers' old file takes a new tenant");
    directory.change(|authority| authority.rotate(THEN)).unwrap();
    assert!(admits(&keyring(dir), &credential(dir, "default")), "their new file takes an old tenant");
}

#[test]
fn the_credentials_of_every_release_are_honoured_and_can_be_added_to() {
    fixtures("expired-test-keys").iter().for_each(|dir| check(copy(dir).path()));
}

#[test]
fn this_release_can_write_its_fixture() {
    let dir = TempDir::new().unwrap();
    let mut directory = Directory::init(dir.path(), THEN).unwrap();
    directory.add("revoked", Terms::default()).unwrap();
    directory.change(|authority| authority.revoke("revoked", false).and_then(|()| authority.rotate(THEN))).unwrap();
    directory.add("limited", LIMITED).unwrap();
    drop(directory);
    check(copy(dir.path()).path());
    keep_if_asked(dir.path(), "expired-test-keys");
}
