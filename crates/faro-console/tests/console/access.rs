//! Who is shown what.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use faro_console::{Config, Console, StartError};
use faro_credentials::{Directory, now};
use faro_net::Gate;
use tempfile::TempDir;

use crate::support::{World, get, send};

const GUARDED: [&str; 5] = ["/", "/main.js", "/view", "/metrics", "/no-such-page"];

/// A gate, its console token, and the directory of their files.
fn credentials() -> (Gate, String, TempDir) {
    let folder = TempDir::new().unwrap();
    let directory = Directory::init(folder.path(), now()).unwrap();
    (Gate::load(&directory.worker_file()).unwrap(), directory.authority().console_token(), folder)
}

fn far_away() -> World {
    World { seeming: Some([192, 0, 2, 1].into()), ..World::default() }
}

#[tokio::test]
async fn with_credentials_all_but_the_probes_take_the_token_even_on_loopback() {
    let ((gate, token, _files), (_, foreign, _)) = (credentials(), credentials());
    let world = World::default();
    let console = Console::start(Config { gate, insecure: true, ..world.config(1) }).await.unwrap();
    let basic = |pair: String| format!("Authorization: Basic {}", STANDARD.encode(pair));
    let wrong = [
        "Accept: */*".to_owned(),
        "Authorization: Bearer".to_owned(),
        "Authorization: Basic ???".to_owned(),
        format!("Authorization: Bearer {foreign}"),
        format!("Authorization: Bearer {}", &token[1..]),
        basic(format!("{token}:")),
    ];
    for path in GUARDED {
        for header in &wrong {
            let refused = send(&console, &format!("GET {path}"), &[header]).await;
            assert_eq!(refused.status, 401, "{path} with {header}");
            assert!(refused.head.contains("www-authenticate: basic"));
        }
    }
    assert!(world.state.lock().connections.is_empty(), "a stranger started a survey");
    for header in [format!("Authorization: bearer {token}"), basic(format!("anyone:{token}\n"))] {
        assert_eq!(send(&console, "GET /metrics", &[&header]).await.status, 200);
    }
    assert_eq!((get(&console, "/healthz").await.status, get(&console, "/readyz").await.status), (200, 503));
}

#[tokio::test]
async fn the_token_is_neither_asked_for_nor_taken_in_clear_over_a_network_unless_insecure() {
    let (gate, token, _files) = credentials();
    let bearer = format!("Authorization: Bearer {token}");
    let console = Console::start(Config { gate: gate.clone(), ..far_away().config(0) }).await.unwrap();
    for headers in [&[][..], &[bearer.as_str()]] {
        let refused = send(&console, "GET /", headers).await;
        assert!(refused.status == 403 && refused.body.contains("https://") && !refused.head.contains("authenticate"));
    }
    assert_eq!(get(&console, "/healthz").await.status, 200);

    let console = Console::start(Config { gate, insecure: true, ..far_away().config(0) }).await.unwrap();
    assert_eq!((get(&console, "/").await.status, send(&console, "GET /", &[&bearer]).await.status), (401, 200));
}

#[tokio::test]
async fn without_credentials_listening_beyond_loopback_takes_insecure() {
    let refused = Console::start(far_away().config(0)).await.err().unwrap();
    assert!(matches!(refused, StartError::Exposed(_)) && refused.to_string().contains("--insecure"));
    let console = Console::start(Config { insecure: true, ..far_away().config(0) }).await.unwrap();
    assert_eq!(send(&console, "GET /", &["Host: worker-1:7780"]).await.status, 200);
}

#[tokio::test]
async fn on_loopback_a_foreign_host_is_refused() {
    let console = World::default().console(0).await;
    for host in ["localhost:9", "LOCALHOST", "127.0.0.2:7780", "[::1]:7780"] {
        assert_eq!(send(&console, "GET /", &[&format!("Host: {host}")]).await.status, 200, "{host}");
    }
    for path in GUARDED {
        for header in ["Host: site.test", "Host: localhost.site.test", "Host: 127.0.0.1.site.test", "Accept: */*"] {
            assert_eq!(send(&console, &format!("GET {path}"), &[header]).await.status, 403, "{path} with {header}");
        }
    }
}

#[tokio::test]
async fn it_only_reads_and_every_answer_carries_the_policy() {
    let console = World::default().console(0).await;
    for path in GUARDED {
        assert!(get(&console, path).await.head.contains("content-security-policy: default-src 'none'"), "{path}");
    }
    for line in ["POST /view", "DELETE /", "PUT /readyz"] {
        assert_eq!(send(&console, line, &["Host: localhost"]).await.status, 405, "{line}");
    }
}

#[tokio::test]
async fn a_taken_port_is_named() {
    let first = World::default().console(0).await;
    let second = Console::start(Config { listen: first.address().clone(), ..World::default().config(0) }).await;
    assert!(second.err().unwrap().to_string().contains(&first.address().to_string()));
}
