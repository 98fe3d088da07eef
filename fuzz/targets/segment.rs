//! No file makes the scan, an extent table or a run directory panic or allocate far past the file's size, and what
//! they accept points only inside the file.
#![no_main]

use std::io::Read;

use faro_format::{checksum, varint};
use faro_fuzz::{Damage, damage};
use faro_worker::segment::{Directory, Found, Header, ReplicaId, scan};
use libfuzzer_sys::arbitrary::{self, Arbitrary};

/// A sound segment, but for damage that is done before the checksums are taken and lengths that the header claims.
#[derive(Arbitrary, Debug)]
struct Segment {
    extents: Vec<Extent>,
    table_damage: Vec<Damage>,
    claimed_lengths: Option<[u32; 3]>,
}

#[derive(Arbitrary, Debug)]
struct Extent {
    partition_step: u32,
    min_map: u32,
    /// The step from each run's map to the next one's, and its length.
    runs: Vec<(u8, u8)>,
    directory_damage: Vec<Damage>,
}

impl Segment {
    fn append_to(&self, file: &mut Vec<u8>) {
        let (mut table, mut directories, mut blocks) = (Vec::new(), Vec::new(), 0);
        for Extent { partition_step, min_map, runs, directory_damage } in &self.extents {
            let (mut directory, mut maps, mut len) = (Vec::new(), 0, 0);
            for &(step, run) in runs {
                [step, run % 16].into_iter().for_each(|field| varint::put(&mut directory, field.into()));
                (maps, len) = (maps + u64::from(step), len + u64::from(run % 16));
            }
            damage(&mut directory, directory_damage);
            directory.extend(checksum(&directory).to_le_bytes());
            for field in [(*partition_step).into(), len, (*min_map).into(), maps, directory.len() as u64] {
                varint::put(&mut table, field);
            }
            directories.extend(directory);
            blocks += len as usize;
        }
        damage(&mut table, &self.table_damage);
        let [table_len, directories_len, blocks_len] =
            self.claimed_lengths.unwrap_or([table.len(), directories.len(), blocks].map(|len| len as u32));
        let (position, table_checksum) = (file.len() as u64, checksum(&table));
        let header = Header { position, table_len, directories_len, blocks_len, table_checksum, ..Header::default() };
        file.extend([header.to_bytes(), table, directories, vec![0; blocks]].concat());
    }
}

libfuzzer_sys::fuzz_target!(|input: (Vec<Damage>, Vec<Segment>, &[u8])| {
    let (changes, segments, tail) = input;
    let mut file = Vec::new();
    segments.iter().take(8).for_each(|segment| segment.append_to(&mut file));
    file.extend_from_slice(tail);
    damage(&mut file, &changes);

    let read = |at: u64, out: &mut [u8]| file.get(at as usize..).unwrap_or_default().read(out);
    let Ok(scan) = scan(ReplicaId::default(), file.len() as u64, read) else { return };
    for Found { header, table } in &scan.segments {
        for (index, extent) in table.extents().iter().enumerate() {
            let (blocks, listed) = (table.blocks(index), table.directory(index));
            assert!(!blocks.is_empty() && header.blocks_at() + u64::from(blocks.end) <= file.len() as u64);
            let bytes = &file[header.directories_at() as usize..][listed.start as usize..listed.end as usize];
            let Ok(directory) = Directory::parse(table, index, bytes) else { continue };
            assert_eq!(directory.cut(&(0..u64::MAX)), blocks);
            let later = directory.cut(&(u64::from(extent.min_map) + 1..extent.max_map.into()));
            assert!(blocks.start <= later.start && later.end <= blocks.end);
            assert!((blocks.start + 1..=blocks.end).contains(&directory.next_run(blocks.start)));
        }
    }
});
