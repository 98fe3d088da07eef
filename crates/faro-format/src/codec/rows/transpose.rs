//! Turns the fixed parts of rows into columns and back. A matrix holds its columns end to end.
//!
//! Both directions take several rows at a time, so that each visit to a column moves neighbouring words.

const TILE: usize = 8;

/// Copies the first words of every row into `matrix`, as many as it has columns.
pub fn to_columns(rows: &[&[u8]], matrix: &mut [u64]) {
    if matrix.is_empty() {
        return;
    }
    let (count, words) = (rows.len(), matrix.len() / rows.len());
    let (tiles, rest) = rows.as_chunks::<TILE>();
    for (index, tile) in tiles.iter().enumerate() {
        read_tile(tile, words, count, &mut matrix[index * TILE..]);
    }
    for (row, index) in rest.iter().zip(count - rest.len()..) {
        read_tile(&[row], words, count, &mut matrix[index..]);
    }
}

#[inline(always)]
fn read_tile<const ROWS: usize>(rows: &[&[u8]; ROWS], words: usize, count: usize, matrix: &mut [u64]) {
    let rows: [&[[u8; 8]]; ROWS] = std::array::from_fn(|row| &rows[row].as_chunks().0[..words]);
    for word in 0..words {
        for (place, row) in matrix[word * count..][..ROWS].iter_mut().zip(rows) {
            *place = u64::from_le_bytes(row[word]);
        }
    }
}

/// Writes the front of each page entry: its header from `headers`, then its word of every column of `matrix`. The
/// lengths in the headers are multiples of eight, cover the columns and add up to the page.
pub fn to_entries(headers: &[u64], matrix: &[u64], page: &mut [u8]) {
    let (count, words) = (headers.len(), matrix.len() / headers.len());
    let mut page = page.as_chunks_mut().0;
    let (tiles, rest) = headers.as_chunks::<TILE>();
    for (index, tile) in tiles.iter().enumerate() {
        write_tile(tile, words, count, matrix.get(index * TILE..).unwrap_or_default(), &mut page);
    }
    for (&header, index) in rest.iter().zip(count - rest.len()..) {
        write_tile(&[header], words, count, matrix.get(index..).unwrap_or_default(), &mut page);
    }
}

#[inline(always)]
fn write_tile<const ROWS: usize>(
    headers: &[u64; ROWS],
    words: usize,
    count: usize,
    matrix: &[u64],
    page: &mut &mut [[u8; 8]],
) {
    let mut rows: [&mut [[u8; 8]]; ROWS] = std::array::from_fn(|_| Default::default());
    for (row, header) in rows.iter_mut().zip(headers) {
        let entry;
        (entry, *page) = std::mem::take(page).split_at_mut(1 + *header as u32 as usize / 8);
        entry[0] = header.to_le_bytes();
        *row = &mut entry[1..][..words];
    }
    for word in 0..words {
        for (value, row) in matrix[word * count..][..ROWS].iter().zip(&mut rows) {
            row[word] = value.to_le_bytes();
        }
    }
}
