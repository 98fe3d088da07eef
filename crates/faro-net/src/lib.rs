//! How Faro's processes talk: messages, framed connections, deadlines and TLS.
//!
//! Every exchange is one request and one reply on a connection that carries nothing else meanwhile. A server that
//! needs time says [`message::Reply::Busy`] every second, so silence always means failure and liveness never queues
//! behind other work. The network and randomness are handed in through [`Env`], and the clock is Tokio's, so a whole
//! cluster can run under simulation.

mod access;
mod address;
mod current;
mod deadline;
mod env;
mod error;
pub mod frame;
mod gate;
mod identity;
mod idle;
pub mod ledger;
pub mod message;
mod peer;
pub mod server;
mod session;
mod sizes;
pub mod status;
mod survey;
mod text;
mod tls;

pub use access::{Caller, Role, Tenant};
pub use address::{Address, AddressError};
pub use env::{Entropy, Env, Listener, Network, Stream};
pub use error::NetError;
pub use faro_credentials::{Error as CredentialsError, Pass};
pub use gate::Gate;
pub use identity::Identity;
pub use peer::{Health, Peer};
pub use session::Session;
pub use sizes::Sizes;
pub use survey::survey;
pub use text::printable;
