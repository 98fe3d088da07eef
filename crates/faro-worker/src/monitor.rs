//! A view of a running worker, for metrics, probes and status. Looking changes nothing.

use std::sync::Arc;
use std::time::Duration;

use faro_format::WorkerId;
use faro_net::message::Welcome;
use faro_net::status::{DiskStatus, StatusQuery, WorkerStatus};
use tokio::time::Instant;

use crate::guest::clip;
use crate::pool::Pool;
use crate::store::Store;
use crate::{DiskStats, Stats};

/// The most disks that a status lists.
const MAX_DISKS: usize = 200;

/// Watches one worker. It keeps the worker's memory alive, but not its port or its disks.
#[derive(Clone)]
pub struct Monitor(Arc<Subject>);

struct Subject {
    welcome: Welcome,
    started: Instant,
    store: Arc<Store>,
    fetch_pools: Vec<Arc<Pool>>,
}

impl Monitor {
    pub(crate) fn new(welcome: Welcome, store: Arc<Store>, fetch_pools: Vec<Arc<Pool>>) -> Self {
        Self(Arc::new(Subject { welcome, started: Instant::now(), store, fetch_pools }))
    }

    /// The worker's counts, and its state now.
    pub fn stats(&self) -> Stats {
        let mut stats = self.0.store.stats();
        stats.memory_used += self.0.fetch_pools.iter().map(|pool| pool.used() as u64).sum::<u64>();
        stats
    }

    /// What the worker would answer an operator. A query that names a shuffle reads all of that shuffle's index.
    pub fn status(&self, query: &StatusQuery) -> WorkerStatus {
        self.status_within(query, None)
    }

    /// Whether the worker takes data: it has a writable disk, and is neither draining nor stopping.
    pub fn is_ready(&self) -> bool {
        self.0.store.is_ready()
    }

    /// The status, with only the tenant `scope` if there is one.
    pub(crate) fn status_within(&self, query: &StatusQuery, scope: Option<&str>) -> WorkerStatus {
        let Subject { welcome, started, store, .. } = &*self.0;
        let (stats, holdings) = (self.stats(), store.holdings(query, scope));
        let disk = |it: &DiskStats| DiskStatus {
            name: clip(&it.name),
            state: it.state.name().into(),
            used: it.used,
            free: it.free,
        };
        WorkerStatus {
            id: WorkerId(welcome.worker).to_string(),
            version: welcome.version.clone(),
            node: clip(&welcome.node),
            zone: clip(&welcome.zone),
            uptime_ms: started.elapsed().as_millis() as u64,
            drain_left_ms: stats.drain_left.map(|left| left.as_millis() as u64),
            memory_limit: stats.memory_limit,
            memory_used: stats.memory_used,
            unflushed_bytes: stats.unflushed_bytes,
            pushed_bytes: stats.pushed_bytes,
            fetched_bytes: stats.fetched_from_memory + stats.fetched_from_disk,
            waiting_pushes: stats.waiting_pushes,
            damaged_segments: stats.damaged_segments,
            disks: stats.disks.iter().take(MAX_DISKS).map(disk).collect(),
            app_count: holdings.app_count,
            apps: holdings.apps,
            tenants: holdings.tenants,
        }
    }
}

/// How hard a worker has lately been pressed, from 0 to 1,000, given its statistics `before` and `after` a `tick`.
///
/// It follows, over about ten ticks, the greatest of the disks' time spent writing, the pushes that had to wait, and
/// the memory in use.
pub(crate) fn busy(before: &Stats, after: &Stats, tick: Duration) -> u32 {
    let writing = (after.flush_latency.sum() - before.flush_latency.sum()).div_duration_f64(tick);
    let delayed = after.delayed_pushes - before.delayed_pushes + after.waiting_pushes;
    let parts = [
        writing / after.disks.len() as f64,
        delayed as f64 / (after.pushes - before.pushes).max(1) as f64,
        after.memory_used as f64 / after.memory_limit as f64,
    ];
    let now = (parts.into_iter().fold(0.0, f64::max).min(1.0) * 1000.0) as u32;
    (3 * after.busy + now) / 4
}
