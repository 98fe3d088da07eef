//! The codec's promises: any bytes survive, no payload harms the decoder, and sizes stay within their bounds.

mod common;

use common::{Value, decode, row, shapes, spark_lz4};
use faro_format::codec::{Decoder, Effort, Encoder, Layout, MAX_DECODED, MAX_PAYLOAD};
use faro_format::page::{self, MAX_PIECE};
use faro_format::varint;
use fastrand::Rng;

const EFFORTS: [Effort; 2] = [Effort::Fast, Effort::Dense];

fn slices(records: &[Vec<u8>]) -> Vec<&[u8]> {
    records.iter().map(Vec::as_slice).collect()
}

/// An encoder and a decoder that last for many blocks, as they do in a task.
struct Pair {
    layout: Layout,
    encoder: Encoder,
    decoder: Decoder,
}

impl Pair {
    fn new(layout: Layout) -> Self {
        Self { layout, encoder: Encoder::new(layout), decoder: Decoder::new(layout) }
    }

    /// The payload of `records`, checked to decode to them and to be little larger than they are.
    fn round_trip(&mut self, records: &[Vec<u8>], effort: Effort) -> Vec<u8> {
        let mut out = b"earlier".to_vec();
        self.encoder.encode(&slices(records), effort, &mut out);
        let payload = out.strip_prefix(b"earlier").unwrap();
        let expected = if self.layout == Layout::Stream { &[records.concat()] } else { records };
        assert!(decode(&mut self.decoder, payload) == expected, "{:?} lost bytes", self.layout);
        let framed: usize = records.iter().map(|record| record.len() + 4).sum();
        assert!(payload.len() <= (framed + 16).min(MAX_PAYLOAD), "{} bytes for {framed}", payload.len());
        payload.to_vec()
    }
}

/// A number of up to `bits` bits, with small ones as likely as large ones.
fn magnitude(rng: &mut Rng, bits: u32) -> u64 {
    rng.u64(..).checked_shr(64 - rng.u32(..=bits)).unwrap_or(0)
}

fn text(rng: &mut Rng, len: usize, symbols: u8, strays: bool) -> Vec<u8> {
    let byte = |_| if strays && rng.u8(..50) == 0 { rng.u8(..) } else { rng.u8(..=symbols).wrapping_add(b'0') };
    (0..len).map(byte).collect()
}

/// A source of one field's values, drawn from all the patterns that the codec tells apart.
fn field(rng: &mut Rng) -> impl FnMut(&mut Rng) -> Value + use<> {
    let (kind, nulls, repeats) = (rng.u8(..14), [0, 0, 0, 3, 128, 250, 256][rng.usize(..7)], rng.u8(..4) == 0);
    let (mut base, spread, shift) = (magnitude(rng, 64), magnitude(rng, 64), rng.u32(..64));
    let (longest, symbols, strays) = (magnitude(rng, 8) as usize, magnitude(rng, 8) as u8, rng.bool());
    let (entries, power) = (1 + magnitude(rng, 9), 10f64.powi(rng.i32(0..8)));
    let mut last = Value::Null;
    move |rng| {
        if repeats && rng.u8(..8) > 0 {
            return last.clone();
        }
        let (near, len, mut entry) = (rng.u64(..=spread), rng.usize(..=longest), Rng::with_seed(rng.u64(..entries)));
        last = match kind {
            0 => Value::BigDecimal((rng.u16(..256) >= nulls).then(|| near as i128 - base as i128)),
            _ if rng.u16(..256) < nulls => Value::Null,
            1 => Value::Word(base.wrapping_add(near)),
            2 => Value::Word(base.wrapping_add(near << shift)),
            3 | 4 => {
                base = if kind == 3 { base.wrapping_add(near) } else { base.wrapping_sub(near) };
                Value::Word(base)
            }
            5 => Value::Word(near.wrapping_sub(spread / 2) & u64::MAX >> (64 - (8 << (shift % 4)))),
            6 => Value::Word(entry.u64(..)),
            7 => Value::Word(if rng.u8(..10) == 0 { near } else { 0 }),
            8 if strays && rng.u8(..) == 0 => Value::double([f64::NAN, -0.0, f64::INFINITY, 1e300][rng.usize(..4)]),
            8 => Value::double(near.wrapping_sub(spread / 2) as i64 as f64 / power),
            9 => Value::Bytes(text(rng, len, symbols, strays)),
            10 => Value::Bytes(text(rng, longest, symbols, strays)),
            11 => {
                let len = entry.usize(..=longest);
                Value::Bytes(text(&mut entry, len, symbols, strays))
            }
            12 => Value::Bytes(vec![0; len]),
            _ => Value::array(&vec![near; len / 8]),
        };
        last.clone()
    }
}

