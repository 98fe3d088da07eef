//! No stream of bytes makes a frame reader panic or allocate past its limits, and a message that it accepts encodes
//! to one that reads the same.
#![no_main]

use std::fmt::Debug;
use std::io::Cursor;
use std::sync::LazyLock;
use std::time::Duration;

use faro_format::checksum;
use faro_fuzz::{Damage, damage};
use faro_net::frame::{self, Header, MAX_HEADER, MAX_PAYLOAD, VERSION};
use faro_net::message::{Reply, Request};
use libfuzzer_sys::arbitrary::{self, Arbitrary};
use tokio::runtime::{Builder, Runtime};

const PATIENCE: Duration = Duration::from_secs(60);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

/// A frame with a true checksum, whatever else it says.
#[derive(Arbitrary, Debug)]
struct Frame<'a> {
    claimed_payload: Option<u32>,
    payload: &'a [u8],
    header: &'a [u8],
}

libfuzzer_sys::fuzz_target!(|input: (Vec<Damage>, Vec<Frame<'_>>, &[u8])| {
    let (changes, frames, tail) = input;
    let mut bytes = Vec::new();
    for Frame { claimed_payload, payload, header } in frames {
        let lengths = [header.len() as u32, claimed_payload.unwrap_or(payload.len() as u32)].map(u32::to_le_bytes);
        let prefix = [&b"FAR"[..], &[VERSION], lengths.as_flattened()].concat();
        let sum = checksum(&[&prefix, header].concat());
        bytes.extend([&prefix, &sum.to_le_bytes()[..], header, payload].concat());
    }
    bytes.extend_from_slice(tail);
    damage(&mut bytes, &changes);
    RUNTIME.block_on(read_all::<Request>(bytes.clone()));
    RUNTIME.block_on(read_all::<Reply>(bytes));
});

async fn read_all<H: Header + PartialEq + Debug>(bytes: Vec<u8>) {
    let (mut reader, _) = frame::split(Box::new(Cursor::new(bytes)), PATIENCE);
    while let Ok(Some(header)) = reader.header::<H>(PATIENCE, MAX_HEADER).await {
        let mut again = Vec::new();
        header.put(&mut again);
        assert_eq!(H::take(&again), Ok(Some(header)));

        assert!(reader.payload_len() <= MAX_PAYLOAD);
        if reader.payload(&mut Vec::with_capacity(reader.payload_len())).await.is_err() {
            return;
        }
    }
}
