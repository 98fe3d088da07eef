//! `faro inspect`: lists the segments of data files, and verifies every checksum in them.
//!
//! It only reads, and takes no lock, so it can run beside a worker. It shows no record.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use faro_format::ShuffleId;
use faro_format::block::{Seed, blocks};
use faro_net::printable;
use faro_worker::segment::{self, Directory, FileName, FormatError, Found, HEADER_LEN, Header, ReplicaId};

use crate::exit::{Code, Failure};
use crate::output::{count, say, size, some_of, table};

const HELP: &str = "\
Exits with 3 if a file is damaged. One that a worker is writing to can seem cut short.

Examples:
  faro inspect /mnt/a/faro/*.data
  faro inspect --partitions /mnt/a/faro/FILE.data";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// Data files, or a worker's directories for all of theirs
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,

    /// List each partition of each segment
    #[arg(long)]
    partitions: bool,
}

/// What was found of one extent, or of all in a segment.
struct Part {
    segment: u64,
    at: u64,
    bytes: u64,
    partitions: (u32, u32),
    maps: (u32, u32),
    blocks: usize,
    faults: Vec<String>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut files = Vec::new();
    for path in &args.paths {
        files.extend(data_files(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?);
    }
    let (mut damaged, mut unread) = (0, Vec::new());
    for path in &files {
        match inspect(path, args.partitions) {
            Ok((listing, is_intact)) => {
                say(listing)?;
                damaged += usize::from(!is_intact);
            }
            Err(cause) => unread.push(format!("{}: {cause}", path.display())),
        }
    }
    if !unread.is_empty() {
        return Err(format!("cannot inspect {}", some_of(&unread, 3)).into());
    }
    if damaged > 0 {
        let cause = format!(
            "damage in {damaged} of {}; readers take those parts from the other copy",
            count(files.len(), "file")
        );
        return Err(Code::Trouble.because(cause));
    }
    Ok(say(format!("{}, no damage.", count(files.len(), "file")))?)
}

fn data_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "data"));
    files.sort();
    Ok(files)
}

/// The listing of a file, and whether it is intact.
fn inspect(path: &Path, by_partition: bool) -> Result<(String, bool), Failure> {
    let file = File::open(path)?;
    let (len, replica) = (file.metadata()?.len(), replica(path, &file)?);
    let scan = segment::scan(replica, len, |at, out| {
        let bytes = read(&file, at, out.len())?;
        out[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    })?;
    let mut parts = Vec::new();
    for found in &scan.segments {
        let extents = (0..found.table.extents().len()).map(|index| verify(&file, found, index));
        let extents = extents.collect::<io::Result<Vec<_>>>()?;
        if by_partition { parts.extend(extents) } else { parts.extend(extents.into_iter().reduce(Part::and)) }
    }

    let ReplicaId { app, key } = replica;
    let (shuffle, slot, epoch) = (key.shuffle, key.slot, key.epoch);
    let mut lines = vec![
        printable(&path.display().to_string()),
        format!("{} of application {app}, shuffle stored as {shuffle}, slot {slot}, epoch {epoch}", size(len)),
    ];
    let headings = ["SEGMENT>", "BLOCKS AT>", "SIZE>", "PARTITIONS", "MAPS", "BLOCKS>", "STATE"];
    lines.extend((!parts.is_empty()).then(|| table(headings, parts.iter().map(Part::row))));
    lines.extend(scan.damage.iter().map(|&at| match at == len {
        true => format!("DAMAGED: the file is cut short at byte {at}"),
        false => format!("DAMAGED: the header or table at byte {at}, and with it a segment"),
    }));
    Ok((lines.join("\n") + "\n", scan.damage.is_empty() && parts.iter().all(|part| part.faults.is_empty())))
}

/// Whose a file is, by its name, or if it has been renamed by its first header.
fn replica(path: &Path, file: &File) -> Result<ReplicaId, Failure> {
    if let Some(name) = path.file_name().and_then(|name| FileName::parse(name.to_str()?)) {
        return Ok(name.replica);
    }
    match Header::parse(&read(file, 0, HEADER_LEN)?) {
        Ok(header) => Ok(header.replica),
        Err(FormatError::Damaged) => Err("neither its name nor its first bytes are those of a data file".into()),
        Err(other) => Err(other.into()),
    }
}

fn verify(file: &File, Found { header, table, .. }: &Found, index: usize) -> io::Result<Part> {
    let (extent, range, directory) = (table.extents()[index], table.blocks(index), table.directory(index));
    let (at, partition) = (header.blocks_at() + u64::from(range.start), extent.partition);
    let seed = Seed::new(header.replica.app, ShuffleId(header.replica.key.shuffle));
    let (mut faults, mut intact, mut offset) = (Vec::new(), 0, at);
    let directory = read(file, header.directories_at() + u64::from(directory.start), directory.len())?;
    if Directory::parse(table, index, &directory).is_err() {
        faults.push(format!("the run directory of partition {partition}"));
    }
    for block in blocks(&read(file, at, range.len())?) {
        match block {
            Ok(block) if block.is_intact(seed) && block.header.partition.0 == partition => intact += 1,
            _ => faults.push(format!("a block of partition {partition} at byte {offset}")),
        }
        offset += block.map_or(0, |block| block.bytes.len() as u64);
    }
    let (partitions, maps) = ((partition, partition), (extent.min_map, extent.max_map));
    Ok(Part { segment: header.number, at, bytes: range.len() as u64, partitions, maps, blocks: intact, faults })
}

/// Up to `len` bytes from `at`.
fn read(mut file: &File, at: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len);
    file.seek(SeekFrom::Start(at))?;
    file.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Part {
    /// This and the extent that follows it, as one.
    fn and(mut self, next: Self) -> Self {
        self.bytes += next.bytes;
        self.partitions.1 = next.partitions.1;
        self.maps = (self.maps.0.min(next.maps.0), self.maps.1.max(next.maps.1));
        self.blocks += next.blocks;
        self.faults.extend(next.faults);
        self
    }

    fn row(&self) -> [String; 7] {
        let span = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
        [
            self.segment.to_string(),
            self.at.to_string(),
            size(self.bytes),
            span(self.partitions),
            span(self.maps),
            self.blocks.to_string(),
            if self.faults.is_empty() { "intact".into() } else { format!("DAMAGED: {}", some_of(&self.faults, 2)) },
        ]
    }
}