/// Some blocks of one made-up table. Now and then its fields change their nature between blocks.
fn table(rng: &mut Rng) -> (Layout, Vec<Vec<Vec<u8>>>) {
    let (fields, count_bits) = if rng.u8(..10) == 0 { (rng.u32(60..140), 6) } else { (rng.u32(..8), 11) };
    let mut sources = Vec::new();
    let block = |index| {
        if index == 0 || rng.u8(..4) == 0 {
            sources = (0..fields).map(|_| field(rng)).collect();
        }
        let count = 1 + magnitude(rng, count_bits).min(900);
        (0..count).map(|_| row(&sources.iter_mut().map(|next| next(rng)).collect::<Vec<_>>())).collect()
    };
    (Layout::Rows { fields }, (0..5).map(block).collect())
}

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let (len, at) = (bytes.len(), rng.usize(..bytes.len().max(1)));
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.u8(..)),
        2 => bytes.extend(rng.u64(..).to_le_bytes()),
        _ if len == 0 => {}
        3 => bytes[at] = rng.u8(..),
        4 => bytes[at.min(rng.usize(..24))] = rng.u8(120..),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
}

#[test]
fn well_formed_rows_survive() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (layout, blocks) = table(rng);
        let mut pair = Pair::new(layout);
        for rows in blocks {
            pair.round_trip(&rows, EFFORTS[usize::from(seed % 4 == 0)]);
        }
    }
}

#[test]
fn rows_with_dirty_padding_stray_slots_and_odd_lengths_survive() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (layout, blocks) = table(rng);
        let mut pair = Pair::new(layout);
        for mut rows in blocks {
            for _ in 0..=magnitude(rng, 4) {
                let victim = rng.usize(..rows.len());
                damage(rng, &mut rows[victim]);
            }
            pair.round_trip(&rows, EFFORTS[usize::from(rng.u8(..8) == 0)]);
        }
    }
}

#[test]
fn arbitrary_bytes_survive_under_every_layout() {
    let rows = [0, 1, 2, 5, 64, u32::MAX].map(|fields| Layout::Rows { fields });
    for layout in rows.into_iter().chain([Layout::Records, Layout::Stream]) {
        let (rng, mut pair) = (&mut Rng::with_seed(1), Pair::new(layout));
        for _ in 0..300 {
            let (least, spread, unit) = (magnitude(rng, 7), magnitude(rng, 7), [1, 8][rng.usize(..2)]);
            let (count, symbols) = (1 + magnitude(rng, 8), magnitude(rng, 8) as u8);
            let record = |_| {
                let len = (least + rng.u64(..=spread)) * unit;
                text(rng, len as usize, symbols, false)
            };
            pair.round_trip(&(0..count).map(record).collect::<Vec<_>>(), EFFORTS[usize::from(rng.u8(..8) == 0)]);
        }
    }
}

#[test]
fn blocks_of_the_largest_size_survive() {
    let rng = &mut Rng::with_seed(2);
    let noise = text(rng, MAX_PIECE, 255, false);
    let blocks = [
        vec![row(&[Value::Bytes(noise[16..].to_vec())])],
        vec![noise],
        vec![Vec::new(); MAX_DECODED / page::entry_size(0)],
        (0..MAX_DECODED / page::entry_size(16)).map(|_| row(&[Value::Word(rng.u64(..))])).collect(),
    ];
    for layout in [Layout::Rows { fields: 0 }, Layout::Rows { fields: 1 }, Layout::Records, Layout::Stream] {
        for (records, effort) in blocks.iter().flat_map(|records| EFFORTS.map(|effort| (records, effort))) {
            Pair::new(layout).round_trip(records, effort);
        }
    }
}

