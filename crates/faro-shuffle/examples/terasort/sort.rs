//! The sort: maps cut the input into ranges of keys, and each reducer writes one range at its place in the output.
//!
//! The whole record is the key, so that the output is exactly that of `LC_ALL=C sort`.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use bytesize::ByteSize;
use faro_shuffle::{BoundedPool, Bytewise, MapStatus, Plan, RangePartitioner, Settings, ShuffleManager};

use crate::Result;
use crate::data::{RECORD, Records};
use crate::output::Output;

const SAMPLES_PER_PARTITION: u64 = 64;

#[derive(clap::Args)]
pub struct Job {
    input: PathBuf,
    output: PathBuf,
    /// For the whole process.
    #[arg(long, default_value = "512MiB")]
    memory: ByteSize,
    /// Tasks at once [default: one for each core].
    #[arg(long)]
    threads: Option<NonZero<usize>>,
    /// Write the output past the page cache, on a file system that can.
    #[arg(long)]
    direct: bool,
    /// For the shuffle's files [default: the output's folder].
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Workers to keep the shuffle on, as HOST:PORT,HOST:PORT.
    #[arg(long)]
    cluster: Option<String>,
}

pub fn sort(job: &Job) -> Result<()> {
    let threads = job.threads.map_or_else(thread::available_parallelism, Ok)?.get();
    // The rest is for what the pool does not count: fetched blocks, file buffers and the allocator's spare memory.
    let pool = job.memory.0 / 8 * 5;
    let manager = manager(job, BoundedPool::new(pool.try_into()?))?;

    // Tasks that fit in their share of the pool never spill, so each record goes to disk once before the output.
    let input = Records::open(&job.input)?;
    let share = (pool / threads as u64 / RECORD as u64).max(1 << 16);
    let (per_map, per_partition) = (share / 2, share / 8);
    let (maps, partitions) = (input.count.div_ceil(per_map), input.count.div_ceil(per_partition));

    let mut random = fastrand::Rng::with_seed(0);
    let sample = (0..partitions * SAMPLES_PER_PARTITION).map(|_| input.get(random.u64(..input.count)));
    let ranges = RangePartitioner::from_sample(partitions.try_into()?, sample.collect::<Result<Vec<_>>>()?, Bytewise);
    let shuffle = manager.register_shuffle(Plan::new(maps.try_into()?, ranges).order(Bytewise))?;

    let winners = run_tasks(shuffle.maps(), threads, |map| {
        let (mut writer, start) = (manager.writer(&shuffle, map)?, u64::from(map) * per_map);
        input.scan(start..input.count.min(start + per_map), |record| Ok(writer.write(record, [])?))?;
        Ok(writer.finish()?)
    })?;

    let offsets = offsets(&winners, shuffle.partitions());
    let output = Output::create(&job.output, input.count * RECORD as u64, job.direct);
    let output = output.map_err(|error| format!("{}: {error}", job.output.display()))?;
    run_tasks(shuffle.partitions(), threads, |partition| {
        let mut reader = manager.reader(&shuffle, partition..=partition, .., &winners)?;
        let mut part = output.part(offsets[partition as usize]);
        while let Some((record, _)) = reader.read()? {
            part.push(record)?;
        }
        Ok(part.finish()?)
    })?;
    manager.unregister_shuffle(&shuffle);
    Ok(())
}

fn manager(job: &Job, pool: BoundedPool) -> Result<ShuffleManager> {
    let beside_output = job.output.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut settings = Settings::parse("", job.cluster.clone().map(|cluster| ("cluster".into(), cluster)))?;
    settings.dir = Some(job.dir.as_deref().unwrap_or(beside_output).into());
    settings.fallback = false;
    Ok(ShuffleManager::new(settings, pool)?)
}

/// Where each partition begins in the output.
fn offsets(winners: &[MapStatus], partitions: u32) -> Vec<u64> {
    let mut bytes = vec![0; partitions as usize];
    for (partition, records) in winners.iter().flat_map(MapStatus::counts) {
        bytes[partition as usize] += records * RECORD as u64;
    }
    bytes.iter().scan(0, |offset, len| Some(std::mem::replace(offset, *offset + len))).collect()
}

/// Runs `task` for each index below `count`, and returns the results in any order. A failure starts no more tasks.
fn run_tasks<T: Send>(count: u32, threads: usize, task: impl Fn(u32) -> Result<T> + Sync) -> Result<Vec<T>> {
    let next = AtomicU64::new(0);
    let take = || u32::try_from(next.fetch_add(1, Ordering::Relaxed)).ok().filter(|index| *index < count);
    let work = || {
        let results: Result<Vec<T>> = std::iter::from_fn(take).map(&task).collect();
        results.inspect_err(|_| next.store(count.into(), Ordering::Relaxed))
    };
    thread::scope(|scope| {
        let (workers, mut all): (Vec<_>, _) = ((0..threads).map(|_| scope.spawn(work)).collect(), Vec::new());
        for worker in workers {
            all.extend(worker.join().expect("a task panicked")?);
        }
        Ok(all)
    })
}
