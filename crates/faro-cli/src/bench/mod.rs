//! `faro bench`: the load of one shuffle, without an engine.
//!
//! It pushes everything, then reads it back a partition at a time. It is an application of its own, which it stops
//! however it ends, so it leaves nothing on the workers.

pub mod load;
mod report;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use bytesize::ByteSize;
use tokio::task::JoinSet;

use crate::cluster::{self, Client};
use crate::exit::Code;
use crate::output::say;
use crate::process::{self, Stop};
use crate::{Failure, units};
use load::{Fault, Link, Shape, Target};
use report::Tally;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: cluster::Args,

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
    let runtime = process::runtime(args.threads)?;
    let client = runtime.block_on(async { Client::new(&args.cluster) })?;
    let shape = Arc::new(Shape::new(client.identity.app(), args.size, args.block_size, args.batch_size)?);
    let target = |address| Target::new(&client, "bench", address, shape.clone());
    let targets: Vec<_> = runtime.block_on(client.workers())?.into_iter().map(target).collect();
    say(format!(
        "To each of {} workers, over {} connections: {} maps x {} partitions, in blocks of {}",
        targets.len(),
        args.connections,
        shape.maps,
        shape.partitions,
        ByteSize(args.block_size)
    ))?;
    runtime.block_on(async {
        let mut stop = Stop::catch()?;
        let outcome = tokio::select! {
            outcome = measure(&targets, args.connections.get()) => outcome,
            () = stop.requested() => Err("interrupted".into()),
        };
        let released = targets.into_iter().map(Target::release).collect::<JoinSet<_>>().join_all().await;
        outcome.map_err(|failure| match failure.downcast_ref() {
            Some(Fault { is_about_credentials: true, .. }) => Code::Denied.because(failure),
            _ => failure,
        })?;
        Ok(released.into_iter().collect::<Result<(), _>>()?)
    })
}

async fn measure(targets: &[Arc<Target>], connections: usize) -> Result<(), Failure> {
    let pushed = phase(targets, connections, Link::push).await?;
    say(format!("{}\n{}", report::HEADING, pushed.row("push")))?;
    let fetched = phase(targets, connections, Link::fetch).await?;
    Ok(say(format!("{}\nEvery block came back intact, once.", fetched.row("fetch")))?)
}

/// Opens the connections, and then times `work` on all of them together.
async fn phase<F>(targets: &[Arc<Target>], connections: usize, work: fn(Link) -> F) -> Result<Tally, Failure>
where
    F: Future<Output = Result<Tally, Fault>> + Send + 'static,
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
