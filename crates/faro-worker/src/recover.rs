//! What a starting worker learns from its disks: its id, and the segments of earlier runs.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use faro_format::WorkerId;

use crate::StartError;
use crate::disk::watchdog::{PATIENT, Progress, Watched};
use crate::disk::{Access, Disk, Lane};
use crate::segment::{self, Found, ScanError, VERSION};
use crate::store::{FileName, Store};

/// Holds `faro-worker`, the format's version and the worker's id.
const ID_FILE: &str = "worker.id";

/// The id that `disks` hold, or else `fresh`. It is written to those that lack it.
pub async fn identify(disks: &[Arc<Watched>], fresh: WorkerId) -> Result<WorkerId, StartError> {
    let (mut known, mut blank) = (None::<(WorkerId, &str)>, Vec::new());
    for disk in disks {
        let name = disk.name();
        match (run(disk, |disk, _| read_id(disk)).await?, known) {
            (None, _) => blank.push(disk),
            (Some((version, _)), _) if version != VERSION => return Err(StartError::Version(name.into(), version)),
            (Some((_, id)), Some((other, holder))) if id != other => {
                return Err(StartError::Mixed(name.into(), id, holder.into(), other));
            }
            (Some((_, id)), _) => known = Some((id, name)),
        }
    }
    let id = known.map_or(fresh, |(id, _)| id);
    for disk in blank {
        let text = format!("faro-worker {VERSION} {id}\n");
        let write = move |disk: &dyn Disk, _: &Progress| {
            disk.open(ID_FILE, Access::Create)?.write(0, text.len() as u64, &mut [text.as_bytes()].into_iter())
        };
        run(disk, write).await?;
    }
    Ok(id)
}

/// Makes the id file survive a power cut. It need not before the data does, and start-up is quicker without.
pub fn sync_id(disk: &dyn Disk) -> io::Result<()> {
    disk.open(ID_FILE, Access::Write)?.sync()
}

/// The version and id that `disk` holds. A torn or damaged file holds none.
fn read_id(disk: &dyn Disk) -> io::Result<Option<(u32, WorkerId)>> {
    let mut bytes = [0; 128];
    let len = match disk.open(ID_FILE, Access::Read) {
        Err(error) if error.kind() == ErrorKind::NotFound => 0,
        file => file?.read(0, &mut bytes)?,
    };
    let text = String::from_utf8_lossy(&bytes[..len]);
    let ["faro-worker", version, id, ..] = text.split_whitespace().collect::<Vec<_>>()[..] else { return Ok(None) };
    Ok(version.parse().ok().zip(u64::from_str_radix(id, 16).ok().filter(|_| id.len() == 16).map(WorkerId)))
}

/// Gives `store` the data files of `disk`, which it knows by `index`.
pub async fn load(store: Arc<Store>, index: usize, disk: Arc<Watched>) -> Result<(), StartError> {
    for (name, len, segments) in run(&disk, scan_all).await?? {
        store.adopt(index, name, len, segments);
    }
    Ok(())
}

type Scanned = (FileName, u64, Vec<Found>);

fn scan_all(disk: &dyn Disk, progress: &Progress) -> io::Result<Result<Vec<Scanned>, StartError>> {
    let mut files = Vec::new();
    for (text, len) in disk.list()? {
        let Some(name) = FileName::parse(&text) else { continue };
        let scan = disk.open(&text, Access::Read).map_err(ScanError::Io).and_then(|file| {
            segment::scan(name.replica, len, |offset, out| file.read(offset, out).inspect(|_| progress.step()))
        });
        let path = || format!("{}/{text}", disk.name());
        let segments = match scan {
            Ok(scan) => {
                if let Some(at) = scan.damage.first() {
                    tracing::warn!("{} is torn or damaged at byte {at}: serving what is intact", path());
                }
                scan.segments
            }
            Err(ScanError::Io(error)) => {
                tracing::warn!("cannot read {} ({error}): serving none of it", path());
                Vec::new()
            }
            Err(ScanError::Version(version)) => return Ok(Err(StartError::Version(path(), version))),
        };
        files.push((name, len, segments));
    }
    Ok(Ok(files))
}

async fn run<T: Send + 'static>(
    disk: &Watched,
    job: impl FnOnce(&dyn Disk, &Progress) -> io::Result<T> + Send + 'static,
) -> Result<T, StartError> {
    disk.run(Lane::Write, PATIENT, job).await.map_err(|error| StartError::Disk(disk.name().into(), error))
}
