//! One address: what the registry says of it, and what was found there.

use std::time::Duration;

use faro_format::{BootId, WorkerId};
use faro_net::message::{Load, Welcome};
use faro_net::{Address, NetError};
use faro_registry::Listed;
use tokio::time::Instant;

use super::Run;
use crate::ring::{Member, Site};

/// A worker whose node has gone from ZooKeeper has this long to put it back before it counts as leaving.
const GRACE: Duration = Duration::from_secs(30);

/// How long an address that was of no use is left alone. It doubles each time.
const FIRST_REST: Duration = Duration::from_secs(5);
const LONGEST_REST: Duration = Duration::from_secs(300);

/// What a worker says of itself.
#[derive(Clone, Debug)]
pub struct Greeting {
    pub run: Run,
    /// Where tasks reach it.
    pub address: Address,
    pub site: Site,
    pub load: Option<Load>,
}

impl Greeting {
    pub fn new(welcome: &Welcome, via: &Address) -> Self {
        let address: Address = welcome.address.parse().unwrap_or_else(|_| via.clone());
        let run = Run { worker: WorkerId(welcome.worker), boot: BootId(welcome.boot) };
        Self { run, site: Site::new(&welcome.zone, &welcome.node, address.host()), address, load: welcome.load }
    }

    pub fn member(&self) -> Member {
        Member { run: self.run, site: self.site, load: self.load }
    }
}

/// Whether an address has a keeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Idle,
    /// Since then, and it has found nothing out yet.
    Trying(Instant),
    Kept,
}

/// How welcome a worker is to new data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fitness {
    Unfit,
    /// It was full when it last said, or is no longer listed. It serves if copies would be short otherwise.
    Reserve,
    Fit,
}

pub struct Contact {
    pub listed: Listed,
    pub unlisted: Option<Instant>,
    /// It was not in the first listing.
    pub is_late: bool,
    pub touch: Touch,
    /// Of the latest try. It is a greeting only while the address is kept.
    pub outcome: Option<Result<Greeting, NetError>>,
    pub has_answered: bool,
    /// When a keeper last found anything out, or gave up.
    pub tried: Option<Instant>,
    pub rest: Duration,
}

impl Contact {
    pub fn new(listed: Listed, is_late: bool) -> Self {
        let (unlisted, outcome, has_answered, tried, rest) = Default::default();
        Self { listed, unlisted, is_late, touch: Touch::Idle, outcome, has_answered, tried, rest }
    }

    /// Returns the outcome before this one.
    pub fn record(&mut self, outcome: Result<Greeting, NetError>, now: Instant) -> Option<Result<Greeting, NetError>> {
        (self.touch, self.tried) = (Touch::Kept, Some(now));
        self.has_answered |= outcome.is_ok();
        self.outcome.replace(outcome)
    }

    /// Ends the touch. An address that is `of_use` may be taken up again at once.
    pub fn set_aside(&mut self, of_use: bool, now: Instant) {
        (self.touch, self.tried) = (Touch::Idle, Some(now));
        self.rest = if of_use { Duration::ZERO } else { (2 * self.rest).clamp(FIRST_REST, LONGEST_REST) };
        self.outcome.take_if(|outcome| outcome.is_ok());
    }

    pub fn set_load(&mut self, load: Load) {
        if let Some(Ok(greeting)) = &mut self.outcome {
            greeting.load = Some(load);
        }
    }

    pub fn greeting(&self) -> Option<&Greeting> {
        self.outcome.as_ref()?.as_ref().ok()
    }

    pub fn is_listed(&self, now: Instant) -> bool {
        self.unlisted.is_none_or(|since| self.listed.worker.is_some() && now < since + GRACE)
    }

    pub fn fitness(&self, now: Instant) -> Fitness {
        match self.greeting().map(|greeting| greeting.load) {
            None | Some(Some(Load { draining: true, .. })) => Fitness::Unfit,
            Some(Some(Load { free: 0, .. })) => Fitness::Reserve,
            Some(_) if !self.is_listed(now) => Fitness::Reserve,
            Some(_) => Fitness::Fit,
        }
    }

    pub fn may_turn_out_to_be(&self, worker: WorkerId) -> bool {
        let is_hinted = self.listed.worker.map_or(self.is_late && !self.has_answered, |hint| hint == worker);
        is_hinted && self.unlisted.is_none() && self.greeting().is_none()
    }
}
