//! The `faro` command.
//!
//! It exits with 0 on success, 2 for a command line that cannot be read, and 1 for any other failure, which is one
//! line on standard error. Logs go to standard error too.

mod bench;
mod local;
mod process;
mod units;
mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A failure, as it is shown to the user.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Faro, a shuffle service for Spark.
#[derive(Parser)]
#[command(name = "faro", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// The least severe messages to log: error, warn, info or debug
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info")]
    log: tracing::Level,
}

#[derive(Subcommand)]
enum Command {
    /// Run a worker
    #[command(after_help = "Example:\n  faro worker --listen 127.0.0.1:7700 --dir /mnt/a/faro --dir /mnt/b/faro")]
    Worker(worker::Args),
    /// Run a trial cluster in one process, and print the settings that reach it
    Local(local::Args),
    /// Push generated data to workers, read it back verified, and report throughput and latency
    #[command(after_help = "Example:\n  faro bench --cluster a:7700,b:7700 --size 10GiB --block-size 4KiB")]
    Bench(bench::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .with_max_level(cli.log)
        .init();
    process::raise_descriptor_limit();
    let outcome = match cli.command {
        Command::Worker(args) => worker::run(args),
        Command::Local(args) => local::run(args),
        Command::Bench(args) => bench::run(args),
    };
    outcome.map_or_else(
        |failure| {
            eprintln!("error: {failure}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
