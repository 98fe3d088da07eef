//! The directory in which an operator keeps a cluster's credential files.
//!
//! One command at a time holds it. Each file is private and is replaced in one step, so a process that follows one
//! never sees half of it. The authority's file is written first, so nothing is ever issued that it has no record of.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Authority, Credential, Error, File, Result, Terms};

const AUTHORITY: &str = "authority.toml";
const WORKER: &str = "worker.toml";
const TOKEN: &str = "console.token";
const CERTIFICATE: &str = "authority.pem";

/// A cluster's directory, locked.
pub struct Directory {
    path: PathBuf,
    authority: Authority,
    lock: fs::File,
}

impl Directory {
    /// Makes a cluster's files in `path`, with a tenant `default` and an operator `operator`. Overwrites nothing.
    pub fn init(path: &Path, now: i64) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(|error| Error::new(error).at(path))?;
        let mut directory = Self { path: path.into(), lock: lock(path)?, authority: Authority::new(now)? };
        for name in [AUTHORITY, WORKER, TOKEN, CERTIFICATE, "default.toml", "operator.toml"] {
            require_absent(&path.join(name))?;
        }
        directory.issue([("default", Terms::default()), ("operator", Terms { operator: true, ..Terms::default() })])?;
        directory.change(|_| Ok(()))?;
        Ok(directory)
    }

    /// Opens what [`Self::init`] made.
    pub fn open(path: &Path) -> Result<Self> {
        let (lock, file) = (lock(path)?, path.join(AUTHORITY));
        match File::read(&file)? {
            File::Authority(authority) => Ok(Self { path: path.into(), authority, lock }),
            other => Err(other.mistaken_for("the authority's").at(&file)),
        }
    }

    /// What it holds.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// Where the file of the tenant or operator `name` is.
    pub fn file_of(&self, name: &str) -> PathBuf {
        self.path.join(format!("{name}.toml"))
    }

    /// Where the workers' file is.
    pub fn worker_file(&self) -> PathBuf {
        self.path.join(WORKER)
    }

    /// Issues the credential of a new name, or of one that was revoked.
    pub fn add(&mut self, name: &str, terms: Terms) -> Result<()> {
        if self.authority.issued.contains_key(name) {
            return Err(Error::new(format_args!("{name} exists; `faro credentials renew` changes its terms")));
        }
        if [AUTHORITY, WORKER].contains(&format!("{name}.toml").as_str()) {
            return Err(Error::new(format_args!("the name {name} is reserved")));
        }
        if !self.authority.worker.revoked.contains_key(name) {
            require_absent(&self.file_of(name))?;
        }
        self.issue([(name, terms)])
    }

    /// Issues credentials and writes their files, in place of any that the names had.
    pub fn issue<'a>(&mut self, wanted: impl IntoIterator<Item = (&'a str, Terms)>) -> Result<()> {
        let issued = wanted.into_iter().map(|(name, terms)| self.authority.issue(name, terms));
        let issued: Vec<Credential> = issued.collect::<Result<_>>()?;
        self.save()?;
        let write = |issued: Credential| self.write(&self.file_of(&issued.claims.name), &File::Client(issued).text()?);
        issued.into_iter().try_for_each(write)
    }

    /// Applies a change that workers must learn of, and writes their file, the console's token and the certificate.
    /// If their file cannot be written the change is undone, so that the same command can be run again.
    pub fn change(&mut self, change: impl FnOnce(&mut Authority) -> Result<()>) -> Result<()> {
        let before = self.authority.clone();
        change(&mut self.authority)?;
        self.save()?;
        if let Err(error) = self.write(&self.worker_file(), &File::Worker(self.authority.worker.clone()).text()?) {
            self.authority = before;
            return self.save().and(Err(error));
        }
        self.write(&self.path.join(TOKEN), &(self.authority.console_token() + "\n"))?;
        let authorities: String = self.authority.worker.generations.iter().map(|each| each.authority.pem()).collect();
        self.write(&self.path.join(CERTIFICATE), &authorities)
    }

    fn save(&self) -> Result<()> {
        self.write(&self.path.join(AUTHORITY), &File::Authority(self.authority.clone()).text()?)
    }

    fn write(&self, path: &Path, text: &str) -> Result<()> {
        let write = || -> io::Result<()> {
            let mut file = NamedTempFile::new_in(&self.path)?;
            // A process that follows the old file must be able to read the new one.
            if let Ok(old) = fs::metadata(path) {
                fchown(&file, Some(old.uid()), Some(old.gid()))?;
                file.as_file().set_permissions(fs::Permissions::from_mode(old.mode() & 0o640))?;
            }
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            self.lock.sync_all()
        };
        write().map_err(|error| Error::new(format_args!("cannot write it: {error}")).at(path))
    }
}

fn lock(path: &Path) -> Result<fs::File> {
    let directory = fs::File::open(path).map_err(|error| Error::new(error).at(path))?;
    directory.lock().map_err(|error| Error::new(format_args!("cannot lock it: {error}")).at(path))?;
    Ok(directory)
}

fn require_absent(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(Error::new("it exists, and is never overwritten").at(path)),
        Err(_) => Ok(()),
    }
}
