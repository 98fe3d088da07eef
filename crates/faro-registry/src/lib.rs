//! Which Faro workers exist.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use faro_net::{Address, AddressError};

/// Where a cluster's workers are: a fixed list of at least one address, each named once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    addresses: Vec<Address>,
}

/// Text that names no cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClusterError {
    /// There is nothing but separators.
    #[error("no worker is listed; write HOST:PORT,HOST:PORT")]
    Empty,
    /// An entry is not an address.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// No worker can be at this address.
    #[error("{0} has port 0; write the port that the worker listens on")]
    PortZero(Address),
    /// It names a registry.
    #[error("this version cannot find workers through ZooKeeper; list them as HOST:PORT,HOST:PORT")]
    ZooKeeper,
}

impl Cluster {
    /// The workers' addresses, in order.
    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }
}

impl FromStr for Cluster {
    type Err = ClusterError;

    fn from_str(text: &str) -> Result<Self, ClusterError> {
        if text.trim().to_ascii_lowercase().starts_with("zk://") {
            return Err(ClusterError::ZooKeeper);
        }
        let entries = text.split([',', '\n']).filter(|entry| !entry.trim().is_empty());
        let addresses = entries.map(str::parse).collect::<Result<BTreeSet<Address>, _>>()?;
        match addresses.iter().find(|address| address.port() == 0) {
            Some(address) => Err(ClusterError::PortZero(address.clone())),
            None if addresses.is_empty() => Err(ClusterError::Empty),
            None => Ok(Self { addresses: addresses.into_iter().collect() }),
        }
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.addresses.iter().map(Address::to_string).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_case_repeats_and_a_trailing_comma_change_nothing() {
        let cluster: Cluster = " B:2 , a:1,\r\nb:2,".parse().unwrap();
        assert_eq!(cluster.to_string(), "a:1,b:2");
    }

    #[test]
    fn a_bad_list_names_its_bad_entry() {
        for (typed, cause) in [("a:1,b", "\"b\""), (" , ", "no worker"), ("a:0", "a:0"), ("ZK://a:1/faro", "ZooKeeper")]
        {
            let error = typed.parse::<Cluster>().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
