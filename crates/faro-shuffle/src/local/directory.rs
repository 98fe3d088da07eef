//! The folders of the shuffles whose files this library keeps.
//!
//! A manager has one folder, which only its owner may enter, and a folder in that for each registration. All of it is
//! deleted when the manager stops or is dropped.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use tokio_util::task::TaskTracker;

use crate::{Error, ErrorKind, Result, ShuffleKey};

pub(crate) struct Directory {
    parent: PathBuf,
    /// The key of the setting that names `parent`, for messages.
    setting: String,
    state: Mutex<State>,
    deletions: TaskTracker,
}

#[derive(Default)]
struct State {
    root: Option<TempDir>,
    /// Released shuffles stay, because their maps may be run again.
    shuffles: BTreeMap<ShuffleKey, Registration>,
    releases: u64,
}

struct Registration {
    dir: PathBuf,
    released: bool,
}

impl Directory {
    pub fn new(parent: PathBuf, setting: String) -> Self {
        Self { parent, setting, state: Mutex::default(), deletions: TaskTracker::new() }
    }

    /// The absolute path of a new shuffle's folder, which its first writer creates.
    pub async fn register(&self, id: ShuffleKey, nonce: u64) -> Result<String> {
        let unusable = |cause: &dyn std::fmt::Display| {
            let (parent, setting) = (self.parent.display(), &self.setting);
            Error::new(ErrorKind::Setting, format_args!("cannot keep map output in {parent} ({setting}): {cause}"))
        };
        let mut made = None;
        if self.state.lock().root.is_none() {
            let parent = self.parent.clone();
            made = Some(spawn_blocking(move || make_root(&parent)).await?.map_err(|error| unusable(&error))?);
        }
        let mut state = self.state.lock();
        if state.shuffles.get(&id).is_some_and(|registration| !registration.released) {
            return Err(Error::new(ErrorKind::Misuse, "it is already registered"));
        }
        state.root = state.root.take().or(made);
        let root = state.root.as_ref().ok_or_else(|| Error::new(ErrorKind::Misuse, "the manager is stopping"))?;
        let dir = root.path().join(format!("{id}-{nonce:016x}"));
        let text = dir.to_str().ok_or_else(|| unusable(&"its path is not UTF-8"))?.to_owned();
        state.shuffles.insert(id, Registration { dir, released: false });
        Ok(text)
    }

    /// Takes a shuffle's files out of reach at once, so that maps which run again lose none, and deletes them soon.
    pub fn release(&self, id: ShuffleKey) {
        let State { shuffles, releases, .. } = &mut *self.state.lock();
        let Some(registration) = shuffles.get_mut(&id) else { return };
        registration.released = true;
        *releases += 1;
        let doomed = registration.dir.with_file_name(format!("released-{releases}"));
        if fs::rename(&registration.dir, &doomed).is_ok() {
            self.deletions.spawn_blocking(move || warn_unless_deleted(&doomed, fs::remove_dir_all(&doomed)));
        }
    }

    /// Returns once every file is deleted.
    pub async fn stop(&self) {
        self.deletions.close();
        self.deletions.wait().await;
        let State { root, .. } = std::mem::take(&mut *self.state.lock());
        if let Some(root) = root {
            let path = root.path().to_owned();
            self.deletions.spawn_blocking(move || warn_unless_deleted(&path, root.close()));
            self.deletions.wait().await;
        }
    }
}

fn make_root(parent: &Path) -> io::Result<TempDir> {
    fs::create_dir_all(parent)?;
    tempfile::Builder::new()
        .prefix("faro-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(path::absolute(parent)?)
}

fn warn_unless_deleted(dir: &Path, outcome: io::Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("cannot delete {}: {error}", dir.display());
    }
}
