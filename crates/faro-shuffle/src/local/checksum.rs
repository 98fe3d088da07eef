//! The checksums that an engine keeps of each partition's bytes, to tell a bad disk from a bad network.
//!
//! Faro's readers do not depend on them: every block carries its own.

use std::str::FromStr;

use crc_fast::{CrcAlgorithm, Digest};
use simd_adler32::Adler32;

use crate::{Error, ErrorKind};

/// An algorithm for [`LocalOutput::checksums`](crate::LocalOutput::checksums).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    /// Adler-32.
    Adler32,
    /// The CRC-32 of zlib.
    Crc32,
    /// CRC-32C.
    Crc32c,
}

impl FromStr for Checksum {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.trim().to_uppercase().as_str() {
            "ADLER32" => Ok(Self::Adler32),
            "CRC32" => Ok(Self::Crc32),
            "CRC32C" => Ok(Self::Crc32c),
            _ => Err(Error::new(ErrorKind::Setting, format_args!("{name:?} is none of ADLER32, CRC32 and CRC32C"))),
        }
    }
}

/// A checksum under way.
pub(super) enum Summer {
    Adler(Adler32),
    Crc(Box<Digest>),
}

impl Summer {
    pub fn new(checksum: Checksum) -> Self {
        match checksum {
            Checksum::Adler32 => Self::Adler(Adler32::new()),
            Checksum::Crc32 => Self::Crc(Box::new(Digest::new(CrcAlgorithm::Crc32IsoHdlc))),
            Checksum::Crc32c => Self::Crc(Box::new(Digest::new(CrcAlgorithm::Crc32Iscsi))),
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Adler(sum) => sum.write(bytes),
            Self::Crc(sum) => sum.update(bytes),
        }
    }

    /// The checksum of what has come since the last call.
    pub fn take(&mut self) -> u64 {
        match self {
            Self::Adler(sum) => {
                let value = sum.finish();
                sum.reset();
                value.into()
            }
            Self::Crc(sum) => sum.finalize_reset(),
        }
    }
}
