//! Frames: a fixed prefix, a header and a payload.
//!
//! The prefix is `FAR`, the protocol version, and three little-endian `u32`s: the header's length, the payload's
//! length, and a checksum of the prefix so far and the header. Payloads are blocks, which carry checksums of their
//! own. Lengths are checked before anything is allocated, and an idle connection holds no buffer.

use std::time::Duration;

use bytes::{Buf, BufMut};
use faro_format::block::MAX_BATCH;
use faro_format::checksum;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::Instant;

use crate::deadline::within;
use crate::message::{Reply, Request};
use crate::{NetError, Stream, tls};

/// The version of the protocol.
pub const VERSION: u8 = 1;

/// The longest header.
pub const MAX_HEADER: usize = 1 << 20;

/// The longest payload.
pub const MAX_PAYLOAD: usize = MAX_BATCH;

/// How long one exchange may take. A client gives up then, so a server loses nobody by giving no frame longer.
pub(crate) const SLOWEST: Duration = Duration::from_secs(300);

pub(crate) const MAGIC: &[u8; 3] = b"FAR";
const PREFIX: usize = 16;

/// What a frame's header holds.
pub trait Header: Sized {
    /// Appends the encoded header.
    fn put(&self, out: &mut Vec<u8>);

    /// Decodes a header. `None` is a message that only a later version knows.
    fn take(bytes: &[u8]) -> Result<Option<Self>, prost::DecodeError>;
}

macro_rules! header {
    ($kind:ident, $envelope:ident, $oneof:tt, $tags:tt) => {
        #[derive(prost::Message)]
        struct $envelope {
            #[prost(oneof = $oneof, tags = $tags)]
            body: Option<$kind>,
        }

        impl Header for $kind {
            fn put(&self, out: &mut Vec<u8>) {
                self.encode(out);
            }

            fn take(bytes: &[u8]) -> Result<Option<Self>, prost::DecodeError> {
                Ok($envelope::decode(bytes)?.body)
            }
        }
    };
}

header!(Request, RequestEnvelope, "Request", "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11");
header!(Reply, ReplyEnvelope, "Reply", "1, 2, 3, 4, 5, 6, 7, 8, 9");

/// Splits `stream` into its two directions. A frame that has begun to arrive must move a byte every `patience`.
pub fn split(stream: Box<dyn Stream>, patience: Duration) -> (FrameReader, FrameWriter) {
    let (read, write) = tokio::io::split(stream);
    (FrameReader { stream: read, patience, unread: 0 }, FrameWriter { stream: write })
}

/// The stream that [`split`] made these of.
pub(crate) fn join(reader: FrameReader, writer: FrameWriter) -> Box<dyn Stream> {
    reader.stream.unsplit(writer.stream)
}

/// The incoming half of a connection. After an error or a cancelled call it must be dropped.
pub struct FrameReader {
    stream: ReadHalf<Box<dyn Stream>>,
    patience: Duration,
    unread: usize,
}

impl FrameReader {
    /// Waits up to `idle` for a frame whose header is at most `max_header` long, and leaves its payload unread.
    /// `None` is an orderly close.
    pub async fn header<H: Header>(&mut self, idle: Duration, max_header: usize) -> Result<Option<H>, NetError> {
        self.skip_payload().await?;
        let mut prefix = [0; PREFIX];
        let first = within(idle, self.stream.read(&mut prefix)).await??;
        if first == 0 {
            return Ok(None);
        }
        self.read(&mut &mut prefix[first..], PREFIX - first).await?;
        if prefix.starts_with(&[tls::HANDSHAKE, 3]) {
            return Err(NetError::Malformed("this is TLS, and this side runs without credentials".into()));
        }
        if !prefix.starts_with(MAGIC) {
            return Err(NetError::Malformed("this is not Faro's protocol".into()));
        }
        if prefix[3] != VERSION {
            return Err(NetError::Version(prefix[3]));
        }
        let mut fields = &prefix[4..];
        let (header_len, payload_len) = (fields.get_u32_le() as usize, fields.get_u32_le() as usize);
        for (part, len, limit) in [("header", header_len, max_header), ("payload", payload_len, MAX_PAYLOAD)] {
            if len > limit {
                return Err(NetError::Malformed(format!("a {part} of {len} bytes is over the limit of {limit}")));
            }
        }
        let mut checked = Vec::with_capacity(PREFIX + header_len);
        checked.extend_from_slice(&prefix[..PREFIX - 4]);
        self.read(&mut checked, header_len).await?;
        if checksum(&checked) != fields.get_u32_le() {
            return Err(NetError::Malformed("the header fails its checksum".into()));
        }
        self.unread = payload_len;
        let header = H::take(&checked[PREFIX - 4..]).map_err(|error| NetError::Malformed(error.to_string()))?;
        header.ok_or_else(|| NetError::Malformed("this version does not know the message".into())).map(Some)
    }

