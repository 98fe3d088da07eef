//! The real network as one process sees it, with counts and a switch.
//!
//! Names under `.invalid` stand for forged addresses and never reach the system: those that begin with `silent` hang,
//! and the others refuse.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use async_trait::async_trait;
use faro_net::{Address, Env, Listener, Network, Stream};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Sees the connections that a process opens.
#[derive(Clone, Default)]
pub struct Tap(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_cut: bool,
    open: usize,
    tries: BTreeMap<Address, usize>,
    writes: BTreeMap<Address, usize>,
}

impl Tap {
    /// What the process is handed of the world.
    pub fn env(&self) -> Env {
        Env { network: Arc::new(self.clone()), ..Env::system() }
    }

    /// While cut, nothing can be sent on them, and no more open. ZooKeeper's connection is not among them.
    pub fn cut(&self, is_cut: bool) {
        self.0.lock().is_cut = is_cut;
    }

    /// How many are open.
    pub fn open(&self) -> usize {
        self.0.lock().open
    }

    /// How often each address has been tried.
    pub fn tries(&self) -> BTreeMap<Address, usize> {
        self.0.lock().tries.clone()
    }

    /// The addresses that were sent anything since this was last asked.
    pub fn take_written(&self) -> Vec<Address> {
        std::mem::take(&mut self.0.lock().writes).into_keys().collect()
    }
}

#[async_trait]
impl Network for Tap {
    async fn connect(&self, address: &Address) -> io::Result<Box<dyn Stream>> {
        *self.0.lock().tries.entry(address.clone()).or_default() += 1;
        let is_forged = address.host().ends_with(".invalid");
        if is_forged && address.host().starts_with("silent") {
            return std::future::pending().await;
        }
        if is_forged || self.0.lock().is_cut {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        let stream = Env::system().network.connect(address).await?;
        self.0.lock().open += 1;
        Ok(Box::new(Tapped { tap: self.clone(), address: address.clone(), stream }))
    }

    async fn listen(&self, address: &Address) -> io::Result<Box<dyn Listener>> {
        Env::system().network.listen(address).await
    }
}

struct Tapped {
    tap: Tap,
    address: Address,
    stream: Box<dyn Stream>,
}

impl Drop for Tapped {
    fn drop(&mut self) {
        self.tap.0.lock().open -= 1;
    }
}

impl AsyncRead for Tapped {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl AsyncWrite for Tapped {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.tap.0.lock().is_cut {
            return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()));
        }
        *self.tap.0.lock().writes.entry(self.address.clone()).or_default() += 1;
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
