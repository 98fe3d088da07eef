//! The store as ZooKeeper's watches see it. What they find frees data only if the application's master signed it, and
//! never extends a lease.

use std::collections::{BTreeMap, BTreeSet};

use faro_format::AppId;
use faro_registry::{Holder, verify_renewal};
use tokio::sync::Notify;

use super::Store;

impl Holder for Store {
    fn held(&self) -> BTreeMap<AppId, BTreeSet<u64>> {
        let state = self.state.lock();
        let watched = state.ledger.apps.iter().filter(|(_, it)| !it.lease.signer.is_empty() && !it.shuffles.is_empty());
        watched.map(|(&id, app)| (id, app.shuffles.keys().copied().collect())).collect()
    }

    fn changed(&self) -> &Notify {
        &self.holdings
    }

    fn found(&self, app: AppId, signed: &[u8]) {
        let signer = self.state.lock().ledger.apps.get(&app).map(|app| app.lease.signer.clone());
        if let Some(renewal) = signer.and_then(|signer| verify_renewal(&signer, signed)) {
            self.release(&mut self.state.lock(), app, renewal);
        }
    }
}
