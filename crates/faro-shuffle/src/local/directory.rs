//! The folders of the shuffles whose files this library keeps.
//!
//! A manager has one folder, which only its owner may enter, and a folder in that for each shuffle. That is named
//! by the shuffle's id alone, so the files of maps that run again after a release are found without a record of it. All
//! of it is deleted when the manager stops or is dropped.

use std::collections::BTreeSet;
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
    registered: BTreeSet<ShuffleKey>,
    releases: u64,
}

impl Directory {
    pub fn new(parent: PathBuf, setting: String) -> Self {
        Self { parent, setting, state: Mutex::default(), deletions: TaskTracker::new() }
    }

    /// The absolute path of a new shuffle's folder, which its first writer creates.
    pub async fn register(&self, id: ShuffleKey) -> Result<String> {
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
        if state.registered.contains(&id) {
            return Err(Error::new(ErrorKind::Misuse, "it is already registered"));
        }
        state.root = state.root.take().or(made);
        let root = state.root.as_ref().ok_or_else(|| Error::new(ErrorKind::Misuse, "the manager is stopping"))?;
        let dir = root.path().join(id.to_string());
        let text = dir.to_str().ok_or_else(|| unusable(&"its path is not UTF-8"))?.to_owned();
        state.registered.insert(id);
        Ok(text)
    }

    /// Takes a shuffle's files out of reach at once, so that maps which run again lose none, and deletes them soon.
    pub fn release(&self, id: ShuffleKey) {
        let State { root: Some(root), registered, releases } = &mut *self.state.lock() else { return };
        registered.remove(&id);
        *releases += 1;
        let doomed = root.path().join(format!("released-{releases}"));
        if fs::rename(root.path().join(id.to_string()), &doomed).is_ok() {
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
