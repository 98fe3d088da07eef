//! A worker's watches: one on the node of each shuffle that it holds, and on no other.
//!
//! While any such node is missing, the worker also follows the application's node, and hands on what that holds. So a
//! release is heard even if the shuffle's node never existed, and a deletion by anyone else frees nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use faro_format::AppId;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use zookeeper_client::{Client, Error};

use super::Ensemble;
use super::link::{Retry, raced};

/// The least time between two looks at what the worker holds.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// A master also tells workers of a release itself. Waiting this long for that spares ZooKeeper the reads.
const DIRECT_WORD: Duration = Duration::from_millis(300);

/// What a worker is to the registry.
pub trait Holder: Send + Sync {
    /// The shuffles that it holds, of the applications whose signers it knows.
    fn held(&self) -> BTreeMap<AppId, BTreeSet<u64>>;

    /// Has a permit whenever those may have changed.
    fn changed(&self) -> &Notify;

    /// Takes what the node of `app` holds, which anyone may have written.
    fn found(&self, app: AppId, signed: &[u8]);
}

/// The watches for one application. Dropping it removes them.
struct Watches {
    /// The shuffles whose nodes are missing.
    missing: watch::Sender<BTreeSet<u64>>,
    shuffles: BTreeMap<u64, AbortOnDropHandle<()>>,
    _reader: AbortOnDropHandle<()>,
}

/// Watches for as long as the session lasts. One application's failures, such as its ACL, do not touch another's.
pub async fn watch(ensemble: &Ensemble, client: &Client, holder: &Arc<dyn Holder>) -> Infallible {
    let mut apps = BTreeMap::<AppId, Watches>::new();
    loop {
        let held = holder.held();
        apps.retain(|app, _| held.contains_key(app));
        for (app, shuffles) in held {
            let path = ensemble.app_path(app);
            let watches = apps.entry(app).or_insert_with(|| {
                let (missing, wanted) = watch::channel(BTreeSet::new());
                let reader = keep_reading(ensemble.clone(), client.clone(), app, wanted, holder.clone());
                Watches { missing, shuffles: BTreeMap::new(), _reader: AbortOnDropHandle::new(tokio::spawn(reader)) }
            });
            watches.shuffles.retain(|shuffle, _| shuffles.contains(shuffle));
            watches.missing.send_if_modified(|missing| missing.extract_if(.., |id| !shuffles.contains(id)).count() > 0);
            for shuffle in shuffles {
                watches.shuffles.entry(shuffle).or_insert_with(|| {
                    let watch =
                        watch_shuffle(client.clone(), format!("{path}/{shuffle}"), shuffle, watches.missing.clone());
                    AbortOnDropHandle::new(tokio::spawn(watch))
                });
            }
        }
        sleep(LOOK_AGAIN).await;
        holder.changed().notified().await;
    }
}

async fn watch_shuffle(client: Client, path: String, shuffle: u64, missing: watch::Sender<BTreeSet<u64>>) {
    loop {
        let looked = client.check_and_watch_stat(&path).await;
        let exists = matches!(looked, Ok((Some(_), _)));
        missing.send_if_modified(|missing| if exists { missing.remove(&shuffle) } else { missing.insert(shuffle) });
        match looked {
            Ok((_, watch)) => drop(watch.changed().await),
            Err(Error::NoAuth) => return,
            Err(_) => {}
        }
        sleep(DIRECT_WORD).await;
    }
}

async fn keep_reading(
    ensemble: Ensemble,
    client: Client,
    app: AppId,
    mut missing: watch::Receiver<BTreeSet<u64>>,
    holder: Arc<dyn Holder>,
) {
    let path = ensemble.app_path(app);
    let mut retry = Retry::new("this worker hears of an application's releases only from its master");
    while missing.wait_for(|missing| !missing.is_empty()).await.is_ok() {
        let read = async {
            let watch = match raced(client.get_and_watch_data(&path).await)? {
                Some((signed, _, watch)) => {
                    holder.found(app, &signed);
                    watch
                }
                None => match client.check_and_watch_stat(&path).await? {
                    (None, watch) => watch,
                    (Some(_), _) => return Ok(()),
                },
            };
            tokio::select! {
                _ = watch.changed() => sleep(LOOK_AGAIN).await,
                () = async { drop(missing.wait_for(BTreeSet::is_empty).await) } => {}
            }
            Ok(())
        };
        if let Err(error) = read.await {
            retry.after(ensemble.explain(&error)).await;
        }
    }
}
