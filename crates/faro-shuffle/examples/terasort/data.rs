//! Makes, reads and checks files of records, without the library.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_128;

use crate::Result;

pub const RECORD: usize = 100;

/// The records of one read: few enough to stay in a core's cache.
const BATCH: usize = 2560;

pub fn generate(path: &Path, records: u64, seed: u64) -> Result<()> {
    let file = File::create(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let mut out = BufWriter::with_capacity(BATCH * RECORD, file);
    let (mut random, mut record) = (fastrand::Rng::with_seed(seed), [0; RECORD]);
    for _ in 0..records {
        random.fill(&mut record);
        record = record.map(|byte| b' ' + ((u16::from(byte) * 95) >> 8) as u8);
        record[RECORD - 1] = b'\n';
        out.write_all(&record)?;
    }
    Ok(out.flush()?)
}

pub struct Records {
    file: File,
    pub count: u64,
}

impl Records {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() % RECORD as u64 != 0 {
            return Err(format!("{} is not a file of {RECORD}-byte records", path.display()).into());
        }
        Ok(Self { file, count: metadata.len() / RECORD as u64 })
    }

    pub fn get(&self, index: u64) -> Result<[u8; RECORD]> {
        let mut record = [0; RECORD];
        self.file.read_exact_at(&mut record, index * RECORD as u64)?;
        Ok(record)
    }

    pub fn scan(&self, range: Range<u64>, mut visit: impl FnMut(&[u8; RECORD]) -> Result<()>) -> Result<()> {
        let mut buffer = vec![[0; RECORD]; BATCH];
        for start in range.clone().step_by(BATCH) {
            let batch = &mut buffer[..(range.end - start).min(BATCH as u64) as usize];
            self.file.read_exact_at(batch.as_flattened_mut(), start * RECORD as u64)?;
            batch.iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Summary {
    pub records: u64,
    /// The sum of the records' hashes, which their order does not change.
    pub checksum: u128,
    first_out_of_order: Option<u64>,
}

fn summarize(path: &Path) -> Result<Summary> {
    let (file, mut summary, mut previous) = (Records::open(path)?, Summary::default(), [0; RECORD]);
    file.scan(0..file.count, |record| {
        if summary.first_out_of_order.is_none() && *record < previous {
            summary.first_out_of_order = Some(summary.records);
        }
        previous = *record;
        summary.records += 1;
        summary.checksum = summary.checksum.wrapping_add(xxh3_128(record));
        Ok(())
    })?;
    Ok(summary)
}

pub fn validate(input: &Path, output: &Path) -> Result<Summary> {
    let (input, output) = (summarize(input)?, summarize(output)?);
    if let Some(index) = output.first_out_of_order {
        Err(format!("record {index} of the output is out of order").into())
    } else if output.records != input.records {
        Err(format!("the output has {} records, and the input {}", output.records, input.records).into())
    } else if output.checksum != input.checksum {
        Err("the output's checksum is not the input's".into())
    } else {
        Ok(output)
    }
}
