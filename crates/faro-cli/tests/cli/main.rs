//! The real binary, as an operator uses it.

mod changes;
mod check;
mod credentials;
mod inspect;
mod rig;
mod running;
mod settings;
mod status;
mod support;
mod zookeeper;
