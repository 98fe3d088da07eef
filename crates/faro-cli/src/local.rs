//! `faro local`: several workers in one process, on loopback, for trying Faro out.

use std::path::PathBuf;

use faro_console::{Config, Console, StartError};
use faro_net::{Address, Env, Gate};
use faro_worker::Worker;
use futures_util::FutureExt;
use futures_util::future::join_all;

use crate::exit::{Code, Failure};
use crate::output::say;
use crate::process::{self, Stop};
use crate::worker::{self, Tuning};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  faro local --workers 3 --port 7700")]
pub struct Args {
    /// How many workers
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=64))]
    workers: u16,

    /// The first worker's port, which the others follow; 0 takes any free ones
    #[arg(long, default_value_t = 0)]
    port: u16,

    /// Where to serve the console and metrics, on loopback; port 0 takes any free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    http: Address,

    /// Where the workers keep their data [default: a temporary directory, deleted at exit]
    #[arg(long)]
    dir: Option<PathBuf>,

    #[command(flatten)]
    tuning: Tuning,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut temporary = None;
    let root = match &args.dir {
        Some(dir) => dir,
        None => temporary.insert(tempfile::TempDir::with_prefix("faro-local-")?).path(),
    };
    process::runtime(args.tuning.threads)?.block_on(async {
        let mut stop = Stop::catch()?;
        process::keep_heap_small();
        let mut workers = Vec::new();
        for index in 0..args.workers {
            let port = args.port.checked_add(if args.port == 0 { 0 } else { index });
            let port = port.ok_or_else(|| Code::Usage.because("--port leaves too few ports for the workers"))?;
            let listen = Address::new("127.0.0.1", port);
            workers.push(worker::start(args.tuning.settings(listen), &[root.join(format!("worker{index}"))]).await?);
        }
        let monitors = workers.iter().map(|worker| (worker.address().clone(), worker.monitor())).collect();
        let (listen, gate, env) = (args.http.clone(), Gate::default(), Env::system());
        let console = match Console::start(Config { listen, insecure: false, gate, env, monitors, peers: None }).await {
            Err(StartError::Exposed(http)) => {
                return Err(Code::Usage.because(format!("--http {http} is not on loopback")));
            }
            started => started?,
        };
        let cluster: Vec<_> = workers.iter().map(|worker| worker.address().to_string()).collect();
        say(format!(
            "Faro is running; Ctrl-C stops it. Its console is at http://{}/\n\n{}",
            console.address(),
            engine_settings(&cluster)
        ))?;
        let stopped = stop.requested().shared();
        let serve = async |worker: Worker| {
            let is_drained = tokio::select! {
                () = stopped.clone() => false,
                () = worker.drained() => true,
            };
            // Data in a temporary directory is not worth flushing.
            if is_drained || args.dir.is_some() { worker.shutdown().await } else { Ok(()) }
        };
        Ok(join_all(workers.into_iter().map(serve)).await.into_iter().collect::<Result<(), _>>()?)
    })
}

/// What to paste into each engine. Flink's lines have no indent, which would put them under the key before them.
fn engine_settings(workers: &[String]) -> String {
    let cluster = workers.join(",");
    let one_copy = |setting| if workers.len() == 1 { setting } else { "" };
    let (spark, flink, mapreduce) = (jar("faro-spark.jar"), jar("faro-flink.jar"), jar("faro-mapreduce.jar"));
    format!(
        "# Spark 3 and 4: give these to spark-submit
--driver-class-path {spark} \\
--conf spark.executor.extraClassPath={spark} \\
--conf spark.shuffle.manager=org.apache.spark.shuffle.faro.FaroShuffleManager \\
--conf spark.faro.cluster={cluster}{}

# Flink: copy {flink} to lib/, and add these to config.yaml
shuffle-service-factory.class: faro.flink.FaroShuffleServiceFactory
faro.cluster: {cluster}{}

# MapReduce: give these to hadoop jar, before the job's own arguments
-libjars {mapreduce} \\
-D mapreduce.job.map.output.collector.class=faro.mapreduce.FaroMapOutputCollector \\
-D mapreduce.job.reduce.shuffle.consumer.plugin.class=faro.mapreduce.FaroShuffleConsumer \\
-D yarn.app.mapreduce.am.command-opts='-Xmx1024m faro.mapreduce.FaroAppMaster' \\
-D faro.cluster={cluster}{}
",
        one_copy(" \\\n--conf spark.faro.replicas=1"),
        one_copy("\nfaro.replicas: 1"),
        one_copy(" \\\n-D faro.replicas=1"),
    )
}

/// A jar's path as a shell takes it: beside this command, as in `dist/` and the archive, or else a placeholder.
fn jar(name: &str) -> String {
    let beside = std::env::current_exe().map(|command| command.with_file_name(name)).ok().filter(|jar| jar.is_file());
    let quoted = beside.as_ref().and_then(|jar| shlex::try_quote(jar.to_str()?).ok());
    quoted.map_or_else(|| format!("/path/to/{name}"), Into::into)
}
