//! Makes X.509 certificates, all with ECDSA P-256 keys.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use crate::{Certificate, Error, Result, Secret};

/// The name in every server's certificate. Workers share one and change addresses, so it names none of them.
pub const SERVER_NAME: &str = "faro-worker";

/// Ten years. A certificate is ended by retiring its generation, and one that ran out would only stop the cluster.
pub(crate) const LIFETIME: i64 = 3652 * DAY;

const DAY: i64 = 86_400;

/// One generation's authority.
pub(crate) struct Signer(Issuer<'static, KeyPair>, CertificateParams);

impl Signer {
    /// The authority of `generation`, with its `key` or a new one.
    pub fn new(cluster: &str, generation: u32, key: Option<&Secret>, now: i64) -> Result<Self> {
        let key = key.map_or_else(new_key, |key| KeyPair::try_from(key.expose()))?;
        let mut params = params(&format!("Faro cluster {cluster}, generation {generation}"), Vec::new(), now)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self(Issuer::new(params.clone(), key), params))
    }

    pub fn key(&self) -> Secret {
        self.0.key().serialize_der().into()
    }

    /// A certificate in which it vouches for `other`, which may be itself.
    pub fn endorse(&self, other: &Self) -> Result<Certificate> {
        Ok(Certificate(other.1.signed_by(other.0.key(), &self.0)?.der().to_vec()))
    }

    /// A certificate for workers, and its private key.
    pub fn certify_workers(&self, now: i64) -> Result<(Certificate, Secret)> {
        let (key, mut params) = (new_key()?, params(SERVER_NAME, vec![SERVER_NAME.into()], now)?);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        Ok((Certificate(params.signed_by(&key, &self.0)?.der().to_vec()), key.serialize_der().into()))
    }
}

/// A certificate that is its own authority and valid by any clock, and its private key.
pub fn self_signed() -> Result<(Certificate, Secret)> {
    let key = new_key()?;
    let certificate = CertificateParams::new([SERVER_NAME.to_owned()])?.self_signed(&key)?;
    Ok((Certificate(certificate.der().to_vec()), key.serialize_der().into()))
}

fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn params(common_name: &str, hosts: Vec<String>, now: i64) -> Result<CertificateParams> {
    let time = |seconds: i64| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(seconds.max(0).cast_unsigned());
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    // A day early, for clocks that are behind.
    (params.not_before, params.not_after) = (time(now - DAY), time(now + LIFETIME));
    Ok(params)
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::new(format_args!("cannot make a certificate: {error}"))
    }
}
