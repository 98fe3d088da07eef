//! The records of an established session (RFC 8446, section 5.2), under the keys that the handshake gave.
//!
//! rustls's own streams allocate for each record and read 4 KiB at a time, which doubles the cost of TLS. Here many
//! records share one buffer and one system call. Both ends are Faro, which sends nothing after the handshake but data,
//! so any other record ends the session, and so does the end of a key's safe life.
//!
//! It reads ahead only as far as its caller asks, so a connection that is idle or waits for memory holds next to none.

use std::io::{self, IoSlice};
use std::ops::Range;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use bytes::BufMut;
use rustls::crypto::cipher::{self, Iv, make_tls13_aad};
use rustls::{ConnectionTrafficSecrets, ExtractedSecrets};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use crate::Stream;

/// A record's type, version and length.
pub const HEADER: usize = 5;

/// The bytes that one AES-GCM key may encrypt (section 5.5).
pub const KEY_LIFE: u64 = 1 << 38;

const APPLICATION_DATA: u8 = 23;
const MAX_PLAINTEXT: usize = 1 << 14;
const MAX_CIPHERTEXT: usize = MAX_PLAINTEXT + 256;

/// What follows a record's data: its true type, and the tag.
const TRAILER: usize = 1 + 16;

/// The bytes that are encrypted ahead of one write. It grows to hold a usual batch while the system takes all at once,
/// and shrinks while it does not, so that a slow link holds little memory and still shows progress.
const LEAST_STRIDE: usize = 68 << 10;
const LONGEST_STRIDE: usize = 16 * LEAST_STRIDE;

/// A read is enough for a frame without a payload, and stays inside a core's cache.
const LEAST_READ: usize = 1 << 10;
const LONGEST_READ: usize = 240 << 10;

/// One direction's key. Its sequence number is in the nonce, so a record that is lost, repeated or moved fails.
struct Key {
    key: LessSafeKey,
    iv: Iv,
    sequence: u64,
}

impl Key {
    fn new((sequence, secrets): (u64, ConnectionTrafficSecrets)) -> io::Result<Self> {
        let unusable = || io::Error::other("the session's cipher is not AES-128-GCM");
        let ConnectionTrafficSecrets::Aes128Gcm { key, iv } = secrets else { return Err(unusable()) };
        let key = UnboundKey::new(&AES_128_GCM, key.as_ref()).map_err(|_| unusable())?;
        Ok(Self { key: LessSafeKey::new(key), iv, sequence })
    }

    fn nonce(&self) -> Nonce {
        Nonce::assume_unique_for_key(cipher::Nonce::new(&self.iv, self.sequence).0)
    }
}

/// A stream whose bytes travel in TLS records.
pub struct Records {
    stream: Box<dyn Stream>,
    sealing: Key,
    pub(super) sealed_bytes: u64,
    outgoing: Vec<u8>,
    sent: usize,
    stride: usize,
    opening: Key,
    incoming: Vec<u8>,
    /// Where in `incoming` the next record begins.
    opened: usize,
    /// What is decrypted there and not yet taken.
    plain: Range<usize>,
}

impl Records {
    /// Takes over `stream`, of which the handshake has read no byte too many.
    pub fn new(stream: Box<dyn Stream>, secrets: ExtractedSecrets) -> io::Result<Self> {
        let (sealing, opening) = (Key::new(secrets.tx)?, Key::new(secrets.rx)?);
        let (outgoing, incoming) = Default::default();
        Ok(Self {
            stream,
            sealing,
            sealed_bytes: 0,
            outgoing,
            sent: 0,
            stride: LEAST_STRIDE,
            opening,
            incoming,
            opened: 0,
            plain: 0..0,
        })
    }

