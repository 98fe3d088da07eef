//! TLS 1.3: its settings, and rustls's handshake from both ends.
//!
//! Only servers have certificates. A client proves its key inside the session, over a value that TLS exports for that
//! session alone. Sessions are never resumed, so each is checked against the certificates that are trusted now.

mod records;

use std::io::{self, Cursor};
use std::sync::Arc;

use faro_credentials::{Certificate, Error, SERVER_NAME, Secret, date};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{cipher_suite, default_provider};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName};
use rustls::server::{NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig,
    ServerConnection,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub use self::records::KEY_LIFE;
use self::records::Records;
use crate::{NetError, Stream};

/// The first byte of every TLS connection.
pub const HANDSHAKE: u8 = 0x16;

/// Several times what either side sends in the longest handshake.
const MAX_HANDSHAKE: usize = 16 << 10;

const EXPORTER: &[u8] = b"EXPORTER-faro-proof";

/// What both ends of one session know, and nobody else.
pub type Channel = [u8; 32];

fn provider() -> Arc<CryptoProvider> {
    let cipher_suites = vec![cipher_suite::TLS13_AES_128_GCM_SHA256];
    Arc::new(CryptoProvider { cipher_suites, ..default_provider() })
}

/// The settings of a client that trusts these certificates, and no others.
pub fn client_config<'a>(trusted: impl IntoIterator<Item = &'a [u8]>) -> Result<Arc<ClientConfig>, Error> {
    let mut roots = RootCertStore::empty();
    for certificate in trusted {
        roots.add(certificate.into()).map_err(|_| Error::new("the authority's certificate is damaged"))?;
    }
    let builder = ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13]);
    let mut config = builder.expect("the suite is TLS 1.3's").with_root_certificates(roots).with_no_client_auth();
    config.resumption = Resumption::disabled();
    // The name is not a host's, and would mislead a proxy that routes by it.
    config.enable_sni = false;
    config.enable_secret_extraction = true;
    Ok(Arc::new(config))
}

/// The settings of a server that shows what `certificates` has at the time.
pub fn server_config(certificates: Arc<dyn ResolvesServerCert>) -> Arc<ServerConfig> {
    let builder = ServerConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13]);
    let mut config = builder.expect("the suite is TLS 1.3's").with_no_client_auth().with_cert_resolver(certificates);
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    config.enable_secret_extraction = true;
    Arc::new(config)
}

/// A chain with its private key, if they belong together.
pub fn certified_key(chain: &[Certificate], key: &Secret) -> Result<CertifiedKey, Error> {
    let chain = chain.iter().map(|certificate| CertificateDer::from(certificate.0.clone())).collect();
    CertifiedKey::from_der(chain, PrivatePkcs8KeyDer::from(key.expose().to_vec()).into(), &provider())
        .map_err(|_| Error::new("the certificate or its key is damaged"))
}

/// Makes `stream` a client's end of a session. The caller sets the deadline.
pub async fn connect(mut stream: Box<dyn Stream>, config: Arc<ClientConfig>) -> Result<(Records, Channel), NetError> {
    let name = ServerName::try_from(SERVER_NAME).expect("it is a host name");
    let mut session = Connection::from(ClientConnection::new(config, name).map_err(failure)?);
    send(&mut session, &mut stream).await?;
    match first_byte(&mut stream).await? {
        None => Err(NetError::Broken("closed by the other side".into())),
        Some(first) if first == crate::frame::MAGIC[0] => Err(NetError::Untrusted(
            "it runs without credentials, so it cannot be trusted; start it with --credentials, or give this client none"
                .into(),
        )),
        Some(first) => shake_hands(session, stream, first).await,
    }
}

/// Makes `stream` a server's end of a session. A client that does not speak TLS gets its stream back with no channel,
/// so that it can be told why it is refused. The caller sets the deadline.
pub async fn accept(
    mut stream: Box<dyn Stream>,
    config: Arc<ServerConfig>,
) -> Result<(Box<dyn Stream>, Option<Channel>), NetError> {
    let first = first_byte(&mut stream).await?;
    if first != Some(HANDSHAKE) {
        let (read, write) = tokio::io::split(stream);
        return Ok((Box::new(tokio::io::join(Cursor::new(Vec::from_iter(first)).chain(read), write)), None));
    }
    let session = ServerConnection::new(config).map_err(failure)?;
    let (records, channel) = shake_hands(session.into(), stream, HANDSHAKE).await?;
    Ok((Box::new(records), Some(channel)))
}

async fn first_byte(stream: &mut Box<dyn Stream>) -> io::Result<Option<u8>> {
    let mut byte = [0];
    Ok((stream.read(&mut byte).await? == 1).then_some(byte[0]))
}

/// Gives `session` one record at a time, so that the data which follows the handshake stays in `stream`.
async fn shake_hands(
    mut session: Connection,
    mut stream: Box<dyn Stream>,
    first: u8,
) -> Result<(Records, Channel), NetError> {
    let (mut header, mut known, mut received) = ([first; records::HEADER], 1, 0);
    while session.is_handshaking() {
        stream.read_exact(&mut header[std::mem::take(&mut known)..]).await?;
        let mut record = header.to_vec();
        let len = header.len() + records::body_len(header);
        received += len;
        if received > MAX_HANDSHAKE {
            return Err(NetError::Malformed(format!("a TLS handshake is over the limit of {MAX_HANDSHAKE} bytes")));
        }
        record.resize(len, 0);
        stream.read_exact(&mut record[header.len()..]).await?;
        let mut rest = record.as_slice();
        while !rest.is_empty() && session.read_tls(&mut rest)? > 0 {}
        let processed = session.process_new_packets();
        // After an error this is the alert that tells the other side why.
        let sent = send(&mut session, &mut stream).await;
        processed.map_err(failure).and(sent)?;
    }
    let channel = session.export_keying_material(Channel::default(), EXPORTER, None).map_err(failure)?;
    Ok((Records::new(stream, session.dangerous_extract_secrets().map_err(failure)?)?, channel))
}

async fn send(session: &mut Connection, stream: &mut Box<dyn Stream>) -> Result<(), NetError> {
    let mut bytes = Vec::new();
    while session.wants_write() {
        session.write_tls(&mut bytes)?;
    }
    stream.write_all(&bytes).await?;
    Ok(stream.flush().await?)
}

/// Certificates arrive authenticated, so a bad one is never damage in transit, and is not worth another try.
fn failure(error: rustls::Error) -> NetError {
    let fault = match error {
        rustls::Error::InvalidCertificate(fault) => fault,
        rustls::Error::AlertReceived(alert @ (AlertDescription::UnknownCA | AlertDescription::CertificateExpired)) => {
            return NetError::Malformed(format!("the other side does not trust this side's certificate ({alert:?})"));
        }
        error => return NetError::Malformed(format!("the TLS handshake failed: {error}")),
    };
    NetError::Untrusted(match fault {
        CertificateError::ExpiredContext { not_after, .. } => {
            let when = date(not_after.as_secs().cast_signed());
            format!("its certificate expired at {when}; `faro credentials rotate` makes a new one")
        }
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("its certificate is valid from {}; check the clocks", date(not_before.as_secs().cast_signed()))
        }
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "its certificate is not from the authority that this client trusts: the two have credentials of \
             different clusters, or one of them has an outdated file"
                .into()
        }
        fault => format!("its certificate is unusable: {fault}"),
    })
}

#[cfg(test)]
mod tests;
