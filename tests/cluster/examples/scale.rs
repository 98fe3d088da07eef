//! Measures a master against many workers in a real ZooKeeper, for the benchmarks' `scale` suite, which describes it.
//!
//! It takes the number of workers, and prints a line for each figure: the job, the figure's name and its value.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use faro_cluster_tests::{Registered, log};
use futures_util::future::try_join_all;

const SECOND: Duration = Duration::from_secs(1);
const PARTITIONS: u32 = 100_000;
const RUNS: usize = 10;
const WRITERS: u32 = 10_000;
const EXECUTORS: usize = 200;

fn report(job: &str, figure: &str, value: f64) {
    println!("{job}\t{figure}\t{value}");
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

fn main() {
    measure(std::env::args().nth(1).map_or(1500, |count| count.parse().expect("a number of workers")));
}

#[test]
#[ignore = "takes most of a minute"]
fn the_benchmark_passes_its_own_checks_on_a_smaller_cluster() {
    measure(250);
}

fn measure(workers: usize) {
    let mut cluster = Registered::new(40 * SECOND);
    for index in 0..workers {
        cluster.settings.zone = format!("us-east-1{}", ["a", "b", "c"][index % 3]);
        cluster.settings.node = format!("ip-10-0-{}-{}.ec2.internal", index / 250, index % 250);
        cluster.add(1);
    }
    let listed = cluster.operate(async |client| client.list_children("/faro/workers").await);
    assert_eq!(listed.expect("they are listed").len(), workers);
    start_and_place(&cluster);
    release(&cluster);
    zookeeper_load(&cluster);
    fail(&mut cluster);
}

/// Each figure is the worst of its runs.
fn start_and_place(cluster: &Registered) {
    let (mut start, mut place, mut handle, mut connections) = (Duration::ZERO, Duration::ZERO, 0, 0);
    for _ in 0..RUNS {
        let began = Instant::now();
        let driver = cluster.driver(&[]);
        driver.run(driver.shuffle(1, PARTITIONS));
        start = start.max(began.elapsed());
        for _ in 0..RUNS {
            let began = Instant::now();
            let placed = driver.run(driver.driver.register_shuffle(driver.spec(1, PARTITIONS)));
            handle = handle.max(placed.expect("it is placed").to_bytes().len());
            place = place.max(began.elapsed());
        }
        connections = connections.max(driver.master.open());
        driver.run(driver.driver.stop());
    }
    report("master", "MASTER_START", millis(start));
    report("master", "PLACEMENT", millis(place));
    report("master", "HANDLE", handle as f64 / 1000.0);
    report("master", "CONNECTIONS", connections as f64);
}

/// ZooKeeper's transactions, reads, bytes read, watch events and requests of all kinds so far.
fn load(cluster: &Registered) -> [f64; 5] {
    let counters = cluster.zookeeper.counters();
    let zxid = cluster.zookeeper.ask("srvr").lines().find_map(|line| Some(line.strip_prefix("Zxid: 0x")?.to_owned()));
    let events =
        ["created", "deleted", "changed", "children"].map(|kind| counters[&format!("zk_sum_node_{kind}_watch_count")]);
    [
        u32::from_str_radix(&zxid.expect("it serves"), 16).expect("a number").into(),
        counters["zk_cnt_faro_read_per_namespace"],
        counters["zk_sum_faro_read_per_namespace"] / 1000.0,
        events.iter().sum(),
        counters["zk_packets_received"],
    ]
}

/// Releases a shuffle once as usual, and once with the master cut off from the workers.
fn release(cluster: &Registered) {
    for (job, is_cut) in [("release", false), ("release-cut-off", true)] {
        let driver = cluster.driver(&[]);
        let shuffle = driver.written(PARTITIONS, 5000);
        // This also keeps the measurement clear of the renewals that go out every five seconds.
        driver.idle(SECOND);
        let holders = cluster.holders();
        let deletions = || cluster.zookeeper.counters()["zk_sum_node_deleted_watch_count"];
        let before = deletions();
        driver.master.cut(is_cut);
        driver.master.take_written();
        driver.driver.unregister_shuffle(shuffle.spec.id);
        let took = driver.until("the release", || cluster.holders().is_empty());
        driver.idle(SECOND / 2);
        let told = driver.master.take_written();
        assert!(told.iter().all(|told| holders.iter().any(|&holder| cluster.address(holder) == *told)));
        report(job, "HOLDERS", holders.len() as f64);
        report(job, "TOLD", told.len() as f64);
        report(job, "WOKEN", deletions() - before);
        report(job, "FREED", millis(took));
        driver.master.cut(false);
        driver.run(driver.driver.stop());
    }
}

fn zookeeper_load(cluster: &Registered) {
    let (before, began) = (load(cluster), Instant::now());
    std::thread::sleep(6 * SECOND);
    let pings = (load(cluster)[4] - before[4]) / began.elapsed().as_secs_f64();
    report("idle", "PINGS", pings);
    let count = |job: &str, work: &dyn Fn()| {
        let before = load(cluster);
        (0..RUNS).for_each(|_| work());
        std::thread::sleep(SECOND / 2);
        let figures = ["TRANSACTIONS", "READS", "READ_BYTES", "EVENTS"].into_iter().zip(load(cluster)).zip(before);
        figures.for_each(|((figure, now), before)| report(job, figure, (now - before) / RUNS as f64));
    };
    count("application", &|| {
        let driver = cluster.driver(&[]);
        driver.idle(SECOND / 2);
        driver.run(driver.driver.stop());
        driver.idle(SECOND / 20);
    });
    let driver = cluster.driver(&[]);
    driver.idle(SECOND);
    count("shuffle", &|| {
        let shuffle = driver.run(driver.shuffle(1, PARTITIONS));
        driver.idle(SECOND / 5);
        driver.run(shuffle.write(&driver.executor, 5000, 100)).expect("it is written");
        driver.idle(SECOND / 2);
        driver.driver.unregister_shuffle(shuffle.spec.id);
        driver.idle(SECOND / 2);
    });
    driver.run(driver.driver.stop());
}

/// Kills a worker of a shuffle's only slot, and then has every writer push at once.
fn fail(cluster: &mut Registered) {
    log::begin();
    let driver = cluster.driver(&[]);
    let shuffle = driver.run(driver.shuffle(WRITERS, 1));
    let executors: Vec<_> = (0..EXECUTORS).map(|index| driver.new_executor(index)).collect();
    let attempt = async |map: u32| {
        let mut attempt = shuffle.attempt(&executors[map as usize % EXECUTORS], map);
        attempt.add(1, 100).await.map(|()| attempt)
    };
    let finish = |maps| {
        driver.run(async {
            let attempts = try_join_all(Iterator::map(maps, &attempt)).await?;
            try_join_all(attempts.into_iter().map(|attempt| attempt.finish())).await
        })
    };
    finish(0..EXECUTORS as u32).expect("each executor has met the workers");
    let victim = cluster.holders()[0];
    let address = cluster.address(victim);
    cluster.workers[victim] = None;
    std::thread::sleep(SECOND / 2);
    let tries = |tries: BTreeMap<_, usize>| tries[&address];
    let before = tries(driver.executors.tries());
    finish(0..WRITERS).expect("every writer succeeds").into_iter().for_each(|finished| shuffle.commit(finished));
    report("failure", "FAILED_PUSHES", (tries(driver.executors.tries()) - before) as f64);
    report("failure", "REALLOCATIONS", log::lines("reallocated").len() as f64);
    assert_eq!(driver.read(&shuffle), WRITERS as usize);
}
