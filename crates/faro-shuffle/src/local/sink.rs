//! Keeps an attempt's batches in memory while its grant allows, spills them when it does not, and merges all of them
//! into the data file at the end.
//!
//! Output that fits is written once. All spills share one file, which has no name and so cannot be left behind.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Seek, Write};
use std::mem;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use faro_format::PartitionId;
use faro_format::codec::Effort;
use tempfile::NamedTempFile;
use tokio::task::{JoinHandle, spawn_blocking};

use super::checksum::{Checksum, Summer};
use super::files::{MapFiles, write_index};
use super::merge::{Run, merge};
use crate::store::{Batch, Sink};
use crate::{Error, ErrorKind, Result};

/// Bytes in one write: few calls, from a buffer that stays in a core's cache.
const WRITE: usize = 256 << 10;

/// Where an engine that keeps the files wants one attempt's data.
#[derive(Clone, Debug)]
pub struct Destination {
    /// An empty file, which the engine has made and will commit or delete. Spills go beside it.
    pub file: PathBuf,
    /// How to compute [`LocalOutput::checksums`], if the engine wants them.
    pub checksum: Option<Checksum>,
}

/// What a finished attempt left in the local store.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalOutput {
    /// The bytes of each partition in the data file.
    pub lengths: Vec<u64>,
    /// The checksum of each partition's bytes, if the [`Destination`] asked for them.
    pub checksums: Vec<u64>,
    /// How often it spilled.
    pub spills: u64,
    /// The bytes of those spills.
    pub spilled_bytes: u64,
    /// The size of their records before encoding.
    pub spilled_raw_bytes: u64,
}

pub(super) enum Target {
    Engine(Destination),
    Own(MapFiles),
}

pub(super) struct FileSink {
    held: Vec<Batch>,
    held_bytes: usize,
    /// `None` while a job has it, and after a job has failed.
    disk: Option<Disk>,
    job: Option<JoinHandle<Result<Disk>>>,
    abandoned: Arc<AtomicBool>,
}

/// The part of a sink that goes to a blocking thread and back.
struct Disk {
    partitions: u32,
    target: Target,
    spill_file: Option<File>,
    spill_ends: Vec<u64>,
    spilled_raw_bytes: u64,
    output: Option<LocalOutput>,
    abandoned: Arc<AtomicBool>,
}

impl FileSink {
    pub fn new(partitions: u32, target: Target) -> Self {
        let abandoned = Arc::<AtomicBool>::default();
        let disk = Disk {
            partitions,
            target,
            spill_file: None,
            spill_ends: Vec::new(),
            spilled_raw_bytes: 0,
            output: None,
            abandoned: abandoned.clone(),
        };
        Self { held: Vec::new(), held_bytes: 0, disk: Some(disk), job: None, abandoned }
    }

    /// Hands all that is held to `step`, on a blocking thread. The disk must be [idle](Self::idle).
    fn start(&mut self, step: fn(&mut Disk, Vec<Batch>) -> io::Result<()>) {
        let (mut disk, batches) = (self.disk.take().expect("no job is under way"), mem::take(&mut self.held));
        self.held_bytes = 0;
        self.job = Some(spawn_blocking(move || match step(&mut disk, batches) {
            Ok(()) => Ok(disk),
            Err(error) => {
                let cause = format!("cannot write map output in {}: {error}", disk.dir().display());
                Err(Error::new(ErrorKind::Unavailable, cause))
            }
        }));
    }

    /// Waits for the job under way, if there is one. Safe to cancel.
    async fn idle(&mut self) -> Result<&Disk> {
        if let Some(job) = &mut self.job {
            let outcome = job.await;
            self.job = None;
            self.disk = Some(outcome??);
        }
        self.disk.as_ref().ok_or_else(|| Error::new(ErrorKind::Unavailable, "an earlier write failed"))
    }
}

#[async_trait]
impl Sink for FileSink {
    fn send(&mut self, mut batch: Batch) {
        batch.blocks.shrink_to_fit();
        self.held_bytes += batch.blocks.capacity();
        self.held.push(batch);
    }

    async fn settle(&mut self, bytes: usize) -> Result<()> {
        self.idle().await?;
        if self.held_bytes > bytes {
            self.start(Disk::spill);
            self.idle().await?;
        }
        Ok(())
    }

