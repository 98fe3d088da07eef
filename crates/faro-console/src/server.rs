//! Accepts HTTP and HTTPS on one port, within fixed bounds.
//!
//! Past the bound on connections the oldest is closed and not the newest refused: otherwise whoever held them all could
//! fail the liveness probe, and have the worker killed.

use std::collections::VecDeque;
use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use faro_net::{Gate, Listener, Stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::{JoinHandle, yield_now};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::guard::Channel;

const CONNECTIONS: usize = 128;

/// How long a client has for each of: its first byte, the TLS handshake, and the head of each request.
const PATIENCE: Duration = Duration::from_secs(10);

/// The most that is buffered of a request. Other services on the same host may have set large cookies.
const MAX_HEAD: usize = 32 << 10;

/// The first byte of a TLS handshake, with which no HTTP request starts.
const TLS_HANDSHAKE: u8 = 0x16;

/// Serves `router` for as long as it is polled.
pub async fn serve(listener: Box<dyn Listener>, gate: Gate, router: Router) {
    let mut open = VecDeque::<JoinHandle<()>>::new();
    loop {
        let (stream, from) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept an HTTP connection: {error}");
                sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        open.retain(|connection| !connection.is_finished());
        if let Some(oldest) = (open.len() == CONNECTIONS).then(|| open.pop_front()).flatten() {
            oldest.abort();
        }
        let answered = answer(stream, from, gate.clone(), router.clone());
        open.push_back(tokio::spawn(async move {
            if let Err(error) = answered.await {
                tracing::debug!("closed the HTTP connection from {from}: {error}");
            }
        }));
        // A burst must not push out connections that have not had a turn.
        yield_now().await;
    }
}

async fn answer(stream: Box<dyn Stream>, from: SocketAddr, gate: Gate, router: Router) -> Result<(), Box<dyn Error>> {
    let mut stream = BufReader::new(stream);
    let wants_tls = timeout(PATIENCE, stream.fill_buf()).await??.first() == Some(&TLS_HANDSHAKE);
    let (stream, channel): (Box<dyn Stream>, _) = match gate.tls().filter(|_| wants_tls) {
        Some(tls) => (Box::new(timeout(PATIENCE, TlsAcceptor::from(tls).accept(stream)).await??), Channel::Private),
        None if from.ip().to_canonical().is_loopback() => (Box::new(stream), Channel::Private),
        None => (Box::new(stream), Channel::Clear),
    };
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(channel);
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD);
    Ok(http.serve_connection(TokioIo::new(stream), service).await?)
}
