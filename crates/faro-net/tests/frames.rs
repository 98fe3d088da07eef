//! Frames survive any way of cutting the stream, and no damage to one passes for a message.

use std::io::Cursor;
use std::time::Duration;

use faro_format::checksum;
use faro_net::NetError;
use faro_net::frame::{self, Header, MAX_HEADER, MAX_PAYLOAD, VERSION};
use faro_net::message::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PATIENCE: Duration = Duration::from_secs(10);
const PREFIX: usize = 16;

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

async fn next<H: Header>(reader: &mut frame::FrameReader) -> Result<Option<(H, Vec<u8>)>, NetError> {
    let Some(header) = reader.header(PATIENCE, MAX_HEADER).await? else { return Ok(None) };
    let mut payload = Vec::with_capacity(reader.payload_len());
    reader.payload(&mut payload).await?;
    Ok(Some((header, payload)))
}

async fn read(bytes: &[u8]) -> Result<Option<(Request, Vec<u8>)>, NetError> {
    next(&mut frame::split(Box::new(Cursor::new(bytes.to_vec())), PATIENCE).0).await
}

/// Sends `frames` through a pipe that holds `pipe` bytes, and returns what comes out.
async fn carry<H: Header>(frames: &[(H, Vec<u8>)], pipe: usize) -> Vec<(H, Vec<u8>)> {
    let (near, far) = tokio::io::duplex(pipe);
    let send = async {
        let (_reader, mut writer) = frame::split(Box::new(near), PATIENCE);
        for (header, payload) in frames {
            writer.send(header, &payload[..], PATIENCE).await.unwrap();
        }
    };
    let receive = async {
        let (mut reader, mut received) = (frame::split(Box::new(far), PATIENCE).0, Vec::new());
        while let Some(frame) = next(&mut reader).await.unwrap() {
            received.push(frame);
        }
        received
    };
    tokio::join!(send, receive).1
}

/// A frame with a true checksum, whatever else it says.
fn forge(version: u8, header_len: usize, payload_len: usize, header: &[u8]) -> Vec<u8> {
    let lengths = [header_len, payload_len].map(|len| (len as u32).to_le_bytes());
    let prefix = [&b"FAR"[..], &[version], lengths.as_flattened()].concat();
    [&prefix, &checksum(&[&prefix, header].concat()).to_le_bytes()[..], header].concat()
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..40)
}

fn requests() -> impl Strategy<Value = Request> {
    let key = || any::<(u64, u32, u32)>().prop_map(|(shuffle, slot, epoch)| ReplicaKey { shuffle, slot, epoch });
    let span = || any::<(u64, u64)>().prop_map(|(start, end)| Span { start, end });
    let failure = any::<(u64, String)>().prop_map(|(worker, cause)| Failure { worker, cause, refused: true });
    prop_oneof![
        (bytes(), bytes()).prop_map(|(app, key)| Request::Hello(Hello { app, key, ..Hello::default() })),
        (key(), any::<(u64, u32, u64, u64)>()).prop_map(|(key, (boot, map, attempt, batch))| Request::Push(Push {
            key,
            boot,
            map,
            attempt,
            batch,
            ..Push::default()
        })),
        (key(), span(), span(), bytes(), any::<u32>()).prop_map(|(key, partitions, maps, cursor, max_bytes)| {
            Request::Fetch(Fetch { key, partitions, maps, cursor, max_bytes, worker: 1 })
        }),
        (any::<(u64, bool)>(), vec(span(), 0..3)).prop_map(|((horizon, stopped), live)| Request::Renew(Renew {
            horizon,
            live,
            stopped,
            reads_renewed: !stopped,
            signer: vec![7; 32]
        })),
        (any::<(u64, u32)>(), proptest::option::of(key()), vec(failure, 0..2)).prop_map(
            |((shuffle, slot), advance, failures)| Request::Locate(Locate {
                shuffle,
                slot,
                advance,
                failures,
                release_is_final: true
            })
        ),
    ]
}

