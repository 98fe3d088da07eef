//! One client's connection: its greeting, and its requests in turn.
//!
//! A connection reaches only the application that it named, and only as its role allows. It holds memory only while a
//! request is under way.

use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use faro_format::ShuffleId;
use faro_format::block::Seed;
use faro_net::message::{Push, Refusal, Renew, Renewed, Reply, Request, Welcome};
use faro_net::server::Connection;
use faro_net::status::{Evict, StatusQuery};
use faro_net::{Env, Gate, NetError};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::Monitor;
use crate::fetch::{Fetcher, Payload};
use crate::guest::{Guest, clip, parse_app};
use crate::pool::Buffer;
use crate::refusal::{Cause, Refused};
use crate::segment::resident::Batch;
use crate::share::Threads;
use crate::store::Store;

/// What all connections share.
pub struct Service {
    pub env: Env,
    pub gate: Gate,
    pub welcome: Welcome,
    pub store: Arc<Store>,
    pub fetcher: Fetcher,
    pub monitor: Monitor,
    pub threads: Threads,
}

/// Counts as an open connection until dropped.
struct Open<'a>(&'a Store);

impl<'a> Open<'a> {
    fn new(store: &'a Store) -> Self {
        store.count(|stats| {
            stats.accepted_connections += 1;
            stats.connections += 1;
        });
        Self(store)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.count(|stats| stats.connections -= 1);
    }
}

impl Service {
    /// Answers `connection` until it ends.
    pub async fn serve(self: Arc<Self>, mut connection: Connection) -> Result<(), NetError> {
        let _open = Open::new(&self.store);
        let Some(guest) = self.greet(&mut connection).await? else { return Ok(()) };
        while let Some(request) = connection.next().await? {
            match self.answer(&guest, request, &mut connection).await? {
                Ok((reply, payload)) if payload.has_remaining() => {
                    let len = payload.remaining();
                    self.threads.run(&guest.party, len, connection.replies.send(&reply, payload)).await?;
                }
                Ok((reply, payload)) => connection.replies.send(&reply, payload).await?,
                Err(refused) => {
                    self.store.count(|stats| stats.refusals.add(refused.cause));
                    connection.refuse(refused.into()).await?;
                }
            }
        }
        Ok(())
    }

    async fn greet(&self, connection: &mut Connection) -> Result<Option<Guest>, NetError> {
        let mut cause = Cause::Access;
        let greeted = connection.handshake(&self.gate, |caller, _| {
            let greeted = self.store.greet(&Guest::new(caller.clone())).inspect_err(|refused| cause = refused.cause);
            greeted.map(|()| Welcome { load: Some(self.store.load()), ..self.welcome.clone() }).map_err(Refusal::from)
        });
        let greeted = greeted.await;
        if let Err(NetError::Refused(_)) = greeted {
            self.store.count(|stats| stats.refusals.add(cause));
        }
        // An eviction was logged when it happened, and its application may knock every second.
        if cause == Cause::Evicted { Ok(None) } else { Ok(greeted?.map(Guest::new)) }
    }

    async fn answer(
        &self,
        guest: &Guest,
        request: Request,
        connection: &mut Connection,
    ) -> Result<Result<(Reply, Payload), Refused>, NetError> {
        if let Err(refused) = guest.authorize(&request) {
            return Ok(Err(refused));
        }
        let reply = match request {
            Request::Push(push) => self.push(guest, push, connection).await?.map(Reply::Done),
            Request::Fetch(fetch) if fetch.worker != 0 && fetch.worker != self.welcome.worker => {
                self.stale(guest, "another worker now listens at this address")
            }
            Request::Fetch(fetch) => {
                let fetched = connection.replies.busy_while(self.fetcher.fetch(guest, &fetch)).await?;
                return Ok(fetched.map(|(chunk, payload)| (Reply::Chunk(chunk), payload)));
            }
            Request::Renew(renew) => self.renew(guest, renew),
            Request::Status(query) => connection.replies.busy_while(self.status(guest, query)).await?,
            Request::Drain(drain) => {
                let within = drain.within_ms.map(Duration::from_millis);
                self.store.greet(guest).map(|()| self.store.drain(within)).map(Reply::Done)
            }
            Request::Evict(evict) => self.evict(guest, &evict).map(Reply::Done),
            _ => Err(Cause::Invalid.because("this is a worker, which does not answer that request")),
        };
        Ok(reply.map(|reply| (reply, Payload::default())))
    }

