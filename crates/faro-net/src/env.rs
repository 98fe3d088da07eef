//! The network, the randomness and the spare threads that every part of Faro is handed.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::task::spawn_blocking;

use crate::Address;

/// Room for a whole stage's tasks connecting at once. The kernel lowers it to its own limit.
const BACKLOG: u32 = 4096;

/// An ordered, reliable stream of bytes.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Opens and accepts streams.
#[async_trait]
pub trait Network: Send + Sync {
    /// Opens a stream to `address`. The caller sets the deadline.
    async fn connect(&self, address: &Address) -> io::Result<Box<dyn Stream>>;

    /// Listens on `address`; port 0 takes any free one.
    async fn listen(&self, address: &Address) -> io::Result<Box<dyn Listener>>;

    /// The IP addresses of `host`. The caller sets the deadline. A network without a name service knows none.
    async fn resolve(&self, _host: &str) -> io::Result<Vec<IpAddr>> {
        Ok(Vec::new())
    }
}

/// A listening socket.
#[async_trait]
pub trait Listener: Send + Sync {
    /// The next stream, and where it comes from.
    async fn accept(&self) -> io::Result<(Box<dyn Stream>, SocketAddr)>;

    /// Where this listens.
    fn local_addr(&self) -> io::Result<SocketAddr>;
}

/// A source of ids and keys.
pub trait Entropy: Send + Sync {
    /// A value that nobody can guess.
    fn draw(&self) -> u128;
}

/// What a process is handed of the world outside it.
#[derive(Clone)]
pub struct Env {
    /// The network.
    pub network: Arc<dyn Network>,
    /// The randomness.
    pub entropy: Arc<dyn Entropy>,
    /// Starts a computation that is too long for a network thread. A simulation runs it on the spot.
    pub offload: fn(Box<dyn FnOnce() + Send>),
}

impl Env {
    /// TCP, the operating system's randomness, and Tokio's blocking threads.
    pub fn system() -> Self {
        Self { network: Arc::new(System), entropy: Arc::new(System), offload: |work| drop(spawn_blocking(work)) }
    }
}

struct System;

#[async_trait]
impl Network for System {
    async fn connect(&self, address: &Address) -> io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect((address.host(), address.port())).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }

    async fn listen(&self, address: &Address) -> io::Result<Box<dyn Listener>> {
        // Of a name's addresses IPv4 goes first, as it does in the JVM.
        let resolved = lookup_host((address.host(), address.port())).await?.min_by_key(SocketAddr::is_ipv6);
        let resolved = resolved.ok_or_else(|| io::Error::other("the host has no address"))?;
        let socket = if resolved.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(resolved)?;
        Ok(Box::new(socket.listen(BACKLOG)?))
    }

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        Ok(lookup_host((host, 0)).await?.map(|address| address.ip()).collect())
    }
}

#[async_trait]
impl Listener for TcpListener {
    async fn accept(&self) -> io::Result<(Box<dyn Stream>, SocketAddr)> {
        let (stream, from) = TcpListener::accept(self).await?;
        stream.set_nodelay(true)?;
        Ok((Box::new(stream), from))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        TcpListener::local_addr(self)
    }
}

impl Entropy for System {
    fn draw(&self) -> u128 {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the operating system provides randomness");
        u128::from_le_bytes(bytes)
    }
}
