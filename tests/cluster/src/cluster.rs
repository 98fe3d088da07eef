//! A simulated cluster, and the verbs that a script uses on it.
//!
//! Each worker has a turmoil host. The script, the driver and the executors share one more, where a script can hold
//! writers and readers itself, and the [`Wire`] tells them apart.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use faro_net::Address;
use faro_worker::{Disk, MemoryDisk, Settings, ShutdownError, Stats, Worker};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};
use turmoil::Sim;

use crate::{App, Node, Wire, log};

const APP_HOST: &str = "app";
const PORT: u16 = 7700;

/// A name that stands for many hosts.
pub(crate) const SERVICE: &str = "workers.svc";

/// All that a simulation starts from.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Decides latencies and ids.
    pub seed: u64,
    /// The workers.
    pub workers: usize,
    /// Hosts that applications list, and on which no worker starts.
    pub spare_hosts: usize,
    /// The disks of each worker.
    pub disks: usize,
    /// The workers' settings.
    pub settings: Settings,
    /// A step of the clock, and the usual latency.
    pub tick: Duration,
}

impl Plan {
    /// A cluster of `workers` with little memory, and otherwise the default settings.
    pub fn workers(workers: usize) -> Self {
        let settings = Settings { insecure: true, memory: 48 << 20, ..Settings::new(Address::new("0.0.0.0", PORT)) };
        Self { seed: 0, workers, spare_hosts: 0, disks: 1, settings, tick: Duration::from_millis(5) }
    }
}

type Control = Box<dyn FnOnce(&mut Sim<'_>)>;

/// A running cluster.
pub struct Cluster {
    /// Its network.
    pub wire: Wire,
    plan: Plan,
    hosts: Vec<Rc<Host>>,
    members: Vec<Member>,
    /// What must be done between two steps of the simulation.
    controls: RefCell<Vec<Control>>,
}

#[derive(Default)]
struct Host {
    jobs: RefCell<VecDeque<LocalBoxFuture<'static, ()>>>,
    more: Notify,
}

struct Member {
    host: Cell<usize>,
    disks: RefCell<Vec<Arc<MemoryDisk>>>,
    running: RefCell<Option<Worker>>,
}

fn host_name(host: usize) -> String {
    format!("host{host}")
}

/// The addresses by which [`SERVICE`] names a host.
fn ips_of(host: usize) -> [IpAddr; 2] {
    [Ipv4Addr::new(10, 0, 0, host as u8).into(), Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, host as u16).into()]
}

pub(crate) fn host_with(ip: IpAddr) -> String {
    host_name((0..256).find(|&host| ips_of(host).contains(&ip)).expect("a host's address"))
}

pub(crate) fn node_at(name: &str) -> Node {
    name.strip_prefix("host").map_or(Node::Driver, |host| Node::Host(host.parse().expect("a host's number")))
}

/// Runs `script` once the workers of `plan` have started. If anything panics, prints the log and panics.
pub fn simulate<T: 'static>(plan: Plan, script: impl AsyncFnOnce(Rc<Cluster>) -> T + 'static) -> T {
    log::begin();
    let mut sim = turmoil::Builder::new()
        .rng_seed(plan.seed)
        .tick_duration(plan.tick)
        .min_message_latency(Duration::ZERO)
        .max_message_latency(2 * plan.tick)
        .tcp_capacity(256)
        .simulation_duration(Duration::from_secs(900))
        .build();
    let member = |host| Member { host: Cell::new(host), disks: RefCell::default(), running: RefCell::default() };
    let cluster = Rc::new(Cluster {
        wire: Wire::new(plan.seed),
        hosts: (0..plan.workers + plan.spare_hosts).map(|_| Rc::default()).collect(),
        members: (0..plan.workers).map(member).collect(),
        controls: RefCell::default(),
        plan,
    });
    for (index, host) in cluster.hosts.iter().cloned().enumerate() {
        let wire = cluster.wire.clone();
        sim.host(host_name(index), move || run_host(index, host.clone(), wire.clone()));
    }
    let (done, mut result) = oneshot::channel();
    let scripted = cluster.clone();
    sim.client(APP_HOST, async move {
        scripted.workers().for_each(|worker| scripted.replace_disks(worker));
        join_all(scripted.workers().map(|worker| scripted.start(worker))).await;
        done.send(script(scripted).await).ok();
        Ok(())
    });
    let failure = loop {
        cluster.controls.take().into_iter().for_each(|control| control(&mut sim));
        match sim.step() {
            Ok(false) => {}
            Ok(true) => break (log::take_panics() > 0).then(|| "a task panicked".to_owned()),
            Err(error) => break Some(error.to_string()),
        }
    };
    if let Some(failure) = failure {
        eprintln!("{}", log::lines("").join("\n"));
        panic!("seed {}: {failure}", cluster.plan.seed);
    }
    result.try_recv().expect("the script has ended")
}

async fn run_host(index: usize, host: Rc<Host>, wire: Wire) -> turmoil::Result {
    wire.state().orphans.retain(|(node, _), _| *node != Node::Host(index));
    loop {
        host.jobs.take().into_iter().for_each(|job| drop(tokio::task::spawn_local(job)));
        host.more.notified().await;
    }
}

impl Cluster {
    /// The workers' numbers.
    pub fn workers(&self) -> std::ops::Range<usize> {
        0..self.members.len()
    }

    /// The address of a worker on `host`.
    pub fn address(&self, host: usize) -> Address {
        Address::new(&host_name(host), PORT)
    }

