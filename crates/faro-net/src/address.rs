//! `HOST:PORT`, as people type it.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

/// A host name or IP address, and a port. Names are resolved at each connection, since a worker may move.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    host: String,
    port: u16,
}

/// Text that is not an address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not HOST:PORT: {reason}")]
pub struct AddressError {
    text: String,
    reason: &'static str,
}

impl Address {
    /// The address of `port` on `host`. An IPv6 host may come with or without its brackets.
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim_start_matches('[').trim_end_matches(']').to_ascii_lowercase(), port }
    }

    /// Reads `HOST:PORT`, or a host alone, which then has `port`.
    pub fn parse_or(text: &str, port: u16) -> Result<Self, AddressError> {
        match text.trim() {
            host if host.parse::<Ipv6Addr>().is_ok() => Ok(Self::new(host, port)),
            host if !host.contains(':') || host.ends_with(']') => format!("{host}:{port}").parse(),
            address => address.parse(),
        }
    }

    /// The host, without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The host, unless it is a name.
    pub fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self::new(&address.ip().to_string(), address.port())
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text = text.trim();
        let bad = |reason| AddressError { text: text.to_owned(), reason };
        if text.contains("://") {
            return Err(bad("leave out the scheme"));
        }
        if text.parse::<u16>().is_ok() {
            return Err(bad("the host is missing"));
        }
        let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).ok_or(bad("the port is missing"))?;
        let port = port.trim().parse().map_err(|_| bad("the port is not a number from 0 to 65535"))?;
        let host = host.trim();
        match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(inner) if inner.parse::<Ipv6Addr>().is_err() => Err(bad("the brackets hold no IPv6 address")),
            Some(inner) => Ok(Self::new(inner, port)),
            None if host.is_empty() => Err(bad("the host is missing")),
            None if host.parse::<Ipv6Addr>().is_ok() => Err(bad("an IPv6 address goes in brackets, as in [::1]:7700")),
            None if host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) => Ok(Self::new(host, port)),
            None => Err(bad("a host has only letters, digits, dots, hyphens and underscores")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for (typed, clean) in [(" Node-1.Example:7700\r\n", "node-1.example:7700"), ("[::1]: 80", "[::1]:80")] {
            assert_eq!(typed.parse::<Address>().unwrap().to_string(), clean);
        }
    }

    #[test]
    fn a_bad_address_says_what_is_wrong() {
        for (typed, cause) in [
            ("node", "port is missing"),
            ("[::1]", "port is missing"),
            (":7700", "host is missing"),
            ("node:77000", "port is not a number"),
            ("::1:7700", "brackets"),
            ("http://node:7700", "scheme"),
            ("a:1;b:2", "a host has only"),
        ] {
            let error = typed.parse::<Address>().unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains(typed), "{error}");
        }
    }
}