fn replies() -> impl Strategy<Value = Reply> {
    let location = any::<(u64, u64, String)>().prop_map(|(worker, boot, address)| Location {
        worker,
        boot,
        address,
        replaced: true,
    });
    let epochs = vec(vec(location, 0..3).prop_map(|workers| Placement { workers }), 0..3);
    prop_oneof![
        Just(Reply::Done(())),
        Just(Reply::Busy(())),
        any::<[u64; 3]>().prop_map(|[worker, boot, lease_ms]| Reply::Welcome(Welcome {
            worker,
            boot,
            lease_ms,
            ..Welcome::default()
        })),
        proptest::option::of(bytes()).prop_map(|cursor| Reply::Chunk(Chunk { cursor })),
        any::<(i32, String)>().prop_map(|(code, reason)| Reply::Refused(Refusal { code, reason })),
        (epochs, any::<[u64; 2]>()).prop_map(|(epochs, [version, stored_as])| Reply::Located(Slot {
            epochs,
            version,
            stored_as
        })),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn frames_arrive_as_sent_however_the_stream_is_cut(
        requests in vec((requests(), bytes()), 0..4),
        replies in vec((replies(), bytes()), 0..4),
        pipe in 1..100usize,
    ) {
        prop_assert_eq!(block_on(carry(&requests, pipe)), requests);
        prop_assert_eq!(block_on(carry(&replies, pipe)), replies);
    }

    #[test]
    fn a_frame_cut_short_anywhere_is_a_broken_connection(request in requests(), payload in bytes()) {
        let frame = [frame::head(&request, payload.len()), payload].concat();
        block_on(async {
            for len in 1..frame.len() {
                assert!(matches!(read(&frame[..len]).await, Err(NetError::Broken(_))), "cut at {len}");
            }
        });
    }

    #[test]
    fn any_flipped_bit_before_the_payload_is_refused(request in requests(), payload in bytes()) {
        let head = frame::head(&request, payload.len());
        block_on(async {
            for bit in 0..head.len() * 8 {
                let mut frame = [&head[..], &payload].concat();
                frame[bit / 8] ^= 1 << (bit % 8);
                assert!(read(&frame).await.is_err(), "bit {bit}");
            }
        });
    }

    #[test]
    fn an_oversized_length_is_refused_before_anything_is_allocated_for_it(excess in 1..1usize << 31) {
        for frame in [forge(VERSION, MAX_HEADER + excess, 0, &[]), forge(VERSION, 0, MAX_PAYLOAD + excess, &[])] {
            let memory = allocation_counter::measure(|| {
                let error = block_on(read(&frame)).unwrap_err();
                assert!(matches!(&error, NetError::Malformed(cause) if cause.contains("over the limit")), "{error}");
            });
            prop_assert!(memory.bytes_total < 256 << 10, "{} bytes", memory.bytes_total);
        }
    }
}

#[test]
fn the_longest_payload_is_carried() {
    let frames = [(Reply::Done(()), vec![7; MAX_PAYLOAD])];
    assert!(block_on(carry(&frames, 64 << 10)) == frames);
}

#[test]
fn another_version_another_protocol_and_an_unknown_message_are_each_named() {
    for (frame, cause) in [
        (forge(VERSION + 1, 0, 0, &[]), format!("protocol version {}", VERSION + 1)),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "not Faro's protocol".into()),
        (forge(VERSION, 2, 0, &[15 << 3 | 2, 0]), "does not know the message".into()),
    ] {
        let error = block_on(read(&frame)).unwrap_err().to_string();
        assert!(error.contains(&cause), "{error}");
    }
}

#[test]
fn a_field_from_a_later_release_is_ignored() {
    let request = Request::Renew(Renew { horizon: 7, ..Renew::default() });
    let header = [&frame::head(&request, 0)[PREFIX..], &[15 << 3, 1]].concat();
    assert_eq!(block_on(read(&forge(VERSION, header.len(), 0, &header))), Ok(Some((request, Vec::new()))));
}

#[test]
fn an_unread_payload_is_not_taken_for_the_next_frame() {
    let inner = frame::head(&Reply::Busy(()), 0);
    let stream = [frame::head(&Reply::Done(()), inner.len()), inner].concat();
    let (mut reader, _) = frame::split(Box::new(Cursor::new(stream)), PATIENCE);
    block_on(async {
        assert_eq!(reader.header(PATIENCE, MAX_HEADER).await, Ok(Some(Reply::Done(()))));
        assert_eq!(reader.header::<Reply>(PATIENCE, MAX_HEADER).await, Ok(None));
    });
}
