//! Prints the bytes and the speed of the codec on many shapes of records, beside Spark's LZ4.
//!
//! `cargo bench -p faro-format --bench codec -- [NAME]… [BLOCK_KIB]…`. Each pass is one task: a new encoder, and all of
//! a shape's blocks. Speeds are of the records' own bytes, in the best of several passes.

#[path = "../tests/common/mod.rs"]
mod common;

use std::hint::black_box;
use std::time::Instant;

use common::shapes::{self, Shape};
use common::{Value, row};
use faro_format::codec::{Decoder, Effort, Encoder, Layout, MAX_DECODED};
use faro_format::page;
use tpchgen::generators::{LineItem, LineItemGenerator, Order, OrderGenerator};

const SHAPE_BYTES: usize = 12 << 20;
const PASSES: usize = 5;
const TPCH_PARTITIONS: u64 = 200;

fn lineitem(item: &LineItem<'_>) -> Vec<u8> {
    let keys = [item.l_orderkey, item.l_partkey, item.l_suppkey, item.l_linenumber.into()];
    let amounts = [item.l_quantity * 100, item.l_extendedprice.0, item.l_discount.0, item.l_tax.0];
    let dates = [item.l_shipdate, item.l_commitdate, item.l_receiptdate].map(|date| Value::int(date.to_unix_epoch()));
    let flags = [item.l_returnflag, item.l_linestatus].map(Value::text);
    let texts = [item.l_shipinstruct, item.l_shipmode, item.l_comment].map(Value::text);
    row(&[&keys.map(Value::long)[..], &amounts.map(Value::long), &flags, &dates, &texts].concat())
}

fn order(order: &Order<'_>) -> Vec<u8> {
    row(&[
        Value::long(order.o_orderkey),
        Value::long(order.o_custkey),
        Value::text(order.o_orderstatus),
        Value::long(order.o_totalprice.0),
        Value::int(order.o_orderdate.to_unix_epoch()),
        Value::text(order.o_orderpriority),
        Value::text(order.o_clerk),
        Value::int(order.o_shippriority),
        Value::text(order.o_comment),
    ])
}

/// The rows of TPC-H at scale 1 that hash to the first partitions, one partition after another.
fn tpch() -> Vec<Shape> {
    fn partitioned<T>(
        items: impl Iterator<Item = T>,
        key: fn(&T) -> i64,
        row: fn(&T) -> Vec<u8>,
        kept: u64,
    ) -> Vec<Vec<u8>> {
        let partition = |item: &T| fastrand::Rng::with_seed(key(item) as u64).u64(..TPCH_PARTITIONS);
        let mut items: Vec<_> = items.filter(|item| partition(item) < kept).collect();
        items.sort_by_key(partition);
        items.iter().map(row).collect()
    }
    let (items, orders) = (LineItemGenerator::new(1.0, 1, 1), OrderGenerator::new(1.0, 1, 1));
    let shape = |name, fields, records| Shape { name, layout: Layout::Rows { fields }, records };
    vec![
        shape("lineitem by part", 16, partitioned(items.iter(), |item| item.l_partkey, lineitem, 2)),
        shape("lineitem by order", 16, partitioned(items.iter(), |item| item.l_orderkey, lineitem, 2)),
        shape("orders", 9, partitioned(orders.iter(), |order| order.o_orderkey, order, 10)),
    ]
}

/// The seconds of the quickest pass.
fn time(mut pass: impl FnMut()) -> f64 {
    let timed = |_| {
        let start = Instant::now();
        pass();
        start.elapsed().as_secs_f64()
    };
    (0..PASSES).map(timed).fold(f64::MAX, f64::min)
}

fn report(shape: &Shape, block_bytes: usize) {
    let arena = shape.records.concat();
    let mut rest = &arena[..];
    let records: Vec<_> = shape.records.iter().filter_map(|record| rest.split_off(..record.len())).collect();
    let (count, gigabytes) = (records.len() as f64, arena.len() as f64 / 1e9);
    let page_bytes: usize = records.iter().map(|record| page::entry_size(record.len())).sum();
    let blocks = records.chunks((block_bytes * records.len() / page_bytes).max(1));

    let mut lz4 = 0;
    let seconds = time(|| lz4 = blocks.clone().map(common::spark_lz4).sum());
    print!("{:18} {:7.1} {:7.2} {:5.1}", shape.name, gigabytes * 1e9 / count, lz4 as f64 / count, gigabytes / seconds);
    for effort in [Effort::Fast, Effort::Dense] {
        let (mut out, mut ends, mut page) = (Vec::new(), Vec::new(), vec![0; MAX_DECODED]);
        let encoding = time(|| {
            let mut encoder = Encoder::new(shape.layout);
            out.clear();
            ends = vec![0];
            for block in blocks.clone() {
                encoder.encode(block, effort, &mut out);
                ends.push(out.len());
            }
        });
        let payloads = ends.windows(2).map(|ends| &out[ends[0]..ends[1]]);
        let mut decoder = Decoder::new(shape.layout);
        let decoding = time(|| {
            for payload in payloads.clone() {
                let len = decoder.decoded_len(payload).unwrap();
                decoder.decode(payload, 0, black_box(&mut page[..len])).unwrap();
            }
        });
        assert!(payloads.flat_map(|payload| common::decode(&mut decoder, payload)).flatten().eq(arena.iter().copied()));
        let (size, fewer) = (out.len() as f64 / count, lz4 as f64 / out.len() as f64);
        print!(" | {size:7.2} {fewer:5.2}x {:6.1} {:6.1}", gigabytes / encoding, gigabytes / decoding);
    }
    println!();
}

fn main() {
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (sizes, names): (Vec<_>, Vec<_>) = arguments.partition(|argument| argument.parse::<usize>().is_ok());
    let sizes = if sizes.is_empty() { vec![128] } else { sizes.iter().flat_map(|kib| kib.parse()).collect() };
    let wanted = |shape: &Shape| names.is_empty() || names.iter().any(|name| shape.name.contains(name));
    let shapes: Vec<_> = tpch().into_iter().chain(shapes::all(SHAPE_BYTES)).filter(wanted).collect();
    for kib in sizes {
        let (title, columns) = (format!("blocks of {kib} KiB"), "B/row  fewer encode decode");
        println!("{title:18} {:>7} {:^13} | {:^28} | {:^28}", "raw", "LZ4", "fast (GB/s)", "dense (GB/s)");
        println!("{:18} {:>7} {:>7} {:>5} | {columns:>28} | {columns:>28}", "", "B/row", "B/row", "GB/s");
        shapes.iter().for_each(|shape| report(shape, kib << 10));
    }
    let tiny = shapes::events("ten rows a block", 2000, SHAPE_BYTES);
    if wanted(&tiny) {
        report(&tiny, 10 * page::entry_size(tiny.records[0].len()));
    }
}
