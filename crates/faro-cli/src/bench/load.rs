//! What `faro bench` and `faro check` push, and how they prove that all of it came back.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use bytesize::ByteSize;
use faro_format::block::{Header, MAX_BATCH, MAX_HEADER, Seed, blocks};
use faro_format::codec::MAX_PAYLOAD;
use faro_format::{AppId, AttemptId, PartitionId, ShuffleId};
use faro_net::message::{AppInfo, Fetch, Push, RefusalCode, Renew, ReplicaKey, Reply, Request};
use faro_net::{Address, Env, Identity, NetError, Session};

use super::report::Tally;
use crate::cluster::{Client, is_about_credentials};
use crate::exit::{Code, Failure};

/// The random bytes that payloads are cut from, besides one block's worth.
const NOISE: usize = 256 << 10;

/// The shuffle that each worker is given: every map is one batch, with one block for each partition.
pub struct Shape {
    pub maps: u32,
    pub partitions: u32,
    app: AppId,
    block: usize,
    batch: usize,
    noise: Vec<u8>,
}

impl Shape {
    /// A shuffle of about `size` bytes, in blocks and batches of these sizes.
    pub fn new(app: AppId, size: u64, block: u64, batch: u64) -> Result<Self, Failure> {
        for (flag, value, most) in [("--block-size", block, MAX_PAYLOAD), ("--batch-size", batch, MAX_BATCH)] {
            if !(1..=most as u64).contains(&value) {
                return Err(Code::Usage.because(format!("{flag} must be from 1 B to {}", ByteSize(most as u64))));
            }
        }
        let partitions = (batch / (block + MAX_HEADER as u64)).max(1);
        let maps = u32::try_from(size.div_ceil(partitions * block).max(1));
        let maps = maps.map_err(|_| Code::Usage.because("--size needs too many batches; raise --batch-size"))?;
        let mut noise = vec![0; NOISE + block as usize];
        fastrand::fill(&mut noise);
        Ok(Self { maps, partitions: partitions as u32, app, block: block as usize, batch: batch as usize, noise })
    }

    fn seed(&self) -> Seed {
        Seed::new(self.app, ShuffleId(0))
    }

    fn write_batch(&self, map: u64, out: &mut Vec<u8>) {
        let (seed, attempt) = (self.seed(), AttemptId(map));
        out.clear();
        for partition in (0..self.partitions).map(PartitionId) {
            let header = Header { attempt, partition, sequence: 0, last: true, continues: false };
            header.write(seed, &self.noise[fastrand::usize(..NOISE)..][..self.block], out);
        }
    }

    /// Ticks off the maps whose blocks of `partition` are in `chunk`.
    fn verify(&self, partition: u64, chunk: &[u8], seen: &mut [bool]) -> Result<(), &'static str> {
        let seed = self.seed();
        for block in blocks(chunk) {
            let header = block.ok().filter(|block| block.is_intact(seed)).ok_or("a block is corrupt")?.header;
            let slot = seen.get_mut(header.attempt.0 as usize).filter(|_| u64::from(header.partition.0) == partition);
            if std::mem::replace(slot.ok_or("a block is of another partition")?, true) {
                return Err("a block came twice");
            }
        }
        Ok(())
    }
}

/// What went wrong at a worker.
#[derive(Debug, thiserror::Error)]
#[error("worker {worker}: {cause}")]
pub struct Fault {
    worker: Address,
    pub cause: String,
    pub is_about_credentials: bool,
}

/// One worker, and the work that its connections share.
pub struct Target {
    env: Env,
    identity: Identity,
    address: Address,
    shape: Arc<Shape>,
    next_map: AtomicU64,
    next_partition: AtomicU64,
}

impl Target {
    /// The worker at `address`, whose status will show the load under the name of the `command` that makes it.
    pub fn new(client: &Client, command: &str, address: Address, shape: Arc<Shape>) -> Arc<Self> {
        let (id, user) = (format!("{command}-{:.8}", shape.app.to_string()), std::env::var("USER").unwrap_or_default());
        let identity = client.identity.clone().with_info(AppInfo { id, name: format!("faro {command}"), user });
        Arc::new(Self {
            env: client.env.clone(),
            identity,
            address,
            shape,
            next_map: 0.into(),
            next_partition: 0.into(),
        })
    }

