//! A key reaches only its own application.

use faro_format::block::{Header, Seed};
use faro_format::{AppId, AttemptId, PartitionId, ShuffleId};
use faro_net::message::{Fetch, Hello, Push, Renew, Reply, Request};
use faro_net::status::StatusQuery;
use faro_net::{Env, Identity, NetError, Session};

use crate::support::Cluster;

fn task_of(master: &Identity) -> Identity {
    Identity::holding(master.pass().unwrap().for_tasks().unwrap()).unwrap()
}

fn fetch() -> Request {
    Request::Fetch(Fetch { partitions: (0..1).into(), maps: (0..1).into(), max_bytes: 1 << 20, ..Fetch::default() })
}

/// Pushes a block that is made out to `app`.
async fn push(cluster: &Cluster, identity: &Identity, app: AppId) -> Result<Vec<u8>, NetError> {
    let header = Header { attempt: AttemptId(0), partition: PartitionId(0), sequence: 0, last: true, continues: false };
    let mut block = Vec::new();
    header.write(Seed::new(app, ShuffleId(0)), b"rows", &mut block);
    let (mut session, welcome) = Session::open(&Env::system(), cluster.workers[0].address(), identity).await?;
    session.call(&Request::Push(Push { boot: welcome.boot, ..Push::default() }), &block).await.map(|_| block)
}

async fn stored(cluster: &Cluster, identity: &Identity) -> Vec<u8> {
    cluster.open(0, identity).await.unwrap().call(&fetch(), &[]).await.unwrap().1.into()
}

#[tokio::test]
async fn one_application_cannot_read_write_or_release_anothers_data() {
    let mut cluster = Cluster::start(1).await;
    cluster.issue("other", Default::default());
    let owner = cluster.identity("default");
    let block = push(&cluster, &task_of(&owner), owner.app()).await.unwrap();
    let stop = Request::Renew(Renew { stopped: true, ..Renew::default() });
    for neighbour in ["default", "other"].map(|tenant| cluster.identity(tenant)) {
        assert_eq!(stored(&cluster, &neighbour).await, b"");
        assert!(push(&cluster, &neighbour, owner.app()).await.is_err());
        cluster.ask(0, &neighbour, &stop).await.unwrap();
    }
    assert!(cluster.ask(0, &task_of(&owner), &stop).await.unwrap_err().is_rejection());
    let naming_it = Identity::pinned(Hello::new(owner.app()), &owner.pass().unwrap().authority).unwrap();
    assert!(cluster.open(0, &naming_it).await.err().unwrap().is_rejection());
    assert_eq!(stored(&cluster, &owner).await, block);

    let status = Request::Status(StatusQuery { apps: 10, ..StatusQuery::default() });
    for (name, sees) in [("other", false), ("default", true), ("operator", true)] {
        let Ok(Reply::Status(status)) = cluster.ask(0, &cluster.identity(name), &status).await else { panic!() };
        assert_eq!(format!("{status:?}").contains(&owner.app().to_string()), sees, "{name}");
    }
}
