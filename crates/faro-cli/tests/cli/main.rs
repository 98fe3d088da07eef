//! The real binary, as an operator uses it.

mod running;
mod settings;
mod support;