    fn seal(&mut self, data: &[u8]) -> io::Result<()> {
        self.sealed_bytes += (data.len() + TRAILER) as u64;
        if self.sealed_bytes > KEY_LIFE {
            return Err(io::Error::other("the TLS session has carried all that its key may"));
        }
        let (header, nonce) = (make_tls13_aad(data.len() + TRAILER), self.sealing.nonce());
        self.sealing.sequence += 1;
        self.outgoing.extend_from_slice(&header);
        let start = self.outgoing.len();
        // The cipher waits longer for memory that is not in the cache than a copy does.
        self.outgoing.extend_from_slice(data);
        self.outgoing.push(APPLICATION_DATA);
        let tag = self.sealing.key.seal_in_place_separate_tag(nonce, Aad::from(header), &mut self.outgoing[start..]);
        self.outgoing.extend_from_slice(tag.expect("a record is far shorter than the cipher's limit").as_ref());
        Ok(())
    }

    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.sent < self.outgoing.len() {
            match Pin::new(&mut self.stream).poll_write(context, &self.outgoing[self.sent..])? {
                Poll::Ready(0) => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                Poll::Ready(len) => self.sent += len,
                Poll::Pending => {
                    self.stride = (self.stride / 2).max(LEAST_STRIDE);
                    return Poll::Pending;
                }
            }
        }
        if self.sent > self.stride / 2 {
            self.stride = (self.stride * 2).min(LONGEST_STRIDE);
        }
        self.outgoing.clear();
        self.sent = 0;
        Poll::Ready(Ok(()))
    }

    /// Decrypts the next record and returns 0, or else returns how many bytes it lacks at least.
    fn open(&mut self) -> io::Result<usize> {
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, "a TLS record is damaged");
        let rest = &mut self.incoming[self.opened..];
        let Some((&mut header, body)) = rest.split_first_chunk_mut() else { return Ok(HEADER - rest.len()) };
        let len = body_len(header);
        if header != make_tls13_aad(len) || len > MAX_CIPHERTEXT {
            return Err(damaged());
        }
        let Some(body) = body.get_mut(..len) else { return Ok(len - body.len()) };
        let inner =
            self.opening.key.open_in_place(self.opening.nonce(), Aad::from(header), body).map_err(|_| damaged())?;
        // The true type is the last byte before any padding.
        let data_len = inner.iter().rposition(|&byte| byte != 0).filter(|&at| inner[at] == APPLICATION_DATA);
        let data_len = data_len.ok_or_else(|| io::Error::other("the other side ended the TLS session"))?;
        let start = self.opened + HEADER;
        (self.plain, self.opened) = (start..start + data_len, start + len);
        self.opening.sequence += 1;
        Ok(0)
    }

    /// Reads up to `most` more bytes, once all whole records are opened and taken.
    fn poll_receive(&mut self, context: &mut Context<'_>, most: usize) -> Poll<io::Result<usize>> {
        self.incoming.drain(..std::mem::take(&mut self.opened));
        self.incoming.reserve_exact(most);
        pin!(self.stream.read_buf(&mut (&mut self.incoming).limit(most))).poll(context)
    }

    fn poll_take(&mut self, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let room = out.remaining();
        while out.remaining() > 0 {
            if !self.plain.is_empty() {
                let len = self.plain.len().min(out.remaining());
                out.put_slice(&self.incoming[self.plain.start..][..len]);
                self.plain.start += len;
                continue;
            }
            let lacking = match self.open() {
                Ok(0) => continue,
                // What is taken is delivered first. A bad record is never passed, so the next call fails on it.
                _ if out.remaining() < room => break,
                lacking => lacking?,
            };
            // The system would otherwise be asked once more for just the records' own overhead.
            let wanted = (room + room / 512 + LEAST_READ).min(LONGEST_READ);
            if ready!(self.poll_receive(context, wanted.max(lacking)))? == 0 {
                let cut = || Err(io::Error::new(io::ErrorKind::UnexpectedEof, "closed in the middle of a TLS record"));
                return Poll::Ready(if self.incoming.is_empty() { Ok(()) } else { cut() });
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// The length of what follows a record's header.
pub fn body_len([_, _, _, high, low]: [u8; HEADER]) -> usize {
    u16::from_be_bytes([high, low]).into()
}

impl AsyncRead for Records {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let taken = self.poll_take(context, out);
        if self.plain.is_empty() && self.opened == self.incoming.len() {
            (self.incoming, self.opened) = (Vec::new(), 0);
        }
        taken
    }
}

impl AsyncWrite for Records {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(context))?;
        let records = || slices.iter().flat_map(|slice| slice.chunks(MAX_PLAINTEXT));
        let ends = records().scan(0, |end, data| {
            *end += HEADER + data.len() + TRAILER;
            Some(*end).filter(|end| *end <= self.stride)
        });
        let (count, end) = ends.fold((0, 0), |(count, _), end| (count + 1, end));
        self.outgoing.reserve_exact(end);
        Poll::Ready(records().take(count).map(|data| self.seal(data).map(|()| data.len())).sum())
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(context))?;
        self.outgoing = Vec::new();
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
