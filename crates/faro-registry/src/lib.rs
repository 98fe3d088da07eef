//! Which Faro workers exist, and which shuffles are released.
//!
//! A [`Cluster`] is a list of addresses and names, or a path in ZooKeeper. A master follows it through a [`Follower`],
//! and a worker joins it through a [`Membership`]. The registry only ever suggests: who a worker is comes from its own
//! greeting, and data is freed only on a master's word. `docs/cluster.md` describes the nodes in ZooKeeper.

mod cluster;
mod follower;
mod names;
mod zookeeper;

use faro_format::WorkerId;
use faro_net::Address;

pub use cluster::{Cluster, ClusterError};
pub use follower::{Application, Follower};
pub use zookeeper::{Ensemble, Holder, Membership, verify_renewal};

/// A place where a worker may be. None of it is proven.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// Where.
    pub address: Address,
    /// Which worker, if the registry says.
    pub worker: Option<WorkerId>,
    /// Its machine, or empty.
    pub node: String,
    /// That machine's zone, or empty.
    pub zone: String,
}

impl From<Address> for Listed {
    fn from(address: Address) -> Self {
        Self { address, worker: None, node: String::new(), zone: String::new() }
    }
}

/// Why the registry gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    /// Waiting may mend it.
    #[error("{0}")]
    Unavailable(String),
    /// The login cannot be read or is not let in, which an operator must mend.
    #[error("{0}")]
    Refused(String),
}
