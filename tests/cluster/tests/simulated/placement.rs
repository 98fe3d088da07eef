//! Where new data goes when workers or the master are missing, and who may ask.

use faro_cluster_tests::{Cluster, Kind, Node, Plan, log, simulate};
use faro_format::checksum;
use faro_net::frame::{self, VERSION};
use faro_net::message::{Hello, Refusal, RefusalCode, Reply, Request};
use faro_net::{Address, Session};
use faro_shuffle::ErrorKind::{Setting, Unavailable};
use futures_util::future::join;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep;

use crate::{SECOND, assert_fails, assert_logged, holders, timed};

/// Puts on `host` what a worker of the next protocol version looks like: it refuses each greeting in its own version.
async fn start_newer_worker(cluster: &Cluster, host: usize) {
    let (env, address) = (cluster.wire.env(Node::Host(host)), cluster.address(host));
    let mut refusal = frame::head(&Reply::Refused(Refusal::new(RefusalCode::Damaged, "another version")), 0);
    refusal[3] = VERSION + 1;
    let sum = checksum(&[&refusal[..12], &refusal[16..]].concat());
    refusal[12..16].copy_from_slice(&sum.to_le_bytes());
    let start = async move {
        let listener = env.network.listen(&address).await.unwrap();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let refusal = refusal.clone();
                tokio::spawn(async move {
                    stream.read_u8().await?;
                    stream.write_all(&refusal).await?;
                    stream.read_to_end(&mut Vec::new()).await
                });
            }
        });
    };
    cluster.on(host, start).await;
}

#[test]
fn a_shuffle_goes_on_with_fewer_copies_says_so_and_regains_them() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 1).await;
        cluster.kill(0).await;
        shuffle.write(&app.executor, 10, 100).await.unwrap();
        assert_logged("only 1 of 2 copies (worker host0:7700");
        assert_eq!(shuffle.read(&app.executor).await, Ok(10));

        cluster.start(0).await;
        sleep(3 * SECOND).await;
        shuffle.write(&app.executor, 20, 100).await.unwrap();
        assert_eq!(holders(&cluster), [0, 1]);
        cluster.kill(1).await;
        assert_eq!(shuffle.read(&app.executor).await, Ok(20));
    });
}

#[test]
fn a_new_shuffle_avoids_a_worker_that_is_down_without_waiting_long_for_it() {
    simulate(Plan::workers(3), async |cluster| {
        cluster.freeze(1);
        let app = cluster.app(&[]).await;
        let (shuffle, took) = timed(app.shuffle(2, 12)).await;
        assert!(took < 2 * SECOND, "{took:?}");
        shuffle.write(&app.executor, 100, 100).await.unwrap();
        assert_eq!(holders(&cluster), [0, 2]);
        assert!(cluster.wire.sent(Kind::Locate).is_empty());
    });
}

#[test]
fn with_no_worker_a_new_shuffle_falls_back_or_fails_as_set_and_a_later_one_uses_the_cluster_again() {
    simulate(Plan::workers(2), async |cluster| {
        join(cluster.kill(0), cluster.kill(1)).await;
        let (lenient, strict) = (cluster.app(&[]).await, cluster.app(&[("fallback", "false")]).await);
        let (registered, took) = timed(lenient.register(lenient.spec(1, 1))).await;
        assert!(registered.unwrap().is_none() && took < SECOND, "{took:?}");
        assert_logged("shuffle 0 falls back to local disks: no worker is usable (worker host0:7700: cannot connect");
        let (registered, took) = timed(strict.register(strict.spec(1, 1))).await;
        assert_fails(registered, Unavailable, &["host0:7700", "host1:7700", "faro.fallback is false"]);
        assert!(took < SECOND, "{took:?}");

        cluster.start(1).await;
        sleep(2 * SECOND).await;
        lenient.shuffle(1, 1).await.write(&lenient.executor, 1, 100).await.unwrap();
        assert_logged("shuffle 1 starts with only 1 of 2 copies");
    });
}

