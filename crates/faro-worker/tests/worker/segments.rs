//! The segment parsers, on bytes that pass their checksums and say anything.

use std::io::Read;

use faro_format::{checksum, varint};
use faro_worker::segment::{Directory, HEADER_LEN, Header, ReplicaId, Scan, Table, scan};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn varints(fields: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    fields.iter().for_each(|&field| varint::put(&mut bytes, field));
    bytes
}

fn field() -> impl Strategy<Value = u64> {
    prop_oneof![20 => 0..4u64, 1 => Just(u32::MAX.into()), 1 => any::<u64>()]
}

/// The header and table of a segment at `position`, whose extents have these five fields each.
fn head(position: usize, extents: &[[u64; 5]]) -> (Header, Vec<u8>) {
    let table = varints(extents.as_flattened());
    let sum = |field: usize| extents.iter().fold(0u32, |sum, extent| sum.wrapping_add(extent[field] as u32));
    let (table_len, table_checksum, position) = (table.len() as u32, checksum(&table), position as u64);
    let (blocks_len, directories_len) = (sum(1), sum(4));
    (Header { position, table_len, table_checksum, blocks_len, directories_len, ..Header::default() }, table)
}

fn scan_bytes(file: &[u8]) -> Scan {
    let read = |at: u64, out: &mut [u8]| {
        assert!(out.len() <= file.len(), "no buffer is longer than the file");
        file.get(at as usize..).unwrap_or_default().read(out)
    };
    scan(ReplicaId::default(), file.len() as u64, read).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Default::default() })]

    #[test]
    fn a_header_survives_the_round_trip_and_no_flipped_bit(number in 0..1u64 << 63, bit in 0..HEADER_LEN * 8) {
        let header = Header { number, ..head(7, &[[1, 2, 3, 4, 5]]).0 };
        let mut bytes = header.to_bytes();
        prop_assert_eq!(Header::parse(&bytes), Ok(header));
        bytes[bit / 8] ^= 1 << (bit % 8);
        prop_assert!(Header::parse(&bytes).is_err());
    }

    #[test]
    fn a_scan_yields_only_ordered_extents_inside_the_file(
        extents in vec([field(), field(), field(), field(), field()], 0..4),
        rest in vec(any::<u8>(), 0..100),
    ) {
        let (header, table) = head(0, &extents);
        let file = [header.to_bytes(), table, rest].concat();
        for found in scan_bytes(&file).segments {
            let extents = found.table.extents();
            prop_assert!(extents.is_sorted_by(|a, b| a.partition < b.partition && a.end < b.end));
            prop_assert!(extents.iter().all(|it| found.header.blocks_at() + u64::from(it.end) <= file.len() as u64));
        }
    }

    #[test]
    fn a_segment_is_found_after_any_garbage(garbage in vec(any::<u8>(), 1..200), window in 0..3usize) {
        // The longer gaps put the header across the end of a window of the search.
        let mut file = [vec![0; window * ((256 << 10) - 150)], garbage].concat();
        let (header, table) = head(file.len(), &[[0, 3, 0, 0, 0]]);
        file.extend([header.to_bytes(), table, vec![0; 3]].concat());
        let scan = scan_bytes(&file);
        prop_assert_eq!((scan.segments.len(), scan.segments[0].header, scan.damage), (1, header, vec![0]));
    }

    #[test]
    fn a_directory_points_only_into_its_extent(runs in vec(field(), 0..7), maps in (0..4u64, 0..4u64), at in 0..9u32) {
        let sum = |first| runs.iter().skip(first).step_by(2).fold(0u64, |sum, &field| sum.wrapping_add(field));
        let (header, table) = head(0, &[[0, sum(1), 0, sum(0), 0]]);
        let mut bytes = varints(&runs);
        bytes.extend(checksum(&bytes).to_le_bytes());
        if let Ok(directory) = Table::parse(&header, &table).and_then(|table| Directory::parse(&table, 0, &bytes)) {
            let cut = directory.cut(&(maps.0..maps.1));
            prop_assert!(cut.start.max(cut.end).max(directory.next_run(at)) <= header.blocks_len);
            prop_assert!(directory.next_run(at) > at || at >= header.blocks_len);
        }
    }
}
