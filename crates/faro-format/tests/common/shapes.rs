//! Seeded records of the kinds that jobs shuffle, as one partition of one map sees them.

use faro_format::codec::Layout;
use fastrand::Rng;

use super::{Value, row};

pub struct Shape {
    pub name: &'static str,
    pub layout: Layout,
    pub records: Vec<Vec<u8>>,
}

/// About `bytes` of the records that `next` makes.
fn generate(name: &'static str, layout: Layout, bytes: usize, mut next: impl FnMut(&mut Rng) -> Vec<u8>) -> Shape {
    let (mut rng, mut total) = (Rng::with_seed(7), 0);
    let records = std::iter::repeat_with(|| next(&mut rng)).take_while(|record| {
        total += record.len();
        total <= bytes
    });
    Shape { name, layout, records: records.collect() }
}

fn rows(name: &'static str, bytes: usize, mut next: impl FnMut(&mut Rng) -> Vec<Value>) -> Shape {
    let layout = Layout::Rows { fields: next(&mut Rng::with_seed(0)).len() as u32 };
    generate(name, layout, bytes, |rng| row(&next(rng)))
}

/// A click log that is dealt to `partitions` at random.
pub fn events(name: &'static str, partitions: u32, bytes: usize) -> Shape {
    let mut at = 1_000_000_000_000;
    rows(name, bytes, |rng| {
        at += 1 + (-(1.0 - rng.f64()).ln() * f64::from(partitions)) as i64;
        vec![Value::long(rng.i64(0..5_000_000)), Value::int(rng.i32(0..50_000)), Value::long(at)]
    })
}

fn prose(rng: &mut Rng, words: usize) -> String {
    const WORDS: &str = "the of a shuffle moves rows between stages while workers keep two copies and readers prove \
                         their input complete before any task ends quickly carefully never always block partition";
    let known: Vec<_> = WORDS.split(' ').collect();
    (0..words).map(|_| known[rng.usize(..known.len())]).collect::<Vec<_>>().join(" ")
}

pub fn all(bytes: usize) -> Vec<Shape> {
    let id = |rng: &mut Rng| Value::long(rng.i64(0..10_000_000));
    let (mut order, mut document) = (Vec::new(), 0);
    vec![
        events("narrow", 1000, bytes),
        rows("hashes", bytes, |rng| (0..12).map(|_| Value::Word(rng.u64(..))).collect()),
        rows("negatives", bytes, |rng| {
            vec![Value::int(rng.i32(-500..500)), Value::long(rng.i64(-9000..9000)), Value::int(rng.i32(-99..0))]
        }),
        rows("doubles", bytes, |rng| {
            let (price, rate) = (f64::from(rng.i32(-5000..9_000_000)) / 100.0, f64::from(rng.u8(..9)) / 7.0);
            vec![id(rng), Value::double(price), Value::double(rate), Value::double(rng.f64())]
        }),
        rows("wide nullable", bytes, |rng| {
            let value = |field| match field % 4 {
                _ if rng.u8(..10) < 6 => Value::Null,
                0 => Value::long(1_700_000_000_000 + rng.i64(0..86_400_000)),
                1 => Value::text(["north", "south", "east", "south by south-west"][rng.usize(..4)]),
                _ => Value::int(rng.i32(0..1000)),
            };
            (0..100).map(value).collect()
        }),
        rows("nearly all null", bytes, |rng| {
            (0..200).map(|_| if rng.u8(..100) == 0 { id(rng) } else { Value::Null }).collect()
        }),
        rows("urls", bytes, |rng| {
            let url = format!("https://shop.example/catalogue/{}/item?id={}&from=search", rng.u8(..40), rng.u32(..));
            vec![id(rng), Value::text(url), Value::text(format!("{:032x}", rng.u128(..)))]
        }),
        rows("long prose", bytes, |rng| {
            let words = rng.usize(50..300);
            vec![id(rng), Value::text(prose(rng, words))]
        }),
        rows("long repeats", bytes, |rng| vec![id(rng), Value::text(format!("{:x}-", rng.u32(..)).repeat(100))]),
        rows("binaries", bytes, |rng| vec![id(rng), Value::Bytes((0..rng.u8(80..)).map(|_| rng.u8(..)).collect())]),
        rows("nested", bytes, |rng| {
            let items: Vec<_> = (0..rng.usize(..12)).map(|_| rng.u64(..100_000)).collect();
            let point = row(&[Value::int(rng.i32(0..4000)), id(rng), Value::text(rng.u16(..))]);
            vec![id(rng), Value::array(&items), Value::Bytes(point)]
        }),
        rows("big decimals", bytes, |rng| {
            let sum = |rng: &mut Rng| Value::BigDecimal((rng.u8(..20) > 0).then(|| rng.i128(-1000..1 << 36)));
            vec![id(rng), sum(rng), sum(rng), Value::text(rng.alphabetic())]
        }),
        rows("joined", bytes, |rng| {
            if order.is_empty() || rng.u8(..6) == 0 {
                order = vec![Value::Word(rng.u64(..)), id(rng), Value::text(prose(rng, 12))];
            }
            [&order[..], &[id(rng)]].concat()
        }),
        generate("pairs", Layout::Records, bytes, |rng| {
            [&[3, 1], prose(rng, 2).as_bytes(), &[9], &rng.u32(..1 << 20).to_le_bytes()].concat()
        }),
        generate("stream", Layout::Stream, bytes, |rng| {
            document += 1;
            format!("{{\"id\":{document},\"text\":\"{}\"}}", prose(rng, 8)).into_bytes()
        }),
    ]
}
