//! The records in the workers' fixtures. They must never change, so they depend on no library's random numbers.
//!
//! Between them they bring out every kind of payload, of integers, of strings and of bytes in `docs/codec.md`.

use faro_shuffle::Layout;
use faro_shuffle::page::MAX_PIECE;

pub const PARTITIONS: u32 = 2;
const ROWS: u64 = 32;

/// One shuffle.
pub struct Shape {
    pub layout: Layout,
    pub encrypted: bool,
    /// What a map writes to a partition.
    pub records: fn(u32, u32) -> Vec<Vec<u8>>,
}

/// In order of registration.
pub const SHAPES: [Shape; 5] = [
    Shape { layout: Layout::Rows { fields: 11 }, encrypted: false, records: numbers },
    Shape { layout: Layout::Rows { fields: 6 }, encrypted: false, records: strings },
    Shape { layout: Layout::Records, encrypted: false, records: opaque },
    Shape { layout: Layout::Stream, encrypted: false, records: lines },
    Shape { layout: Layout::Records, encrypted: true, records: lines },
];

/// SplitMix64's mixer.
fn noise(seed: u64) -> u64 {
    let mixed = (seed ^ seed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// Each row's number, which no other row of its shuffle has, and a random word.
fn numbered(map: u32, partition: u32) -> impl Iterator<Item = (u64, u64)> {
    let first = u64::from(map * PARTITIONS + partition + 1) * ROWS;
    (first..first + ROWS).map(|row| (row, noise(row)))
}

enum Field {
    Null,
    Word(u64),
    /// Bytes, and the room that they have in the row's tail.
    Bytes(Vec<u8>, usize),
}

fn text(text: impl Into<Vec<u8>>) -> Field {
    let text = text.into();
    let room = text.len().next_multiple_of(8);
    Field::Bytes(text, room)
}

/// A row as Spark SQL lays it out, with `unclaimed` bytes in front of its tail.
fn row(fields: Vec<Field>, unclaimed: &[u8]) -> Vec<u8> {
    let mut row = [&vec![0; 8 + 8 * fields.len()], unclaimed].concat();
    for (index, field) in fields.into_iter().enumerate() {
        let slot = match field {
            Field::Null => {
                row[index / 8] |= 1 << (index % 8);
                0
            }
            Field::Word(word) => word,
            Field::Bytes(bytes, room) => {
                let offset = row.len();
                row.extend(&bytes);
                row.resize(offset + room, 0);
                (offset << 32 | bytes.len()) as u64
            }
        };
        row[8 + 8 * index..][..8].copy_from_slice(&slot.to_le_bytes());
    }
    row
}

fn numbers(map: u32, partition: u32) -> Vec<Vec<u8>> {
    let fields = |(number, random): (u64, u64)| {
        let words = [
            random % 100,
            1_700_000_000_000 + random % 1000,
            (random % 64) << 40,
            number * 100 + number / 16 * 50_000 + random % 100,
            number * 12_345,
            noise(number / 8),
            if number % 11 == 0 { random } else { 0 },
            noise(1 + random % 3),
            u64::from(((random % 200) as i32 - 100).cast_unsigned()),
            ((random % 100_000) as f64 / 100.0).to_bits(),
        ];
        let nullable = if number % 3 == 0 { Field::Null } else { Field::Word(random >> 48) };
        words.map(Field::Word).into_iter().chain([nullable]).collect()
    };
    numbered(map, partition).map(|numbered| row(fields(numbered), &[])).collect()
}

fn strings(map: u32, partition: u32) -> Vec<Vec<u8>> {
    let make = |(number, random): (u64, u64)| {
        let letter = |at| if (number % 8, at) == (0, 9) { b'?' } else { b"ACGT"[noise(random ^ at) as usize % 4] };
        let fields = vec![
            text(["Y", "N"][random as usize % 2]),
            text(["north by north-west", "south", "a long way to the east of here"][random as usize % 3]),
            text(format!("{number}, ").repeat(20 + random as usize % 9)),
            text((0..65 + random % 16).map(letter).collect::<Vec<_>>()),
            Field::Bytes(random.to_be_bytes()[5..].to_vec(), 16),
            if number % 4 == 0 { Field::Null } else { text(number.to_string()) },
        ];
        row(fields, if partition == 0 { &[] } else { b"unowned!" })
    };
    // The last map's are no rows at all, which the layout must survive.
    if map == 3 { lines(map, partition) } else { numbered(map, partition).map(make).collect() }
}

fn opaque(map: u32, partition: u32) -> Vec<Vec<u8>> {
    match (map, partition) {
        (0, 0) => vec![b"before".to_vec(), (0..MAX_PIECE + 1000).map(|at| (at / 4096) as u8).collect(), Vec::new()],
        (1, 0) => vec![b"short and repetitive, ".repeat(5)],
        (2, 0) => vec![noise(2).to_le_bytes().to_vec()],
        _ => lines(map, partition),
    }
}

fn lines(map: u32, partition: u32) -> Vec<Vec<u8>> {
    numbered(map, partition).map(|(number, random)| format!("line {number} says {}\n", random % 10).into()).collect()
}
