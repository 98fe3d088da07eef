//! The simulated network: turmoil's TCP, with a record of what crossed it and the faults that turmoil lacks.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use faro_net::message::Request;
use faro_net::{Entropy, Env};
use parking_lot::{Mutex, MutexGuard};
use turmoil::net::TcpStream;

use crate::socket::Sockets;

/// A process on the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    /// The one with the master.
    Driver,
    /// One that runs tasks.
    Executor(usize),
    /// Whatever runs on this host of the cluster. Worker `n` starts on host `n`.
    Host(usize),
}

/// The kinds of [`Request`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Kind {
    Hello,
    Push,
    Fetch,
    Renew,
    Locate,
    Ledger,
    Operate,
}

/// A request that a client began to send.
#[derive(Clone)]
pub struct Sent {
    /// The client.
    pub from: Node,
    /// The server.
    pub to: Node,
    /// The request.
    pub request: Request,
}

impl Sent {
    fn kind(&self) -> Kind {
        match self.request {
            Request::Hello(_) => Kind::Hello,
            Request::Push(_) => Kind::Push,
            Request::Fetch(_) => Kind::Fetch,
            Request::Renew(_) => Kind::Renew,
            Request::Locate(_) => Kind::Locate,
            Request::Declare(_) | Request::Consult(_) | Request::Loss(_) => Kind::Ledger,
            Request::Status(_) | Request::Drain(_) | Request::Evict(_) => Kind::Operate,
        }
    }
}

/// What a [`Trap`] does to an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// The server answers, and the connection is reset in place of the reply.
    LoseReply,
    /// Inverts the byte at this offset of the request, modulo its length.
    FlipRequest(usize),
    /// Inverts the byte at this offset of the reply, modulo its length.
    FlipReply(usize),
    /// The task that sends the request panics.
    Panic,
}

/// Harms the next request of one kind.
#[derive(Clone, Copy, Debug)]
pub struct Trap {
    /// The kind.
    pub on: Kind,
    /// The server. With none, any worker.
    pub to: Option<Node>,
    /// The harm.
    pub harm: Harm,
}

/// The network of one simulation.
#[derive(Clone)]
pub struct Wire(Arc<Mutex<State>>);

pub(crate) struct State {
    rng: fastrand::Rng,
    /// Each stalled direction, and whether it has held anything up.
    stalls: BTreeMap<u64, (Node, Node, bool)>,
    stalled: Vec<Waker>,
    traps: Vec<Trap>,
    pub sprung: Vec<Harm>,
    sent: Vec<Sent>,
    trace: DefaultHasher,
    serial: u64,
    /// A runtime drops its tasks in an order that other threads affect, so a killed host's streams wait here to be
    /// closed in the order of their opening.
    pub orphans: BTreeMap<(Node, u64), TcpStream>,
    pub dying: bool,
    /// What the service's name resolves to.
    pub service: Option<Vec<IpAddr>>,
}

impl Wire {
    pub(crate) fn new(seed: u64) -> Self {
        let (stalls, stalled, traps, sprung, sent, trace, serial, orphans, dying, service) = Default::default();
        let rng = fastrand::Rng::with_seed(seed);
        Self(Arc::new(Mutex::new(State {
            rng,
            stalls,
            stalled,
            traps,
            sprung,
            sent,
            trace,
            serial,
            orphans,
            dying,
            service,
        })))
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// What `node` is handed of the world.
    pub fn env(&self, node: Node) -> Env {
        Env {
            network: Arc::new(Sockets { wire: self.clone(), node }),
            entropy: Arc::new(self.clone()),
            offload: |work| work(),
        }
    }

    /// Lets nothing pass from `from` to `to` until the result is dropped. Connections survive, as under TCP.
    pub fn stall(&self, from: Node, to: Node) -> Stall {
        let mut state = self.state();
        let id = state.next_serial();
        state.stalls.insert(id, (from, to, false));
        Stall { wire: self.clone(), id }
    }

    /// Sets a trap, which springs once.
    pub fn arm(&self, trap: Trap) {
        self.state().traps.push(trap);
    }

    /// Removes the traps that have not sprung.
    pub fn disarm(&self) {
        self.state().traps.clear();
    }

    /// The harm that traps have done so far.
    pub fn sprung(&self) -> Vec<Harm> {
        self.state().sprung.clone()
    }

    /// The requests of one kind so far.
    pub fn sent(&self, kind: Kind) -> Vec<Sent> {
        self.state().sent.iter().filter(|sent| sent.kind() == kind).cloned().collect()
    }

    /// How many requests `node` has been sent.
    pub fn requests_to(&self, node: Node) -> usize {
        self.state().sent.iter().filter(|sent| sent.to == node).count()
    }

    /// A hash of who wrote what, and when.
    pub fn trace(&self) -> u64 {
        self.state().trace.finish()
    }
}

impl Entropy for Wire {
    fn draw(&self) -> u128 {
        self.state().rng.u128(..)
    }
}

impl State {
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Whether bytes may pass from `from` to `to`. `in_use` says that some are waiting to.
    pub fn poll_open(&mut self, from: Node, to: Node, in_use: bool, context: &Context<'_>) -> Poll<()> {
        let Some((.., hit)) = self.stalls.values_mut().find(|stall| (stall.0, stall.1) == (from, to)) else {
            return Poll::Ready(());
        };
        *hit |= in_use;
        self.stalled.push(context.waker().clone());
        Poll::Pending
    }

    /// Records a request, and returns the harm that awaits it.
    pub fn send(&mut self, sent: Sent) -> Option<Harm> {
        let aimed = |trap: &Trap| trap.to.map_or(sent.to != Node::Driver, |to| to == sent.to);
        let trap = self.traps.iter().position(|trap| trap.on == sent.kind() && aimed(trap));
        self.sent.push(sent);
        trap.map(|index| self.traps.remove(index).harm)
    }

    pub fn wrote(&mut self, socket: u64, bytes: &[u8]) {
        (turmoil::sim_elapsed(), socket, bytes.len(), &bytes[..bytes.len().min(128)]).hash(&mut self.trace);
    }
}

/// One stalled direction. Dropping it heals that.
pub struct Stall {
    wire: Wire,
    id: u64,
}

impl Stall {
    /// Whether it has held up a connection, a request or a reply.
    pub fn was_hit(&self) -> bool {
        self.wire.state().stalls[&self.id].2
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        let mut state = self.wire.state();
        state.stalls.remove(&self.id);
        let stalled = std::mem::take(&mut state.stalled);
        drop(state);
        stalled.into_iter().for_each(Waker::wake);
    }
}
