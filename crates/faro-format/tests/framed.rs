//! The layout of frames: any records survive, only frames are joined, and rows and numbers go as columns.

use faro_format::codec::{Decoder, Effort, Encoder, Layout, MAX_DECODED};
use faro_format::page;
use fastrand::Rng;

fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

fn is_frame(record: &[u8]) -> bool {
    record.len() >= 4 && frame(&record[4..]) == record
}

/// A row of Flink SQL in its envelope: a header word, `numbers`, and perhaps a string.
fn sql_row(numbers: &[u64], text: Option<&[u8]>) -> Vec<u8> {
    let slot = text.map(|text| ((numbers.len() as u64 + 2) * 8) << 32 | text.len() as u64);
    let mut row: Vec<u8> = [0].iter().chain(numbers).chain(&slot).flat_map(|word| word.to_le_bytes()).collect();
    row.extend(text.unwrap_or_default());
    row.resize(row.len().next_multiple_of(8), 0);
    frame(&[&[1], &frame(&row)[..]].concat())
}

fn tuple(numbers: &[u64]) -> Vec<u8> {
    frame(&[1].into_iter().chain(numbers.iter().flat_map(|number| number.to_be_bytes())).collect::<Vec<_>>())
}

fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.u8(..)).collect()
}

/// Records of one nature, with others among them or after them.
fn block(rng: &mut Rng) -> Vec<Vec<u8>> {
    let (nature, width, strays) = (rng.u8(..5), [0, 1, 3, 9, 63, 64, 65, 70][rng.usize(..8)], rng.u8(..3) == 0);
    let (count, len) = (rng.usize(1..200), rng.usize(..300));
    let record = |index| {
        let numbers: Vec<u64> = (0..width).map(|_| rng.u64(..) >> rng.u32(20..64)).collect();
        let (any_len, is_stray) = (rng.usize(..40), index + 2 >= count && rng.bool() || strays && rng.u8(..40) == 0);
        match if is_stray { rng.u8(..7) } else { nature } {
            0 => sql_row(&numbers, None),
            1 => sql_row(&numbers, Some(&noise(rng, any_len))),
            2 => tuple(&numbers),
            3 => frame(&noise(rng, len)),
            4 => frame(&noise(rng, any_len)),
            _ => noise(rng, any_len),
        }
    };
    (0..count).map(record).collect()
}

fn encode(encoder: &mut Encoder, records: &[Vec<u8>], effort: Effort) -> Vec<u8> {
    let mut payload = Vec::new();
    encoder.encode(&records.iter().map(Vec::as_slice).collect::<Vec<_>>(), effort, &mut payload);
    payload
}

#[test]
fn any_records_survive_and_only_frames_are_joined() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (mut encoder, mut decoder) = (Encoder::new(Layout::Framed), Decoder::new(Layout::Framed));
        for effort in [Effort::Fast, Effort::Fast, Effort::Fast, Effort::Dense] {
            let records = block(&mut rng);
            let payload = encode(&mut encoder, &records, effort);
            assert!(payload.len() <= records.iter().map(|record| record.len() + 4).sum::<usize>() + 16, "seed {seed}");
            let mut page = vec![0xa5; decoder.decoded_len(&payload).unwrap()];
            decoder.decode(&payload, 7, &mut page).unwrap();

            let mut left = &records[..];
            for entry in page::entries(&page) {
                let count = (1..=left.len())
                    .find(|&count| left[..count].iter().map(Vec::len).sum::<usize>() >= entry.bytes.len());
                let joined = left.split_off(..count.unwrap()).unwrap();
                assert!(entry.tag == 7 && joined.concat() == entry.bytes, "seed {seed}");
                assert!(joined.len() == 1 || joined.iter().all(|record| is_frame(record)), "seed {seed}");
            }
            assert!(left.is_empty(), "seed {seed}");
        }
    }
}

#[test]
fn no_payload_harms_the_decoder() {
    let mut decoder = Decoder::new(Layout::Framed);
    let mut refused = 0;
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let sound = encode(&mut Encoder::new(Layout::Framed), &block(&mut rng), Effort::Fast);
        for _ in 0..30 {
            let mut payload = sound.clone();
            let reach = if rng.bool() { payload.len().min(16) } else { payload.len() };
            payload[rng.usize(..reach)] = rng.u8(..);
            let outcome = decoder.decoded_len(&payload).and_then(|len| {
                assert!(len <= MAX_DECODED);
                decoder.decode(&payload, 0, &mut vec![0; len])
            });
            refused += usize::from(outcome.is_err());
        }
    }
    assert!(refused > 1000);
}

#[test]
fn rows_and_tuples_take_little_more_than_their_numbers_do_even_before_a_watermark() {
    type Shape = fn(&[u64]) -> Vec<u8>;
    let shapes: [Shape; 3] =
        [tuple, |numbers| sql_row(numbers, None), |numbers| sql_row(numbers, Some(b"always the same"))];
    let mut rng = Rng::with_seed(0);
    for shape in shapes {
        let mut records: Vec<_> = (0..1000).map(|_| shape(&[rng.u64(..1 << 16), rng.u64(..1 << 8)])).collect();
        records.push(frame(&[2, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]));
        let payload = encode(&mut Encoder::new(Layout::Framed), &records, Effort::Fast);
        assert!(payload.len() < 3200, "{} bytes", payload.len());
    }
}