    /// Opens a connection.
    pub async fn connect(self: Arc<Self>) -> Result<Link, Fault> {
        let opened = Session::open(&self.env, &self.address, &self.identity).await;
        let (session, welcome) = opened.map_err(|error| self.failed_call(error))?;
        Ok(Link { target: self, session, worker: welcome.worker, boot: welcome.boot })
    }

    /// Has the worker delete all that was pushed, and sees that it serves none of it.
    pub async fn release(self: Arc<Self>) -> Result<(), Fault> {
        let stop = Request::Renew(Renew { stopped: true, ..Renew::default() });
        let Link { target, mut session, .. } = self.connect().await?;
        session.call(&stop, &[]).await.map_err(|error| target.failed_call(error))?;
        match session.call(&Request::Fetch(Fetch::default()), &[]).await {
            Err(error) if error.refusal() == Some(RefusalCode::Released) => Ok(()),
            Err(error) => Err(target.failed_call(error)),
            Ok(_) => Err(target.failure("it still serves what was released")),
        }
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Fault {
        Fault { worker: self.address.clone(), cause: cause.to_string(), is_about_credentials: false }
    }

    fn failed_call(&self, error: NetError) -> Fault {
        Fault { is_about_credentials: is_about_credentials(&error), ..self.failure(error) }
    }
}

/// A connection to a target.
pub struct Link {
    target: Arc<Target>,
    session: Session,
    worker: u64,
    boot: u64,
}

impl Link {
    /// Pushes maps until none is left.
    pub async fn push(self) -> Result<Tally, Fault> {
        let Self { target, mut session, boot, .. } = self;
        let (mut tally, mut batch) = (Tally::default(), Vec::new());
        while let Some(map) = take(&target.next_map, target.shape.maps) {
            target.shape.write_batch(map, &mut batch);
            let push = Request::Push(Push { boot, map: map as u32, attempt: map, ..Push::default() });
            let began = Instant::now();
            session.call(&push, &batch).await.map_err(|error| target.failed_call(error))?;
            tally.record(batch.len(), began.elapsed());
        }
        Ok(tally)
    }

    /// Reads partitions until none is left.
    pub async fn fetch(self) -> Result<Tally, Fault> {
        let Self { target, mut session, worker, .. } = self;
        let (shape, mut tally) = (&target.shape, Tally::default());
        while let Some(partition) = take(&target.next_partition, shape.partitions) {
            let wrong = |cause| target.failure(format!("in partition {partition}, {cause}"));
            let (mut seen, mut next) = (vec![false; shape.maps as usize], Some(Vec::new()));
            while let Some(cursor) = next {
                let (partitions, maps) = ((partition..partition + 1).into(), (0..shape.maps.into()).into());
                let fetch = Fetch {
                    key: ReplicaKey::default(),
                    partitions,
                    maps,
                    cursor,
                    max_bytes: shape.batch as u32,
                    worker,
                };
                let began = Instant::now();
                let answer =
                    session.call(&Request::Fetch(fetch), &[]).await.map_err(|error| target.failed_call(error))?;
                let (Reply::Chunk(chunk), bytes) = answer else {
                    return Err(target.failure(NetError::unexpected_reply()));
                };
                tally.record(bytes.len(), began.elapsed());
                shape.verify(partition, &bytes, &mut seen).map_err(wrong)?;
                next = chunk.cursor;
            }
            if seen.contains(&false) {
                return Err(wrong("a block is missing"));
            }
        }
        Ok(tally)
    }
}

/// The next number below `end` that no other connection has taken.
fn take(next: &AtomicU64, end: u32) -> Option<u64> {
    Some(next.fetch_add(1, Relaxed)).filter(|&taken| taken < end.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrupt_repeated_or_misplaced_block_is_caught() {
        let (shape, mut batch) = (Shape::new(AppId(1), 100, 100, 100).unwrap(), Vec::new());
        shape.write_batch(0, &mut batch);
        assert_eq!(shape.verify(0, &batch, &mut [false]), Ok(()));
        assert_eq!(shape.verify(0, &batch, &mut [true]), Err("a block came twice"));
        assert_eq!(shape.verify(1, &batch, &mut [false]), Err("a block is of another partition"));
        batch[50] ^= 1;
        assert_eq!(shape.verify(0, &batch, &mut [false]), Err("a block is corrupt"));
    }
}
