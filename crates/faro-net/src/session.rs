//! The asking side of one connection.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::deadline::within;
use crate::frame::{self, FrameReader, FrameWriter, MAX_HEADER, SLOWEST};
use crate::identity::Keys;
use crate::message::{Reply, Request, Welcome};
use crate::{Address, Env, Identity, NetError, tls};

/// How long a server may send nothing. A live one says that it is busy six times as often.
pub(crate) const SILENCE: Duration = Duration::from_secs(6);

/// One greeted connection to a server. After an error or a cancelled call it must be dropped.
pub struct Session {
    reader: FrameReader,
    writer: FrameWriter,
    secured: Option<Box<Secured>>,
}

/// What a session proved, and how to prove something newer to the same run of the same server.
struct Secured {
    keys: Arc<Keys>,
    env: Env,
    address: Address,
    identity: Identity,
    boot: u64,
    /// The bytes of all payloads so far.
    carried: u64,
}

impl Session {
    /// Connects to `address` and greets the server. Damage in transit can look like anything, so only a second failure
    /// counts, and another version is believed only when two greetings in a row name it.
    pub async fn open(env: &Env, address: &Address, identity: &Identity) -> Result<(Self, Welcome), NetError> {
        let mut failures: Vec<NetError> = Vec::new();
        loop {
            let error = match Self::greet(env, address, identity).await {
                Err(error) => error,
                greeted => return greeted,
            };
            match (&error, failures.as_slice()) {
                (NetError::Version(_), [.., before]) if *before == error => return Err(error),
                (NetError::Version(_), [_, _]) => return Err(NetError::Malformed("its version keeps changing".into())),
                (NetError::Version(_), _) => {}
                (_, []) if error.may_be_passing() => {}
                _ => return Err(error),
            }
            failures.push(error);
        }
    }

    async fn greet(env: &Env, address: &Address, identity: &Identity) -> Result<(Self, Welcome), NetError> {
        let connected =
            within(SILENCE, env.network.connect(address)).await.map_err(|_| NetError::Unanswered(SILENCE))?;
        let mut stream = connected.map_err(|error| NetError::Unreachable(error.to_string()))?;
        let (mut hello, keys) = (identity.hello.clone(), identity.keys());
        if let Some(keys) = &keys {
            let (secured, channel) = within(SILENCE, Box::pin(tls::connect(stream, keys.tls.clone()))).await??;
            stream = Box::new(secured);
            hello.proofs = keys.passes.iter().map(|pass| pass.prove(&channel)).collect();
        }
        let (reader, writer) = frame::split(stream, SILENCE);
        let mut session = Self { reader, writer, secured: None };
        let (Reply::Welcome(welcome), _) = session.exchange(&Request::Hello(hello), &[]).await? else {
            return Err(NetError::unexpected_reply());
        };
        session.secured = keys.map(|keys| {
            let (env, address, identity) = (env.clone(), address.clone(), identity.clone());
            Box::new(Secured { keys, env, address, identity, boot: welcome.boot, carried: 0 })
        });
        Ok((session, welcome))
    }

    /// Moves to a new connection if the credentials have changed, since the server ends the old ones in time, and well
    /// before the keys of TLS wear out.
    async fn keep_current(&mut self) -> Result<(), NetError> {
        let Some(Secured { keys, env, address, identity, boot, carried }) = self.secured.as_deref() else {
            return Ok(());
        };
        if *carried > tls::KEY_LIFE / 2 || identity.keys().is_some_and(|newest| !Arc::ptr_eq(&newest, keys)) {
            let (session, welcome) = Box::pin(Self::open(env, address, identity)).await?;
            if welcome.boot != *boot {
                return Err(NetError::Broken("the server has restarted".into()));
            }
            *self = session;
        }
        Ok(())
    }

    /// Sends a request, and returns the reply with its payload. A refusal is an error.
    pub async fn call(&mut self, request: &Request, payload: &[u8]) -> Result<(Reply, Bytes), NetError> {
        self.keep_current().await?;
        let reply = self.exchange(request, payload).await.map_err(|error| match error {
            NetError::Version(_) => NetError::Malformed("its version is not that of the greeting".into()),
            error => error,
        })?;
        if let Some(secured) = &mut self.secured {
            secured.carried += (payload.len() + reply.1.len()) as u64;
        }
        Ok(reply)
    }

    async fn exchange(&mut self, request: &Request, payload: &[u8]) -> Result<(Reply, Bytes), NetError> {
        // A server that is short of memory leaves the payload unread, so only what it sends shows that it lives.
        let send = self.writer.send(request, payload, SLOWEST);
        let exchange = async { tokio::try_join!(biased; send, receive(&mut self.reader)) };
        Ok(within(SLOWEST, exchange).await.map_err(|_| NetError::Slow(SLOWEST))??.1)
    }

    /// Returns when the server closes this idle session. Safe to cancel.
    pub async fn closed(&mut self) {
        self.reader.header::<Reply>(Duration::MAX, 0).await.ok();
    }
}

async fn receive(reader: &mut FrameReader) -> Result<(Reply, Bytes), NetError> {
    loop {
        match reader.header(SILENCE, MAX_HEADER).await? {
            None => return Err(NetError::Broken("closed by the other side".into())),
            Some(Reply::Busy(())) => {}
            Some(Reply::Refused(refusal)) => return Err(NetError::Refused(refusal)),
            Some(reply) => {
                let mut payload = Vec::with_capacity(reader.payload_len());
                reader.payload(&mut payload).await?;
                return Ok((reply, payload.into()));
            }
        }
    }
}
