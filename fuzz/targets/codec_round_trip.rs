//! Any records come back as they went in, whatever the layout claims and whatever blocks came before.
#![no_main]

use faro_format::codec::{Decoder, Encoder, Layout, MAX_PAYLOAD};
use faro_format::page;
use faro_fuzz::{Records, Shape, decode};

libfuzzer_sys::fuzz_target!(|input: (Shape, Vec<Records<'_>>)| {
    let layout = input.0.layout();
    let (mut encoder, mut decoder) = (Encoder::new(layout), Decoder::new(layout));
    for block in input.1.iter().take(4) {
        let records = block.build(layout);
        let mut payload = Vec::new();
        encoder.encode(&records.iter().map(Vec::as_slice).collect::<Vec<_>>(), block.effort(), &mut payload);
        assert!(payload.len() <= MAX_PAYLOAD);

        let page = decode(&mut decoder, &payload).expect("an encoder wrote it");
        if layout == Layout::Framed {
            assert!(page::entries(&page).flat_map(|entry| entry.bytes).eq(records.iter().flatten()));
            continue;
        }
        let expected = if layout == Layout::Stream { vec![records.concat()] } else { records };
        assert!(page::entries(&page).map(|entry| entry.bytes).eq(&expected));
    }
});
