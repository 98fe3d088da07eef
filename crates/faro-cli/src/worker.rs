//! `faro worker`: one worker, until a signal stops it or it has drained.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use faro_console::{Config, Console};
use faro_net::{Address, Env, Gate};
use faro_registry::Cluster;
use faro_worker::{Disk, LocalDisk, Settings, Worker};

use crate::exit::Code;
use crate::output::say;
use crate::process::{self, Stop};
use crate::settings::Resolved;
use crate::{Failure, units};

const HELP: &str = "\
Each flag is also a variable and a key of --config: --dir-cap is FARO_DIR_CAP and dir-cap.

Examples:
  faro worker --listen 127.0.0.1:7700 --dir /mnt/a/faro --dir /mnt/b/faro
  FARO_MEMORY=8GiB faro worker --config /etc/faro/faro.toml --show-settings";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// Where to listen; port 0 takes any free one, and the log names it
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7700")]
    listen: Address,

    /// A directory for data, created if need be and locked while the worker runs; give one for each disk
    #[arg(long = "dir", value_name = "DIR", required = true)]
    dirs: Vec<PathBuf>,

    /// worker.toml from `faro credentials`: demand TLS and a credential of every client; changes are followed
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,

    /// Serve the console, /metrics, /healthz and /readyz here [default: no HTTP]
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<Address>,

    /// Allow --listen and --http beyond loopback without --credentials, where anyone who reaches them can use the
    /// worker; with --credentials, allow the console's token over plain HTTP
    #[arg(long)]
    insecure: bool,

    /// Register with ZooKeeper; to log in, add ?auth=FILE [default: applications list the workers]
    #[arg(long, value_name = "zk://HOST:PORT,…/faro")]
    registry: Option<Cluster>,

    /// Where others reach this worker [default: where it listens]
    #[arg(long, value_name = "HOST[:PORT]", value_parser = |text: &str| Address::parse_or(text, 0))]
    advertise: Option<Address>,

    /// The machine that this is on, so that copies go to different ones [default: the host of its address]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// That machine's zone or rack, so that copies go to different ones [default: none]
    #[arg(long, value_name = "NAME")]
    zone: Option<String>,

    /// The workers that the console asks, when there is no --registry [default: this one alone]
    #[arg(long, value_name = "WORKERS")]
    cluster: Option<Cluster>,

    #[command(flatten)]
    tuning: Tuning,

    /// Print the settings and where each comes from, and exit
    #[arg(long)]
    show_settings: bool,
}

/// The flags that `faro worker` and `faro local` share.
#[derive(clap::Args)]
pub struct Tuning {
    /// A worker's memory for data, indexes and buffers; at least 24MiB, and about 6MiB more for each further --dir
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = units::size)]
    memory: u64,

    /// How long to keep the data of an application that has gone quiet; at least 1s
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    lease: Duration,

    /// How long data stays in memory when nothing else needs the room
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = units::duration)]
    flush_after: Duration,

    /// Space to leave free on each directory's disk [default: 5% of it, up to 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    dir_reserve: Option<u64>,

    /// The most to store in each directory; at least 8MiB [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    dir_cap: Option<u64>,

    /// Threads that serve the network; each directory has five of its own besides [default: half the cores, up to 16]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

impl Tuning {
    /// The settings of a worker on `listen`.
    pub fn settings(&self, listen: Address) -> Settings {
        Settings {
            memory: self.memory,
            lease: self.lease,
            flush_after: self.flush_after,
            disk_reserve: self.dir_reserve,
            disk_cap: self.dir_cap,
            ..Settings::new(listen)
        }
    }
}

pub fn run(args: Args, resolved: &Resolved) -> Result<(), Failure> {
    resolved.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    if args.show_settings {
        return Ok(say(&resolved.listing)?);
    }
    process::runtime(args.tuning.threads)?.block_on(async {
        let mut stop = Stop::catch()?;
        process::keep_heap_small();
        let gate = args.credentials.as_deref().map(Gate::load).transpose()?.unwrap_or_default();
        let peers = args.registry.clone().or(args.cluster);
        let settings = Settings {
            gate: gate.clone(),
            insecure: args.insecure,
            registry: args.registry,
            advertise: args.advertise,
            node: args.node.unwrap_or_default(),
            zone: args.zone.unwrap_or_default(),
            ..args.tuning.settings(args.listen)
        };
        let worker = start(settings, &args.dirs).await?;
        let _console = match args.http {
            Some(listen) => {
                let (env, monitors) = (Env::system(), vec![(worker.address().clone(), worker.monitor())]);
                match Console::start(Config { listen, insecure: args.insecure, gate, env, monitors, peers }).await {
                    Ok(console) => Some(console),
                    Err(error) => {
                        // It may have registered and taken data already.
                        worker.shutdown().await?;
                        return Err(Failure::from(error));
                    }
                }
            }
            None => None,
        };
        tokio::select! {
            () = stop.requested() => {}
            () = worker.drained() => {}
        }
        tracing::info!("stopping: flushing {}", ByteSize(worker.stats().unflushed_bytes));
        worker.shutdown().await?;
        tracing::info!("stopped");
        Ok(())
    })
}

/// Starts a worker on `dirs`.
pub async fn start(settings: Settings, dirs: &[PathBuf]) -> Result<Worker, Failure> {
    let (mut disks, mut opened) = (Vec::<Arc<dyn Disk>>::new(), Vec::new());
    for dir in dirs {
        if dir.canonicalize().is_ok_and(|real| opened.contains(&real)) {
            return Err(Code::Usage.because(format!("the directory {} is given twice", dir.display())));
        }
        disks.push(Arc::new(LocalDisk::open(dir)?));
        opened.push(dir.canonicalize()?);
    }
    let worker = Worker::start(settings, Env::system(), disks).await?;
    let kept = ByteSize(worker.stats().disks.iter().map(|disk| disk.used).sum());
    tracing::info!("worker {} holds {kept} and is listening on {}", worker.id(), worker.address());
    Ok(worker)
}
