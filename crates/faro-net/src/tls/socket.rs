//! The stream under a TLS session.
//!
//! It reads ahead, because the TLS library asks for 4 KiB at a time, and frees its buffer whenever it has to wait, so an
//! idle connection holds none. Until the handshake is over it takes only as many bytes as a handshake can need.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use crate::Stream;

const READ_AHEAD: usize = 128 << 10;

/// Several times the longest handshake.
const MAX_HANDSHAKE: usize = 16 << 10;

pub struct Socket {
    stream: Box<dyn Stream>,
    buffer: Vec<u8>,
    taken: usize,
    first: Option<u8>,
    /// The bytes that the handshake may still take.
    allowance: Option<usize>,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, buffer: Vec::new(), taken: 0, first: None, allowance: Some(MAX_HANDSHAKE) }
    }

    /// Waits for the first byte, and leaves it to be read. `None` is a close.
    pub async fn first_byte(&mut self) -> io::Result<Option<u8>> {
        poll_fn(|context| self.poll_fill(context)).await.map(|()| self.first)
    }

    pub fn began_with(&self, byte: u8) -> bool {
        self.first == Some(byte)
    }

    /// Says that the handshake is over.
    pub fn lift_limit(&mut self) {
        self.allowance = None;
    }

    fn poll_fill(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.taken < self.buffer.len() {
            return Poll::Ready(Ok(()));
        }
        let most = self.allowance.unwrap_or(READ_AHEAD);
        if most == 0 {
            return Poll::Ready(Err(io::Error::other(format!("a TLS handshake is over {MAX_HANDSHAKE} bytes"))));
        }
        self.taken = 0;
        self.buffer.clear();
        self.buffer.reserve_exact(most);
        let read = pin!(self.stream.read_buf(&mut (&mut self.buffer).limit(most))).poll(context);
        if self.buffer.is_empty() {
            self.buffer = Vec::new();
        }
        let len = ready!(read)?;
        self.allowance = self.allowance.map(|left| left - len);
        self.first = self.first.or(self.buffer.first().copied());
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_fill(context))?;
        let len = out.remaining().min(self.buffer.len() - self.taken);
        out.put_slice(&self.buffer[self.taken..][..len]);
        self.taken += len;
        // A short read emptied the system's buffer, and may have been the last of a reply.
        if self.taken == self.buffer.len() && self.taken < READ_AHEAD {
            (self.buffer, self.taken) = (Vec::new(), 0);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
