//! `faro bench`: the load of one shuffle, without an engine.
//!
//! It pushes everything, then reads it back a partition at a time. It is an application of its own, which it stops
//! however it ends, so it leaves nothing on the workers.

mod load;
mod report;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use bytesize::ByteSize;
use faro_net::{Env, Identity};
use faro_registry::Cluster;
use tokio::task::JoinSet;

use crate::process::{self, Stop};
use crate::{Failure, units};
use load::{Link, Shape, Target};
use report::Tally;

#[derive(clap::Args)]
pub struct Args {
    /// The workers
    #[arg(long, value_name = "HOST:PORT,…")]
    cluster: Cluster,

    /// A tenant's file from `faro credentials`, if the workers demand one [env: FARO_CREDENTIALS]
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,

    /// How much to push to each worker
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = units::size)]
    size: u64,

    /// The incompressible bytes in each block
    #[arg(long, value_name = "SIZE", default_value = "16KiB", value_parser = units::size)]
    block_size: u64,

    /// The most bytes in a push or a fetch; a push has a block for each partition
    #[arg(long, value_name = "SIZE", default_value = "1MiB", value_parser = units::size)]
    batch_size: u64,

    /// Connections to each worker
    #[arg(long, value_name = "N", default_value = "8")]
    connections: NonZeroUsize,

    /// Threads that make and check the load [default: half the cores, up to 16]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let env = Env::system();
    let identity = Identity::load(args.credentials.as_deref(), &env)?;
    let shape = Arc::new(Shape::new(identity.app(), args.size, args.block_size, args.batch_size)?);
    let target =
        |address: &faro_net::Address| Target::new(env.clone(), address.clone(), identity.clone(), shape.clone());
    let runtime = process::runtime(args.threads)?;
    let targets: Vec<_> = runtime.block_on(args.cluster.workers(&env))?.iter().map(target).collect();
    if targets.is_empty() {
        return Err(format!("no worker is registered at {}", args.cluster).into());
    }
    writeln!(
        std::io::stdout(),
        "To each of {} workers, over {} connections: {} maps x {} partitions, in blocks of {}",
        targets.len(),
        args.connections,
        shape.maps,
        shape.partitions,
        ByteSize(args.block_size)
    )?;
    runtime.block_on(async {
        let mut stop = Stop::catch()?;
        let outcome = tokio::select! {
            outcome = measure(&targets, args.connections.get()) => outcome,
            () = stop.requested() => Err("interrupted".into()),
        };
        let released = targets.into_iter().map(Target::release).collect::<JoinSet<_>>().join_all().await;
        outcome.and(released.into_iter().collect())
    })
}

async fn measure(targets: &[Arc<Target>], connections: usize) -> Result<(), Failure> {
    let pushed = phase(targets, connections, Link::push).await?;
    writeln!(std::io::stdout(), "{}\n{}", report::HEADING, pushed.row("push"))?;
    let fetched = phase(targets, connections, Link::fetch).await?;
    Ok(writeln!(std::io::stdout(), "{}\nEvery block came back intact, once.", fetched.row("fetch"))?)
}

/// Opens the connections, and then times `work` on all of them together.
async fn phase<F>(targets: &[Arc<Target>], connections: usize, work: fn(Link) -> F) -> Result<Tally, Failure>
where
    F: Future<Output = Result<Tally, Failure>> + Send + 'static,
{
    let opening = targets.iter().flat_map(|target| (0..connections).map(|_| target.clone().connect()));
    let links = opening.collect::<JoinSet<_>>().join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?;
    let (began, mut total) = (Instant::now(), Tally::default());
    let mut working: JoinSet<_> = links.into_iter().map(work).collect();
    while let Some(tally) = working.join_next().await {
        total.add(tally??);
    }
    total.elapsed = began.elapsed();
    Ok(total)
}
