//! The console over real HTTP, among scripted workers. `tests/watching` has it with real workers and a browser.

mod access;
mod limits;
mod overview;
mod support;
mod surveys;
