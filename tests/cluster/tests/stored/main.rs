//! What each release wrote, kept in `tests/fixtures`, must open with this one. `docs/formats.md` says how to add to it.

mod credentials;
mod records;
mod worker;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// The folder `name` of every release that has one.
fn fixtures(name: &str) -> Vec<PathBuf> {
    let releases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").read_dir().unwrap();
    let found: Vec<_> = releases.map(|release| release.unwrap().path().join(name)).filter(|dir| dir.is_dir()).collect();
    assert!(!found.is_empty(), "no release has a fixture {name}");
    found
}

/// A private copy of the files in `dir`.
fn copy(dir: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in dir.read_dir().unwrap().map(Result::unwrap) {
        let private = tempfile::NamedTempFile::new_in(&copy).unwrap();
        fs::write(&private, fs::read(file.path()).unwrap()).unwrap();
        private.persist(copy.path().join(file.file_name())).unwrap();
    }
    copy
}

/// Keeps what this release wrote to `dir` as the fixture `name`, if `NEW_FIXTURES` says where. It replaces none.
fn keep_if_asked(dir: &Path, name: &str) {
    let Some(release) = std::env::var_os("NEW_FIXTURES").map(PathBuf::from) else { return };
    fs::create_dir_all(&release).unwrap();
    fs::create_dir(release.join(name)).expect("a fixture is never written again");
    for file in dir.read_dir().unwrap().map(Result::unwrap) {
        fs::copy(file.path(), release.join(name).join(file.file_name())).unwrap();
    }
}
