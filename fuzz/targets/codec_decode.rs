//! No payload makes the decoder panic, write a broken page, or fail the sound payload that follows.
#![no_main]

use faro_format::codec::{Decoder, Encoder};
use faro_fuzz::{Damage, Records, Shape, damage, decode};

libfuzzer_sys::fuzz_target!(|input: (Shape, Vec<Damage>, Records<'_>, &[u8])| {
    let (shape, changes, records, any_bytes) = input;
    let built = records.build(shape.layout());
    let mut sound = Vec::new();
    Encoder::new(shape.layout()).encode(
        &built.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        records.effort(),
        &mut sound,
    );
    let mut damaged = sound.clone();
    damage(&mut damaged, &changes);

    let mut decoder = Decoder::new(shape.layout());
    decode(&mut decoder, any_bytes);
    decode(&mut decoder, &damaged);
    assert!(decode(&mut decoder, &sound).is_some());
});
