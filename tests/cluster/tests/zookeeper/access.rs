//! ZooKeeper's own authentication and ACLs.

use faro_cluster_tests::{Driver, Registered};
use faro_shuffle::ErrorKind;
use tempfile::TempDir;
use zookeeper_client::{Acls, CreateMode, Error};

use crate::cluster;

struct Logins(TempDir);

impl Logins {
    /// The cluster's address, for a client with this login.
    fn url(&self, cluster: &Registered, scheme: &str, user: &str, password: &str, acl: &str) -> String {
        let file = self.0.path().join(format!("{}.toml", fastrand::u64(..)));
        let login = format!("scheme = '{scheme}'\nuser = '{user}'\npassword = '{password}'\nacl = [{acl}]");
        std::fs::write(&file, login).unwrap();
        format!("zk://{}/faro?auth={}", cluster.zookeeper.address(), file.display())
    }
}

/// Runs a job whose release reaches the workers through ZooKeeper alone.
fn assert_works(cluster: &Registered, url: &str) {
    let driver = Driver::start(url, &[]);
    let shuffle = driver.written(4, 100);
    assert_eq!(driver.read(&shuffle), 100);
    driver.master.cut(true);
    driver.driver.unregister_shuffle(shuffle.spec.id);
    driver.until("the release", || cluster.holders().is_empty());
}

fn assert_refused(url: &str, cause: &str) {
    let driver = Driver::start(url, &[("fallback", "true")]);
    let error = driver.run(driver.register(driver.spec(1, 1))).err().expect("no fallback hides it");
    assert_eq!(error.kind(), ErrorKind::Setting);
    assert!(error.to_string().contains(cause) && !error.to_string().contains("hunter2"), "{error}");
}

#[test]
fn with_one_login_for_all_a_stranger_can_neither_list_nor_forge_nor_delete() {
    for scheme in ["digest", "sasl"] {
        let (mut cluster, logins) = (cluster(0), Logins(TempDir::new().unwrap()));
        let url = logins.url(&cluster, scheme, "worker", "worker-password", "");
        cluster.settings.registry = Some(url.parse().unwrap());
        cluster.add(2);
        assert_works(&cluster, &url);

        let options = CreateMode::Persistent.with_acls(Acls::anyone_all());
        let tries = cluster.operate(async |client| {
            let forged = client.create("/faro/workers/forged", &[], &options).await.err();
            Ok([
                client.list_children("/faro/workers").await.err(),
                forged,
                client.delete("/faro/apps", None).await.err(),
            ])
        });
        assert_eq!(tries.unwrap(), [const { Some(Error::NoAuth) }; 3]);

        let wrong = logins.url(&cluster, scheme, "worker", "hunter2", "");
        assert_refused(&wrong, "check the login in");
        assert_refused(url.split('?').next().unwrap(), "to log in, add ?auth=FILE");
        assert_refused(&format!("{url}.missing"), "cannot use the ZooKeeper login");
        cluster.settings.registry = Some(wrong.parse().unwrap());
        assert!(cluster.start(2).unwrap_err().to_string().contains("check the login in"));
    }
}

#[test]
fn a_tenant_with_a_login_of_its_own_runs_jobs_and_cannot_delete_a_worker() {
    let (mut cluster, logins) = (cluster(0), Logins(TempDir::new().unwrap()));
    let of_workers = logins.url(&cluster, "sasl", "worker", "worker-password", "'sasl:tenant:rc'");
    cluster.settings.registry = Some(of_workers.parse().unwrap());
    cluster.add(2);
    assert_works(&cluster, &logins.url(&cluster, "sasl", "tenant", "tenant-password", "'sasl:worker:r'"));

    let deletion = cluster.operate(async |_| {
        let sasl = zookeeper_client::SaslOptions::digest_md5("tenant", "tenant-password");
        let client =
            zookeeper_client::Client::connector().with_sasl(sasl).connect(&cluster.zookeeper.address()).await?;
        let worker = client.list_children("/faro/workers").await?.remove(0);
        Ok(client.delete(&format!("/faro/workers/{worker}"), None).await)
    });
    assert_eq!(deletion, Ok(Err(Error::NoAuth)));
}
