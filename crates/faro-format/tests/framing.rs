//! Blocks, pages and varints come back as they were written, and damage to them is noticed.

use faro_format::block::{self, Block, Header, MAX_HEADER, ParseError, Seed};
use faro_format::codec::MAX_PAYLOAD;
use faro_format::page::{self, CONTINUES, Entry};
use faro_format::{AppId, AttemptId, PartitionId, ShuffleId, checksum, varint};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Numbers of every length.
fn number() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift)
}

fn named_payload() -> impl Strategy<Value = (Header, Vec<u8>)> {
    let header =
        (number(), number(), number(), any::<[bool; 2]>()).prop_map(|(attempt, partition, sequence, flags)| {
            let (attempt, partition) = (AttemptId(attempt), PartitionId(partition as u32));
            Header { attempt, partition, sequence: sequence as u32, last: flags[0], continues: flags[1] }
        });
    (header, vec(any::<u8>(), 0..200))
}

fn seed() -> Seed {
    Seed::new(AppId(1), ShuffleId(2))
}

fn written(header: Header, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    header.write(seed(), payload, &mut bytes);
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_batch_gives_back_its_blocks(blocks in vec(named_payload(), 0..8)) {
        let mut batch = Vec::new();
        blocks.iter().for_each(|(header, payload)| header.write(seed(), payload, &mut batch));
        let parsed: Vec<_> = block::blocks(&batch).collect::<Result<_, _>>()?;
        prop_assert!(parsed.iter().all(|block| block.is_intact(seed())));
        prop_assert!(parsed.iter().all(|block| block.bytes.len() <= MAX_HEADER + block.payload.len()));
        prop_assert_eq!(parsed.iter().map(|block| (block.header, block.payload.to_vec())).collect::<Vec<_>>(), blocks);
    }

    #[test]
    fn any_flipped_bit_of_a_block_is_caught((header, payload) in named_payload()) {
        let mut bytes = written(header, &payload);
        for bit in 0..bytes.len() * 8 {
            bytes[bit / 8] ^= 1 << (bit % 8);
            prop_assert!(!Block::parse(&bytes).is_ok_and(|block| block.is_intact(seed())));
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
    }

    #[test]
    fn a_block_of_another_shuffle_is_caught((header, payload) in named_payload(), other in 3..u64::MAX) {
        let bytes = written(header, &payload);
        let block = Block::parse(&bytes)?;
        prop_assert!(!block.is_intact(Seed::new(AppId(1), ShuffleId(other))));
        prop_assert!(!block.is_intact(Seed::new(AppId(other.into()), ShuffleId(2))));
    }

    #[test]
    fn every_prefix_of_a_block_is_truncated((header, payload) in named_payload()) {
        let bytes = written(header, &payload);
        for len in 0..bytes.len() {
            prop_assert_eq!(Block::parse(&bytes[..len]).err(), Some(ParseError::Truncated));
        }
    }

    #[test]
    fn arbitrary_bytes_hold_no_intact_block_and_end_at_the_first_error(bytes in vec(any::<u8>(), 0..300)) {
        let blocks: Vec<_> = block::blocks(&bytes).collect();
        prop_assert!(blocks.iter().rev().skip(1).all(Result::is_ok));
        prop_assert!(!blocks.iter().flatten().any(|block| block.is_intact(seed())));
    }

    #[test]
    fn a_page_gives_back_the_entries_that_it_holds_whole(
        records in vec((any::<u32>(), vec(any::<u8>(), 0..40), any::<bool>()), 0..8),
        cut in 0..500usize,
    ) {
        let (mut page, mut whole) = (Vec::new(), Vec::new());
        for &(tag, ref bytes, continues) in &records {
            let start = page.len();
            page.extend(page::entry_header(bytes.len() as u32 | if continues { CONTINUES } else { 0 }, tag));
            page.extend(bytes);
            whole.extend((page.len() <= cut).then_some(Entry { tag, bytes, continues }));
            page.resize(start + page::entry_size(bytes.len()), 0xff);
        }
        page.truncate(cut);
        prop_assert_eq!(page::entries(&page).collect::<Vec<_>>(), whole);
    }

    #[test]
    fn a_varint_comes_back_only_whole_and_where_it_fits(value in number()) {
        let mut bytes = Vec::new();
        varint::put(&mut bytes, value);
        prop_assert_eq!(varint::take::<u64>(&mut &bytes[..bytes.len() - 1]), None);
        prop_assert_eq!(varint::take::<u32>(&mut &bytes[..]), u32::try_from(value).ok());
        bytes.push(7);
        let mut input = &bytes[..];
        prop_assert_eq!(varint::take(&mut input), Some(value));
        prop_assert_eq!(input, [7]);
    }
}

#[test]
fn a_varint_of_more_than_64_bits_is_refused() {
    for end in [&[2][..], &[0x81, 0]] {
        assert_eq!(varint::take::<u64>(&mut &[&[0xff; 9], end].concat()[..]), None);
    }
}

#[test]
fn a_block_that_claims_too_long_a_payload_is_malformed() {
    let mut bytes = vec![0; 4];
    varint::put(&mut bytes, MAX_PAYLOAD as u64 + 1);
    bytes.extend([0; 3]);
    assert_eq!(Block::parse(&bytes).err(), Some(ParseError::Malformed));
}

#[test]
fn the_checksum_is_crc32c() {
    assert_eq!(checksum(b"123456789"), 0xe306_9283);
}
