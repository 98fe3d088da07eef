//! Draining a worker, and evicting an application.

use std::time::Duration;

use faro_format::AppId;
use faro_net::NetError;
use faro_net::message::{Hello, RefusalCode, Renew, Reply, Request};
use faro_net::status::{Drain, Evict};
use faro_worker::{Cause, Fault, MemoryDisk};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

const OPERATOR: AppId = AppId(0);
const MINUTE: Duration = Duration::from_secs(60);

async fn drain(node: &Node, within: Option<Duration>) {
    let drain = Request::Drain(Drain { within_ms: within.map(|within| within.as_millis() as u64) });
    assert_eq!(node.client(OPERATOR).await.session.call(&drain, &[]).await.unwrap().0, Reply::Done(()));
}

async fn evict(operator: &mut Client, app: impl ToString, reason: &str) -> Result<(), NetError> {
    operator.session.call(&Request::Evict(Evict { app: app.to_string(), reason: reason.into() }), &[]).await.map(drop)
}

#[tokio::test(start_paused = true)]
async fn a_draining_worker_sends_writers_elsewhere_and_serves_until_its_data_is_released() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(eager(), &[&disk]).await;
    let mut client = node.client(APP).await;
    let pushed = client.fill(0, 0..2, 2, 100).await.unwrap();
    drain(&node, Some(Duration::from_millis(u64::MAX))).await;
    assert_eq!(refusal(client.fill(0, 2..3, 2, 100).await), RefusalCode::Unavailable);
    assert!(node.client(APP).await.load.draining && !node.worker.monitor().is_ready());
    assert!(timeout(MINUTE, node.worker.drained()).await.is_err());
    assert_eq!(client.read(0).await.unwrap(), pushed);

    let began = Instant::now();
    tokio::join!(node.worker.drained(), client.renew(1, &[], false));
    assert_eq!(began.elapsed().as_secs(), 1, "it stays a second, to be seen empty");
    node.worker.shutdown().await.unwrap();
    assert!(disk.data_files().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_drain_ends_at_its_deadline_unless_it_is_called_off() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let mut client = node.client(APP).await;
    client.fill(0, 0..1, 1, 100).await.unwrap();
    let change_of_mind = async {
        drain(&node, Some(MINUTE)).await;
        sleep(MINUTE / 4).await;
        assert_eq!(client.status(everything()).await.drain_left_ms, Some(45_000));
        drain(&node, None).await;
    };
    assert!(tokio::join!(timeout(2 * MINUTE, node.worker.drained()), change_of_mind).0.is_err());
    client.fill(0, 1..2, 1, 100).await.unwrap();
    assert!(node.worker.monitor().is_ready());

    let began = Instant::now();
    tokio::join!(node.worker.drained(), drain(&node, Some(MINUTE)));
    assert_eq!(began.elapsed().as_secs(), 61);
}

#[tokio::test(start_paused = true)]
async fn an_eviction_frees_the_data_and_answers_every_request_with_the_reason() {
    let disk = MemoryDisk::new("a");
    let node = Node::simulated(eager(), &[&disk]).await;
    let (mut other, mut operator) = (node.client(AppId(0xb)).await, node.client(OPERATOR).await);
    let kept = other.fill(0, 0..2, 2, 100).await.unwrap();
    node.client(APP).await.fill(0, 0..2, 2, 100).await.unwrap();
    node.flushed().await;
    let [mut waiter, mut reader, mut master, mut stale] =
        [node.client(APP).await, node.client(APP).await, node.client(APP).await, node.client(APP).await];
    stale.boot ^= 1;
    disk.set_fault(Some(Fault::Hang));
    let eviction = async {
        node.until(|stats| stats.waiting_pushes > 0).await;
        evict(&mut operator, APP, "it fills\nthe disks").await.unwrap();
    };
    let errors = [
        tokio::join!(waiter.fill(1, 0..100, 1, MIB), eviction).0.err(),
        reader.read(0).await.err(),
        master.session.call(&Request::Renew(Renew::default()), &[]).await.err(),
        stale.fill(0, 0..1, 1, 1).await.err(),
        node.connect(&Hello::new(APP).into()).await.err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert!(error.is_rejection());
        assert_eq!(error.to_string(), "an operator evicted the application: it fills the disks");
    }
    disk.set_fault(None);
    node.until(|stats| disk.data_files().len() == 1 && stats.memory_used < 1000).await;
    assert_eq!(other.read(0).await.unwrap(), kept);
    let stats = node.worker.stats();
    assert_eq!((stats.applications, stats.refusals[Cause::Evicted]), (1, 5));
}

#[tokio::test(start_paused = true)]
async fn an_eviction_outlasts_leases_and_thousands_more_for_as_long_as_its_application_knocks() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let is_evicted = async |app| node.connect(&Hello::new(app).into()).await.is_err();
    let mut operator = node.client(OPERATOR).await;
    evict(&mut operator, APP, "").await.unwrap();
    for app in 1000..6000 {
        evict(&mut operator, AppId(app), "").await.unwrap();
        if app % 1000 == 0 {
            sleep(6 * MINUTE).await;
            assert!(is_evicted(APP).await);
        }
    }
    assert!(is_evicted(APP).await && is_evicted(AppId(5999)).await && !is_evicted(AppId(1000)).await);
}

#[tokio::test(start_paused = true)]
async fn an_eviction_that_names_no_application_says_so() {
    let node = Node::simulated(settings(), &[&MemoryDisk::new("a")]).await;
    let error = evict(&mut node.client(OPERATOR).await, "app-1", "").await.unwrap_err();
    assert!(error.is_rejection() && error.to_string().starts_with("\"app-1\" is not Faro's id"), "{error}");
}
