//! The `faro` command.
//!
//! Results go to standard output. Logs go to standard error, and so does a failure, as one line.

mod bench;
mod check;
mod cluster;
mod credentials;
mod drain;
mod evict;
mod exit;
mod inspect;
mod local;
mod logs;
mod output;
mod process;
mod settings;
mod status;
mod units;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use exit::Failure;

/// Faro, a shuffle service for Spark, Flink and MapReduce.
#[derive(Parser)]
#[command(name = "faro", version, after_help = exit::CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    logs: logs::Args,

    /// A TOML file of settings, which flags and FARO_* variables override
    #[arg(long, global = true, value_name = "FILE", help_heading = "Options of every command")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a worker
    Worker(Box<worker::Args>),
    /// Run a trial cluster in one process, and print the settings that reach it
    Local(local::Args),
    /// Show workers, disks, applications and shuffles: which job is filling which worker
    Status(status::Args),
    /// Have a worker take no new data, and exit once the rest is released
    Drain(drain::Args),
    /// Delete a runaway application's data, and fail its job with a reason
    Evict(evict::Args),
    /// Test from this host that jobs can use every worker, and say how to fix what fails
    Check(check::Args),
    /// List and verify a worker's data files
    Inspect(inspect::Args),
    /// Push generated data to workers, read it back verified, and report throughput and latency
    #[command(after_help = "Example:\n  faro bench --cluster a:7700,b:7700 --size 10GiB --block-size 4KiB")]
    Bench(bench::Args),
    /// Make, renew and revoke the files that secure a cluster
    Credentials(credentials::Args),
    /// Print a script that completes faro's commands and flags in a shell
    #[command(after_help = "Examples:
  faro completions bash > ~/.local/share/bash-completion/completions/faro
  faro completions zsh > \"${fpath[1]}/_faro\"
  faro completions fish > ~/.config/fish/completions/faro.fish")]
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let settings = match settings::resolve(Cli::command()) {
        Ok(settings) => settings,
        Err(failure) => return exit::report(&failure, false),
    };
    let cli = Cli::from_arg_matches(&settings.matches).unwrap_or_else(|error| error.exit());
    cli.logs.start();
    faro_platform::raise_descriptor_limit();
    let outcome = match cli.command {
        Command::Worker(args) => worker::run(*args, &settings),
        Command::Local(args) => local::run(args),
        Command::Status(args) => process::ask(status::run(args)),
        Command::Drain(args) => process::ask(drain::run(args)),
        Command::Evict(args) => process::ask(evict::run(args)),
        Command::Check(args) => process::ask(check::run(args)),
        Command::Inspect(args) => inspect::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Credentials(args) => credentials::run(args),
        Command::Completions { shell } => completions(shell),
    };
    outcome.map_or_else(|failure| exit::report(&failure, cli.logs.is_json()), |()| ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "faro", &mut script);
    Ok(output::say(String::from_utf8(script)?.trim_end())?)
}
