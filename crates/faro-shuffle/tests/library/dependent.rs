//! The library from outside its repository.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
#[ignore = "builds the committed library anew"]
fn a_new_crate_runs_an_example_with_a_git_dependency() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let repository = package.join("../..").canonicalize().unwrap();
    let dir = tempfile::tempdir().unwrap();
    // With the workspace's profile, lock file and target folder, many dependencies are already built.
    let manifest = format!(
        "[package]\nname = 'engine'\nedition = '2024'\n[dependencies]\nfaro-shuffle.git = 'file://{}'\n\
         [profile.dev]\nopt-level = 1\ndebug = false\n",
        repository.display()
    );
    fs::write(dir.path().join("Cargo.toml"), manifest).unwrap();
    fs::copy(repository.join("Cargo.lock"), dir.path().join("Cargo.lock")).unwrap();
    fs::create_dir(dir.path().join("src")).unwrap();
    fs::copy(package.join("examples/word_count.rs"), dir.path().join("src/main.rs")).unwrap();
    fs::write(dir.path().join("text"), "to be or not to be").unwrap();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--target-dir", concat!(env!("CARGO_TARGET_TMPDIR"), "/.."), "--", "text"]);
    let output = cargo.current_dir(&dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8_lossy(&output.stdout), "be 2\nnot 1\nor 1\nto 2\n");
}
