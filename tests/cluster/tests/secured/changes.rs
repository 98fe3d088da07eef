//! Keys and workers that change under running applications.

use std::fs;

use faro_cluster_tests::{App, Shuffle};
use faro_credentials::{Terms, now};
use faro_net::NetError;
use faro_net::message::Request;
use faro_net::status::StatusQuery;
use faro_shuffle::ErrorKind;

use crate::support::{Cluster, contains, until};

/// Uses a shuffle from before a change and one from after it, and has every worker ask every other.
async fn assert_all_works(cluster: &Cluster, app: &App, old: &Shuffle) {
    assert_eq!(old.read(&app.executor).await, Ok(200));
    for shuffle in [old, &app.shuffle(2, 8).await] {
        shuffle.write(&app.new_executor(1), 100, 100).await.unwrap();
        assert_eq!(shuffle.read(&app.new_executor(2)).await, Ok(200));
    }
    for (gate, asked) in cluster.gates.iter().flat_map(|gate| [(gate, 0), (gate, 1)]) {
        cluster.ask(asked, &gate.observer(), &Request::Status(StatusQuery::default())).await.unwrap();
    }
}

#[tokio::test]
async fn every_key_changes_under_a_running_application_one_worker_at_a_time() {
    let mut cluster = Cluster::start(2).await;
    let app = cluster.app(Some(&cluster.keys.file_of("default"))).await;
    let old = app.shuffle(2, 8).await;
    old.write(&app.executor, 100, 100).await.unwrap();
    let old_token = cluster.keys.authority().console_token();

    cluster.keys.change(|authority| authority.rotate(now())).unwrap();
    for index in 0..2 {
        cluster.deliver(index);
        until(async || cluster.gates[index].admits_console_token(&cluster.keys.authority().console_token())).await;
        assert_all_works(&cluster, &app, &old).await;
    }
    for name in ["default", "operator"] {
        cluster.issue(name, Terms::default());
    }
    let authority = cluster.keys.authority().newest().authority.0.clone();
    until(async || contains(&app.shuffle(1, 1).await.handle.to_bytes(), &authority)).await;
    cluster.keys.change(|authority| authority.retire(now())).unwrap();
    for index in 0..2 {
        cluster.deliver(index);
        until(async || !cluster.gates[index].admits_console_token(&old_token)).await;
        assert_all_works(&cluster, &app, &old).await;
    }
    // The master's own connections are from before the rotation, and must still carry a release.
    let holds = || cluster.workers.iter().map(|worker| worker.stats().unflushed_bytes).sum::<u64>();
    let before = holds();
    app.driver.unregister_shuffle(old.spec.id);
    until(async || holds() < before).await;
}

#[tokio::test]
async fn a_worker_that_misses_a_rotation_fails_no_read_and_no_write() {
    let mut cluster = Cluster::start(3).await;
    let app = cluster.app(Some(&cluster.keys.file_of("default"))).await;
    let mut old = app.shuffle(2, 64).await;
    // The first shuffle does not wait long for a slow worker.
    until(async || {
        old = app.shuffle(2, 64).await;
        old.write(&app.executor, 1000, 100).await.unwrap();
        assert_eq!(old.read(&app.executor).await, Ok(2000));
        cluster.workers[2].stats().fetches > 0
    })
    .await;

    cluster.keys.change(|authority| authority.rotate(now())).unwrap();
    for index in 0..2 {
        cluster.deliver(index);
        until(async || cluster.gates[index].admits_console_token(&cluster.keys.authority().console_token())).await;
    }
    cluster.issue("default", Terms::default());
    let authority = cluster.keys.authority().newest().authority.0.clone();
    until(async || contains(&app.shuffle(1, 1).await.handle.to_bytes(), &authority)).await;
    assert!(matches!(cluster.open(2, &cluster.identity("default")).await, Err(NetError::Untrusted(_))));

    let (before, executor) = (cluster.workers[2].stats(), app.new_executor(1));
    assert_eq!(old.read(&executor).await, Ok(2000));
    old.write(&executor, 1000, 100).await.unwrap();
    assert_eq!(old.read(&executor).await, Ok(2000));
    let after = cluster.workers[2].stats();
    assert_eq!((after.pushes, after.fetches), (before.pushes, before.fetches));
}

