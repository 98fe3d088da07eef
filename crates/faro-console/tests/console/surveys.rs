//! Whom the console asks, and how often.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::support::{World, address, get, view, watch_until};

#[tokio::test]
async fn viewers_share_one_survey_and_without_them_there_is_none() {
    let world = World::default();
    let console = world.console(10).await;
    get(&console, "/metrics").await;
    get(&console, "/").await;
    assert!(world.state.lock().connections.is_empty());

    let began = Instant::now();
    for _ in 0..10 {
        tokio::join!(view(&console, ""), view(&console, ""), view(&console, ""));
    }
    let surveys_allowed = 1 + began.elapsed().as_secs() as usize;
    sleep(Duration::from_millis(500)).await;
    let asked = world.state.lock().questions;
    assert!((10..=10 * surveys_allowed).contains(&asked), "{asked}");
    sleep(Duration::from_millis(1500)).await;
    assert_eq!(world.state.lock().questions, asked);
}

#[tokio::test]
async fn rates_come_from_two_answers_over_one_connection() {
    let world = World::default();
    let console = world.console(3).await;
    assert!(view(&console, "").await["totals"].get("rates").is_none());
    let page = watch_until(&console, |page| page["totals"]["rates"]["push"] == 3000).await;
    assert_eq!(page["applications"][0]["rates"]["push"], 3000);
    assert_eq!(page["history"].as_array().unwrap().last().unwrap()["rates"]["push"], 3000);
    assert!(world.state.lock().connections.values().all(|&connections| connections == 1));
}

#[tokio::test]
async fn a_large_cluster_is_shown_before_its_silent_workers_have_timed_out_and_at_a_slower_pace() {
    let world = World::default();
    world.state.lock().silent = (0..300).map(address).collect();
    let console = world.console(1500).await;
    let page = view(&console, "").await;
    assert_eq!(page["workers"][0]["error"], "no answer yet");
    assert!(page["totals"]["answering"].as_u64() > Some(1000), "{}", page["totals"]);
    assert_eq!((&page["totals"]["workers"], &page["period_ms"]), (&1500.into(), &4000.into()));
    assert_eq!(page["applications"][0]["workers"].as_array().unwrap().len(), 4);
}

#[tokio::test]
#[ignore = "waits for two timeouts"]
async fn a_worker_that_falls_silent_is_shown_unreachable_until_it_answers() {
    let world = World::default();
    let console = world.console(3).await;
    watch_until(&console, |page| page["totals"]["answering"] == 3).await;
    world.state.lock().silent.insert(address(1));
    let page = watch_until(&console, |page| page["totals"]["answering"] == 2).await;
    assert_eq!(
        (&page["workers"][1]["state"], &page["workers"][1]["error"]),
        (&"unreachable".into(), &"silent for 5 s".into())
    );
    world.state.lock().silent.clear();
    watch_until(&console, |page| page["totals"]["answering"] == 3).await;
}

#[tokio::test]
async fn an_address_in_a_request_is_asked_only_if_it_is_a_member() {
    let world = World::default();
    let console = world.console(2).await;
    assert_eq!(view(&console, &format!("worker={}", address(7))).await["totals"]["workers"], 0);
    assert_eq!(get(&console, &format!("/view?cluster={}", address(7))).await.status, 400);
    assert!(world.state.lock().connections.is_empty());
    view(&console, &format!("worker={}", address(1))).await;
    assert_eq!(world.state.lock().connections.keys().collect::<Vec<_>>(), [&address(1)]);
}
