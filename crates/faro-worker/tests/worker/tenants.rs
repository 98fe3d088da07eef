//! What each role may ask, and what each tenant may hold.

use faro_credentials::{Terms, now};
use faro_net::message::{RefusalCode, Renew, Request};
use faro_net::status::{Drain, Evict};
use faro_worker::{Cause, MemoryDisk};

use crate::cluster::{Cluster, task};
use crate::support::*;

const QUOTA: usize = 4 * MIB;
const BLOCK: usize = 64 << 10;

/// Pushes to shuffle 0 until it is refused for its quota.
async fn exhaust(client: &mut Client) {
    let error = client.fill(0, 0..1000, 1, BLOCK).await.unwrap_err();
    assert!(error.is_rejection() && error.to_string().starts_with("the application is over its quota"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn each_role_may_ask_only_what_is_its_own() {
    let cluster = Cluster::new(None);
    let (settings, master) = (cluster.guard(settings()), cluster.master("a"));
    let node = Node::simulated(settings.clone(), &[&MemoryDisk::new("a")]).await;
    for (identity, allowed, leases) in [
        (settings.gate.observer(), &["status"][..], 0),
        (cluster.operator(), &["status", "drain", "evict"], 0),
        (task(&master), &["push", "fetch"], 1),
        (master, &["push", "fetch", "renew", "status"], 1),
    ] {
        let mut client = node.connect(&identity).await.unwrap();
        for (name, request) in [
            ("push", client.header(0, 0)),
            ("fetch", Request::Fetch(fetch(0, ALL, ALL, MIB))),
            ("renew", Request::Renew(Renew::default())),
            ("status", Request::Status(everything())),
            ("drain", Request::Drain(Drain::default())),
            ("evict", Request::Evict(Evict { app: APP.to_string(), reason: String::new() })),
        ] {
            let refused = client.session.call(&request, &[]).await.err().map(|error| error.refusal().unwrap());
            assert_eq!(refused, (!allowed.contains(&name)).then_some(RefusalCode::Denied), "{identity:?}: {name}");
        }
        assert_eq!(node.worker.stats().applications, leases, "{identity:?}");
    }
    assert_eq!(node.worker.stats().refusals[Cause::Access], 14);
}

#[tokio::test(start_paused = true)]
async fn a_master_sees_only_its_own_tenant() {
    let cluster = Cluster::new(Some(QUOTA));
    let node = Node::simulated(cluster.guard(settings()), &[&MemoryDisk::new("a")]).await;
    let mut clients = Vec::new();
    for tenant in ["a", "a", "b"] {
        clients.push(node.connect(&cluster.master(tenant)).await.unwrap());
        clients.last_mut().unwrap().fill(0, 0..1, 1, 100).await.unwrap();
    }
    let (other, seen) = (about(clients[2].app, Some(0)), clients[0].status(everything()).await);
    assert_eq!((seen.app_count, seen.apps.len(), seen.tenants.len()), (2, 2, 1));
    assert!(seen.apps.iter().all(|app| app.tenant == "a"));
    assert_eq!((&*seen.tenants[0].name, seen.tenants[0].quota), ("a", Some(QUOTA as u64)));
    assert_eq!(seen.tenants[0].held_bytes, seen.apps.iter().map(|app| app.held_bytes).sum());
    assert!(clients[0].status(other.clone()).await.apps.is_empty());

    let mut operator = node.connect(&cluster.operator()).await.unwrap();
    let all = operator.status(everything()).await;
    assert_eq!((all.apps.len(), all.tenants.len(), operator.status(other).await.apps.len()), (3, 2, 1));
}

#[tokio::test(start_paused = true)]
async fn only_the_application_over_its_quota_is_refused_and_only_until_it_releases() {
    let cluster = Cluster::new(Some(QUOTA));
    let node = Node::simulated(cluster.guard(eager()), &[&MemoryDisk::new("a")]).await;
    let mut large = node.connect(&cluster.master("a")).await.unwrap();
    exhaust(&mut large).await;
    assert!((QUOTA - 2 * BLOCK..=QUOTA).contains(&(node.worker.stats().held_bytes as usize)));
    assert!(!large.read(0).await.unwrap().is_empty());

    for (tenant, maps) in [("a", 15), ("b", 60)] {
        node.connect(&cluster.master(tenant)).await.unwrap().fill(0, 0..maps, 1, BLOCK).await.unwrap();
    }
    large.renew(1, &[], false).await;
    large.fill(1, 0..40, 1, BLOCK).await.unwrap();
    assert_eq!(node.worker.stats().refusals[Cause::Quota], 1);
}

#[tokio::test(start_paused = true)]
async fn more_applications_do_not_take_a_tenant_past_its_bound() {
    let cluster = Cluster::new(Some(QUOTA));
    let node = Node::simulated(cluster.guard(settings()), &[&MemoryDisk::new("a")]).await;
    for _ in 0..20 {
        exhaust(&mut node.connect(&cluster.master("a")).await.unwrap()).await;
    }
    assert!((QUOTA..=QUOTA / 2 * 3).contains(&(node.worker.stats().held_bytes as usize)));
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_files_count_against_their_tenant_once_their_application_returns() {
    let (cluster, disk) = (Cluster::new(Some(QUOTA)), MemoryDisk::new("a"));
    let (node, master) = (Node::simulated(cluster.guard(settings()), &[&disk]).await, cluster.master("a"));
    exhaust(&mut node.connect(&master).await.unwrap()).await;
    let before = node.worker.monitor().status(&everything()).tenants;
    node.worker.shutdown().await.unwrap();

    let node = Node::simulated(cluster.guard(settings()), &[&disk]).await;
    assert!(node.worker.monitor().status(&everything()).tenants.is_empty());
    let mut client = node.connect(&task(&master)).await.unwrap();
    assert_eq!(node.worker.monitor().status(&everything()).tenants, before);
    exhaust(&mut client).await;
    assert_eq!(node.worker.stats().pushes, 0);
}

#[tokio::test(start_paused = true)]
async fn a_running_application_that_is_given_a_new_credential_has_its_quota_and_expiry() {
    let mut cluster = Cluster::new(None);
    let node = Node::simulated(cluster.guard(settings()), &[&MemoryDisk::new("a")]).await;
    for times in [1, 2] {
        let (quota, expires) = (times * QUOTA as u64, Some(now() + 3600 * times as i64));
        let master = cluster.reissue("a", Terms { quota: Some(quota), expires, ..Terms::default() });
        let mut client = node.connect(&master).await.unwrap();
        exhaust(&mut client).await;
        let status = client.status(everything()).await;
        assert_eq!((status.app_count, status.tenants[0].quota, status.tenants[0].expires), (1, Some(quota), expires));
        assert!((quota - 2 * BLOCK as u64..=quota).contains(&status.tenants[0].held_bytes));
    }
}
