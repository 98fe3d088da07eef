//! What reaches the port cannot take more than its share, or keep the probes out.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::support::{World, connect, get, view};

async fn is_closed(stream: &mut TcpStream, within: Duration) -> bool {
    timeout(within, stream.read_to_end(&mut Vec::new())).await.is_ok()
}

#[tokio::test]
async fn idle_connections_past_the_bound_are_closed_oldest_first_and_probes_get_through() {
    let console = World::default().console(0).await;
    let mut idle = Vec::new();
    for _ in 0..200 {
        idle.push(connect(&console).await);
    }
    assert_eq!(get(&console, "/healthz").await.status, 200);
    for stream in &mut idle[..72] {
        assert!(is_closed(stream, Duration::from_secs(5)).await);
    }
    assert!(!is_closed(&mut idle[199], Duration::from_millis(50)).await);
}

#[tokio::test]
async fn an_endless_head_is_cut_off() {
    let console = World::default().console(0).await;
    let mut stream = connect(&console).await;
    stream.write_all(format!("GET / HTTP/1.1\r\nCookie: {}", "x".repeat(100_000)).as_bytes()).await.ok();
    assert!(is_closed(&mut stream, Duration::from_secs(5)).await);
}

#[tokio::test]
async fn views_past_the_bound_are_refused_and_those_in_use_go_on() {
    let console = World::default().console(2).await;
    for app in 0..16 {
        view(&console, &format!("app={app}")).await;
    }
    let refused = get(&console, "/view?app=16").await;
    assert!(refused.status == 503 && refused.body.contains("16 different pages"), "{refused:?}");
    assert_eq!(get(&console, "/view?app=0").await.status, 200);
}

#[tokio::test]
async fn health_fails_while_the_workers_threads_are_stuck() {
    let console = World::default().console(0).await;
    let probe = || tokio::runtime::Runtime::new().unwrap().block_on(get(&console, "/healthz")).status;
    // Joining blocks this test's one thread, which stands for the workers'.
    assert_eq!(std::thread::scope(|scope| scope.spawn(probe).join().unwrap()), 503);
    assert_eq!(get(&console, "/healthz").await.status, 200);
}

#[tokio::test]
#[ignore = "waits out the console's patience"]
async fn stalled_clients_and_unwatched_workers_are_let_go() {
    let world = World::default();
    let console = world.console(3).await;
    view(&console, "").await;
    assert_eq!(world.state.lock().open, 3);
    let (mut mute, mut stalled) = (connect(&console).await, connect(&console).await);
    stalled.write_all(b"GET / HTTP/1.1\r\nHost: loc").await.unwrap();
    assert!(is_closed(&mut mute, Duration::from_secs(30)).await);
    assert!(is_closed(&mut stalled, Duration::from_secs(30)).await);
    let closed = async {
        while world.state.lock().open > 0 {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(Duration::from_secs(90), closed).await.unwrap();
}
