//! The answering side of a connection, shared by workers and masters.

use std::pin::pin;
use std::time::Duration;

use bytes::Buf;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::deadline::within;
use crate::frame::{self, FrameReader, FrameWriter, MAX_HEADER};
use crate::gate::{self, Admission};
use crate::message::{Hello, Refusal, RefusalCode, Reply, Request, Welcome};
use crate::tls::{self, Channel};
use crate::{Caller, Gate, Listener, NetError, Stream};

/// How often a server that is working on a request says so.
pub const BUSY_EVERY: Duration = Duration::from_secs(1);

/// How long a client may stall inside a frame, where it holds some of the server's memory, and how long it has
/// for the whole of its handshake and greeting.
pub const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

/// Closes connections whose client has vanished. A live client just opens another.
const IDLE: Duration = Duration::from_secs(600);

/// The longest header that a client may send before it is known.
const MAX_HELLO: usize = 8 << 10;

/// Gives each connection of `listener` to `serve`. Dropping the future closes the listener and them all.
pub async fn accept_loop<F>(listener: Box<dyn Listener>, serve: impl Fn(Connection) -> F)
where
    F: Future<Output = Result<(), NetError>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, from)) => {
                    let served = serve(Connection::new(stream));
                    connections.spawn(async move {
                        match served.await {
                            Err(error) if !error.is_outage() => {
                                tracing::warn!("closed the connection from {from}: {error}");
                            }
                            Err(error) => tracing::debug!("lost the connection from {from}: {error}"),
                            Ok(()) => {}
                        }
                    });
                }
                Err(error) => {
                    // Usually the descriptor limit, which only closing connections lift.
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

/// A client's connection. After any error it must be dropped.
pub struct Connection {
    /// Where a request's payload is read from.
    pub reader: FrameReader,
    /// Where replies go.
    pub replies: Replies,
}

impl Connection {
    /// Wraps a stream that a client opened.
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (reader, writer) = frame::split(stream, CLIENT_PATIENCE);
        Self { reader, replies: Replies { writer, admission: None } }
    }

    /// Reads the client's greeting and lets `admit` answer it. Returns who it is, or `None` if the client left.
    pub async fn handshake(
        &mut self,
        gate: &Gate,
        admit: impl FnOnce(&Caller, &Hello) -> Result<Welcome, Refusal>,
    ) -> Result<Option<Caller>, NetError> {
        let greeting = async {
            let channel = self.secure(gate).await?;
            Ok::<_, NetError>((self.request(CLIENT_PATIENCE, MAX_HELLO).await?, channel))
        };
        let (Some(request), channel) = within(CLIENT_PATIENCE, greeting).await?? else { return Ok(None) };
        let admitted = match request {
            Request::Hello(hello) => gate.judge(&hello, channel.as_ref()).and_then(|(caller, admission)| {
                self.replies.admission = admission;
                admit(&caller, &hello).map(|welcome| (caller, welcome))
            }),
            _ => Err(gate::unnamed()),
        };
        match admitted {
            Ok((caller, welcome)) => self.replies.send(&Reply::Welcome(welcome), &[][..]).await.map(|()| Some(caller)),
            Err(refusal) => {
                self.replies.send(&Reply::Refused(refusal.clone()), &[][..]).await?;
                Err(NetError::Refused(refusal))
            }
        }
    }

    /// Begins TLS, if the gate has it and the client speaks it.
    async fn secure(&mut self, gate: &Gate) -> Result<Option<Channel>, NetError> {
        let Some(config) = gate.tls() else { return Ok(None) };
        let Self { reader, replies } = std::mem::replace(self, Self::new(Box::new(tokio::io::empty())));
        let (stream, channel) = tls::accept(frame::join(reader, replies.writer), config).await?;
        *self = Self::new(stream);
        Ok(channel)
    }

    /// The next request, with its payload unread, or `None` if the client left. It refuses the request, and fails, if
    /// the client's credential has ended since the greeting.
    pub async fn next(&mut self) -> Result<Option<Request>, NetError> {
        let Some(request) = self.request(IDLE, MAX_HEADER).await? else { return Ok(None) };
        if let Some(Err(refusal)) = self.replies.admission.as_ref().map(Admission::check) {
            self.refuse(refusal.clone()).await?;
            return Err(NetError::Refused(refusal));
        }
        Ok(Some(request))
    }

    /// Refuses the current request, after reading whatever is left of its payload.
    pub async fn refuse(&mut self, refusal: Refusal) -> Result<(), NetError> {
        self.replies.busy_while(self.reader.skip_payload()).await??;
        self.replies.send(&Reply::Refused(refusal), &[][..]).await
    }

    async fn request(&mut self, idle: Duration, max_header: usize) -> Result<Option<Request>, NetError> {
        let request = self.reader.header(idle, max_header).await;
        if let Err(error @ (NetError::Malformed(_) | NetError::Version(_))) = &request {
            // A courtesy before closing: this frame's own version tells a client of another why it was refused.
            let refusal = Reply::Refused(Refusal::new(RefusalCode::Damaged, error.to_string()));
            self.replies.send(&refusal, &[][..]).await.ok();
        }
        request
    }
}

/// The outgoing half of a client's connection.
pub struct Replies {
    writer: FrameWriter,
    admission: Option<Admission>,
}

impl Replies {
    /// Answers the current request.
    pub async fn send(&mut self, reply: &Reply, payload: impl Buf) -> Result<(), NetError> {
        self.writer.send(reply, payload, CLIENT_PATIENCE).await
    }

    /// Runs `work`, telling the client meanwhile that the server is alive. Drops `work` if the client has left.
    pub async fn busy_while<T>(&mut self, work: impl Future<Output = T>) -> Result<T, NetError> {
        let mut work = pin!(work);
        loop {
            match timeout(BUSY_EVERY, &mut work).await {
                Ok(result) => return Ok(result),
                Err(_) => self.send(&Reply::Busy(()), &[][..]).await?,
            }
        }
    }
}
