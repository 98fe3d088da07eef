//! The master's decisions, under a clock that the test moves.

mod epochs;
mod fixture;
mod spreading;
mod working_set;
