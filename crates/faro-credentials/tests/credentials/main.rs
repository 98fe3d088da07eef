//! Credential files, and what can and cannot be proved with them.

mod files;
mod proofs;

const NOW: i64 = 1_800_000_000;
