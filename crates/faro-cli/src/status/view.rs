//! An overview as text. Trouble comes first, and each table starts with what is fullest or largest.

use std::cmp::Reverse;
use std::collections::HashMap;

use faro_console::overview::{Application, Overview, Rates, State, Status, Worker};
use faro_net::printable;

use crate::cluster::{describe, group, known_id};
use crate::output::{count, short, size, some_of, table, time};

pub struct View<'a> {
    pub overview: &'a Overview,
    /// The most rows of each table.
    pub rows: usize,
    /// The overview is of one application.
    pub of_app: bool,
}

impl View<'_> {
    pub fn render(&self) -> String {
        let mut parts = vec![self.headline(), self.trouble(), self.workers(), self.applications(), self.shuffles()];
        if !self.of_app {
            parts.extend([self.tenants(), self.disks()]);
        }
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    fn answering(&self) -> impl Iterator<Item = (&Worker, &Status)> {
        self.overview.workers.iter().filter_map(|worker| Some((worker, worker.status.as_ref()?)))
    }

    /// The first rows of a table of `noun`s.
    fn top<const N: usize>(
        &self,
        noun: &str,
        headings: [&str; N],
        rows: impl ExactSizeIterator<Item = [String; N]>,
    ) -> String {
        match (rows.len(), table(headings, rows.take(self.rows))) {
            (0, _) => String::new(),
            (all, shown) if all <= self.rows => shown,
            (all, shown) => {
                format!("{shown}\n… and {}; --all lists them", count(all - self.rows, &format!("more {noun}")))
            }
        }
    }

    fn headline(&self) -> String {
        let Overview { totals, workers, .. } = self.overview;
        let states = group(workers.iter().map(|worker| (worker.state.to_string(), ())));
        let mut states: Vec<_> = states.into_iter().map(|(state, workers)| (workers.len(), state)).collect();
        states.sort_by_key(|&(workers, _)| Reverse(workers));
        let states: Vec<_> = states.iter().map(|(workers, state)| format!("{workers} {state}")).collect();
        format!(
            "{}: {}. Memory: {} of {}. Disk: {} used, {} free.",
            count(totals.workers, "worker"),
            states.join(", "),
            size(totals.memory_used),
            size(totals.memory_limit),
            size(totals.disk_used),
            size(totals.disk_free),
        )
    }

    fn trouble(&self) -> String {
        let mut found = Vec::new();
        for Worker { address, error, status, .. } in &self.overview.workers {
            found.extend(error.iter().map(|error| (format!("No status ({error})"), address.clone())));
            let Some(status) = status else { continue };
            for disk in status.disks.iter().filter(|disk| !disk.is_writable()) {
                found.push((format!("Disk {}", disk.state), format!("{address} {}", disk.name)));
            }
            for (what, number) in
                [("Damaged segments", status.damaged_segments), ("Pushes waiting for memory", status.waiting_pushes)]
            {
                found.extend((number > 0).then(|| (what.to_owned(), format!("{address} has {number}"))));
            }
        }
        let lines =
            group(found).into_iter().map(|(what, who)| printable(&format!("! {what}: {}", some_of(&who, self.rows))));
        lines.collect::<Vec<_>>().join("\n")
    }

    fn workers(&self) -> String {
        let apps: HashMap<_, _> = self.overview.applications.iter().map(|app| (&app.id, app)).collect();
        let largest = |status: &Status| status.applications.first().map_or(0, |holding| holding.held_bytes);
        let mut workers: Vec<_> = self.answering().filter(|(_, status)| !self.of_app || largest(status) > 0).collect();
        workers.sort_by_key(|(worker, status)| match self.of_app {
            true => Reverse((false, 0, largest(status))),
            false => {
                Reverse((worker.state != State::Ready, percent(status.disk_used, status.disk_free), largest(status)))
            }
        });
        let versions_differ = group(self.answering().map(|(_, status)| (&status.version, ()))).len() > 1;
        let rows = workers.into_iter().map(|(worker, status)| {
            let holding = status.applications.first();
            let app = holding.and_then(|holding| apps.get(&holding.id)).filter(|_| !self.of_app);
            [
                worker.address.clone(),
                status.drain_left_ms.map_or(worker.state.to_string(), |left| format!("draining, {} left", time(left))),
                if versions_differ { short(&status.version) } else { String::new() },
                format!("{}%", percent(status.memory_used, status.memory_limit.saturating_sub(status.memory_used))),
                format!("{}%", percent(status.disk_used, status.disk_free)),
                size(status.disk_free),
                rate(status.rates, |rates| rates.push),
                holding.map(|holding| size(holding.held_bytes)).unwrap_or_default(),
                app.map(|app| describe(app)).unwrap_or_default(),
            ]
        });
        let held = if self.of_app { "HELD HERE>" } else { "LARGEST>" };
        self.top(
            "worker",
            ["WORKER", "STATE", "VERSION", "MEMORY>", "DISK>", "FREE>", "WRITING>", held, "APPLICATION"],
            rows,
        )
    }

    fn applications(&self) -> String {
        let apps = &self.overview.applications;
        if apps.is_empty() {
            return "No application holds data.".into();
        }
        // Engines reuse their ids, and then only Faro's can say which is meant.
        let needs_own_id = self.of_app || group(apps.iter().map(|app| (known_id(app), ()))).len() < apps.len();
        let rows = apps.iter().map(|app| {
            let most = app.workers.first().filter(|_| self.overview.workers.len() > 1);
            [
                short(known_id(app)),
                short(&app.name),
                short(&app.user),
                short(&app.tenant),
                size(app.held_bytes),
                rate(app.rates, |rates| rates.push),
                rate(app.rates, |rates| rates.fetch),
                app.worker_count.to_string(),
                most.map(|most| format!("{} ({})", most.address, size(most.held_bytes))).unwrap_or_default(),
                if needs_own_id { app.id.clone() } else { String::new() },
            ]
        });
        let headings = [
            "APPLICATION",
            "NAME",
            "USER",
            "TENANT",
            "HELD>",
            "WRITING>",
            "READING>",
            "WORKERS>",
            "MOST ON",
            "FARO'S ID",
        ];
        self.top("application", headings, rows)
    }

    fn shuffles(&self) -> String {
        let apps = self.overview.applications.iter();
        let mut shuffles: Vec<(&Application, _)> =
            apps.flat_map(|app| app.shuffles.iter().map(move |it| (app, it))).collect();
        shuffles.sort_by_key(|(_, shuffle)| Reverse(shuffle.held_bytes));
        let rows = shuffles.into_iter().map(|(app, shuffle)| {
            [
                shuffle.label.map_or_else(|| format!("stored as {}", shuffle.stored_as), |label| label.to_string()),
                short(known_id(app)),
                size(shuffle.held_bytes),
                size(shuffle.fetched_bytes),
                shuffle.worker_count.to_string(),
            ]
        });
        self.top("shuffle", ["SHUFFLE", "APPLICATION", "HELD>", "READ>", "WORKERS>"], rows)
    }

    fn tenants(&self) -> String {
        let named: Vec<_> = self.overview.tenants.iter().filter(|tenant| !tenant.name.is_empty()).collect();
        let rows = named.into_iter().map(|tenant| {
            let expires = tenant.expires.and_then(|at| jiff::Timestamp::from_second(at).ok());
            [
                short(&tenant.name),
                size(tenant.held_bytes),
                size(tenant.most_on_a_worker),
                tenant.quota.map(size).unwrap_or_default(),
                expires.map(|at| at.to_string()).unwrap_or_default(),
            ]
        });
        self.top("tenant", ["TENANT", "HELD>", "MOST ON A WORKER>", "QUOTA>", "EXPIRES"], rows)
    }

    fn disks(&self) -> String {
        let disks = self.answering().flat_map(|(worker, status)| status.disks.iter().map(move |disk| (worker, disk)));
        let mut disks: Vec<_> = disks.collect();
        disks.sort_by_key(|(_, disk)| Reverse((!disk.is_writable(), percent(disk.used, disk.free), disk.used)));
        let rows = disks.into_iter().map(|(worker, disk)| {
            [disk.name.clone(), worker.address.clone(), disk.state.clone(), size(disk.used), size(disk.free)]
        });
        self.top("disk", ["DISK", "WORKER", "STATE", "USED>", "FREE>"], rows)
    }
}

/// How full something is. With no room left it is full, however little it holds.
fn percent(used: u64, free: u64) -> u64 {
    if free == 0 { 100 } else { (100.0 * used as f64 / (used as f64 + free as f64)) as u64 }
}

/// A rate, or nothing if it is zero.
fn rate(rates: Option<Rates>, which: fn(Rates) -> u64) -> String {
    rates.map(which).filter(|&rate| rate > 0).map(|rate| format!("{}/s", size(rate))).unwrap_or_default()
}
