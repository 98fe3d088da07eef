//! Credential files, and the keys derived from them.
//!
//! ```text
//! cluster secret ─ claims ─► credential key ─ nonce ─► master key ─► task key
//! (workers)                  (a tenant's file)         (a driver)    (its tasks)
//! ```
//!
//! Each arrow is HMAC-SHA-256, so whoever holds a key can derive those to its right and none to its left. A worker
//! holds the secret, and checks any [`Proof`] without knowing of the tenant or the application beforehand. No secret
//! has a `Debug` or `Display` form, and no error quotes one. Times are seconds since 1970, and are handed in.

mod authority;
mod certificates;
mod directory;
mod file;
mod keyring;
mod pass;
mod secret;

pub use authority::{Authority, Terms};
pub use certificates::{SERVER_NAME, self_signed};
pub use directory::Directory;
pub use file::{File, Source};
pub use keyring::{Denial, Generation, Keyring};
pub use pass::{Claims, Credential, Pass, Proof, Purpose};
pub use secret::{Certificate, Secret};

/// Why credentials cannot be read, written or changed. It is one line for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// An error that says `cause`.
    pub fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }

    /// The same error, said of the file at `path`.
    #[must_use]
    pub fn at(self, path: &std::path::Path) -> Self {
        Self(format!("credentials {}: {}", path.display(), self.0))
    }
}

/// The result of this crate's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The time, in seconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// A time as people read it.
pub fn date(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).map_or_else(|_| format!("second {seconds}"), |time| time.to_string())
}
