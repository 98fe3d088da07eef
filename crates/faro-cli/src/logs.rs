//! The log, on standard error. An event is one line, whatever users' text is in it.

use std::io::{self, Write};

use faro_net::printable;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
#[group(id = "logs")]
pub struct Args {
    /// The least severe messages to log: error, warn, info or debug
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info")]
    log: Level,

    /// The form of a log line: text or json
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    #[arg(hide_possible_values = true)]
    log_format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    /// Starts the process's log.
    pub fn start(&self) {
        let log = tracing_subscriber::fmt().with_writer(|| Line).with_target(false).log_internal_errors(false);
        // ZooKeeper's client tells of every session at `info`, which would open each command's output.
        let zookeeper = if self.log == Level::INFO { Level::WARN } else { self.log };
        let levels = Targets::new().with_default(self.log).with_target("zookeeper_client", zookeeper);
        match self.log_format {
            Format::Text => log.with_max_level(self.log).finish().with(levels).init(),
            Format::Json => log.with_max_level(self.log).json().flatten_event(true).finish().with(levels).init(),
        }
    }

    /// Whether everything on standard error must be JSON.
    pub fn is_json(&self) -> bool {
        self.log_format == Format::Json
    }
}

/// Takes one event, which the formatter writes in one call.
struct Line;

impl Write for Line {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = format!("{}\n", printable(String::from_utf8_lossy(event).trim_end()));
        io::stderr().write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
