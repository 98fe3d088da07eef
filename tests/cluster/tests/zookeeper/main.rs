//! Workers and masters under a real ZooKeeper, which each test starts for itself.

mod access;
mod faults;
mod finding;
mod large;
mod releases;

use std::time::Duration;

use faro_cluster_tests::Registered;
use zookeeper_client::{Client, Error};

const SECOND: Duration = Duration::from_secs(1);
const SESSION: Duration = Duration::from_secs(2);

fn cluster(workers: usize) -> Registered {
    let mut cluster = Registered::new(SESSION);
    cluster.add(workers);
    cluster
}

/// Every node beneath `path` and `path` itself, children first.
async fn tree(client: &Client, path: &str) -> Result<Vec<String>, Error> {
    let (mut found, mut next) = (vec![path.to_owned()], 0);
    while let Some(parent) = found.get(next).cloned() {
        let mut children = client.list_children(&parent).await?;
        children.sort();
        found.extend(children.iter().map(|child| format!("{parent}/{child}")));
        next += 1;
    }
    found.reverse();
    Ok(found)
}

/// The names beneath `path`, in order.
fn children(cluster: &Registered, path: &str) -> Vec<String> {
    let mut names = cluster.operate(async |client| client.list_children(path).await).unwrap_or_default();
    names.sort();
    names
}

/// The node of the only application, and the names beneath it.
fn app_node(cluster: &Registered) -> (String, Vec<String>) {
    let path = format!("/faro/apps/{}", children(cluster, "/faro/apps").pop().unwrap_or_default());
    let names = children(cluster, &path);
    (path, names)
}
