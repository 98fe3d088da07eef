//! Whom the store serves and whose data it takes: evictions, drains, quotas and the index's limit.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use faro_format::AppId;
use tokio::time::{Instant, timeout_at};

use super::ledger::{App, Tenant};
use super::{State, Store};
use crate::DiskState;
use crate::guest::{Guest, clip_to};
use crate::refusal::{Cause, Refused};
use crate::share::fits;

/// The most applications of one tenant that are known at once, stopped ones too.
const MAX_APPS: usize = 100_000;

/// The most evictions that are remembered.
const MAX_EVICTIONS: usize = 4096;

/// The most bytes that are kept of an operator's reason.
const MAX_REASON: usize = 500;

/// What each evicted application is told, and when it was last told. The longest silent makes way for a new one.
#[derive(Default)]
pub struct Evictions(BTreeMap<AppId, (Instant, String)>);

impl Evictions {
    fn insert(&mut self, app: AppId, told: String) {
        self.0.remove(&app);
        if self.0.len() == MAX_EVICTIONS
            && let Some((&silent, _)) = self.0.iter().min_by_key(|(_, (heard, _))| *heard)
        {
            self.0.remove(&silent);
        }
        self.0.insert(app, (Instant::now(), told));
    }

    /// Refuses `app` if it is evicted.
    pub fn check(&mut self, app: AppId) -> Result<(), Refused> {
        let Some((heard, told)) = self.0.get_mut(&app) else { return Ok(()) };
        *heard = Instant::now();
        Err(Cause::Evicted.because(told.clone()))
    }
}

impl Store {
    /// Refuses a guest whose application is not served. Someone who only watches gets no lease.
    pub fn greet(&self, guest: &Guest) -> Result<(), Refused> {
        if guest.has_app() {
            let mut state = self.state.lock();
            state.evictions.check(guest.party.app)?;
            if state.ledger.apps.contains_key(&guest.party.app) {
                state.ledger.hear(guest);
            }
        }
        Ok(())
    }

    /// Extends the guest's lease, and refuses if `shuffle` is released.
    pub fn check_live(&self, guest: &Guest, shuffle: u64) -> Result<(), Refused> {
        self.state.lock().check_live(guest, shuffle)
    }

    /// Refuses if a push of `len` bytes to `shuffle` would be.
    pub fn admit(&self, guest: &Guest, shuffle: u64, len: usize) -> Result<(), Refused> {
        self.state.lock().admit(guest, shuffle, len as u64, self.budget.index as u64)
    }

    /// Whether it takes data.
    pub fn is_ready(&self) -> bool {
        self.state.lock().check_ready().is_ok()
    }

    /// Frees the data of `app`, and refuses it from now on.
    pub fn evict(&self, app: AppId, reason: &str) {
        // It ends up in the logs and on the terminals of others.
        let reason = clip_to(reason.trim(), MAX_REASON).replace(char::is_control, " ");
        let told = if reason.is_empty() { "no reason was given" } else { &reason };
        let mut state = self.state.lock();
        state.evictions.insert(app, format!("an operator evicted the application: {told}"));
        let held = ByteSize(state.forget(app));
        drop(state);
        tracing::warn!("evicted application {app} and deleted its {held}: {told}");
        self.wake_all();
    }

    /// Refuses pushes, and has [`Store::drained`] return `within` this time. `None` calls that off.
    pub fn drain(&self, within: Option<Duration>) {
        let deadline = within.map(|within| Instant::now() + within);
        let before = std::mem::replace(&mut self.state.lock().drain, deadline);
        match (before, within) {
            (_, Some(within)) => tracing::info!("draining: taking no new data, and stopping within {within:?}"),
            (Some(_), None) => tracing::info!("the drain is called off: taking data again"),
            (None, None) => {}
        }
        self.wake_all();
    }

    /// Whether it drains, and holds nothing or is out of time.
    pub fn is_drained(&self) -> bool {
        let state = self.state.lock();
        state.drain.is_some_and(|deadline| state.ledger.usage.held == 0 || Instant::now() >= deadline)
    }

    /// Returns once it [is drained](Store::is_drained).
    pub async fn drained(&self) {
        loop {
            let changed = self.admission.notified();
            if self.is_drained() {
                return;
            }
            let drain = self.state.lock().drain;
            match drain {
                Some(deadline) => timeout_at(deadline, changed).await.unwrap_or_default(),
                None => changed.await,
            }
        }
    }

