//! Turns a list's names into workers' addresses.
//!
//! The name of one machine stays a name, since tasks may resolve it otherwise than the driver does. A name that has
//! once stood for several is replaced by its addresses from then on. A failed lookup changes nothing.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use faro_net::{Address, Env};
use futures_util::future::join_all;
use tokio::time::timeout;

const LOOKUP: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 64;

/// Names are looked up this often, and those of a long list no faster than one for each `PER_NAME`.
const EVERY: Duration = Duration::from_secs(2);
const PER_NAME: Duration = Duration::from_millis(100);

pub struct Names {
    /// Each entry, and the addresses that replace it.
    entries: Vec<(Address, Option<Vec<IpAddr>>)>,
}

impl Names {
    pub fn new(list: &[Address]) -> Self {
        Self { entries: list.iter().map(|address| (address.clone(), None)).collect() }
    }

    /// When to resolve again, if the list has any name.
    pub fn interval(&self) -> Option<Duration> {
        let names = self.entries.iter().filter(|(address, _)| address.ip().is_none()).count();
        (names > 0).then(|| EVERY.max(PER_NAME * names as u32))
    }

    /// The addresses now, ascending.
    pub async fn resolve(&mut self, env: &Env) -> Vec<Address> {
        let alone = self.entries.len() == 1;
        for entries in self.entries.chunks_mut(AT_ONCE) {
            let names = entries.iter_mut().filter(|(address, _)| address.ip().is_none());
            let lookups: Vec<_> = names.map(|(name, known)| look_up(env, name, known, alone)).collect();
            join_all(lookups).await;
        }
        let mut addresses = BTreeSet::new();
        for (entry, known) in &self.entries {
            match known {
                Some(ips) => addresses.extend(ips.iter().map(|&ip| Address::from(SocketAddr::new(ip, entry.port())))),
                None => drop(addresses.insert(entry.clone())),
            }
        }
        addresses.into_iter().collect()
    }
}

async fn look_up(env: &Env, name: &Address, known: &mut Option<Vec<IpAddr>>, alone: bool) {
    let Ok(Ok(mut ips)) = timeout(LOOKUP, env.network.resolve(name.host())).await else { return };
    ips.sort_unstable();
    ips.dedup();
    // Among other entries, a name with one address of each family is a machine. Alone, it is a service.
    let is_one_machine = matches!(ips[..], [_]) || (!alone && matches!(ips[..], [IpAddr::V4(_), IpAddr::V6(_)]));
    if !ips.is_empty() && (known.is_some() || !is_one_machine) {
        *known = Some(ips);
    }
}
