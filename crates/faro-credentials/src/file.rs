//! Credential files as text, and reading one safely.
//!
//! A file is TOML: a `version`, and one table whose name says what kind of file it is.

use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, StatVfsMountFlags, fstatvfs};
use serde::{Deserialize, Serialize};

use crate::{Authority, Credential, Error, Keyring, Result};

const VERSION: u32 = 1;

/// Room for an authority with tens of thousands of tenants.
const MAX_LEN: u64 = 8 << 20;

/// What a credential file holds.
#[derive(Clone, Debug)]
pub enum File {
    /// `authority.toml`.
    Authority(Authority),
    /// `worker.toml`.
    Worker(Keyring),
    /// A tenant's or an operator's.
    Client(Credential),
}

#[derive(Deserialize)]
struct Head {
    version: Option<u32>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    version: u32,
    authority: Option<Authority>,
    worker: Option<Keyring>,
    client: Option<Credential>,
}

impl File {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&Source::new(path).read()?).map_err(|error| error.at(path))
    }

    /// Reads a file's text.
    pub fn parse(text: &str) -> Result<Self> {
        // The parser's own message quotes the line, and sometimes a value, and either may be a secret.
        let damaged = |error: toml::de::Error| {
            let line = text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&b| b == b'\n').count() + 1;
            let cause = if error.message().starts_with("missing") {
                error.message()
            } else {
                "it is damaged, or not a .toml file"
            };
            Error::new(format_args!("line {line}: {cause}; use the file as `faro credentials` wrote it"))
        };
        let alien = || Error::new("this is not a file that `faro credentials` wrote");
        let version = toml::from_str::<Head>(text).map_err(damaged)?.version.ok_or_else(alien)?;
        if version != VERSION {
            return Err(Error::new(format_args!("it has version {version}, and this Faro reads version {VERSION}")));
        }
        let Tables { authority, worker, client, .. } = toml::from_str(text).map_err(damaged)?;
        match (authority, worker, client) {
            (Some(authority), None, None) if !authority.worker.generations.is_empty() => Ok(Self::Authority(authority)),
            (None, Some(keyring), None) if !keyring.generations.is_empty() => Ok(Self::Worker(keyring)),
            (None, None, Some(credential)) => Ok(Self::Client(credential)),
            _ => Err(alien()),
        }
    }

    /// The file's text.
    pub fn text(&self) -> Result<String> {
        let empty = Tables { version: VERSION, ..Tables::default() };
        let tables = match self.clone() {
            Self::Authority(authority) => Tables { authority: Some(authority), ..empty },
            Self::Worker(keyring) => Tables { worker: Some(keyring), ..empty },
            Self::Client(credential) => Tables { client: Some(credential), ..empty },
        };
        let tables = toml::to_string(&tables).map_err(Error::new)?;
        Ok(format!("# Faro: {}. It holds secrets, so keep it private. Do not edit it.\n{tables}", self.kind()))
    }

    /// What it is, in words.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Authority(_) => "the authority's file",
            Self::Worker(_) => "the workers' file",
            Self::Client(credential) if credential.claims.operator => "an operator's file",
            Self::Client(_) => "a tenant's file",
        }
    }

    /// The error for having been given where `wanted` belongs.
    pub fn mistaken_for(&self, wanted: &str) -> Error {
        Error::new(format_args!("this is {}, and {wanted} is needed", self.kind()))
    }
}

/// A credential file that may be read again and again.
pub struct Source {
    path: PathBuf,
    warned: bool,
}

impl Source {
    /// The file at `path`, whatever that links to when it is read.
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), warned: false }
    }

    /// Its text. It is refused if anyone may read it or its group may write it. On a read-only mount that is only a
    /// warning: Kubernetes mounts secrets so, with mode 0644 unless told otherwise, for one pod's eyes.
    pub fn read(&mut self) -> Result<String> {
        self.read_checked().map_err(|cause| Error::new(cause).at(&self.path))
    }

    fn read_checked(&mut self) -> Result<String, Box<dyn std::error::Error>> {
        // Opening a pipe would otherwise wait for its writer.
        let file = std::fs::File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(&self.path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() > MAX_LEN {
            return Err("give one of the .toml files that `faro credentials` wrote".into());
        }
        if metadata.mode() & 0o026 != 0 {
            let open = format!("its mode {:04o} leaves it open to other users", metadata.mode() & 0o777);
            if !fstatvfs(&file)?.f_flag.contains(StatVfsMountFlags::RDONLY) {
                return Err(format!("{open}; run chmod 600 on it").into());
            }
            if !std::mem::replace(&mut self.warned, true) {
                tracing::warn!("credentials {}: {open}; mount it with mode 0440 or 0400", self.path.display());
            }
        }
        let mut text = String::new();
        file.take(MAX_LEN).read_to_string(&mut text)?;
        Ok(text)
    }
}
