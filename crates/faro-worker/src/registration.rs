//! How a worker makes itself known: the address that it gives out, and its node in ZooKeeper.

use std::net::SocketAddr;
use std::sync::Arc;

use faro_format::WorkerId;
use faro_net::Address;
use faro_registry::{Cluster, Ensemble, Listed, Membership};

use crate::store::Store;
use crate::{Settings, StartError};

/// The longest name of a node or a zone, in bytes.
const MAX_LABEL: usize = 255;

/// Settings that have been checked.
pub struct Registration<'a> {
    settings: &'a Settings,
    ensemble: Option<&'a Ensemble>,
    address: Address,
}

impl<'a> Registration<'a> {
    /// Checks the settings of a worker that listens on `bound`.
    pub fn new(settings: &'a Settings, bound: SocketAddr) -> Result<Self, StartError> {
        let bad = |reason: String| Err(StartError::Setting(reason));
        let ensemble = match &settings.registry {
            None => None,
            Some(Cluster::ZooKeeper(ensemble)) => Some(ensemble),
            Some(list) => return bad(format!("--registry {list} is not ZooKeeper; write zk://HOST:PORT/faro")),
        };
        for (flag, label) in [("--node", &settings.node), ("--zone", &settings.zone)] {
            if label.len() > MAX_LABEL {
                return bad(format!("{flag} is {} bytes long, and the limit is {MAX_LABEL}", label.len()));
            }
        }
        let address = match &settings.advertise {
            Some(address) if address.port() != 0 => address.clone(),
            address => Address::new(address.as_ref().unwrap_or(&settings.listen).host(), bound.port()),
        };
        if address.ip().is_some_and(|ip| ip.is_unspecified()) && (ensemble.is_some() || settings.advertise.is_some()) {
            return bad(format!(
                "nobody can reach a worker at {address}; give --advertise this machine's name or address"
            ));
        }
        Ok(Self { settings, ensemble, address })
    }

    /// The address for its greeting. Without `--advertise`, tasks use the one by which their master found it.
    pub fn advertised(&self) -> String {
        self.settings.advertise.as_ref().map(|_| self.address.to_string()).unwrap_or_default()
    }

    /// Registers the worker, if it has a registry.
    pub async fn join(self, id: WorkerId, store: Arc<Store>) -> Result<Option<Membership>, StartError> {
        let Some(ensemble) = self.ensemble else { return Ok(None) };
        let Settings { node, zone, lease, .. } = self.settings;
        let listed = Listed { address: self.address, worker: Some(id), node: node.clone(), zone: zone.clone() };
        Ok(Some(Membership::join(ensemble.clone(), &listed, *lease, store).await?))
    }
}
