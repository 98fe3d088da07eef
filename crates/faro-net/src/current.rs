//! A value that is replaced as a whole, and one that follows a credential file.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use faro_credentials::{Error, File, Result, Source};
use parking_lot::Mutex;

/// How often a file is read again. No notification covers network disks and the links that Kubernetes swaps.
const EVERY: Duration = Duration::from_secs(1);

/// The newest of a series of values. Clones share it.
#[derive(Debug)]
pub struct Current<T>(Arc<Mutex<Arc<T>>>);

impl<T> Clone for Current<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send + Sync + 'static> Current<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(Arc::new(value))))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.lock().clone()
    }

    pub fn set(&self, value: T) {
        *self.0.lock() = Arc::new(value);
    }

    /// What `make` makes of the file at `path`, and of each later version together with the value before it. A version
    /// that is unusable is logged and changes nothing. A thread of its own reads, until the last clone is dropped.
    pub fn follow(path: &Path, make: impl Fn(File, Option<&T>) -> Result<T> + Send + 'static) -> Result<Self> {
        let (mut source, shown, at) = (Source::new(path), path.display().to_string(), path.to_owned());
        let load = move |text: &Result<String>, before: Option<&T>| {
            File::parse(text.as_ref().map_err(Error::clone)?).and_then(|file| make(file, before)).map_err(|e| e.at(&at))
        };
        let mut seen = source.read();
        let current = Self::new(load(&seen, None)?);
        let weak = Arc::downgrade(&current.0);
        let follow = move || {
            loop {
                thread::sleep(EVERY);
                let Some(current) = weak.upgrade().map(Self) else { return };
                let text = source.read();
                if text == seen {
                    continue;
                }
                seen = text;
                match load(&seen, Some(&current.get())) {
                    Ok(value) => {
                        current.set(value);
                        tracing::info!("credentials {shown}: took up the changed file");
                    }
                    Err(error) => tracing::warn!("{error}; the file as it was before stays in force"),
                }
            }
        };
        thread::Builder::new().name("faro-keys".into()).spawn(follow).map_err(|error| Error::new(error).at(path))?;
        Ok(current)
    }
}