#[test]
fn damaged_payloads_are_refused_or_decode_to_a_whole_page() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (layout, blocks) = table(rng);
        let mut pair = Pair::new(if seed % 8 == 0 { Layout::Records } else { layout });
        for rows in blocks {
            let intact = pair.round_trip(&rows, EFFORTS[usize::from(seed % 3 == 0)]);
            for _ in 0..40 {
                let mut payload = intact.clone();
                (0..rng.u8(1..4)).for_each(|_| damage(rng, &mut payload));
                let Ok(len) = pair.decoder.decoded_len(&payload) else { continue };
                assert!(len <= MAX_DECODED);
                if pair.decoder.decode(&payload, 0, &mut vec![0; len]).is_ok() {
                    decode(&mut pair.decoder, &payload);
                    accepted += 1;
                } else {
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 1000 && accepted > 1000, "{refused} refused, {accepted} accepted");
}

#[test]
fn a_payload_cannot_claim_more_than_the_largest_page() {
    let mut payload = Vec::new();
    varint::put(&mut payload, (MAX_DECODED as u64 + 8) / 2);
    assert!(Decoder::new(Layout::Records).decoded_len(&payload).is_err());
    assert!(Decoder::new(Layout::Records).decoded_len(&[]).is_err());
}

#[test]
fn a_page_of_the_wrong_length_is_refused() {
    let mut pair = Pair::new(Layout::Records);
    let payload = pair.round_trip(&[vec![1; 8]], Effort::Fast);
    assert!(pair.decoder.decode(&payload, 0, &mut [0; 24]).is_err());
}

#[test]
fn opaque_records_that_barely_compress_go_as_they_are_until_they_compress_again() {
    const BLOCK: usize = 16 << 10;
    let rng = &mut Rng::with_seed(1);
    for layout in [Layout::Records, Layout::Stream] {
        let mut pair = Pair::new(layout);
        let mut shrinks = |symbols, effort| {
            let records = [(); 2].map(|()| text(rng, BLOCK / 2, symbols, false));
            pair.round_trip(&records, effort).len() < BLOCK
        };
        assert!((0..5).all(|_| shrinks(15, Effort::Fast)));
        assert!((0..5).all(|_| shrinks(100, Effort::Dense)));
        assert_eq!((0..66).filter(|_| shrinks(100, Effort::Fast)).count(), 2);
        assert_eq!((0..66).filter(|_| shrinks(15, Effort::Fast)).count(), 34);
    }
}

#[test]
fn no_shape_is_larger_than_under_lz4() {
    for shape in shapes::all(256 << 10) {
        for (effort, blocks) in [(Effort::Fast, 3), (Effort::Fast, 100), (Effort::Dense, 3)] {
            let (mut pair, mut size, mut lz4) = (Pair::new(shape.layout), 0, 0);
            for records in shape.records.chunks(shape.records.len().div_ceil(blocks)) {
                size += pair.round_trip(records, effort).len();
                lz4 += spark_lz4(&slices(records));
            }
            assert!(size <= lz4 + lz4 / 100 + 16 * blocks, "{}, {effort:?}: {size} against {lz4}", shape.name);
        }
    }
}

#[test]
fn a_click_log_takes_under_six_and_a_half_bytes_a_row() {
    let shape = shapes::events("narrow", 1000, 64 << 10);
    let size = Pair::new(shape.layout).round_trip(&shape.records, Effort::Fast).len();
    assert!(size * 2 < shape.records.len() * 13, "{size} bytes");
}

#[test]
fn ten_rows_of_a_click_log_take_at_most_ninety_bytes() {
    let shape = shapes::events("tiny", 2000, 64 << 10);
    let mut pair = Pair::new(shape.layout);
    for rows in shape.records.chunks(10) {
        assert!(pair.round_trip(rows, Effort::Fast).len() <= 90);
    }
}

#[test]
fn the_encoder_notices_when_noise_turns_repetitive() {
    let rng = &mut Rng::with_seed(3);
    let mut pair = Pair::new(Layout::Rows { fields: 1 });
    let noise: Vec<_> = (0..1000).map(|_| row(&[Value::Word(rng.u64(..))])).collect();
    let repeats: Vec<_> = noise[..8].iter().cycle().take(noise.len()).cloned().collect();
    let first = pair.round_trip(&noise, Effort::Fast).len();
    let later = (0..200).map(|_| pair.round_trip(&repeats, Effort::Fast).len()).last();
    assert!(later < Some(first / 10), "{later:?} against {first}");
}
