//! All that a cluster's operator keeps: it issues, revokes, rotates and retires. No I/O.
//!
//! A rotation makes a new secret, authority and workers' certificate at once. The old authority signs the new one and
//! then loses its key, so old credentials trust the new certificate, and renewed ones no longer trust the old.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::certificates::{LIFETIME, Signer};
use crate::{Claims, Credential, Error, Generation, Keyring, Result, Secret};

/// The generations in use at once. With the one retired last, this keeps a chain within what TLS libraries follow.
const MAX_GENERATIONS: usize = 4;

const MAX_NAME: usize = 63;

/// The authority's file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Authority {
    /// The newest authority's private key, in PKCS #8.
    key: Secret,
    /// The serial number issued last.
    serial: u64,
    /// What workers get.
    pub worker: Keyring,
    /// The newest claims of each name that is not revoked.
    #[serde(default)]
    pub issued: BTreeMap<String, Claims>,
}

/// What a credential allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    /// It is an operator's, and not a tenant's.
    pub operator: bool,
    /// The most that a tenant may hold on one worker.
    pub quota: Option<u64>,
    /// When it stops working.
    pub expires: Option<i64>,
}

impl From<&Claims> for Terms {
    fn from(&Claims { operator, quota, expires, .. }: &Claims) -> Self {
        Self { operator, quota, expires }
    }
}

impl Authority {
    /// A new cluster's.
    pub fn new(now: i64) -> Result<Self> {
        let cluster: String = Secret::random().expose()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        let signer = Signer::new(&cluster, 1, None, now)?;
        let (certificate, key) = signer.certify_workers(now)?;
        let (chain, generations) = (vec![certificate], vec![generation(1, &signer, now)?]);
        let worker = Keyring { cluster, chain, key, expires: now + LIFETIME, generations, revoked: BTreeMap::new() };
        Ok(Self { key: signer.key(), serial: 0, worker, issued: BTreeMap::new() })
    }

    /// Issues a credential in the newest generation. Earlier ones of that name keep working.
    pub fn issue(&mut self, name: &str, Terms { operator, quota, expires }: Terms) -> Result<Credential> {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if name.len() > MAX_NAME || !name.starts_with(plain) || !name.chars().all(|c| plain(c) || "-_.".contains(c)) {
            return Err(Error::new(format_args!(
                "{name:?} cannot be a name: use up to {MAX_NAME} of a-z, 0-9, '-', '_' and '.', and begin with a \
                 letter or a digit"
            )));
        }
        self.serial += 1;
        let Generation { number, secret, authority, .. } = self.newest();
        let claims = Claims { name: name.into(), operator, quota, expires, generation: *number, serial: self.serial };
        let (cluster, authority) = (self.worker.cluster.clone(), authority.clone());
        let credential = Credential { cluster, authority, key: claims.key(secret), claims: claims.clone() };
        self.issued.insert(name.into(), claims);
        Ok(credential)
    }

    /// The newest claims of `name`.
    pub fn claims(&self, name: &str) -> Result<&Claims> {
        let unknown = || Error::new(format_args!("there is no tenant or operator named {name:?}"));
        self.issued.get(name).ok_or_else(unknown)
    }

    /// Revokes the credentials of `name`: all of them, or all but the newest.
    pub fn revoke(&mut self, name: &str, keep_newest: bool) -> Result<()> {
        let serial = self.claims(name)?.serial;
        self.worker.revoked.insert(name.into(), serial.saturating_sub(keep_newest.into()));
        if !keep_newest {
            self.issued.remove(name);
        }
        Ok(())
    }

    /// Begins a generation. All that was issued keeps working.
    pub fn rotate(&mut self, now: i64) -> Result<()> {
        if self.worker.generations.len() >= MAX_GENERATIONS {
            return Err(Error::new(format_args!(
                "{MAX_GENERATIONS} generations are in use; retire the old ones first"
            )));
        }
        let number = self.newest().number + 1;
        let old = Signer::new(&self.worker.cluster, number - 1, Some(&self.key), now)?;
        let new = Signer::new(&self.worker.cluster, number, None, now)?;
        let (certificate, key) = new.certify_workers(now)?;
        // Links to retired authorities stay for a while, so that a stale client gets far enough to be told why.
        let links = self.worker.chain.iter().skip(1).take(MAX_GENERATIONS - 1).cloned();
        self.worker.chain = [certificate, old.endorse(&new)?].into_iter().chain(links).collect();
        self.worker.generations.push(generation(number, &new, now)?);
        (self.key, self.worker.key, self.worker.expires) = (new.key(), key, now + LIFETIME);
        Ok(())
    }

    /// Ends every generation but the newest, unless that would cut off a name that has not been renewed.
    pub fn retire(&mut self, now: i64) -> Result<()> {
        let newest = self.newest().number;
        if self.worker.generations.len() == 1 {
            return Err(Error::new(format_args!("generation {newest} is the only one in use; rotate first")));
        }
        let stale = |claims: &&Claims| claims.generation < newest && self.worker.honours(claims, now).is_ok();
        let stale: Vec<_> = self.issued.values().filter(stale).map(|claims| claims.name.as_str()).collect();
        if !stale.is_empty() {
            return Err(Error::new(format_args!("this would cut off {}; renew or revoke first", stale.join(", "))));
        }
        self.worker.generations.retain(|generation| generation.number == newest);
        Ok(())
    }

    /// The generation in which it issues.
    pub fn newest(&self) -> &Generation {
        self.worker.generations.last().expect("checked when the file was read")
    }

    /// The newest generation's token for the console.
    pub fn console_token(&self) -> String {
        self.newest().console_token()
    }
}

fn generation(number: u32, signer: &Signer, now: i64) -> Result<Generation> {
    Ok(Generation { number, secret: Secret::random(), authority: signer.endorse(signer)?, expires: now + LIFETIME })
}
