//! Numbers the distinct words of a column in order of first appearance.

use super::scratch::room;

/// The most entries of any dictionary.
pub const MAX_ENTRIES: usize = 4096;

/// An odd constant near 2^64 over the golden ratio, which spreads neighbouring keys over the top bits.
pub const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

const EMPTY: u16 = u16::MAX;

#[derive(Default)]
pub struct Dictionary {
    table: Vec<u16>,
    keys: Vec<u64>,
    firsts: Vec<usize>,
}

impl Dictionary {
    /// Writes each value's number to `codes`, and returns where each number first appears. Gives up when so many
    /// values differ that a dictionary cannot pay.
    pub fn build(&mut self, values: &[u64], codes: &mut [u64]) -> Option<&[usize]> {
        let limit = (values.len() / 2 + 8).min(MAX_ENTRIES);
        // A sparse table keeps collisions, and the branches they mispredict, rare.
        let table = room(&mut self.table, (limit * 8).next_power_of_two());
        table.fill(EMPTY);
        let (keys, shift) = (room(&mut self.keys, limit), 64 - table.len().ilog2());
        self.firsts.clear();
        for (position, (&value, code)) in values.iter().zip(codes).enumerate() {
            let mut slot = (value.wrapping_mul(SPREAD) >> shift) as usize;
            *code = loop {
                let entry = table[slot];
                match keys.get(usize::from(entry)) {
                    Some(&key) if key == value => break entry.into(),
                    Some(_) => slot = (slot + 1) & (table.len() - 1),
                    None => {
                        *keys.get_mut(self.firsts.len())? = value;
                        table[slot] = self.firsts.len() as u16;
                        self.firsts.push(position);
                    }
                }
            };
        }
        Some(&self.firsts)
    }
}