#[tokio::test]
async fn a_revocation_ends_open_connections_of_that_tenant_and_no_other() {
    let mut cluster = Cluster::start(1).await;
    let files = [cluster.issue("gone", Terms::default()), cluster.keys.file_of("default")];
    let mut running = Vec::new();
    for file in files {
        let app = cluster.app(Some(&file)).await;
        let shuffle = app.shuffle(1, 1).await;
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        running.push((app, shuffle));
    }
    cluster.keys.change(|authority| authority.revoke("gone", false)).unwrap();
    cluster.deliver(0);
    until(async || cluster.open(0, &cluster.identity("gone")).await.is_err()).await;
    let [(gone, its), (stays, theirs)] = &running[..] else { unreachable!() };
    for error in [its.read(&gone.executor).await.unwrap_err(), its.write(&gone.executor, 1, 100).await.unwrap_err()] {
        assert!(error.kind() == ErrorKind::Setting && error.to_string().contains("gone is revoked"), "{error}");
    }
    assert_eq!(theirs.read(&stays.executor).await, Ok(10));
}

#[tokio::test]
async fn a_credential_expires_on_an_open_connection_unless_it_was_renewed() {
    let mut cluster = Cluster::start(1).await;
    let terms = Terms { expires: Some(now() + 3), ..Terms::default() };
    let [lapsing, renewed] = ["lapsing", "renewed"].map(|name| (cluster.issue(name, terms), cluster.identity(name)).1);
    let mut sessions = [cluster.open(0, &lapsing).await.unwrap(), cluster.open(0, &renewed).await.unwrap()];
    cluster.issue("renewed", Terms::default());
    until(async || renewed.expires().is_none() && lapsing.expires() <= Some(now())).await;
    let status = Request::Status(StatusQuery::default());
    assert!(sessions[0].call(&status, &[]).await.unwrap_err().to_string().contains("lapsing expired at"));
    sessions[1].call(&status, &[]).await.unwrap();
}

#[tokio::test]
async fn a_file_that_turns_bad_changes_nothing_and_a_good_one_after_it_is_taken_up() {
    let mut cluster = Cluster::start(1).await;
    let (identity, witness) = (cluster.identity("default"), cluster.identity("operator"));
    let app = identity.app();
    fs::write(cluster.deliver(0), "version = ").unwrap();
    fs::copy(cluster.issue("other", Terms::default()), cluster.keys.file_of("default")).unwrap();
    // All files are read equally often, so two changes of one span a reading of each.
    for expires in [Some(now() + 1000), None] {
        cluster.issue("operator", Terms { operator: true, expires, quota: None });
        until(async || witness.expires() == expires).await;
    }
    assert_eq!(identity.pass().unwrap().app(), app);
    cluster.open(0, &identity).await.unwrap();
    cluster.keys.change(|authority| authority.revoke("default", false)).unwrap();
    cluster.deliver(0);
    until(async || cluster.open(0, &identity).await.is_err()).await;
}

#[tokio::test]
async fn a_reader_turns_to_the_other_copy_when_a_worker_is_gone_or_silent() {
    for silent in [false, true] {
        let mut cluster = Cluster::start(2).await;
        let app = cluster.app(Some(&cluster.keys.file_of("default"))).await;
        let shuffle = app.shuffle(2, 8).await;
        shuffle.write(&app.executor, 1000, 1000).await.unwrap();
        let lost = cluster.workers.remove(0);
        let port = lost.address().port();
        drop(lost);
        let mut listener = None;
        until(async || {
            listener = std::net::TcpListener::bind(("127.0.0.1", port)).ok();
            listener.is_some()
        })
        .await;
        listener.take_if(|_| !silent);
        assert_eq!(shuffle.read(&app.executor).await, Ok(2000));
        if let Some(listener) = listener {
            listener.set_nonblocking(true).unwrap();
            assert!(listener.accept().is_ok(), "nobody tried the silent worker");
        }
    }
}
