//! The worker's side: its file, and the judgement of proofs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pass::mac;
use crate::{Certificate, Claims, Pass, Proof, Purpose, Secret, date};

/// A worker's file. It has all but the authority's private key, so a worker cannot make certificates.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keyring {
    /// The cluster's id, which is only for people to compare.
    pub cluster: String,
    /// The workers' certificate, then each generation's authority as signed by the one before it, newest first.
    pub chain: Vec<Certificate>,
    /// The private key of the first of them, in PKCS #8.
    pub key: Secret,
    /// When the first of them expires.
    pub expires: i64,
    /// The generations that are not retired, oldest first.
    pub generations: Vec<Generation>,
    /// For some names, the highest serial number that is revoked.
    #[serde(default)]
    pub revoked: BTreeMap<String, u64>,
}

/// A cluster secret and an authority, which are made and retired together.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generation {
    /// Counts from 1.
    pub number: u32,
    pub(crate) secret: Secret,
    /// The authority's certificate.
    pub authority: Certificate,
    /// When that expires.
    pub expires: i64,
}

impl Generation {
    pub(crate) fn console_token(&self) -> String {
        self.secret.derive("console", &[]).token()
    }
}

/// Why a worker does not take a credential. The reason is for the client's user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    /// It is not this cluster's work.
    #[error("the credential is not one that this cluster issued: it was edited, or belongs to another cluster")]
    Foreign,
    /// Its generation is retired.
    #[error("the credential is of generation {0}, which is retired; ask the cluster's operator for a renewed file")]
    Retired(u32),
    /// Its generation is newer than the worker's file.
    #[error("the credential is of generation {0}, which this worker does not have yet; give it the new worker.toml")]
    Early(u32),
    /// The credentials of this name are revoked.
    #[error("the credential of {0} is revoked")]
    Revoked(String),
    /// It has expired.
    #[error("the credential of {0} expired at {when}; ask the cluster's operator for a renewed file", when = date(*.1))]
    Expired(String, i64),
}

impl Keyring {
    /// Checks a proof that came over the connection that `channel` is unique to.
    pub fn verify(&self, proof: &Proof, channel: &[u8], now: i64) -> Result<(), Denial> {
        let claims = &proof.claims;
        let credential_key = claims.key(&self.generation(claims.generation)?.secret);
        // The holder of a credential can derive a key for any purpose, so its claims must allow this one.
        let allowed = match proof.purpose() {
            Purpose::Task | Purpose::Master => !claims.operator && !claims.name.is_empty(),
            Purpose::Operator => claims.operator,
            Purpose::Observer => claims.name.is_empty(),
        };
        if !(mac(&proof.purpose().key(&credential_key, &proof.nonce), channel).is(&proof.mac) && allowed) {
            return Err(Denial::Foreign);
        }
        self.honours(claims, now)
    }

    /// Whether claims that were proved earlier still hold.
    pub fn honours(&self, claims: &Claims, now: i64) -> Result<(), Denial> {
        self.generation(claims.generation)?;
        if self.revoked.get(&claims.name).is_some_and(|&revoked| claims.serial <= revoked) {
            return Err(Denial::Revoked(claims.name.clone()));
        }
        match claims.expires {
            Some(expires) if expires <= now => Err(Denial::Expired(claims.name.clone(), expires)),
            _ => Ok(()),
        }
    }

    /// The passes with which a worker asks its peers: one for each generation, since theirs differ during a rotation.
    pub fn observer_passes(&self) -> Vec<Pass> {
        let pass = |generation: &Generation| {
            // No credential is issued without a name.
            let claims = Claims { generation: generation.number, ..Claims::default() };
            let key = Purpose::Observer.key(&claims.key(&generation.secret), &[]).expose().to_vec();
            let authority = generation.authority.0.clone();
            Pass { claims, purpose: Purpose::Observer.into(), nonce: Vec::new(), key, authority }
        };
        self.generations.iter().map(pass).collect()
    }

    /// Whether `token` is the console's, in any generation that is not retired.
    pub fn admits_console_token(&self, token: &str) -> bool {
        let is_its =
            |generation: &Generation| Secret::from(generation.console_token().into_bytes()).is(token.as_bytes());
        self.generations.iter().any(is_its)
    }

    fn generation(&self, number: u32) -> Result<&Generation, Denial> {
        let early = self.generations.iter().all(|generation| generation.number < number);
        let missing = if early { Denial::Early(number) } else { Denial::Retired(number) };
        self.generations.iter().find(|generation| generation.number == number).ok_or(missing)
    }
}
