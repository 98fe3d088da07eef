//! A cluster's credentials, and the clients that hold them.

use faro_credentials::{Directory, File, Terms, now};
use faro_net::{Env, Gate, Identity};
use faro_worker::Settings;
use tempfile::TempDir;

pub struct Cluster {
    directory: Directory,
    _root: TempDir,
}

impl Cluster {
    /// Credentials for the tenants `a` and `b`, each with this quota.
    pub fn new(quota: Option<usize>) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut directory = Directory::init(root.path(), now()).unwrap();
        for tenant in ["a", "b"] {
            directory.add(tenant, Terms { quota: quota.map(|quota| quota as u64), ..Terms::default() }).unwrap();
        }
        Self { directory, _root: root }
    }

    /// `settings`, for a worker of this cluster.
    pub fn guard(&self, settings: Settings) -> Settings {
        Settings { gate: Gate::load(&self.directory.worker_file()).unwrap(), ..settings }
    }

    /// The master of a new application of `tenant`.
    pub fn master(&self, tenant: &str) -> Identity {
        Identity::load(Some(&self.directory.file_of(tenant)), &Env::system()).unwrap()
    }

    /// Gives `tenant` a new credential. Returns the master of an application that is the same under each.
    pub fn reissue(&mut self, tenant: &str, terms: Terms) -> Identity {
        self.directory.issue([(tenant, terms)]).unwrap();
        let Ok(File::Client(credential)) = File::read(&self.directory.file_of(tenant)) else { panic!("it was issued") };
        Identity::holding(credential.pass(1)).unwrap()
    }

    pub fn operator(&self) -> Identity {
        self.master("operator")
    }
}

/// A task of the application of `master`.
pub fn task(master: &Identity) -> Identity {
    Identity::holding(master.pass().unwrap().for_tasks().unwrap()).unwrap()
}
