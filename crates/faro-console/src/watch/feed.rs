//! One view's answers, history and last page.
//!
//! A survey does not wait for a worker that is known to be down, and only briefly for one that is late. Its question
//! stays out, and the answer goes into the next survey.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::Bytes;
use faro_net::Address;
use faro_net::status::{StatusQuery, WorkerStatus};
use serde::Serialize;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::View;
use super::links::{Answer, Links};
use super::members::Source;
use crate::overview::{Overview, Rates, Report};

/// How long a survey waits after its last question.
const PATIENCE: Duration = Duration::from_millis(400);

/// How far back the plots go.
const HISTORY: Duration = Duration::from_secs(300);

/// The most applications on a page.
const APPLICATIONS: usize = 500;

/// On the cluster's page, how many applications are named for each worker, and workers for each application.
const NAMED: usize = 4;

#[derive(Default)]
pub struct Feed {
    /// The workers of this survey, in order.
    shown: Vec<Address>,
    heard: HashMap<Address, Heard>,
    asking: JoinSet<(Address, Answer)>,
    asked: HashSet<Address>,
    history: VecDeque<Sample>,
    /// The last page, and until when it is served.
    page: Option<(Bytes, Instant)>,
}

struct Heard {
    answer: Answer,
    earlier: Option<WorkerStatus>,
}

/// One point of the plots.
#[derive(Serialize)]
struct Sample {
    /// Milliseconds since 1970.
    at: u64,
    rates: Option<Rates>,
    memory: u64,
    disk: u64,
    held: u64,
}

#[derive(Serialize)]
struct Page<'a> {
    period_ms: u64,
    source: Source<'a>,
    history: &'a VecDeque<Sample>,
    application_count: usize,
    #[serde(flatten)]
    overview: Overview,
}

impl Feed {
    pub fn fresh(&self) -> Option<Bytes> {
        self.page.as_ref().filter(|(_, until)| Instant::now() < *until).map(|(page, _)| page.clone())
    }

    /// Keeps only the history.
    pub fn rest(&mut self) {
        *self = Self { history: std::mem::take(&mut self.history), ..Self::default() };
    }

    /// Starts a survey by asking `workers`.
    pub async fn ask(&mut self, links: &Arc<Links>, workers: Vec<Address>, query: &StatusQuery) {
        while let Some(Ok((address, answer))) = self.asking.try_join_next() {
            self.hear(address, answer);
        }
        let mut awaited = HashSet::new();
        for address in &workers {
            if !self.asked.insert(address.clone()) {
                continue;
            }
            let turn = match links.failure(address) {
                Some(failure) => {
                    self.heard.insert(address.clone(), Heard { answer: Err(failure), earlier: None });
                    None
                }
                None => {
                    awaited.insert(address);
                    Some(links.turn(false).await)
                }
            };
            let (links, address, query) = (links.clone(), address.clone(), query.clone());
            self.asking.spawn(async move {
                let turn = match turn {
                    Some(turn) => turn,
                    None => links.turn(true).await,
                };
                let answer = links.ask(turn, &address, query).await;
                (address, answer)
            });
        }
        let deadline = Instant::now() + PATIENCE;
        while !awaited.is_empty()
            && let Ok(Some(Ok((address, answer)))) = timeout_at(deadline, self.asking.join_next()).await
        {
            awaited.remove(&address);
            self.hear(address, answer);
        }
        self.shown = workers;
    }

    /// Adds to the survey a worker that needed no asking.
    pub fn record(&mut self, address: Address, answer: Answer) {
        self.shown.push(address.clone());
        self.hear(address, answer);
    }

    fn hear(&mut self, address: Address, answer: Answer) {
        self.asked.remove(&address);
        let earlier = self.heard.remove(&address).and_then(|heard| heard.answer.ok());
        self.heard.insert(address, Heard { answer, earlier });
    }

    /// Ends the survey, and returns its page.
    pub fn publish(&mut self, view: &View, source: Source) -> Bytes {
        let shown: HashSet<_> = self.shown.iter().collect();
        self.heard.retain(|address, _| shown.contains(address));
        let mut overview = Overview::merge(self.shown.iter().map(|address| {
            let heard = self.heard.get(address);
            let answer = heard.map_or(Err("no answer yet"), |heard| heard.answer.as_ref().map_err(String::as_str));
            Report { address, answer, earlier: heard.and_then(|heard| heard.earlier.as_ref()) }
        }));
        self.remember(view, &overview);
        let application_count = overview.applications.len();
        trim(view, &mut overview);

        let period = view.period(self.shown.len());
        let period_ms = period.as_millis() as u64;
        let page = Page { period_ms, source, history: &self.history, application_count, overview };
        let page = Bytes::from(serde_json::to_vec(&page).expect("a page has only text keys"));
        self.page = Some((page.clone(), Instant::now() + period));
        page
    }

    fn remember(&mut self, view: &View, overview: &Overview) {
        let at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let Overview { totals, applications, .. } = overview;
        let rates = if view.app.is_some() { applications.first().and_then(|app| app.rates) } else { totals.rates };
        let held = applications.iter().map(|app| app.held_bytes).sum();
        self.history.retain(|sample| sample.at <= at && at - sample.at < HISTORY.as_millis() as u64);
        self.history.push_back(Sample { at, rates, memory: totals.memory_used, disk: totals.disk_used, held });
    }
}

/// Leaves out what the page does not show, which at its worst grows with workers times applications.
fn trim(view: &View, overview: &mut Overview) {
    overview.applications.truncate(APPLICATIONS);
    if view.worker.is_some() {
        return;
    }
    if view.app.is_some() {
        overview.workers.clear();
    }
    if view.app.is_none() || view.shuffle.is_some() {
        overview.applications.iter_mut().for_each(|app| app.workers.truncate(NAMED));
    }
    for status in overview.workers.iter_mut().flat_map(|worker| &mut worker.status) {
        status.applications.truncate(NAMED);
        status.disks.retain(|disk| !disk.is_writable());
    }
}