    /// Refuses a request that is meant for another worker or run. An evicted application learns only that it is.
    fn stale<T>(&self, guest: &Guest, reason: &str) -> Result<T, Refused> {
        self.store.greet(guest).and(Err(Cause::Stale.because(reason)))
    }

    fn renew(&self, guest: &Guest, renew: Renew) -> Result<Reply, Refused> {
        let reads_renewed = renew.reads_renewed;
        let renewed = Renewed { fetched: self.store.renew(guest, renew)?, load: Some(self.store.load()) };
        Ok(if reads_renewed { Reply::Renewed(renewed) } else { Reply::Done(()) })
    }

    async fn status(&self, guest: &Guest, query: StatusQuery) -> Result<Reply, Refused> {
        self.store.greet(guest)?;
        let (monitor, scope, is_long) =
            (self.monitor.clone(), guest.scope().map(String::from), query.shuffle.is_some());
        let status = move || Reply::Status(monitor.status_within(&query, scope.as_deref()).into());
        if !is_long {
            return Ok(status());
        }
        let (done, reply) = oneshot::channel();
        (self.env.offload)(Box::new(move || drop(done.send(status()))));
        reply.await.map_err(|_| Cause::Leaving.because("the worker is stopping"))
    }

    fn evict(&self, guest: &Guest, evict: &Evict) -> Result<(), Refused> {
        self.store.greet(guest)?;
        let unnamed = || format!("{:?} is not Faro's id for an application, which is 32 hex digits", clip(&evict.app));
        self.store.evict(parse_app(&evict.app).ok_or_else(|| Cause::Invalid.because(unnamed()))?, &evict.reason);
        Ok(())
    }

    async fn push(
        &self,
        guest: &Guest,
        push: Push,
        connection: &mut Connection,
    ) -> Result<Result<(), Refused>, NetError> {
        if push.boot != self.welcome.boot {
            return Ok(self.stale(guest, "the worker has restarted since it was placed"));
        }
        let Connection { reader, replies } = connection;
        let (began, len) = (Instant::now(), reader.payload_len());
        let receive = async {
            let mut buffer = match self.grant(guest, push.key.shuffle, len).await {
                Ok(buffer) => buffer,
                Err(refused) => return Ok(Err(refused)),
            };
            let transfer = async {
                reader.payload(&mut &mut buffer[..]).await?;
                let seed = Seed::new(guest.party.app, ShuffleId(push.key.shuffle));
                let batch = Batch::new(push.map, buffer, seed, &self.store.pool);
                let damaged = |cause| Cause::Damaged.because(format!("the batch arrived damaged: {cause}"));
                Ok(batch.map_err(damaged).and_then(|batch| self.store.push(guest, &push, batch, began)))
            };
            self.threads.run(&guest.party, len, transfer).await
        };
        replies.busy_while(receive).await?
    }

    /// Waits for `len` bytes, for as long as a push of them to `shuffle` would be admitted.
    async fn grant(&self, guest: &Guest, shuffle: u64, len: usize) -> Result<Buffer, Refused> {
        let mut changed = self.store.admission.notified();
        self.store.admit(guest, shuffle, len)?;
        let mut request = self.store.pool.request(&guest.party, len);
        if let Some(buffer) = request.now() {
            return Ok(buffer);
        }
        self.store.count(|stats| stats.delayed_pushes += 1);
        self.store.relieve();
        loop {
            tokio::select! {
                biased;
                buffer = &mut request => return Ok(buffer),
                () = changed => changed = self.store.admission.notified(),
            }
            self.store.admit(guest, shuffle, len)?;
        }
    }
}