    /// Starts an application that lists every host.
    pub async fn app(&self, settings: &[(&str, &str)]) -> App {
        let addresses: Vec<_> = (0..self.hosts.len()).map(|host| self.address(host)).collect();
        let wire = self.wire.clone();
        App::start(&addresses, settings, APP_HOST, move |node| wire.env(node)).await
    }

    /// Has the service's name resolve to `hosts`, by IPv4 and with `dual` by IPv6 too. With no host, lookups fail.
    pub fn publish(&self, hosts: impl IntoIterator<Item = usize>, dual: bool) {
        let ips = hosts.into_iter().flat_map(|host| ips_of(host).into_iter().take(1 + usize::from(dual)));
        self.wire.state().service = Some(ips.collect());
    }

    /// Starts an application that knows only the service's name.
    pub async fn app_of_service(&self, settings: &[(&str, &str)]) -> App {
        let wire = self.wire.clone();
        App::start(&[Address::new(SERVICE, PORT)], settings, APP_HOST, move |node| wire.env(node)).await
    }

    /// Runs `job` on a host.
    pub async fn on<T: 'static>(&self, host: usize, job: impl Future<Output = T> + 'static) -> T {
        let (done, result) = oneshot::channel();
        self.hosts[host].jobs.borrow_mut().push_back(job.map(|result| drop(done.send(result))).boxed_local());
        self.hosts[host].more.notify_one();
        result.await.expect("the job neither panics nor is killed")
    }

    async fn control(&self, control: impl FnOnce(&mut Sim<'_>) + 'static) {
        let (done, result) = oneshot::channel();
        self.controls.borrow_mut().push(Box::new(|sim| {
            control(sim);
            done.send(()).ok();
        }));
        result.await.expect("controls run before the next step");
    }

    /// The host of a worker.
    pub fn host(&self, worker: usize) -> usize {
        self.members[worker].host.get()
    }

    /// The disks of a worker.
    pub fn disks(&self, worker: usize) -> Vec<Arc<MemoryDisk>> {
        self.members[worker].disks.borrow().clone()
    }

    /// Gives a worker that is not running empty disks.
    pub fn replace_disks(&self, worker: usize) {
        let disks = (0..self.plan.disks).map(|disk| MemoryDisk::new(format!("disk{worker}.{disk}")));
        self.members[worker].disks.replace(disks.collect());
    }

    /// A worker's counts, which are all zero if it is not running.
    pub fn stats(&self, worker: usize) -> Stats {
        self.members[worker].running.borrow().as_ref().map(Worker::stats).unwrap_or_default()
    }

    /// The bytes of shuffles that a worker holds, in memory and on disk.
    pub fn held(&self, worker: usize) -> u64 {
        let files = self.disks(worker).into_iter().flat_map(|disk| disk.data_files());
        self.stats(worker).unflushed_bytes + files.map(|(_, len)| len.max(1) as u64).sum::<u64>()
    }

    /// Waits until no worker holds anything, and fails if that takes longer than `limit`.
    pub async fn assert_empty_within(&self, limit: Duration) {
        let began = Instant::now();
        while let Some(worker) = self.workers().find(|&worker| self.held(worker) > 0) {
            assert!(began.elapsed() < limit, "worker {worker} still holds {} bytes", self.held(worker));
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Starts a worker where it last ran.
    pub async fn start(&self, worker: usize) {
        self.start_on(worker, self.host(worker)).await;
    }

    /// Starts a worker on a host that has none.
    pub async fn start_on(&self, worker: usize, host: usize) {
        self.members[worker].host.set(host);
        let disks = self.disks(worker).into_iter().map(|disk| disk as Arc<dyn Disk>).collect();
        let start = Worker::start(self.plan.settings.clone(), self.wire.env(Node::Host(host)), disks);
        let started = self.on(host, start).await.expect("the worker starts");
        self.members[worker].running.replace(Some(started));
    }

    /// Stops a worker as SIGTERM does.
    pub async fn stop(&self, worker: usize) -> Result<(), ShutdownError> {
        let running = self.members[worker].running.take().expect("the worker runs");
        self.on(self.host(worker), running.shutdown()).await
    }

    /// Stops a worker as SIGKILL does. Its host then refuses connections.
    pub async fn kill(&self, worker: usize) {
        let (running, host, wire) = (self.members[worker].running.take(), self.host(worker), self.wire.clone());
        let kill = move |sim: &mut Sim<'_>| {
            wire.state().dying = true;
            sim.bounce(host_name(host));
            drop(running);
            wire.state().dying = false;
        };
        self.control(kill).await;
    }

    /// Holds back all traffic of a worker until [`Self::thaw`], when it arrives late. Its own timers run on.
    pub fn freeze(&self, worker: usize) {
        turmoil::hold(APP_HOST, host_name(self.host(worker)));
    }

    /// Undoes [`Self::freeze`].
    pub fn thaw(&self, worker: usize) {
        turmoil::release(APP_HOST, host_name(self.host(worker)));
    }

    /// Drops all traffic of a worker until [`Self::rejoin`]. A connection that loses some stays silent for good.
    pub fn cut_off(&self, worker: usize) {
        turmoil::partition(APP_HOST, host_name(self.host(worker)));
    }

    /// Undoes [`Self::cut_off`].
    pub fn rejoin(&self, worker: usize) {
        turmoil::repair(APP_HOST, host_name(self.host(worker)));
    }

    /// Lets a worker's messages take up to `latency`, or with none the usual time.
    pub async fn delay(&self, worker: usize, latency: Option<Duration>) {
        let (host, latency) = (host_name(self.host(worker)), latency.unwrap_or(2 * self.plan.tick));
        self.control(move |sim| sim.set_link_max_message_latency(APP_HOST, host, latency)).await;
    }
}
