use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use faro_credentials::{Directory, File, Terms};
use tempfile::TempDir;

use crate::NOW;

fn cluster() -> (TempDir, Directory) {
    let root = TempDir::new().unwrap();
    let directory = Directory::init(&root.path().join("keys"), NOW).unwrap();
    (root, directory)
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    let values = text.lines().filter_map(|line| line.strip_prefix("key = ").or(line.strip_prefix("secret = ")));
    values.map(|value| value.trim_matches('"'))
}

#[test]
fn init_writes_private_files_and_never_overwrites_one() {
    let (root, directory) = cluster();
    drop(directory);
    let keys = root.path().join("keys");
    let files: Vec<_> = keys.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(mode(&keys) == 0o700 && files.len() == 6 && files.iter().all(|file| mode(file) == 0o600));
    for file in files {
        let other = TempDir::new().unwrap();
        let copy = other.path().join(file.file_name().unwrap());
        fs::write(&copy, "mine").unwrap();
        assert!(Directory::init(other.path(), NOW).err().unwrap().to_string().contains("never overwritten"));
        assert_eq!((fs::read(&copy).unwrap(), other.path().read_dir().unwrap().count()), (b"mine".into(), 1));
    }
}

#[test]
fn workers_never_get_the_authoritys_key_nor_tenants_any_secret_but_their_own() {
    let (_root, directory) = cluster();
    let [authority, worker, tenant] =
        ["authority", "worker", "default"].map(|name| fs::read_to_string(directory.file_of(name)).unwrap());
    assert_eq!(secrets_in(&authority).map(|secret| worker.contains(secret)).collect::<Vec<_>>(), [false, true, true]);
    assert!(secrets_in(&authority).all(|secret| !tenant.contains(secret)));
}

#[test]
fn a_name_cannot_leave_the_directory_or_replace_a_file() {
    let (_root, mut directory) = cluster();
    fs::write(directory.file_of("notes"), "mine").unwrap();
    let long = "x".repeat(64);
    for name in ["", "../up", "a/b", ".a", "A", "a\nb", &long, "worker", "authority", "default", "operator", "notes"] {
        assert!(directory.add(name, Terms::default()).is_err(), "{name:?}");
    }
    assert_eq!(directory.authority().issued.len(), 2);
}

#[test]
fn a_file_that_is_open_to_others_is_refused_and_a_renewal_keeps_its_group() {
    let (_root, mut directory) = cluster();
    let file = directory.file_of("default");
    for (bits, taken) in [(0o644, false), (0o660, false), (0o602, false), (0o400, true), (0o640, true)] {
        fs::set_permissions(&file, Permissions::from_mode(bits)).unwrap();
        let outcome = File::read(&file).map(drop).map_err(|error| error.to_string().contains("chmod 600"));
        assert_eq!(outcome, if taken { Ok(()) } else { Err(true) }, "{bits:o}");
    }
    directory.issue([("default", Terms::default())]).unwrap();
    assert_eq!(mode(&file), 0o640);
}

#[test]
fn a_file_survives_an_editor_and_another_version_is_refused_by_name() {
    let (_root, directory) = cluster();
    for name in ["authority", "worker", "default"] {
        let text = fs::read_to_string(directory.file_of(name)).unwrap();
        let saved = format!("\u{feff}{}\r\n", text.replace('\n', "  \r\n"));
        assert_eq!(File::parse(&saved).unwrap().text().unwrap(), text);
        let error = File::parse(&text.replace("version = 1", "version = 2\nnew = true")).unwrap_err();
        assert_eq!(error.to_string(), "it has version 2, and this Faro reads version 1");
    }
}

#[test]
fn no_error_or_debug_form_shows_a_secret() {
    let (_root, directory) = cluster();
    for name in ["authority", "worker", "default"] {
        let text = fs::read_to_string(directory.file_of(name)).unwrap();
        for secret in secrets_in(&text) {
            let quoted = format!("\"{secret}\"");
            let damaged = [
                text.replace(&quoted, secret),
                text.replace(&quoted, &quoted[..quoted.len() - 1]),
                text.replace(secret, &format!("{secret}!")),
                text.replace("version = 1", &format!("version = {quoted}")),
                format!("{quoted} = 1\n{text}"),
            ];
            for text in damaged {
                let error = File::parse(&text).unwrap_err().to_string();
                assert!(error.starts_with("line ") && !error.contains(&secret[..12]), "{error}");
            }
        }
        let shown = format!("{:?}", File::parse(&text).unwrap());
        assert_eq!(shown.matches("Secret(..)").count(), secrets_in(&text).count());
    }
}

#[test]
fn a_revocation_that_could_not_reach_the_workers_file_can_be_made_again() {
    let (root, mut directory) = cluster();
    let file = directory.worker_file();
    fs::remove_file(&file).and_then(|()| fs::create_dir(&file)).unwrap();
    let error = directory.change(|authority| authority.revoke("default", false)).unwrap_err();
    assert!(error.to_string().contains("worker.toml: cannot write it"), "{error}");
    drop(directory);

    fs::remove_dir(&file).unwrap();
    Directory::open(&root.path().join("keys")).unwrap().change(|authority| authority.revoke("default", false)).unwrap();
    assert!(matches!(File::read(&file), Ok(File::Worker(keyring)) if keyring.revoked.contains_key("default")));
}
