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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn terasort(dir: &tempfile::TempDir, line: &str) -> Result<()> {
        let words =
            line.split(' ').map(|word| word.strip_prefix("./").map_or(word.into(), |name| dir.path().join(name)));
        run(Command::parse_from([PathBuf::from("terasort")].into_iter().chain(words)))
    }

    #[test]
    fn files_of_any_size_are_sorted() -> Result<()> {
        let dir = tempfile::tempdir()?;
        for size in ["0", "100", "4100", "40MB"] {
            terasort(&dir, &format!("generate ./in --size {size}"))?;
            terasort(&dir, "sort ./in ./out --memory 32MiB --threads 2")?;
            let summary = data::validate(&dir.path().join("in"), &dir.path().join("out"))?;
            assert_eq!(summary.records * 100, size.parse::<ByteSize>()?.0);
            assert_eq!(fs::read_dir(&dir)?.count(), 2);
        }
        Ok(())
    }

    #[test]
    fn validation_notices_disorder_a_lost_record_and_a_changed_one() -> Result<()> {
        let dir = tempfile::tempdir()?;
        terasort(&dir, "generate ./in --size 10kB")?;
        terasort(&dir, "sort ./in ./out")?;
        let sorted = fs::read(dir.path().join("out"))?;
        let swapped = [&sorted[100..200], &sorted[..100], &sorted[200..]].concat();
        let changed = [&sorted[..50], &[0], &sorted[51..]].concat();
        for (bytes, cause) in [(&swapped[..], "out of order"), (&sorted[100..], "99 records"), (&changed, "checksum")] {
            fs::write(dir.path().join("out"), bytes)?;
            let error = terasort(&dir, "validate ./in ./out").unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        Ok(())
    }
}
