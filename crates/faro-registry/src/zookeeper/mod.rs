//! ZooKeeper as the registry: its address, and the names of Faro's nodes.
//!
//! ```text
//! ROOT/workers/ID,HOST:PORT,ZONE,NODE   ephemeral; one listing returns all that is known of every worker
//! ROOT/apps/APP                         holds the master's latest signed renewal
//! ROOT/apps/APP/master                  ephemeral; while it is there, nobody reaps the application's node
//! ROOT/apps/APP/SHUFFLE                 ephemeral; the workers that hold the shuffle watch it
//! ```
//!
//! Anyone may have written or deleted any of them. So whoever owns a node keeps putting it back, and a deletion is only
//! a reason to go and read the signed renewal.

mod link;
mod login;
mod membership;
mod publisher;
mod releases;
mod signed;

use std::fmt;
use std::path::PathBuf;

use faro_format::{AppId, WorkerId};
use faro_net::Address;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use zookeeper_client::Error;

use crate::{ClusterError, Listed, RegistryError, cluster};
use link::Session;
pub use membership::Membership;
pub use publisher::Publisher;
pub use releases::Holder;
pub use signed::verify_renewal;

const DEFAULT_PORT: u16 = 2181;

/// With this, the paths of all of a session's nodes fit the one transaction that ends it.
const MAX_ROOT: usize = 128;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// ZooKeeper's servers, and a cluster's path on them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ensemble {
    servers: Vec<Address>,
    root: String,
    /// The file that holds the login.
    auth: Option<PathBuf>,
}

impl Ensemble {
    /// Reads what follows `zk://`.
    pub(crate) fn parse(text: &str) -> Result<Self, ClusterError> {
        let bad = |reason| Err(ClusterError::ZooKeeper(reason));
        let (place, option) = text.split_once('?').map_or((text, None), |(place, option)| (place, Some(option)));
        if place.contains('@') {
            return bad("a user and password go in a file, not in the address");
        }
        let auth = match option.map(|option| option.split_once('=').map(|(key, file)| (key.trim(), file.trim()))) {
            None => None,
            Some(Some((key, file))) if key.eq_ignore_ascii_case("auth") && !file.is_empty() => Some(file.into()),
            Some(_) => return bad("the only option is auth=FILE"),
        };
        let (servers, path) = place.split_once('/').unwrap_or((place, ""));
        let with_port = |server: &str| Address::parse_or(server, DEFAULT_PORT);
        let (servers, path) = (cluster::addresses(servers, with_port)?, path.trim().trim_end_matches('/'));
        let is_plain = |part: &str| {
            !["", ".", ".."].contains(&part) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        match path {
            _ if servers.is_empty() => bad("no server of ZooKeeper is listed"),
            "" => bad("the path is missing"),
            _ if !path.split('/').all(is_plain) => bad("a path has only names of letters, digits, '.', '-' and '_'"),
            _ if path.len() >= MAX_ROOT => bad("the path is over 128 characters"),
            _ => Ok(Self { servers, root: format!("/{path}"), auth }),
        }
    }

    /// The addresses that are registered now, ascending.
    pub(crate) async fn workers(&self) -> Result<Vec<Address>, RegistryError> {
        let session = Session::open(self).await?;
        let names = match session.client.list_children(&self.workers_path()).await {
            Err(Error::NoNode) => Vec::new(),
            listed => listed.map_err(|error| self.explain(&error))?,
        };
        let mut addresses: Vec<_> = names.iter().filter_map(|name| Some(read_name(name)?.address)).collect();
        addresses.sort_unstable();
        addresses.dedup();
        Ok(addresses)
    }

    fn workers_path(&self) -> String {
        format!("{}/workers", self.root)
    }

    fn apps_path(&self) -> String {
        format!("{}/apps", self.root)
    }

    fn app_path(&self, app: AppId) -> String {
        format!("{}/{app}", self.apps_path())
    }

    fn explain(&self, error: &Error) -> RegistryError {
        let refused = |what| match &self.auth {
            Some(file) => format!("ZooKeeper at {self} {what}; check the login in {}", file.display()),
            None => format!("ZooKeeper at {self} {what}; to log in, add ?auth=FILE"),
        };
        match error {
            Error::AuthFailed => RegistryError::Refused(refused("refuses this client")),
            Error::NoAuth => RegistryError::Refused(refused("has an ACL that denies this client")),
            Error::InvalidAcl => RegistryError::Refused(refused("does not accept this client's ACL")),
            Error::NoHosts | Error::Timeout => RegistryError::Unavailable(format!("cannot reach ZooKeeper at {self}")),
            _ => RegistryError::Unavailable(format!("ZooKeeper at {self}: {error}")),
        }
    }
}

impl fmt::Display for Ensemble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "zk://{}{}", cluster::join(&self.servers), self.root)?;
        self.auth.iter().try_for_each(|file| write!(f, "?auth={}", file.display()))
    }
}

/// The name of a worker's node.
fn write_name(Listed { address, worker, node, zone }: &Listed) -> String {
    let (zone, node) = (utf8_percent_encode(zone, ESCAPED), utf8_percent_encode(node, ESCAPED));
    format!("{},{address},{zone},{node}", worker.unwrap_or_default())
}

/// What the name of a worker's node says, unless it is junk. Later versions may add fields.
fn read_name(name: &str) -> Option<Listed> {
    let mut fields = name.split(',');
    let worker = WorkerId(u64::from_str_radix(fields.next()?, 16).ok()?);
    let address = fields.next()?.parse().ok().filter(|address: &Address| address.port() != 0)?;
    let mut label = || Some(percent_decode_str(fields.next()?).decode_utf8().ok()?.into_owned());
    let (zone, node) = (label()?, label()?);
    Some(Listed { address, worker: Some(worker), node, zone })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_labels_make_one_valid_name_that_reads_back(worker: u64, node: String, zone: String, port in 1..u16::MAX) {
            let listed = Listed { address: Address::new("::1", port), worker: Some(WorkerId(worker)), node, zone };
            let name = write_name(&listed);
            prop_assert!(name.chars().all(|c| c.is_ascii_graphic() && c != '/'));
            prop_assert_eq!(read_name(&name), Some(listed));
        }
    }

    #[test]
    fn junk_names_no_worker() {
        for junk in ["", "lock-0001", "zz,a:1,,", "1,a,,", "1,a:0,,", "1,a:1", "1,a:1,%ff,"] {
            assert_eq!(read_name(junk), None, "{junk}");
        }
    }
}
