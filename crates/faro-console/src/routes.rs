//! What is served at each path. Every route is a `GET`, and all but the probes are behind the guard.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, StatusCode};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use faro_net::Gate;
use faro_worker::Monitor;
use prometheus_client::encoding::prometheus_text;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use crate::guard::{self, Guard};
use crate::metrics;
use crate::watch::{View, Watch};

/// A page may load this server's files and nothing else, and its scripts cannot turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 5] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "no-referrer"),
    (CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// How long the workers' threads may take to run a task before the process counts as stuck.
const STUCK: Duration = Duration::from_secs(4);

/// The least time between two scrapes, each of which takes the store's lock.
const SCRAPE_GAP: Duration = Duration::from_millis(20);

macro_rules! assets {
    ($($name:literal: $kind:literal,)*) => {
        [$((concat!("/", $name), $kind, include_str!(concat!("../assets/", $name))),)*]
    };
}

const ASSETS: &[(&str, &str, &str)] = &assets! {
    "console.css": "text/css; charset=utf-8",
    "icon.svg": "image/svg+xml",
    "application.js": "text/javascript",
    "cluster.js": "text/javascript",
    "dom.js": "text/javascript",
    "format.js": "text/javascript",
    "main.js": "text/javascript",
    "parts.js": "text/javascript",
    "plot.js": "text/javascript",
    "skew.js": "text/javascript",
    "table.js": "text/javascript",
    "worker.js": "text/javascript",
};

struct Site {
    gate: Gate,
    monitors: Vec<Monitor>,
    workers: Handle,
    watch: Arc<Watch>,
    next_scrape: Mutex<Instant>,
}

pub fn router(guard: Guard, gate: Gate, monitors: Vec<Monitor>, workers: Handle, watch: Arc<Watch>) -> Router {
    let file = |kind: &'static str, text: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], text) });
    let assets = ASSETS.iter().fold(Router::new(), |router, (path, kind, text)| router.route(path, file(kind, text)));
    assets
        .route("/", file("text/html; charset=utf-8", include_str!("../assets/index.html")))
        .route("/view", get(view))
        .route("/metrics", get(scrape))
        .fallback(async || (StatusCode::NOT_FOUND, "Try /, /metrics, /healthz or /readyz.\n"))
        .layer(from_fn_with_state(Arc::new(guard), guard::check))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .layer(map_response(async |response: Response| (HEADERS, response)))
        .with_state(Arc::new(Site { gate, monitors, workers, watch, next_scrape: Mutex::new(Instant::now()) }))
}

/// Sick disks and drains do not count: a restart would cure neither, and would lose what is only in memory.
async fn health(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    match timeout(STUCK, site.workers.spawn(async {})).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the worker's threads do not run\n"),
    }
}

async fn readiness(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    if site.monitors.iter().any(Monitor::is_ready) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "takes no new data: draining, stopping, or no disk is writable\n")
    }
}

async fn scrape(State(site): State<Arc<Site>>) -> impl IntoResponse {
    let mut next = site.next_scrape.lock().await;
    sleep_until(*next).await;
    *next = Instant::now() + SCRAPE_GAP;
    ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], metrics::render(&site.monitors, &site.gate))
}

async fn view(State(site): State<Arc<Site>>, Query(view): Query<View>) -> Response {
    match site.watch.look(view).await {
        Ok(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
        Err(busy) => (StatusCode::SERVICE_UNAVAILABLE, busy.to_string()).into_response(),
    }
}
