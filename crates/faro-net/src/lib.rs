//! How Faro's processes talk: messages, framed connections and deadlines.
//!
//! Every exchange is one request and one reply on a connection that carries nothing else meanwhile. A server that
//! needs time says [`message::Reply::Busy`] every second, so silence always means failure and liveness never queues
//! behind other work. The network and randomness are handed in through [`Env`], and the clock is Tokio's, so a whole
//! cluster can run under simulation.

mod access;
mod address;
mod deadline;
mod env;
mod error;
pub mod frame;
pub mod message;
mod peer;
pub mod server;
pub mod status;
mod survey;
mod text;

pub use access::{Caller, Gate, Identity, Role, Tenant};
pub use address::{Address, AddressError};
pub use env::{Entropy, Env, Listener, Network, Stream};
pub use error::NetError;
pub use peer::{Health, Peer, Session};
pub use survey::survey;
pub use text::printable;
