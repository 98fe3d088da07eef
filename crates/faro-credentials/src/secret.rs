//! The two kinds of bytes in credential files, both written as Base64: those to keep secret, and certificates.

use std::fmt;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

/// Bytes that never appear in a message, and are compared in constant time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret(#[serde(with = "text")] Vec<u8>);

impl Secret {
    /// 256 bits from the operating system. The first use of aws-lc's generator would cost a process 20 ms.
    pub fn random() -> Self {
        let mut bytes = vec![0; 32];
        getrandom::fill(&mut bytes).expect("the operating system provides randomness");
        Self(bytes)
    }

    /// The key for one `purpose` and `subject`. It tells nothing of this one, or of any other derived from it.
    #[must_use]
    pub fn derive(&self, purpose: &str, subject: &[u8]) -> Self {
        let message = [purpose.as_bytes(), &[0], subject].concat();
        Self(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), &message).as_ref().to_vec())
    }

    /// The bytes themselves.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }

    /// Whether it is `bytes`.
    pub fn is(&self, bytes: &[u8]) -> bool {
        self.0.ct_eq(bytes).into()
    }

    /// The bytes as text that needs no escaping in a URL or a header.
    pub(crate) fn token(&self) -> String {
        URL_SAFE_NO_PAD.encode(&self.0)
    }
}

impl From<Vec<u8>> for Secret {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// An X.509 certificate, in DER.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate(#[serde(with = "text")] pub Vec<u8>);

impl Certificate {
    /// The form that other programs read.
    pub fn pem(&self) -> String {
        let lines: Vec<_> = self.0.chunks(48).map(|line| STANDARD.encode(line)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    }
}

mod text {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, Engine, STANDARD};

    pub fn serialize<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
        let bytes = STANDARD.decode(String::deserialize(input)?.trim()).ok().filter(|bytes| bytes.len() >= 32);
        bytes.ok_or_else(|| Error::custom("the value is cut short, or is not Base64"))
    }
}
