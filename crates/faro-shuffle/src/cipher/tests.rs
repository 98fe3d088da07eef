use std::collections::BTreeSet;

use faro_format::PartitionId;
use faro_format::codec::{Effort, Encoder, Layout, MAX_DECODED, MAX_PAYLOAD};

use super::*;

const HEADER: Header =
    Header { attempt: AttemptId(7), partition: PartitionId(3), sequence: 2, last: false, continues: false };

fn sealed(sealer: &Sealer, header: &Header, plain: &[u8]) -> Vec<u8> {
    let mut payload = plain.to_vec();
    sealer.seal(header, &mut payload);
    payload
}

fn other_headers() -> [Header; 5] {
    [
        Header { attempt: AttemptId(8), ..HEADER },
        Header { partition: PartitionId(2), ..HEADER },
        Header { sequence: 3, ..HEADER },
        Header { last: true, ..HEADER },
        Header { continues: true, ..HEADER },
    ]
}

#[test]
fn a_payload_opens_only_whole_under_its_own_header_and_secret() {
    let secret = Secret::random();
    let (sealer, mut opener) = (Sealer::new(&secret, HEADER.attempt), Opener::new(secret));
    for plain in [&b""[..], b"x", &[9; 100]] {
        let payload = sealed(&sealer, &HEADER, plain);
        assert_eq!(Opener::new(Secret::random()).open(&HEADER, &payload), None);
        assert!(other_headers().iter().all(|header| opener.open(header, &payload).is_none()));
        for at in 0..payload.len() {
            let mut flipped = payload.clone();
            flipped[at] ^= 1 << (at % 8);
            assert_eq!((opener.open(&HEADER, &flipped), opener.open(&HEADER, &payload[..at])), (None, None));
        }
        assert_eq!(opener.open(&HEADER, &payload).as_deref(), Some(plain));
    }
}

#[test]
fn no_two_blocks_share_a_key_stream_even_if_an_attempt_is_run_twice() {
    let (secret, mut streams) = (Secret::random(), BTreeSet::new());
    for _ in 0..100 {
        let sealer = Sealer::new(&secret, HEADER.attempt);
        for header in other_headers() {
            assert!(streams.insert(sealed(&sealer, &header, &[0; 16])[..16].to_vec()));
        }
    }
}

#[test]
fn the_longest_payload_still_fits_a_block_when_encrypted() {
    let secret = Secret::random();
    let sealer = Sealer::new(&secret, HEADER.attempt);
    let noise = sealed(&sealer, &HEADER, &vec![0; MAX_DECODED]);
    let mut payload = Vec::new();
    Encoder::new(Layout::Records).encode(&[&noise[..MAX_DECODED - 8]], Effort::Fast, &mut payload);
    sealer.seal(&Header { sequence: 3, ..HEADER }, &mut payload);
    assert!((MAX_DECODED..=MAX_PAYLOAD).contains(&payload.len()));
}

#[test]
fn a_sealed_handle_shows_nothing_and_opens_only_with_the_engines_secret() {
    let handle = b"the handle's own secret";
    let sealed = seal_handle(handle, b"engine");
    assert!(!sealed.windows(6).any(|window| window == b"secret") && sealed != seal_handle(handle, b"engine"));
    assert_eq!(open_handle(&sealed, b"engine").as_deref(), Some(&handle[..]));
    assert_eq!((open_handle(&sealed, b"other"), open_handle(b"short", b"engine")), (None, None));
}
