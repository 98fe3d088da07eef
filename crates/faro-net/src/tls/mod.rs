//! TLS 1.3: its settings, and the handshake from both ends.
//!
//! Only servers have certificates. A client proves its key inside the session, over a value that TLS exports for that
//! session alone. Sessions are never resumed, so each is checked against the certificates that are trusted now.

mod socket;

use std::io;
use std::sync::Arc;

use faro_credentials::{Certificate, Error, SERVER_NAME, Secret, date};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{cipher_suite, default_provider};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName};
use rustls::server::{NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{CertificateError, ClientConfig, ConnectionCommon, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use self::socket::Socket;
use crate::{NetError, Stream};

/// The first byte of every TLS connection.
pub const HANDSHAKE: u8 = 0x16;

/// The bytes that are encrypted ahead of one system call.
const SEND_BUFFER: usize = 256 << 10;

/// What both ends of one session know, and nobody else.
pub type Channel = [u8; 32];

fn provider() -> Arc<CryptoProvider> {
    let cipher_suites = vec![cipher_suite::TLS13_AES_128_GCM_SHA256, cipher_suite::TLS13_AES_256_GCM_SHA384];
    Arc::new(CryptoProvider { cipher_suites, ..default_provider() })
}

/// The settings of a client that trusts these certificates, and no others.
pub fn client_config<'a>(trusted: impl IntoIterator<Item = &'a [u8]>) -> Result<Arc<ClientConfig>, Error> {
    let mut roots = RootCertStore::empty();
    for certificate in trusted {
        roots.add(certificate.into()).map_err(|_| Error::new("the authority's certificate is damaged"))?;
    }
    let builder = ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13]);
    let mut config = builder.expect("the suites are TLS 1.3's").with_root_certificates(roots).with_no_client_auth();
    config.resumption = Resumption::disabled();
    // The name is not a host's, and would mislead a proxy that routes by it.
    config.enable_sni = false;
    Ok(Arc::new(config))
}

/// The settings of a server that shows what `certificates` has at the time.
pub fn server_config(certificates: Arc<dyn ResolvesServerCert>) -> Arc<ServerConfig> {
    let builder = ServerConfig::builder_with_provider(provider()).with_protocol_versions(&[&TLS13]);
    let mut config = builder.expect("the suites are TLS 1.3's").with_no_client_auth().with_cert_resolver(certificates);
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Arc::new(config)
}

/// A chain with its private key, if they belong together.
pub fn certified_key(chain: &[Certificate], key: &Secret) -> Result<CertifiedKey, Error> {
    let chain = chain.iter().map(|certificate| CertificateDer::from(certificate.0.clone())).collect();
    CertifiedKey::from_der(chain, PrivatePkcs8KeyDer::from(key.expose().to_vec()).into(), &provider())
        .map_err(|_| Error::new("the certificate or its key is damaged"))
}

/// Makes `stream` a client's end of a session. The caller sets the deadline.
pub async fn connect(
    stream: Box<dyn Stream>,
    config: Arc<ClientConfig>,
) -> Result<(Box<dyn Stream>, Channel), NetError> {
    let name = ServerName::try_from(SERVER_NAME).expect("it is a host name");
    let connected = TlsConnector::from(config).connect(name, Socket::new(stream)).into_fallible().await;
    let mut stream = connected.map_err(|(error, socket)| failure(error, &socket))?;
    let (socket, session) = stream.get_mut();
    let channel = establish(socket, session)?;
    Ok((Box::new(stream), channel))
}

/// Makes `stream` a server's end of a session. A client that does not speak TLS gets its stream back with no channel,
/// so that it can be told why it is refused. The caller sets the deadline.
pub async fn accept(
    stream: Box<dyn Stream>,
    config: Arc<ServerConfig>,
) -> Result<(Box<dyn Stream>, Option<Channel>), NetError> {
    let mut socket = Socket::new(stream);
    if socket.first_byte().await? != Some(HANDSHAKE) {
        return Ok((Box::new(socket), None));
    }
    let mut stream = TlsAcceptor::from(config).accept(socket).await.map_err(|error| match cause(&error) {
        Some(rustls::Error::AlertReceived(alert)) => {
            NetError::Untrusted(format!("the client does not trust this side's certificate ({alert:?})"))
        }
        _ => error.into(),
    })?;
    let (socket, session) = stream.get_mut();
    let channel = establish(socket, session)?;
    Ok((Box::new(stream), Some(channel)))
}

fn establish<Side>(socket: &mut Socket, session: &mut ConnectionCommon<Side>) -> Result<Channel, NetError> {
    socket.lift_limit();
    session.set_buffer_limit(Some(SEND_BUFFER));
    let exported = session.export_keying_material(Channel::default(), b"EXPORTER-faro-proof", None);
    exported.map_err(|error| NetError::Broken(error.to_string()))
}

fn cause(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

/// Certificates arrive authenticated, so a bad one is never damage in transit, and is not worth another try.
fn failure(error: io::Error, socket: &Socket) -> NetError {
    NetError::Untrusted(match cause(&error) {
        _ if socket.began_with(crate::frame::MAGIC[0]) => {
            "it runs without credentials, so it cannot be trusted; start it with --credentials, or give this client none"
                .into()
        }
        Some(rustls::Error::InvalidCertificate(fault)) => match fault {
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
        },
        _ => return error.into(),
    })
}
