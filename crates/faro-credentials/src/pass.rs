//! The client's side: a credential, the passes made from it, and the proof that one is held.
//!
//! An application's id is a hash of its tenant's name and a nonce. So a tenant can make keys only for ids of its own,
//! and an id that is seen elsewhere, as in a registry, does not give the nonce that its keys need.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};
use faro_format::AppId;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::{Certificate, Secret};

/// What a credential says of its holder. Its key is derived from all of it, so none of it can be changed.
#[derive(Clone, PartialEq, Eq, Message, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claims {
    /// The tenant's or operator's name.
    #[prost(string, tag = "1")]
    pub name: String,
    /// It is an operator, and not a tenant.
    #[prost(bool, tag = "2")]
    pub operator: bool,
    /// The most that a tenant's applications may hold on one worker.
    #[prost(uint64, optional, tag = "3")]
    pub quota: Option<u64>,
    /// When it stops working.
    #[prost(int64, optional, tag = "4")]
    pub expires: Option<i64>,
    /// The generation whose secret its key comes from.
    #[prost(uint32, tag = "5")]
    pub generation: u32,
    /// Counts the credentials that the cluster has issued.
    #[prost(uint64, tag = "6")]
    pub serial: u64,
}

impl Claims {
    pub(crate) fn key(&self, cluster_secret: &Secret) -> Secret {
        cluster_secret.derive("credential", &self.encode_to_vec())
    }
}

/// A tenant's or an operator's file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    /// The cluster's id, which is only for people to compare.
    pub cluster: String,
    /// The authority that vouches for workers.
    pub authority: Certificate,
    pub(crate) key: Secret,
    /// Who holds it.
    pub claims: Claims,
}

impl Credential {
    /// The pass of an operator, or of the master of the tenant's application that `nonce` names.
    pub fn pass(&self, nonce: u128) -> Pass {
        let purpose = if self.claims.operator { Purpose::Operator } else { Purpose::Master };
        let nonce = nonce.to_le_bytes().to_vec();
        let key = purpose.key(&self.key, &nonce).expose().to_vec();
        Pass { claims: self.claims.clone(), purpose: purpose.into(), nonce, key, authority: self.authority.0.clone() }
    }
}

/// What a key is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Purpose {
    /// The tasks of one application.
    Task = 0,
    /// The master of one application.
    Master = 1,
    /// An operator.
    Operator = 2,
    /// A worker that asks another.
    Observer = 3,
}

impl Purpose {
    pub(crate) fn key(self, credential_key: &Secret, nonce: &[u8]) -> Secret {
        match self {
            Self::Task => task_key(&Self::Master.key(credential_key, nonce)),
            Self::Master => credential_key.derive("master", nonce),
            Self::Operator => credential_key.derive("operator", nonce),
            Self::Observer => credential_key.derive("observer", nonce),
        }
    }
}

fn task_key(master_key: &Secret) -> Secret {
    master_key.derive("task", &[])
}

/// All that one process needs in order to reach workers for one purpose. It holds a secret.
#[derive(Clone, PartialEq, Eq, Message)]
#[prost(skip_debug)]
pub struct Pass {
    /// Those of the credential that it comes from.
    #[prost(message, required, tag = "1")]
    pub claims: Claims,
    /// What it is for.
    #[prost(enumeration = "Purpose", tag = "2")]
    pub purpose: i32,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) nonce: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    pub(crate) key: Vec<u8>,
    /// The certificate of the authority that vouches for workers.
    #[prost(bytes = "vec", tag = "5")]
    pub authority: Vec<u8>,
}

impl Pass {
    /// The application that it reaches.
    pub fn app(&self) -> AppId {
        app_id(&self.claims, &self.nonce)
    }

    /// The pass of its application's tasks, if this is the master's.
    pub fn for_tasks(&self) -> Option<Self> {
        let key = task_key(&self.key.clone().into()).expose().to_vec();
        (self.purpose() == Purpose::Master).then(|| Self { purpose: Purpose::Task.into(), key, ..self.clone() })
    }

    /// Shows that it is held by one end of the connection that `channel` is unique to.
    pub fn prove(&self, channel: &[u8]) -> Proof {
        let mac = mac(&self.key.clone().into(), channel).expose().to_vec();
        Proof { claims: self.claims.clone(), purpose: self.purpose, nonce: self.nonce.clone(), mac }
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pass").field("claims", &self.claims).field("purpose", &self.purpose()).finish_non_exhaustive()
    }
}

/// What a client shows a worker. It is worth nothing on any other connection.
#[derive(Clone, PartialEq, Eq, Message)]
#[prost(skip_debug)]
pub struct Proof {
    /// Who the client says it is.
    #[prost(message, required, tag = "1")]
    pub claims: Claims,
    /// What it says its key is for.
    #[prost(enumeration = "Purpose", tag = "2")]
    pub purpose: i32,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) nonce: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    pub(crate) mac: Vec<u8>,
}

impl Proof {
    /// The application that it is for.
    pub fn app(&self) -> AppId {
        app_id(&self.claims, &self.nonce)
    }
}

impl fmt::Debug for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proof").field("claims", &self.claims).field("purpose", &self.purpose()).finish_non_exhaustive()
    }
}

pub(crate) fn mac(key: &Secret, channel: &[u8]) -> Secret {
    key.derive("proof", channel)
}

fn app_id(claims: &Claims, nonce: &[u8]) -> AppId {
    let name = claims.name.as_bytes();
    let hash = digest(&SHA256, &[b"faro application\0", &(name.len() as u64).to_le_bytes()[..], name, nonce].concat());
    AppId(u128::from_le_bytes(*hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes")))
}
