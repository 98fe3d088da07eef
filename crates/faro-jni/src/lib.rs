//! The bridge between JVM engines and Faro: the native methods of `faro.core.Native`.
//!
//! The library is a guest in the JVM. Its threads never attach or call Java, it installs no signal handler, and no
//! panic leaves it. Java holds numbers instead of pointers, so a late or repeated call finds nothing rather than freed
//! memory. A call waits only for a short slice of time, after which Java checks for cancellation and calls again.

mod allocator;
mod client;
mod feed;
mod guard;
mod ledger;
mod logs;
mod orders;
mod reader;
mod runtime;
mod sealing;
mod sorter;
mod table;
mod writer;
