//! An application: a driver, and executors that know it only through the bytes of its handles.

use std::cell::Cell;
use std::rc::Rc;

use faro_shuffle::{
    AppInfo, Env, MasterOptions, PageManager, Resources, Result, Settings, ShuffleKey, ShuffleSpec, StoreKind,
};

use crate::{Node, Shuffle};

const RESOURCES: Resources = Resources { native_memory: 384 << 20, task_slots: 4 };

/// A running application. Dropping it is the death of its driver.
pub struct App {
    /// The manager that runs the master.
    pub driver: PageManager,
    /// The manager of [`Node::Executor`] 0.
    pub executor: PageManager,
    settings: Settings,
    env: Box<dyn Fn(Node) -> Env>,
    shuffles: Cell<u64>,
    attempts: Rc<Cell<u64>>,
}

impl App {
    /// Starts the master on `host`. The keys of `settings` have no prefix.
    pub async fn start(
        workers: &[impl ToString],
        settings: &[(&str, &str)],
        host: &str,
        env: impl Fn(Node) -> Env + 'static,
    ) -> Self {
        let cluster = workers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let pairs = settings.iter().copied().chain([("cluster", cluster.as_str())]);
        let pairs = pairs.map(|(key, value)| (format!("faro.{key}"), value.to_owned()));
        Self::with_settings(Settings::parse("faro.", pairs).expect("the settings are valid"), host, env).await
    }

    /// Starts the master on `host`.
    pub async fn with_settings(settings: Settings, host: &str, env: impl Fn(Node) -> Env + 'static) -> Self {
        let [driver, executor] = [Node::Driver, Node::Executor(0)].map(|node| manager(&settings, env(node)));
        let options = MasterOptions { bind_host: host.into(), advertise_host: host.into(), app: AppInfo::default() };
        driver.start_master(options).await.expect("the master starts");
        Self { driver, executor, settings, env: Box::new(env), shuffles: Cell::new(0), attempts: Rc::default() }
    }

    /// The manager of a new process, which is [`Node::Executor`] `index`.
    pub fn new_executor(&self, index: usize) -> PageManager {
        manager(&self.settings, (self.env)(Node::Executor(index)))
    }

    /// Has attempts counted from `id` on.
    pub fn number_attempts_from(&self, id: u64) {
        self.attempts.set(id);
    }

    /// The description of a new shuffle of opaque records.
    pub fn spec(&self, maps: u32, partitions: u32) -> ShuffleSpec {
        let id = ShuffleKey(self.shuffles.replace(self.shuffles.get() + 1));
        ShuffleSpec::new(id, maps, partitions)
    }

    /// Registers a shuffle. `None` is a fallback.
    pub async fn register(&self, spec: ShuffleSpec) -> Result<Option<Shuffle>> {
        let handle = self.driver.register_shuffle(spec).await?;
        Ok((handle.store() == StoreKind::Remote).then(|| Shuffle::new(spec, &handle.to_bytes(), self.attempts.clone())))
    }

    /// Registers a new shuffle, which the workers must take.
    pub async fn shuffle(&self, maps: u32, partitions: u32) -> Shuffle {
        self.register(self.spec(maps, partitions)).await.expect("it is registered").expect("it does not fall back")
    }
}

/// A manager that touches no disk, so that a run can be replayed.
fn manager(settings: &Settings, env: Env) -> PageManager {
    PageManager::new(settings.clone(), RESOURCES, env).with_engine_files().expect("no folder is set")
}
