//! How the opening of a connection fails, under a clock that is driven by hand.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use faro_format::AppId;
use faro_net::message::{Hello, Welcome};
use faro_net::server::{CLIENT_PATIENCE, Connection};
use faro_net::{Address, Env, Gate, Identity, Listener, NetError, Network, Session, Stream};
use tokio::io::{AsyncWriteExt, duplex};
use tokio::time::{Instant, sleep};

/// A network on which connecting never ends, or leads to this server.
enum Far {
    Unanswered,
    Silent,
    Serving(Gate),
}

#[async_trait]
impl Network for Far {
    async fn connect(&self, _: &Address) -> io::Result<Box<dyn Stream>> {
        let (near, far) = duplex(1 << 16);
        match self {
            Self::Unanswered => std::future::pending().await,
            Self::Silent => tokio::spawn(async move {
                sleep(Duration::from_secs(60)).await;
                drop(far);
            }),
            Self::Serving(gate) => {
                let (gate, mut connection) = (gate.clone(), Connection::new(Box::new(far)));
                tokio::spawn(async move { drop(connection.handshake(&gate, |_, _| Ok(Welcome::default())).await) })
            }
        };
        Ok(Box::new(near))
    }

    async fn listen(&self, _: &Address) -> io::Result<Box<dyn Listener>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

async fn open(far: Far, identity: Identity) -> Result<(), NetError> {
    Session::open(&Env { network: Arc::new(far), ..Env::system() }, &Address::new("far", 1), &identity).await.map(drop)
}

fn pinned(certificate: &[u8]) -> Identity {
    Identity::pinned(Hello::new(AppId(1)), certificate).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_never_opens_is_told_from_a_server_that_says_nothing() {
    for identity in [Hello::new(AppId(1)).into(), pinned(&Gate::private().unwrap().1)] {
        assert!(matches!(open(Far::Unanswered, identity.clone()).await, Err(NetError::Unanswered(_))));
        assert!(matches!(open(Far::Silent, identity).await, Err(NetError::Silent(_))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_private_gate_and_its_pinned_clients_take_nobody_else() {
    let ((gate, certificate), (other, _)) = (Gate::private().unwrap(), Gate::private().unwrap());
    assert_eq!(open(Far::Serving(gate.clone()), pinned(&certificate)).await, Ok(()));
    assert!(matches!(open(Far::Serving(other), pinned(&certificate)).await, Err(NetError::Untrusted(_))));
    assert!(open(Far::Serving(gate), Hello::new(AppId(1)).into()).await.unwrap_err().is_rejection());
}

#[tokio::test(start_paused = true)]
async fn a_handshake_that_trickles_is_closed_at_one_deadline() {
    for (gate, opening) in [(Gate::private().unwrap().0, [0x16, 3, 1, 2, 0]), (Gate::default(), *b"FAR\x01\x10")] {
        let ((near, mut far), began) = (duplex(64), Instant::now());
        tokio::spawn(async move {
            for byte in opening.into_iter().chain(std::iter::repeat(0)) {
                far.write_u8(byte).await.ok();
                sleep(CLIENT_PATIENCE / 3).await;
            }
        });
        let outcome = Connection::new(Box::new(near)).handshake(&gate, |_, _| Ok(Welcome::default())).await;
        assert_eq!((outcome.err(), began.elapsed()), (Some(NetError::Silent(CLIENT_PATIENCE)), CLIENT_PATIENCE));
    }
}