    async fn commit(&mut self, _: &[u64]) -> Result<Option<LocalOutput>> {
        if self.idle().await?.output.is_none() {
            self.start(Disk::finish);
        }
        Ok(self.idle().await?.output.clone())
    }

    fn effort(&self) -> Effort {
        Effort::Fast
    }

    fn kept(&self) -> Option<usize> {
        Some(self.held_bytes)
    }
}

impl Drop for FileSink {
    fn drop(&mut self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }
}

impl Disk {
    fn dir(&self) -> &Path {
        let (Target::Engine(Destination { file, .. }) | Target::Own(MapFiles { data: file, .. })) = &self.target;
        file.parent().unwrap_or(file)
    }

    /// Makes the shuffle's folder, but not its manager's: that is gone only when the manager has stopped.
    fn make_dir(&self) -> io::Result<()> {
        if matches!(self.target, Target::Engine(_)) {
            return Ok(());
        }
        match DirBuilder::new().mode(0o700).create(self.dir()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made,
        }
    }

    fn spill(&mut self, batches: Vec<Batch>) -> io::Result<()> {
        let mut file = match self.spill_file.take() {
            Some(file) => file,
            None => self.make_dir().and_then(|()| tempfile::tempfile_in(self.dir()))?,
        };
        self.spilled_raw_bytes += batches.iter().map(|batch| batch.raw_bytes).sum::<u64>();
        self.write(&file, batches.into_iter().map(|batch| Run::in_memory(batch.blocks)).collect(), |_, _| ())?;
        self.spill_ends.push(file.stream_position()?);
        self.spill_file = Some(file);
        Ok(())
    }

    fn finish(&mut self, batches: Vec<Batch>) -> io::Result<()> {
        self.make_dir()?;
        let output = match &self.target {
            // Never created here, so an engine that has deleted it is rid of it.
            Target::Engine(Destination { file, checksum }) => {
                self.write_data(&File::options().write(true).open(file)?, batches, *checksum)?
            }
            Target::Own(files) => {
                let (data, index) = (NamedTempFile::new_in(self.dir())?, NamedTempFile::new_in(self.dir())?);
                let output = self.write_data(data.as_file(), batches, None)?;
                write_index(index.as_file(), &output.lengths)?;
                // Readers begin at the index, so its rename is the commit.
                data.persist(&files.data)?;
                index.persist(&files.index)?;
                output
            }
        };
        self.spill_file = None;
        self.output = Some(output);
        Ok(())
    }

    fn write_data(&self, file: &File, batches: Vec<Batch>, checksum: Option<Checksum>) -> io::Result<LocalOutput> {
        let spilled = self.spill_file.iter().flat_map(|file| Run::on_disk(file, &self.spill_ends));
        let runs = spilled.chain(batches.into_iter().map(|batch| Run::in_memory(batch.blocks))).collect();
        let (mut lengths, mut checksums) = (vec![0; self.partitions as usize], Vec::new());
        let mut summer = checksum.map(Summer::new);
        self.write(file, runs, |partition, bytes| {
            lengths[partition.0 as usize] += bytes.len() as u64;
            if let Some(summer) = &mut summer {
                checksums.resize_with(partition.0 as usize, || summer.take());
                summer.update(bytes);
            }
        })?;
        if let Some(summer) = &mut summer {
            checksums.resize_with(lengths.len(), || summer.take());
        }
        Ok(LocalOutput {
            lengths,
            checksums,
            spills: self.spill_ends.len() as u64,
            spilled_bytes: self.spill_ends.last().copied().unwrap_or(0),
            spilled_raw_bytes: self.spilled_raw_bytes,
        })
    }

    /// Appends the merged `runs` to `file`, and shows `note` their bytes.
    fn write(&self, file: &File, runs: Vec<Run<'_>>, mut note: impl FnMut(PartitionId, &[u8])) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(WRITE, file);
        merge(runs, self.partitions, |partition, bytes| {
            if self.abandoned.load(Ordering::Relaxed) {
                return Err(io::Error::other("the attempt was abandoned"));
            }
            note(partition, bytes);
            out.write_all(bytes)
        })?;
        out.flush()
    }
}
