use std::fs;
use std::sync::Arc;

use faro_net::{Address, Env};
use faro_worker::{LocalDisk, Settings, Worker};

use super::*;

fn terasort(dir: &tempfile::TempDir, line: &str) -> Result<()> {
    let words = line.split(' ').map(|word| word.strip_prefix("./").map_or(word.into(), |name| dir.path().join(name)));
    run(Command::parse_from([PathBuf::from("terasort")].into_iter().chain(words)))
}

#[test]
fn files_of_any_size_are_sorted() -> Result<()> {
    // Beside the binary, because the folder for temporary files may be in memory and refuse direct I/O.
    let dir = tempfile::tempdir_in(std::env::current_exe()?.with_file_name(""))?;
    for (size, flags) in ["0", "100", "4100", "40MB"].into_iter().flat_map(|size| [(size, ""), (size, " --direct")]) {
        terasort(&dir, &format!("generate ./in --size {size}"))?;
        terasort(&dir, &format!("sort ./in ./out --memory 32MiB --threads 2{flags}"))?;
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

#[test]
fn a_file_of_two_distinct_records_is_sorted_on_workers_though_no_partition_fits_in_memory() -> Result<()> {
    let (dir, servers) = (tempfile::tempdir()?, tokio::runtime::Runtime::new()?);
    let start = |name: &str| -> Result<Worker> {
        fs::create_dir(dir.path().join(name))?;
        let disk = Arc::new(LocalDisk::open(&dir.path().join(name))?);
        Ok(servers.block_on(Worker::start(Settings::new(Address::new("127.0.0.1", 0)), Env::system(), vec![disk]))?)
    };
    let (a, b) = (start("a")?, start("b")?);
    fs::write(dir.path().join("in"), [[b'z'; 100], [b'y'; 100]].concat().repeat(50_000))?;
    terasort(&dir, &format!("sort ./in ./out --memory 4MiB --cluster {},{}", a.address(), b.address()))?;
    assert_eq!(data::validate(&dir.path().join("in"), &dir.path().join("out"))?.records, 100_000);
    Ok(())
}
