//! Who may see more than the probes.
//!
//! With credentials: whoever shows the console's token, on loopback too. A browser is never asked for it where it would
//! cross a network in clear. Without credentials: whoever reaches the port, except another site's page in a browser on
//! this machine.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use faro_net::{Address, Gate};

use crate::StartError;

/// Whether others can read a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// It is TLS, or comes from this machine.
    Private,
    /// It crosses a network in clear.
    Clear,
}

pub enum Guard {
    Token {
        gate: Gate,
        in_clear: bool,
    },
    /// On loopback, under this name or one of loopback's own.
    Loopback(String),
    Open,
}

impl Guard {
    /// The guard of a console that was told to `listen` there and is `bound` to that address.
    pub fn new(gate: Gate, listen: &Address, bound: IpAddr, insecure: bool) -> Result<Self, StartError> {
        if !gate.is_open() {
            Ok(Self::Token { gate, in_clear: insecure })
        } else if bound.to_canonical().is_loopback() {
            Ok(Self::Loopback(listen.host().to_owned()))
        } else if insecure {
            Ok(Self::Open)
        } else {
            Err(StartError::Exposed(listen.clone()))
        }
    }

    fn refusal(&self, channel: Channel, headers: &HeaderMap) -> Option<Response> {
        match self {
            Self::Token { in_clear: false, .. } if channel == Channel::Clear => {
                let why = "Use https:// on this same port: over http:// the token would cross the network in clear.\n";
                Some((StatusCode::FORBIDDEN, why).into_response())
            }
            Self::Token { gate, .. } if !token(headers).is_some_and(|token| gate.admits_console_token(&token)) => {
                let why =
                    "Give the contents of console.token as the password, with any user name, or as a bearer token.\n";
                let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="Faro", charset="UTF-8""#)];
                Some((StatusCode::UNAUTHORIZED, challenge, why).into_response())
            }
            // A site can point its own name at loopback, but cannot make a browser send another name.
            Self::Loopback(name) if !host(headers).is_some_and(|host| host == *name || is_loopback(&host)) => {
                let why = "Without credentials, this console answers only as localhost or a loopback address.\n";
                Some((StatusCode::FORBIDDEN, why).into_response())
            }
            _ => None,
        }
    }
}

pub async fn check(
    State(guard): State<Arc<Guard>>,
    Extension(channel): Extension<Channel>,
    request: Request,
    next: Next,
) -> Response {
    match guard.refusal(channel, request.headers()) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}

fn token(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.to_owned()),
        "basic" => Some(String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?.split_once(':')?.1.to_owned()),
        _ => None,
    }
}

fn host(headers: &HeaderMap) -> Option<String> {
    let authority: Authority = headers.get(HOST)?.to_str().ok()?.parse().ok()?;
    Some(Address::new(authority.host(), 0).host().to_owned())
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}
