//! Any bytes parse without a panic into blocks that lie end to end, and a written block reads back as itself.
#![no_main]

use faro_format::block::{self, Block, Header, MAX_BLOCK, Seed};
use faro_format::{AppId, AttemptId, PartitionId, ShuffleId};

libfuzzer_sys::fuzz_target!(|input: ((u64, u32, u32, bool, bool), &[u8])| {
    let ((attempt, partition, sequence, last, continues), bytes) = input;
    let seed = Seed::new(AppId(1), ShuffleId(2));
    let mut rest = bytes;
    for block in block::blocks(bytes).flatten() {
        assert!(block.bytes.len() <= MAX_BLOCK && block.bytes.ends_with(block.payload));
        rest = rest.strip_prefix(block.bytes).expect("blocks lie end to end");
        block.is_intact(seed);
        round_trip(block.header, block.payload, seed);
    }
    assert!(Block::parse(rest).is_err());

    let (attempt, partition) = (AttemptId(attempt), PartitionId(partition));
    round_trip(Header { attempt, partition, sequence, last, continues }, bytes, seed);
});

fn round_trip(header: Header, payload: &[u8], seed: Seed) {
    let mut written = Vec::new();
    header.write(seed, payload, &mut written);
    let block = Block::parse(&written).expect("it was just written");
    assert_eq!((block.header, block.payload, block.bytes), (header, payload, &written[..]));
    assert!(block.is_intact(seed) && !block.is_intact(Seed::new(AppId(1), ShuffleId(3))));
    assert!(Block::parse(&written[..written.len() - 1]).is_err());
}
