//! Encrypted blocks, through workers that know nothing of it.

use faro_cluster_tests::App;
use faro_net::{Env, Gate};
use faro_shuffle::page::MAX_PIECE;
use faro_shuffle::{ErrorKind, Settings, ShuffleHandle};

use crate::support::{Cluster, until};

async fn encrypting() -> (Cluster, App) {
    let mut cluster = Cluster::start(0).await;
    cluster.add_worker_behind(Gate::default()).await;
    let pairs = [("cluster", cluster.addresses()[0].to_string()), ("replicas", "1".into())];
    let mut settings = Settings::parse("", pairs.map(|(key, value)| (key.to_owned(), value))).unwrap();
    settings.encrypt = true;
    (cluster, App::with_settings(settings, "127.0.0.1", |_| Env::system()).await)
}

#[tokio::test]
async fn records_of_every_size_come_back_also_after_a_release_and_a_rerun() {
    let (_cluster, app) = encrypting().await;
    let shuffle = app.shuffle(2, 3).await;
    for (count, len) in [(5000, 100), (1, MAX_PIECE), (1, 2 * MAX_PIECE + 1)] {
        shuffle.write(&app.executor, count, len).await.unwrap();
        assert_eq!(shuffle.read(&app.new_executor(1)).await, Ok(2 * count));
        app.driver.unregister_shuffle(shuffle.spec.id);
        app.executor.unregister_shuffle(shuffle.spec.id);
        until(async || shuffle.read(&app.new_executor(1)).await.is_err()).await;
    }
}

#[tokio::test]
async fn blocks_with_sound_checksums_and_the_wrong_key_are_corrupt_and_never_delivered() {
    let (_cluster, app) = encrypting().await;
    let mut shuffle = app.shuffle(1, 1).await;
    shuffle.write(&app.executor, 10, 100).await.unwrap();
    let mut bytes = shuffle.handle.to_bytes();
    // The secret is field 15, of 32 bytes, and only small numbers come before it.
    let secret = bytes.windows(2).position(|start| start == [15 << 3 | 2, 32]).unwrap() + 2;
    bytes[secret] ^= 1;
    shuffle.handle = ShuffleHandle::from_bytes(&bytes).unwrap();
    let error = shuffle.read(&app.executor).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Lost && error.to_string().contains("sent a corrupt block"), "{error}");
}
