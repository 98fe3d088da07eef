//! The console's views of the cluster, surveyed only when somebody asks.
//!
//! All viewers of one view share its last survey, which is repeated no sooner than the cluster's size allows. One
//! survey runs at a time, and a fixed number of views is kept. A request picks what to ask for, never whom to ask.

mod feed;
mod links;
mod members;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use faro_net::status::StatusQuery;
use faro_net::{Address, Env, Gate};
use faro_registry::Cluster;
use faro_worker::Monitor;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Mutex as TurnTaking;
use tokio::time::{Instant, sleep};

use self::feed::Feed;
use self::links::Links;
use self::members::Members;

/// The most views that are kept.
const VIEWS: usize = 16;

/// A view that was asked for this recently still has a viewer, and keeps its place.
const IN_USE: Duration = Duration::from_secs(15);

/// With no viewer for this long, connections and answers are let go.
const IDLE: Duration = Duration::from_secs(30);

/// What a page shows. With nothing set, it is the whole cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct View {
    /// Only the member that has this address.
    worker: Option<String>,
    /// Only this application, with its shuffles.
    app: Option<String>,
    /// Only this shuffle of it, with its partitions.
    shuffle: Option<u64>,
}

impl View {
    fn query(&self) -> StatusQuery {
        let (apps, shuffles) = match self {
            Self { app: Some(_), .. } => (1, 50),
            Self { worker: Some(_), .. } => (200, 0),
            _ => (16, 0),
        };
        StatusQuery { apps, shuffles, app: self.app.clone(), shuffle: self.app.as_ref().and(self.shuffle) }
    }

    /// The time between two surveys of `workers`. Listing partitions is more work for each.
    fn period(&self, workers: usize) -> Duration {
        (Duration::from_secs(1) + Duration::from_millis(2) * workers as u32)
            * if self.shuffle.is_some() { 2 } else { 1 }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("This console already serves {VIEWS} different pages. Close one, or use another worker's console.")]
pub struct Busy;

pub struct Watch {
    local: Vec<(Address, Monitor)>,
    feeds: Mutex<HashMap<View, Kept>>,
    /// Held throughout a survey.
    members: TurnTaking<Members>,
    links: Arc<Links>,
}

struct Kept {
    asked: Instant,
    feed: Arc<TurnTaking<Feed>>,
}

impl Watch {
    pub fn new(env: Env, gate: Gate, local: Vec<(Address, Monitor)>, peers: Option<Cluster>) -> Arc<Self> {
        let members = TurnTaking::new(Members::new(env.clone(), peers));
        Arc::new(Self { local, feeds: Mutex::default(), members, links: Links::new(env, gate) })
    }

    /// `view` as JSON.
    pub async fn look(self: &Arc<Self>, view: View) -> Result<Bytes, Busy> {
        let mut feed = self.feed(&view)?.lock_owned().await;
        if let Some(json) = feed.fresh() {
            return Ok(json);
        }
        // In a task of its own, so that a viewer who leaves cannot start surveys faster than they end.
        let watch = self.clone();
        let surveyed = tokio::spawn(async move { watch.survey(&view, &mut feed).await });
        Ok(surveyed.await.expect("a survey does not panic"))
    }

    async fn survey(&self, view: &View, feed: &mut Feed) -> Bytes {
        let mut members = self.members.lock().await;
        if members.refresh().await {
            self.links.keep_only(members.addresses());
        }
        let is_shown = |address: &Address| view.worker.as_ref().is_none_or(|worker| *worker == address.to_string());
        let is_local = |address: &Address| self.local.iter().any(|(local, _)| local == address);
        let remote = members.addresses().iter().filter(|address| is_shown(address) && !is_local(address));
        let query = view.query();
        feed.ask(&self.links, remote.cloned().collect(), &query).await;
        for (address, monitor) in self.local.iter().filter(|(address, _)| is_shown(address)) {
            feed.record(address.clone(), Ok(monitor.status(&query)));
        }
        feed.publish(view, members.source())
    }

    fn feed(&self, view: &View) -> Result<Arc<TurnTaking<Feed>>, Busy> {
        let mut feeds = self.feeds.lock();
        if feeds.len() == VIEWS && !feeds.contains_key(view) {
            let (oldest, kept) = feeds.iter().min_by_key(|(_, kept)| kept.asked).ok_or(Busy)?;
            let oldest = (kept.asked.elapsed() > IN_USE).then(|| oldest.clone()).ok_or(Busy)?;
            feeds.remove(&oldest);
        }
        let asked = Instant::now();
        let kept = feeds.entry(view.clone()).or_insert_with(|| Kept { asked, feed: Arc::default() });
        kept.asked = asked;
        Ok(kept.feed.clone())
    }

    /// Lets go of what nobody looks at, for as long as it is polled.
    pub async fn rest_when_idle(&self) {
        loop {
            sleep(IDLE / 3).await;
            let feeds = self.feeds.lock();
            let idle: Vec<_> = feeds.values().filter(|kept| kept.asked.elapsed() > IDLE).collect();
            idle.iter().flat_map(|kept| kept.feed.try_lock()).for_each(|mut feed| feed.rest());
            if idle.len() == feeds.len() {
                self.links.keep_only(&[]);
            }
        }
    }
}
