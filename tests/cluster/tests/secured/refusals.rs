//! Every bad credential fails the shuffle with its reason, though fallback is on.

use std::fs;
use std::path::Path;

use faro_credentials::{Terms, now};
use faro_net::{Env, Gate, Identity};
use faro_shuffle::ErrorKind;

use crate::support::Cluster;

async fn assert_refused(cluster: &Cluster, file: Option<&Path>, reason: &str) {
    let app = cluster.app(file).await;
    let error = app.register(app.spec(1, 1)).await.err().unwrap_or_else(|| panic!("not refused for: {reason}"));
    assert!(error.kind() == ErrorKind::Setting && error.to_string().contains(reason), "{error}");
}

#[tokio::test]
async fn a_missing_foreign_expired_edited_or_early_credential_is_refused_with_its_reason() {
    let (mut cluster, other) = (Cluster::start(2).await, Cluster::start(0).await);
    assert_refused(&cluster, None, "demands credentials, and this client has none").await;
    assert_refused(&cluster, Some(&other.keys.file_of("default")), "credentials of different clusters").await;

    let late = cluster.issue("late", Terms { expires: Some(1_000_000_000), ..Terms::default() });
    assert_refused(&cluster, Some(&late), "the credential of late expired at 2001-09-09T01:46:40Z").await;
    fs::write(&late, fs::read_to_string(&late).unwrap().replace("expires = 1000000000", "")).unwrap();
    assert_refused(&cluster, Some(&late), "it was edited").await;

    cluster.keys.change(|authority| authority.rotate(now())).unwrap();
    let early = cluster.issue("early", Terms::default());
    assert_refused(&cluster, Some(&early), "one of them has an outdated file").await;
}

#[tokio::test]
async fn a_revoked_or_retired_credential_is_refused_with_its_reason() {
    let mut cluster = Cluster::start(0).await;
    let retired = cluster.keep(&cluster.keys.file_of("default"), "retired.toml");
    for _ in 0..3 {
        cluster.keys.change(|authority| authority.rotate(now())).unwrap();
    }
    let [_, _, gone] = ["default", "operator", "gone"].map(|name| cluster.issue(name, Terms::default()));
    cluster.keys.change(|authority| authority.retire(now()).and(authority.revoke("gone", false))).unwrap();
    cluster.add_worker().await;
    assert_refused(&cluster, Some(&retired), "generation 1, which is retired").await;
    assert_refused(&cluster, Some(&gone), "the credential of gone is revoked").await;
    cluster.app(Some(&cluster.keys.file_of("default"))).await.shuffle(1, 1).await;
}

#[tokio::test]
async fn a_client_with_credentials_never_settles_for_a_worker_without() {
    let mut cluster = Cluster::start(0).await;
    cluster.add_worker_behind(Gate::default()).await;
    assert_refused(&cluster, Some(&cluster.keys.file_of("default")), "it runs without credentials").await;
}

#[tokio::test]
async fn a_certificate_out_of_its_time_is_refused_with_its_date() {
    for (made, reason) in [(1_000_000_000, "certificate expired at 2011-"), (now() + 200_000, "check the clocks")] {
        let cluster = Cluster::made_at(made, 1).await;
        assert_refused(&cluster, Some(&cluster.keys.file_of("default")), reason).await;
    }
}

#[tokio::test]
async fn a_file_in_the_wrong_place_says_what_it_is() {
    let cluster = Cluster::start(0).await;
    for (name, kind) in [("authority", "the authority's file"), ("default", "a tenant's file")] {
        assert!(Gate::load(&cluster.keys.file_of(name)).unwrap_err().to_string().contains(kind));
    }
    let error = Identity::load(Some(&cluster.keys.worker_file()), &Env::system()).unwrap_err();
    assert!(error.to_string().ends_with("this is the workers' file, and a tenant's or an operator's is needed"));
}
