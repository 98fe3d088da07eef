//! The local store on a real disk, and the choice of writer.

mod choice;
mod engine;
mod faults;
mod files;
mod support;
