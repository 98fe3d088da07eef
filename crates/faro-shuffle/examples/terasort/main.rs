//! TeraSort: sorts a file of 100-byte records that is far larger than memory.
//!
//! ```sh
//! cargo run --release --example terasort -- generate input --size 10GB
//! cargo run --release --example terasort -- sort input output --memory 512MiB --direct
//! cargo run --release --example terasort -- validate input output
//! ```

mod data;
mod output;
mod sort;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::Parser;

/// Each task's buffers are then the last task's. The system's allocator would have the kernel clear new ones.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Sorts a file of 100-byte records by their bytes.
#[derive(Parser)]
enum Command {
    /// Writes random records, each a line of printable characters.
    Generate {
        file: PathBuf,
        #[arg(long, default_value = "1GB")]
        size: ByteSize,
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Sorts the input into the output.
    Sort(sort::Job),
    /// Checks that the output is in order, and has the input's count and checksum.
    Validate { input: PathBuf, output: PathBuf },
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Generate { file, size, seed } => data::generate(&file, size.0 / data::RECORD as u64, seed),
        Command::Sort(job) => sort::sort(&job),
        Command::Validate { input, output } => {
            let data::Summary { records, checksum, .. } = data::validate(&input, &output)?;
            println!("{records} records in order, checksum {checksum:032x}");
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    run(Command::parse()).inspect_err(|error| eprintln!("terasort: {error}")).map_or(ExitCode::FAILURE, |()| 0.into())
}
