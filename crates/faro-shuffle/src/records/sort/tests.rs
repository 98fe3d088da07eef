use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

use tempfile::TempDir;

use super::*;
use crate::{BoundedPool, Bytewise, ErrorKind};

const MARKER: &[u8] = b"a value that must not be seen on disk";

fn sorter(dir: &Path, budget: usize, combines: bool) -> Sorter {
    let append = |_: &[u8], held: &mut Vec<u8>, value: &[u8]| held.extend_from_slice(value);
    let rules = Rules { order: Some(Arc::new(Bytewise)), combiner: combines.then(|| Arc::new(append) as _) };
    Sorter::new(rules, Grant::new(Arc::new(BoundedPool::new(budget))), dir.into(), Canceller::new())
}

/// A sorter with several runs on disk and nothing in memory, and its file.
fn spilled(dir: &TempDir) -> (Sorter, File) {
    let mut sorter = sorter(dir.path(), 0, false);
    (0..12_000_u32).for_each(|number| sorter.insert((&number.to_le_bytes(), MARKER)).unwrap());
    sorter.spill().unwrap();
    assert!(sorter.runs.len() > 2);
    let file = sorter.file.as_ref().unwrap().file().try_clone().unwrap();
    (sorter, file)
}

fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

fn drain(sorter: Sorter, mut visit: impl FnMut(Record<'_>)) -> Result<SpillStats> {
    let mut sorted = sorter.finish()?;
    while sorted.records.advance()? {
        visit(sorted.records.current());
    }
    Ok(sorted.stats)
}

fn assert_fails(sorter: Sorter, cause: &str) {
    let error = drain(sorter, |(_, value)| assert_eq!(value, MARKER)).unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains(cause), "{error}");
}

#[test]
fn a_spill_file_has_no_name_is_private_and_shows_no_record() {
    let dir = TempDir::new().unwrap();
    let (_sorter, file) = spilled(&dir);
    let metadata = file.metadata().unwrap();
    assert_eq!((metadata.nlink(), metadata.mode() & 0o777, dir.path().read_dir().unwrap().count()), (0, 0o600, 0));
    assert!(!contents(&file).windows(8).any(|bytes| bytes == &MARKER[..8]));
}

#[test]
fn a_shortened_spill_is_an_error_even_if_it_ends_between_runs() {
    let dir = TempDir::new().unwrap();
    let cuts: [fn(&Sorter, u64) -> u64; 4] =
        [|_, _| 0, |_, len| len / 2, |_, len| len - 1, |sorter, len| len - sorter.runs.last().unwrap().bytes()];
    for cut in cuts {
        let (sorter, file) = spilled(&dir);
        file.set_len(cut(&sorter, file.metadata().unwrap().len())).unwrap();
        assert_fails(sorter, "cut short");
    }
}

#[test]
fn a_changed_bit_or_a_frame_in_another_place_is_an_error() {
    let (dir, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(1));
    for round in 0..16 {
        let (sorter, file) = spilled(&dir);
        let bytes = contents(&file);
        let at = if round < 4 { round } else { random.usize(..bytes.len()) };
        file.write_all_at(&[bytes[at] ^ (1 << random.u8(..8))], at as u64).unwrap();
        assert_fails(sorter, "damaged");
    }
    let (sorter, file) = spilled(&dir);
    let bytes = contents(&file);
    let frame = 4 + u32::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
    file.write_all_at(&bytes[..frame], frame as u64).unwrap();
    assert_fails(sorter, "damaged");
}

#[test]
fn what_is_allocated_stays_within_the_budget() {
    const SLACK: u64 = 16 << 10;
    let dir = TempDir::new().unwrap();
    for (budget, combines, longest) in [(FLOOR, false, 90), (FLOOR, true, 8), (1 << 20, true, 90), (3 << 20, false, 8)]
    {
        let (mut random, mut stats) = (fastrand::Rng::with_seed(2), SpillStats::default());
        let allocated = allocation_counter::measure(|| {
            let mut sorter = sorter(dir.path(), budget, combines);
            for _ in 0..200_000 {
                sorter.insert((&random.u32(..100_000).to_le_bytes(), &[7; 90][..random.usize(..longest)])).unwrap();
            }
            stats = drain(sorter, |_| ()).unwrap();
        });
        assert!(stats.runs > 1, "{stats:?}");
        assert!((budget as u64 / 2..budget as u64 + SLACK).contains(&allocated.bytes_max), "{budget}: {allocated:?}");
    }
}

#[test]
fn several_passes_keep_the_order_of_arrival_and_hold_at_most_two_files() {
    let dir = TempDir::new().unwrap();
    for combines in [false, true] {
        let (mut sorter, mut random) = (sorter(dir.path(), 0, combines), fastrand::Rng::with_seed(3));
        let (mut expected, mut found) = (BTreeMap::<_, Vec<u8>>::new(), Vec::<(Vec<u8>, Vec<u8>)>::new());
        for number in 0..3000_u32 {
            // Large records make large frames, of which only a few can be merged at once.
            let value = number.to_le_bytes().repeat(if number % 20 == 0 { 15_000 } else { random.usize(1..30) });
            let key = format!("a long prefix {}", random.u16(..500)).into_bytes();
            sorter.insert((&key, &value)).unwrap();
            expected.entry(key).or_default().extend(value);
        }
        let stats = drain(sorter, |(key, value)| match found.last_mut() {
            Some((last, values)) if last == key && !combines => values.extend(value),
            Some(_) => found.push((key.into(), value.into())),
            None => {
                let targets = Path::new("/proc/self/fd").read_dir().unwrap().flat_map(|fd| fd?.path().read_link());
                assert!((1..=2).contains(&targets.filter(|target| target.starts_with(&dir)).count()));
                found.push((key.into(), value.into()));
            }
        });
        assert!(stats.clone().unwrap().passes >= 2, "{stats:?}");
        assert!(found.into_iter().eq(expected));
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let dir = TempDir::new().unwrap();
    let mut sorter = sorter(&dir.path().join("missing"), 0, false);
    let error = (0..).find_map(|_| sorter.insert((b"key", MARKER)).err()).unwrap().to_string();
    assert!(error.contains("cannot create a spill file") && error.contains("missing"), "{error}");
}