    /// Refuses all further pushes, and has everything flushed.
    pub fn stop(&self) {
        self.state.lock().stopping = true;
        self.wake_all();
    }
}

impl State {
    /// Extends the lease of the guest's application, or gives it one.
    pub(super) fn hear(&mut self, guest: &Guest) -> Result<&mut App, Refused> {
        self.evictions.check(guest.party.app)?;
        if !self.ledger.apps.contains_key(&guest.party.app)
            && self.ledger.tenants.get(&guest.party.tenant).map_or(0, Tenant::app_count) >= MAX_APPS
        {
            let reason = format!("the worker knows {MAX_APPS} applications of this tenant, which is its limit");
            return Err(Cause::NoRoom.because(reason));
        }
        Ok(self.ledger.hear(guest))
    }

    pub(super) fn check_live(&mut self, guest: &Guest, shuffle: u64) -> Result<(), Refused> {
        match &self.hear(guest)?.lease {
            lease if lease.stopped => Err(Cause::Released.because("the application has stopped")),
            lease if lease.is_released(shuffle) => Err(Cause::Released.because("the shuffle is released")),
            _ => Ok(()),
        }
    }

    pub(super) fn admit(&mut self, guest: &Guest, shuffle: u64, len: u64, index: u64) -> Result<(), Refused> {
        self.check_live(guest, shuffle)?;
        self.check_ready()?;
        let app = &self.ledger.apps[&guest.party.app];
        let (own, tenant, all) = (app.usage, self.ledger.tenants[&app.tenant].usage, self.ledger.usage);
        if let Some(quota) = guest.quota().filter(|&quota| !fits(own.held + len, tenant.held + len, quota, quota / 2)) {
            let [own, len, held, quota] = [own.held, len, tenant.held, quota].map(ByteSize);
            return Err(Cause::Quota.because(format!(
                "the application is over its quota: it holds {own} on this worker and asks for {len} more, while its \
                 tenant {:?} holds {held} of a quota of {quota}",
                app.tenant
            )));
        }
        // One tenant gets only half the grace, however many applications it starts.
        let tenant_fits = all.index <= index || tenant.index + own.index <= index + index / 4;
        if !(tenant_fits && fits(own.index, all.index, index, index / 2)) {
            return Err(Cause::NoRoom.because("the index of the worker's files has filled its share of --memory"));
        }
        Ok(())
    }

    fn check_ready(&self) -> Result<(), Refused> {
        if self.stopping {
            Err(Cause::Leaving.because("the worker is stopping"))
        } else if self.drain.is_some() {
            Err(Cause::Leaving.because("the worker is draining"))
        } else if self.can_write() {
            Ok(())
        } else {
            let disks = self.disks.iter().map(|disk| match disk.state {
                DiskState::Full => format!("{} is full", disk.name),
                DiskState::Hung => format!("{} does not answer", disk.name),
                _ => format!("{} has failed", disk.name),
            });
            let disks = disks.collect::<Vec<_>>().join(", ");
            Err(Cause::NoRoom.because(format!("the worker has no writable disk: {disks}")))
        }
    }
}

#[cfg(test)]
mod tests {
    use faro_net::{Caller, Role};

    use super::*;

    fn guest(tenant: &str, app: usize) -> Guest {
        let tenant = Some(faro_net::Tenant { name: tenant.into(), quota: None, expires: None });
        Guest::new(Caller { role: Role::Master, app: AppId(app as u128), tenant, info: None })
    }

    #[test]
    fn a_tenant_with_too_many_applications_is_refused_only_new_ones() {
        let mut state = State::default();
        assert!((0..MAX_APPS).all(|app| state.hear(&guest("a", app)).is_ok()));
        assert_eq!(state.hear(&guest("a", MAX_APPS)).err().unwrap().cause, Cause::NoRoom);
        assert!(state.hear(&guest("a", 0)).is_ok() && state.hear(&guest("b", MAX_APPS + 1)).is_ok());
        state.forget(AppId(0));
        assert!(state.hear(&guest("a", MAX_APPS)).is_ok());
    }
}
