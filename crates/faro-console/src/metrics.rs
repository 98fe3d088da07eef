//! Workers' statistics in Prometheus's text format.
//!
//! Nothing is kept between scrapes. Labels are bounded: by the process's workers, their disks, fixed lists of words, and
//! each worker's largest tenants. Applications come and go without end, so none is ever a label.

use std::fmt;

use faro_net::status::{StatusQuery, WorkerStatus};
use faro_net::{Gate, printable};
use faro_worker::{Cause, DiskState, Latency, Monitor, Stats};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::registry::Registry;

/// The most tenants of one worker that have series.
const TENANTS: usize = 50;

/// One worker at one moment.
#[derive(Debug)]
struct Reading {
    stats: Stats,
    status: WorkerStatus,
    ready: bool,
    expiries: Vec<(&'static str, i64)>,
}

/// The labels and the value of each series of one metric.
type Series<'a> = Vec<(Vec<(&'static str, &'a str)>, u64)>;

/// A metric's type, its name without `faro_` and a counter's `_total`, its help, and how to read it.
type Metric<How> = (MetricType, &'static str, &'static str, How);
type Read<T> = fn(&Reading) -> T;
type ReadSeries = fn(&Reading) -> Series;

#[rustfmt::skip]
const PLAIN: &[Metric<Read<u64>>] = &[
    (Gauge, "ready", "Whether the worker takes new data.", |r| r.ready.into()),
    (Gauge, "draining", "Whether it is draining.", |r| r.stats.drain_left.is_some().into()),
    (Gauge, "uptime_seconds", "How long it has run.", |r| r.status.uptime_ms / 1000),
    (Gauge, "applications", "Applications that hold a lease.", |r| r.stats.applications),
    (Gauge, "connections", "Open connections to its data port.", |r| r.stats.connections),
    (Counter, "accepted_connections", "Connections accepted on it.", |r| r.stats.accepted_connections),
    (Gauge, "held_bytes", "Shuffle data in memory and on disk.", |r| r.stats.held_bytes),
    (Counter, "pushed_bytes", "Data acknowledged.", |r| r.stats.pushed_bytes),
    (Counter, "flushed_bytes", "Data written to disk.", |r| r.stats.flushed_bytes),
    (Counter, "disk_reads", "Reads of disk made for fetches.", |r| r.stats.disk_reads),
    (Gauge, "memory_limit_bytes", "The memory setting.", |r| r.stats.memory_limit),
    (Gauge, "memory_used_bytes", "Memory in use for batches, indexes and buffers.", |r| r.stats.memory_used),
    (Gauge, "unflushed_bytes", "Acknowledged data that is only in memory.", |r| r.stats.unflushed_bytes),
    (Gauge, "index_bytes", "Memory that indexes the data on disk.", |r| r.stats.index_bytes),
    (Gauge, "index_limit_bytes", "The size of that index from which pushes are refused.", |r| r.stats.index_limit),
    (Gauge, "waiting_pushes", "Pushes that are waiting for memory.", |r| r.stats.waiting_pushes),
    (Counter, "delayed_pushes", "Pushes that had to wait for memory.", |r| r.stats.delayed_pushes),
    (Counter, "corrupt_batches", "Batches that arrived with a corrupt block.", |r| r.stats.refusals[Cause::Damaged]),
    (Counter, "corrupt_segments", "Segments on disk in which a corrupt block was found.", |r| r.stats.damaged_segments),
];

const LABELLED: &[Metric<ReadSeries>] = &[
    (Gauge, "worker_info", "The worker's release and place.", |Reading { status, .. }| {
        vec![(vec![("version", &status.version), ("node", &status.node), ("zone", &status.zone)], 1)]
    }),
    (Counter, "fetched_bytes", "Data served, by where it was.", |Reading { stats, .. }| {
        each("source", [("memory", stats.fetched_from_memory), ("disk", stats.fetched_from_disk)])
    }),
    (Counter, "refusals", "Requests and greetings refused.", |r| {
        each("cause", Cause::ALL.map(|cause| (cause.name(), r.stats.refusals[cause])))
    }),
    (Gauge, "disk_used_bytes", "The size of the worker's files in a directory.", |r| {
        each("disk", r.stats.disks.iter().map(|disk| (&*disk.name, disk.used)))
    }),
    (Gauge, "disk_free_bytes", "How much more it may store there.", |r| {
        each("disk", r.stats.disks.iter().map(|disk| (&*disk.name, disk.free)))
    }),
    (Gauge, "disk_state", "1 for the state that a directory is in.", |r| {
        let pairs = r.stats.disks.iter().flat_map(|disk| DiskState::ALL.map(|state| (disk, state)));
        pairs
            .map(|(disk, state)| (vec![("disk", &*disk.name), ("state", state.name())], (disk.state == state).into()))
            .collect()
    }),
    (Gauge, "credential_expiry_timestamp_seconds", "When one of the worker's own credentials expires.", |r| {
        each("credential", r.expiries.iter().map(|&(credential, expires)| (credential, expires.max(0) as u64)))
    }),
    (Gauge, "tenant_held_bytes", "What a tenant's applications hold.", |r| {
        each("tenant", r.status.tenants.iter().map(|tenant| (&*tenant.name, tenant.held_bytes)))
    }),
    (Gauge, "tenant_quota_bytes", "The most that they may hold.", |r| {
        each("tenant", r.status.tenants.iter().filter_map(|tenant| Some((&*tenant.name, tenant.quota?))))
    }),
    (Gauge, "tenant_expiry_timestamp_seconds", "When the first credential that a tenant has shown expires.", |r| {
        each(
            "tenant",
            r.status.tenants.iter().filter_map(|tenant| Some((&*tenant.name, tenant.expires?.max(0) as u64))),
        )
    }),
];

const LATENCIES: &[Metric<Read<Latency>>] = &[
    (Histogram, "push_duration_seconds", "From a push's header to its acknowledgement.", |r| r.stats.push_latency),
    (Histogram, "fetch_duration_seconds", "From a fetch until its chunk is ready to send.", |r| r.stats.fetch_latency),
    (Histogram, "flush_duration_seconds", "The time to write one segment.", |r| r.stats.flush_latency),
];

fn each<'a>(label: &'static str, values: impl IntoIterator<Item = (&'a str, u64)>) -> Series<'a> {
    values.into_iter().map(|(name, value)| (vec![(label, name)], value)).collect()
}

pub fn render(monitors: &[Monitor], gate: &Gate) -> String {
    let read = |monitor: &Monitor| {
        let mut status = monitor.status(&StatusQuery::default());
        status.tenants.truncate(TENANTS);
        Reading { stats: monitor.stats(), status, ready: monitor.is_ready(), expiries: gate.expiries() }
    };
    let mut registry = Registry::with_prefix("faro");
    registry.register_collector(Box::new(Scrape(monitors.iter().map(read).collect())));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
    text
}

#[derive(Debug)]
struct Scrape(Vec<Reading>);

impl Scrape {
    fn write<'a>(
        &'a self,
        encoder: &mut DescriptorEncoder,
        metric: Metric<impl Fn(&'a Reading) -> Series<'a>>,
    ) -> fmt::Result {
        let (kind, name, help, read) = metric;
        let mut family = encoder.encode_descriptor(name, help, None, kind)?;
        for reading in &self.0 {
            for (labels, value) in read(reading) {
                let labels = [("worker", &*reading.status.id)].into_iter().chain(labels);
                let labels: Vec<_> = labels.map(|(label, text)| (label, printable(text))).collect();
                let mut series = family.encode_family(&labels)?;
                match kind {
                    Counter => series.encode_counter::<NoLabelSet, _, u64>(&value, None)?,
                    _ => series.encode_gauge(&(value as f64))?,
                }
            }
        }
        Ok(())
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for &(kind, name, help, read) in PLAIN {
            self.write(&mut encoder, (kind, name, help, |reading: &Reading| vec![(Vec::new(), read(reading))]))?;
        }
        for &metric in LABELLED {
            self.write(&mut encoder, metric)?;
        }
        for &(kind, name, help, read) in LATENCIES {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for reading in &self.0 {
                let (latency, labels) = (read(reading), [("worker", &*reading.status.id)]);
                let (sum, buckets) = (latency.sum().as_secs_f64(), latency.buckets().collect::<Vec<_>>());
                family.encode_family(&labels)?.encode_histogram::<NoLabelSet>(sum, latency.count(), &buckets, None)?;
            }
        }
        Ok(())
    }
}
