//! Where a cluster's workers are found, as people type it.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use faro_net::{Address, AddressError, Env};

use crate::names::Names;
use crate::{Ensemble, RegistryError};

/// Where a cluster's workers are found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cluster {
    /// `HOST:PORT,…`: at least one address, ascending. A name stands for all that it resolves to.
    List(Vec<Address>),
    /// `zk://HOST:PORT,…/PATH`.
    ZooKeeper(Ensemble),
}

/// Text that names no cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClusterError {
    /// There is nothing but separators.
    #[error("no worker is listed; write HOST:PORT,HOST:PORT or zk://HOST:PORT/faro")]
    Empty,
    /// An entry is not an address.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// Nothing can be at this address.
    #[error("{0} has port 0; write the port that it listens on")]
    PortZero(Address),
    /// It begins as a ZooKeeper address, and is none.
    #[error("{0}; write zk://HOST:PORT,HOST:PORT/faro, and to log in add ?auth=FILE")]
    ZooKeeper(&'static str),
}

impl Cluster {
    /// One look at where workers may be, ascending. A worker may be at several of the addresses, or at none.
    pub async fn workers(&self, env: &Env) -> Result<Vec<Address>, RegistryError> {
        match self {
            Self::List(addresses) => Ok(Names::new(addresses).resolve(env).await),
            Self::ZooKeeper(ensemble) => ensemble.workers().await,
        }
    }

    /// The most workers that it can ever have, if the text alone tells.
    pub fn most_workers(&self) -> Option<usize> {
        let is_one = |address: &Address| address.ip().is_some() || address.host() == "localhost";
        match self {
            Self::List(addresses) if addresses.iter().all(is_one) => Some(addresses.len()),
            _ => None,
        }
    }
}

/// The distinct addresses of a list, ascending.
pub(crate) fn addresses(
    list: &str,
    parse: impl Fn(&str) -> Result<Address, AddressError>,
) -> Result<Vec<Address>, ClusterError> {
    let entries = list.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty());
    let addresses = entries.map(parse).collect::<Result<BTreeSet<_>, _>>()?;
    match addresses.iter().find(|address| address.port() == 0) {
        Some(address) => Err(ClusterError::PortZero(address.clone())),
        None => Ok(addresses.into_iter().collect()),
    }
}

pub(crate) fn join(addresses: &[Address]) -> String {
    addresses.iter().map(Address::to_string).collect::<Vec<_>>().join(",")
}

impl FromStr for Cluster {
    type Err = ClusterError;

    fn from_str(text: &str) -> Result<Self, ClusterError> {
        match text.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("zk") => Ensemble::parse(rest).map(Self::ZooKeeper),
            _ => match addresses(text, str::parse)? {
                addresses if addresses.is_empty() => Err(ClusterError::Empty),
                addresses => Ok(Self::List(addresses)),
            },
        }
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(addresses) => f.write_str(&join(addresses)),
            Self::ZooKeeper(ensemble) => ensemble.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_is_read_as_people_type_it() {
        for (typed, clean) in [
            (" B:2 , a:1,\r\nb:2,", "a:1,b:2"),
            (" ZK://B , a:2182,[::1]/Team/faro/\r\n", "zk://[::1]:2181,a:2182,b:2181/Team/faro"),
            ("zk://a:1/faro?Auth=/etc/My Files/zk.toml", "zk://a:1/faro?auth=/etc/My Files/zk.toml"),
        ] {
            let cluster: Cluster = typed.parse().unwrap();
            assert_eq!(cluster.to_string(), clean);
            assert_eq!(clean.parse(), Ok(cluster));
        }
    }

    #[test]
    fn a_bad_cluster_says_what_is_wrong_and_repeats_no_password() {
        for (typed, cause) in [
            ("a:1,b", "\"b\""),
            (" , ", "no worker"),
            ("a:0", "a:0"),
            ("zk:///faro", "no server"),
            ("zk://a:1", "path is missing"),
            ("zk://a:1/", "path is missing"),
            ("zk://a:x/faro", "not a number"),
            ("zk://a:1/faro,b:1/faro", "a path has only"),
            ("zk://a:1/x/../faro", "a path has only"),
            ("zk://me:hunter2@a:1/faro", "password"),
            ("zk://a:1/faro?password=hunter2", "only option"),
        ] {
            let error = typed.parse::<Cluster>().unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn only_a_list_without_names_has_a_known_size() {
        let most = |text: &str| text.parse::<Cluster>().unwrap().most_workers();
        assert_eq!(most("10.0.0.1:1,[::1]:1,localhost:1"), Some(3));
        assert_eq!((most("faro.svc:7700"), most("zk://a/faro")), (None, None));
    }
}
