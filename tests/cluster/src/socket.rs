//! Simulated sockets. Faults are applied at the client's end, which knows both nodes and where each request begins.

use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use faro_net::frame::Header;
use faro_net::message::Request;
use faro_net::{Address, Listener, Network, Stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use turmoil::net::{TcpListener, TcpStream};

use crate::cluster::{SERVICE, host_with, node_at};
use crate::wire::{Harm, Node, Sent, Wire};

/// The most bytes that one write takes, so that large frames meet short writes.
const SEGMENT: usize = 96 << 10;

const PREFIX: usize = 16;

#[derive(Clone)]
pub struct Sockets {
    pub wire: Wire,
    pub node: Node,
}

impl Sockets {
    fn wrap(&self, stream: TcpStream, server: Option<Node>) -> Box<dyn Stream> {
        let serial = self.wire.state().next_serial();
        Box::new(Socket { at: self.clone(), serial, stream: Some(stream), server, exchange: Exchange::default() })
    }
}

#[async_trait]
impl Network for Sockets {
    async fn connect(&self, address: &Address) -> io::Result<Box<dyn Stream>> {
        let host = match self.resolve(address.host()).await?.first() {
            Some(&ip) => host_with(ip),
            None => address.ip().map_or(address.host().to_owned(), host_with),
        };
        let server = node_at(&host);
        for (from, to) in [(self.node, server), (server, self.node)] {
            poll_fn(|context| self.wire.state().poll_open(from, to, true, context)).await;
        }
        Ok(self.wrap(TcpStream::connect((host.as_str(), address.port())).await?, Some(server)))
    }

    async fn listen(&self, address: &Address) -> io::Result<Box<dyn Listener>> {
        Ok(Box::new(Port(self.clone(), TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await?)))
    }

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        match self.wire.state().service.as_ref().filter(|_| host == SERVICE) {
            Some(ips) if ips.is_empty() => Err(io::Error::other("the name service does not answer")),
            ips => Ok(ips.cloned().unwrap_or_default()),
        }
    }
}

struct Port(Sockets, TcpListener);

#[async_trait]
impl Listener for Port {
    async fn accept(&self) -> io::Result<(Box<dyn Stream>, SocketAddr)> {
        let (stream, from) = self.1.accept().await?;
        Ok((self.0.wrap(stream, None), from))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.1.local_addr()
    }
}

struct Socket {
    at: Sockets,
    serial: u64,
    stream: Option<TcpStream>,
    /// Present at the client's end.
    server: Option<Node>,
    exchange: Exchange,
}

/// How far the latest request and its reply have come.
#[derive(Default)]
struct Exchange {
    harm: Option<Harm>,
    request_len: usize,
    written: usize,
    reply_len: usize,
    read: usize,
}

/// The length of the frame that begins `bytes`. Frames are written and read with their prefix whole.
fn frame_len(bytes: &[u8]) -> usize {
    let field = |at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().expect("four bytes")) as usize;
    PREFIX + field(4) + field(8)
}

impl Socket {
    fn stream(&mut self) -> Pin<&mut TcpStream> {
        Pin::new(self.stream.as_mut().expect("taken only on drop"))
    }

    fn spring(&mut self) {
        self.at.wire.state().sprung.extend(self.exchange.harm.take());
    }

    fn begin_request(&mut self, server: Node, head: &[u8]) {
        let request = Request::take(&head[PREFIX..]).ok().flatten().expect("a request's head is written by itself");
        let harm = self.at.wire.state().send(Sent { from: self.at.node, to: server, request });
        self.exchange = Exchange { harm, request_len: frame_len(head), ..Exchange::default() };
        if harm == Some(Harm::Panic) {
            self.spring();
            panic!("an injected panic");
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let Some(server) = self.server {
            ready!(self.at.wire.state().poll_open(self.at.node, server, true, context));
            if self.exchange.written == self.exchange.request_len {
                self.begin_request(server, bytes);
            }
        }
        let mut bytes = std::borrow::Cow::from(&bytes[..bytes.len().min(SEGMENT)]);
        let flip = match self.exchange {
            Exchange { harm: Some(Harm::FlipRequest(at)), request_len, written, .. } => {
                (at % request_len).checked_sub(written).filter(|&at| at < bytes.len())
            }
            _ => None,
        };
        flip.into_iter().for_each(|at| bytes.to_mut()[at] ^= 0xff);
        let written = ready!(self.stream().poll_write(context, &bytes))?;
        flip.into_iter().for_each(|_| self.spring());
        self.exchange.written += written;
        self.at.wire.state().wrote(self.serial, &bytes[..written]);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(context)
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if let Some(server) = self.server {
            ready!(self.at.wire.state().poll_open(server, self.at.node, self.exchange.read == 0, context));
        }
        let before = out.filled().len();
        ready!(self.stream().poll_read(context, out))?;
        let (bytes, read) = (&mut out.filled_mut()[before..], self.exchange.read);
        self.exchange.read += bytes.len();
        match self.exchange.harm.filter(|_| !bytes.is_empty()) {
            Some(Harm::LoseReply) => {
                self.spring();
                out.set_filled(before);
                return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()));
            }
            Some(Harm::FlipReply(at)) => {
                if read == 0 {
                    self.exchange.reply_len = frame_len(bytes);
                }
                if let Some(byte) = (at % self.exchange.reply_len).checked_sub(read).and_then(|at| bytes.get_mut(at)) {
                    *byte ^= 0xff;
                    self.spring();
                }
            }
            _ => {}
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let mut state = self.at.wire.state();
        if state.dying {
            state.orphans.extend(self.stream.take().map(|stream| ((self.at.node, self.serial), stream)));
        }
    }
}
