//! One client's connection: its greeting, and its requests in turn.
//!
//! A connection reaches only the application that it named. It holds memory only while a request is under way.

use std::sync::Arc;

use faro_format::block::Seed;
use faro_format::{AppId, ShuffleId};
use faro_net::message::{Push, Refusal, RefusalCode, Reply, Request, Welcome};
use faro_net::server::Connection;
use faro_net::{Gate, NetError};

use crate::fetch::{Fetcher, Payload};
use crate::pool::Buffer;
use crate::segment::ReplicaId;
use crate::segment::resident::Batch;
use crate::store::Store;

/// What all connections share.
pub struct Service {
    pub gate: Gate,
    pub welcome: Welcome,
    pub store: Arc<Store>,
    pub fetcher: Fetcher,
}

impl Service {
    /// Answers `connection` until it ends.
    pub async fn serve(self: Arc<Self>, mut connection: Connection) -> Result<(), NetError> {
        let Some(caller) = connection.handshake(&self.gate, |_, _| Ok(self.welcome.clone())).await? else {
            return Ok(());
        };
        let app = caller.app;
        self.store.hear(app);
        let done = || (Reply::Done(()), Payload::default());
        while let Some(request) = connection.next().await? {
            let answer = match request {
                Request::Push(push) => self.push(app, push, &mut connection).await?.map(|()| done()),
                Request::Fetch(fetch) if fetch.worker != 0 && fetch.worker != self.welcome.worker => {
                    Err(Refusal::new(RefusalCode::Unavailable, "another worker now listens at this address"))
                }
                Request::Fetch(fetch) => {
                    let fetched = connection.replies.busy_while(self.fetcher.fetch(app, &fetch)).await?;
                    fetched.map(|(chunk, payload)| (Reply::Chunk(chunk), payload))
                }
                Request::Renew(renew) => {
                    self.store.renew(app, renew);
                    Ok(done())
                }
                _ => Err(Refusal::new(RefusalCode::Denied, "this is a worker, which does not answer that request")),
            };
            match answer {
                Ok((reply, payload)) => connection.replies.send(&reply, payload).await?,
                Err(refusal) => {
                    self.store.count(|stats| stats.refusals += 1);
                    connection.refuse(refusal).await?;
                }
            }
        }
        Ok(())
    }

    async fn push(&self, app: AppId, push: Push, connection: &mut Connection) -> Result<Result<(), Refusal>, NetError> {
        if push.boot != self.welcome.boot {
            return Ok(Err(Refusal::new(RefusalCode::Unavailable, "the worker has restarted since it was placed")));
        }
        let Connection { reader, replies } = connection;
        let replica = ReplicaId { app, key: push.key };
        let receive = async {
            let mut buffer = match self.grant(replica, reader.payload_len()).await {
                Ok(buffer) => buffer,
                Err(refusal) => return Ok(Err(refusal)),
            };
            reader.payload(&mut &mut buffer[..]).await?;
            let batch = Batch::new(push.map, buffer, Seed::new(app, ShuffleId(push.key.shuffle)), &self.store.pool);
            let damaged = |cause| Refusal::new(RefusalCode::Damaged, format!("the batch arrived damaged: {cause}"));
            Ok(batch.map_err(damaged).and_then(|batch| self.store.push(replica, batch)))
        };
        replies.busy_while(receive).await?
    }

    /// Waits for `len` bytes, for as long as a push to `replica` would be admitted.
    async fn grant(&self, replica: ReplicaId, len: usize) -> Result<Buffer, Refusal> {
        let mut changed = self.store.admission.notified();
        self.store.admit(replica)?;
        let mut request = self.store.pool.request(replica.app, len);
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
            self.store.admit(replica)?;
        }
    }
}
