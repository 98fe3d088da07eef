//! Workers with credentials, on real sockets on loopback: who gets in, what they may do, and how keys change.

mod changes;
mod encryption;
mod isolation;
mod refusals;
mod support;