#[test]
fn fallback_never_hides_workers_of_another_version() {
    simulate(Plan { spare_hosts: 2, ..Plan::workers(0) }, async |cluster| {
        start_newer_worker(&cluster, 1).await;
        let app = cluster.app(&[("fallback", "true")]).await;
        let theirs = format!("protocol version {}", VERSION + 1);
        assert_fails(app.register(app.spec(1, 1)).await, Setting, &["host1:7700", &theirs]);
        assert!(log::lines("falls back").is_empty());
    });
}

#[test]
fn a_task_that_meets_a_worker_of_another_version_names_it_and_goes_nowhere_else() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 3).await;
        shuffle.write(&app.executor, 30, 100).await.unwrap();
        cluster.kill(0).await;
        start_newer_worker(&cluster, 0).await;
        assert_fails(shuffle.read(&app.executor).await, Setting, &["host0:7700", "protocol version"]);
        assert_fails(shuffle.write(&app.executor, 30, 100).await, Setting, &["host0:7700", "protocol version"]);
    });
}

#[test]
fn an_executor_that_cannot_reach_the_master_says_so_before_it_sends_any_data() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[("master.port", "7077")]).await;
        let shuffle = app.shuffle(1, 2).await;
        let causes = ["app:7077", "faro.master.port"];
        let firewall = cluster.wire.stall(Node::Executor(0), Node::Driver);
        let (written, took) = timed(shuffle.write(&app.executor, 10, 100)).await;
        assert_fails(written, Unavailable, &causes);
        assert!(took < 10 * SECOND, "{took:?}");

        drop(firewall);
        let executor = app.new_executor(1);
        drop(app);
        let (written, took) = timed(shuffle.write(&executor, 10, 100)).await;
        assert_fails(written, Unavailable, &causes);
        assert!(took < SECOND, "{took:?}");
        assert!(cluster.wire.sent(Kind::Push).is_empty());
    });
}

#[test]
fn a_reallocation_waits_for_a_master_that_is_briefly_out_of_reach() {
    simulate(Plan::workers(3), async |cluster| {
        let app = cluster.app(&[]).await;
        let shuffle = app.shuffle(1, 3).await;
        shuffle.write(&app.executor, 30, 100).await.unwrap();
        cluster.kill(0).await;
        let stall = cluster.wire.stall(Node::Executor(0), Node::Driver);
        let heal = async move {
            sleep(20 * SECOND).await;
            assert!(stall.was_hit());
        };
        assert_eq!(join(shuffle.write(&app.executor, 40, 100), heal).await.0, Ok(()));
        assert_eq!(shuffle.read(&app.executor).await, Ok(40));
    });
}

#[test]
fn the_master_lets_in_only_the_key_of_its_own_handles() {
    simulate(Plan::workers(2), async |cluster| {
        let app = cluster.app(&[("master.port", "7077")]).await;
        let shuffle = app.shuffle(1, 1).await;
        shuffle.write(&app.executor, 1, 100).await.unwrap();
        let greeting = cluster.wire.sent(Kind::Hello).into_iter().find(|sent| sent.to == Node::Driver);
        let Request::Hello(pass) = greeting.unwrap().request else { unreachable!() };
        let (env, master) = (cluster.wire.env(Node::Executor(1)), Address::new("app", 7077));
        let greet = async |hello: Hello| {
            Session::open(&env, &master, &hello.into()).await.map(drop).map_err(|error| error.refusal())
        };

        assert_eq!(greet(pass.clone()).await, Ok(()));
        let mut other_key = pass.key.clone();
        other_key[15] ^= 1;
        for key in [Vec::new(), pass.key[..15].to_vec(), other_key] {
            assert_eq!(greet(Hello { key, ..pass.clone() }).await, Err(Some(RefusalCode::Denied)));
        }
        assert_eq!(greet(Hello { app: vec![0; 16], ..pass.clone() }).await, Err(Some(RefusalCode::Denied)));

        let shown = format!("{:?} {:?}", shuffle.handle, pass);
        assert!(!shown.contains(format!("{:?}", pass.key).trim_matches(['[', ']'])), "{shown}");
        let to_workers = cluster.wire.sent(Kind::Hello).into_iter().filter(|sent| sent.to != Node::Driver);
        assert!(
            to_workers.into_iter().all(|sent| matches!(sent.request, Request::Hello(hello) if hello.key != pass.key))
        );
    });
}