    /// The bytes of the current frame's payload that are still to be read.
    pub fn payload_len(&self) -> usize {
        self.unread
    }

    /// Reads the current frame's payload into `out`, which has room for it.
    pub async fn payload(&mut self, out: &mut impl BufMut) -> Result<(), NetError> {
        let len = std::mem::take(&mut self.unread);
        self.read(out, len).await
    }

    /// Reads the current frame's payload and keeps none of it.
    pub async fn skip_payload(&mut self) -> Result<(), NetError> {
        while self.unread > 0 {
            let step = self.unread.min(16 << 10);
            self.read(&mut Vec::with_capacity(step), step).await?;
            self.unread -= step;
        }
        Ok(())
    }

    async fn read(&mut self, out: &mut impl BufMut, len: usize) -> Result<(), NetError> {
        let (mut out, began) = (out.limit(len), Instant::now());
        while out.has_remaining_mut() {
            check_pace(began)?;
            if within(self.patience, self.stream.read_buf(&mut out)).await?? == 0 {
                return Err(NetError::Broken("closed in the middle of a frame".into()));
            }
        }
        Ok(())
    }
}

/// The outgoing half of a connection. After an error or a cancelled call it must be dropped.
pub struct FrameWriter {
    stream: WriteHalf<Box<dyn Stream>>,
}

impl FrameWriter {
    /// Sends one frame, and fails if the peer takes no byte of it for `patience`.
    pub async fn send(&mut self, header: &impl Header, payload: impl Buf, patience: Duration) -> Result<(), NetError> {
        let head = head(header, payload.remaining());
        let (mut frame, began) = (Buf::chain(head.as_slice(), payload), Instant::now());
        while frame.has_remaining() {
            check_pace(began)?;
            if within(patience, self.stream.write_buf(&mut frame)).await?? == 0 {
                return Err(NetError::Broken("the peer takes no more".into()));
            }
        }
        Ok(within(patience, self.stream.flush()).await??)
    }
}

/// A frame holds memory while it moves, which a peer must not keep for ever by moving a byte now and then.
fn check_pace(began: Instant) -> Result<(), NetError> {
    if began.elapsed() > SLOWEST {
        return Err(NetError::Broken(format!("a frame took over {} s", SLOWEST.as_secs())));
    }
    Ok(())
}

/// The bytes of a frame up to its payload.
pub fn head(header: &impl Header, payload_len: usize) -> Vec<u8> {
    let mut checked = Vec::with_capacity(96);
    checked.put_slice(MAGIC);
    checked.put_u8(VERSION);
    checked.put_u32_le(0);
    checked.put_u32_le(payload_len as u32);
    header.put(&mut checked);
    let header_len = (checked.len() - (PREFIX - 4)) as u32;
    checked[4..8].copy_from_slice(&header_len.to_le_bytes());
    let sum = checksum(&checked);
    checked.splice(PREFIX - 4..PREFIX - 4, sum.to_le_bytes());
    checked
}
