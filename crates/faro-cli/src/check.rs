//! `faro check`: tries from this host what a job will need of every worker, and says how to mend what fails.
//!
//! A worker's steps end at the first that fails. Workers with the same finding share a line.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use faro_credentials::{date, now};
use faro_net::message::Welcome;
use faro_net::{Address, Identity, NetError, Role, Session, printable};
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use crate::bench::load::{Fault, Shape, Target};
use crate::cluster::{self, Client, group};
use crate::exit::{Code, Failure};
use crate::output::{count, say, some_of, time};

const AT_ONCE: usize = 128;
/// How long a lookup or a round trip may take.
const PATIENCE: Duration = Duration::from_secs(20);
/// How long before its expiry a credential is warned of.
const NOTICE_S: i64 = 30 * 86_400;
const VERSION: &str = env!("CARGO_PKG_VERSION");

const HELP: &str = "\
Run it where jobs run, with the credential that they have. It pushes 256 KiB to each worker, reads that back
verified, and releases it. Exits with 3 if a check fails, or with 4 if a credential is refused; a warning is no failure.

Example:
  faro check --cluster a:7700,b:7700,c:7700 --credentials /etc/faro/default.toml";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    #[command(flatten)]
    cluster: cluster::Args,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Cluster,
    Lookup,
    Connection,
    Version,
    Credentials,
    RoundTrip,
}

/// A finding's weight, and its fix.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Fail(&'static str),
    Warn(&'static str),
    Fine,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Finding(Step, Verdict, String);

pub async fn run(args: Args) -> Result<(), Failure> {
    let client = Client::new(&args.cluster)?;
    let mut findings = Vec::from_iter(credential(&client.identity).map(|finding| (finding, None)));
    match client.workers().await {
        Ok(workers) => findings.extend(examine(&client, workers).await?),
        Err(failure) if args.cluster.cluster.is_none() => return Err(failure),
        Err(failure) => {
            let fix = "check the spelling of --cluster, that this host can look it up and reach it, and that the \
                       workers run (for ZooKeeper, with the same value as --registry)";
            findings.push((Finding(Step::Cluster, Verdict::Fail(fix), failure.to_string()), None));
        }
    }
    let findings = group(findings);
    for (finding, workers) in &findings {
        say(finding.text(&workers.iter().flatten().collect::<Vec<_>>()))?;
    }
    let failed: Vec<_> = findings.keys().filter(|finding| matches!(finding.1, Verdict::Fail(_))).collect();
    if failed.is_empty() {
        return Ok(());
    }
    let code = if failed.iter().any(|finding| finding.0 == Step::Credentials) { Code::Denied } else { Code::Trouble };
    Err(code.because(format!("{} failed", count(failed.len(), "check"))))
}

/// What can be said of a credential without asking a worker.
fn credential(identity: &Identity) -> Option<Finding> {
    let pass = identity.pass()?;
    let (name, fix) = (&pass.claims.name, "get a new file from the operator, who runs `faro credentials renew`");
    let (verdict, term) = match identity.expires().map(|at| (date(at), at - now())) {
        None => (Verdict::Fine, "does not expire".into()),
        Some((at, ..=0)) => (Verdict::Fail(fix), format!("expired at {at}")),
        Some((at, left @ ..NOTICE_S)) => {
            (Verdict::Warn(fix), format!("expires in {}, at {at}", time(left as u64 * 1000)))
        }
        Some((at, _)) => (Verdict::Fine, format!("is valid until {at}")),
    };
    Some(Finding(Step::Credentials, verdict, format!("the file of {name} {term}")))
}

async fn examine(client: &Client, workers: Vec<Address>) -> Result<Vec<(Finding, Option<Address>)>, Failure> {
    let greet = async |address: &Address| {
        let mut found = Vec::new();
        let welcome = greet(client, address, &mut found).await.map_err(|failed| found.push(failed)).ok();
        (address.clone(), found, welcome)
    };
    let mut greeted: Vec<_> = stream::iter(&workers).map(greet).buffer_unordered(AT_ONCE).collect().await;
    greeted.sort_by(|a, b| a.0.cmp(&b.0));

    // A worker with two addresses would refuse a second round trip, of an application that has stopped.
    let (mut findings, mut seen, mut distinct) = (Vec::new(), HashSet::new(), Vec::new());
    for (address, found, welcome) in greeted {
        findings.extend(found.into_iter().map(|finding| (finding, Some(address.clone()))));
        distinct.extend(welcome.filter(|welcome| seen.insert(welcome.worker)).map(|welcome| (address, welcome)));
    }
    let verdict = match distinct.len() {
        0 => Verdict::Fail("mend what fails for each worker"),
        1 => Verdict::Warn("two copies need two workers; add one, or set faro.replicas (spark.faro.replicas) to 1"),
        _ => Verdict::Fine,
    };
    let size = format!("{} listed, {} answering", count(workers.len(), "worker"), distinct.len());
    findings.push((Finding(Step::Cluster, verdict, size), None));

    let shape = Arc::new(Shape::new(client.identity.app(), 256 << 10, 16 << 10, 128 << 10)?);
    let trip = async |(address, welcome)| (round_trip(client, &shape, &address, &welcome).await, Some(address));
    let mut trips: Vec<_> = stream::iter(distinct).map(trip).buffer_unordered(AT_ONCE).collect().await;
    trips.sort();
    findings.extend(trips);
    Ok(findings)
}

/// Notes in `found` each step that passes, up to the greeting.
async fn greet(client: &Client, address: &Address, found: &mut Vec<Finding>) -> Result<Welcome, Finding> {
    let fine = |step, what: &str| Finding(step, Verdict::Fine, what.into());
    let lookup = timeout(PATIENCE, tokio::net::lookup_host((address.host(), address.port()))).await;
    if let Err(error) = lookup.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        let fix = "correct the name in --cluster or in the worker's --advertise, or add it to this host's DNS";
        return Err(Finding(Step::Lookup, Verdict::Fail(fix), error.to_string()));
    }
    found.push(fine(Step::Lookup, "found"));
    let (_, welcome) = Session::open(&client.env, address, &client.identity).await.map_err(|error| diagnose(&error))?;
    let is_open = client.identity.role() == Role::Anyone;
    found.push(fine(Step::Connection, "made"));
    found.push(fine(Step::Credentials, if is_open { "none demanded" } else { "accepted" }));
    let finish = Verdict::Warn("the two work together; upgrade the older when you can");
    found.push(match welcome.version.as_str() {
        VERSION => fine(Step::Version, VERSION),
        "" => Finding(Step::Version, finish, "an early release, without status, drain or evict".into()),
        other => Finding(Step::Version, finish, format!("{other}, and this command is {VERSION}")),
    });
    Ok(welcome)
}

fn diagnose(error: &NetError) -> Finding {
    let (step, fix) = match error {
        NetError::Unreachable(_) => (
            Step::Connection,
            "start the worker, or see that its --listen has this port and an address beyond loopback",
        ),
        NetError::Unanswered(_) => {
            (Step::Connection, "see that the host is up, and that firewalls let this port through")
        }
        NetError::Silent(_) | NetError::Slow(_) => {
            (Step::Connection, "if it is a worker's port, the worker is frozen or its host is overloaded: restart it")
        }
        NetError::Broken(_) | NetError::Malformed(_) => (
            Step::Connection,
            "see that this is the port of a worker's --listen, not of its --http or of another service",
        ),
        NetError::Version(_) => (Step::Version, "run one release of Faro on the workers and on this host"),
        _ if error.is_rejection() => (
            Step::Credentials,
            "this host and the workers need current files from one `faro credentials` directory, or none at all",
        ),
        _ => (Step::Connection, "read the worker's log, and try again"),
    };
    Finding(step, Verdict::Fail(fix), error.to_string())
}

async fn round_trip(client: &Client, shape: &Arc<Shape>, address: &Address, welcome: &Welcome) -> Finding {
    let finding = |verdict, what: &str| Finding(Step::RoundTrip, verdict, what.into());
    if client.identity.role() == Role::Operator {
        let fix = "give --credentials a tenant's file, such as default.toml";
        return finding(Verdict::Warn(fix), "not tried, since an operator may not push");
    }
    if welcome.load.is_some_and(|load| load.draining) {
        return finding(
            Verdict::Warn("if that is not meant, run `faro drain --undo`"),
            "not tried, since it is draining",
        );
    }
    let target = Target::new(client, "check", address.clone(), shape.clone());
    let there_and_back = async {
        target.clone().connect().await?.push().await?;
        target.clone().connect().await?.fetch().await.map(drop)
    };
    let outcome = timeout(PATIENCE, there_and_back).await;
    let released = target.release().await;
    match outcome.map(|outcome| outcome.and(released)) {
        Ok(Ok(())) => finding(Verdict::Fine, "pushed, fetched intact and released"),
        Ok(Err(Fault { cause, .. })) => {
            let fix = "`faro status --worker` shows its disks and what fills them; free some room, or read its log";
            finding(Verdict::Fail(fix), &cause)
        }
        Err(_) => {
            let fix = "its disks lag behind its pushes; `faro status --worker` shows whose they are";
            finding(Verdict::Fail(fix), &format!("not done after {} s", PATIENCE.as_secs()))
        }
    }
}

impl Finding {
    fn text(&self, workers: &[&Address]) -> String {
        let Self(step, verdict, what) = self;
        let step = match step {
            Step::Cluster => "cluster",
            Step::Lookup => "name lookup",
            Step::Connection => "connection",
            Step::Version => "version",
            Step::Credentials => "credentials",
            Step::RoundTrip => "round trip",
        };
        let who = match (workers.len(), verdict) {
            (0, _) => String::new(),
            (workers, Verdict::Fine) => format!("{}: ", count(workers, "worker")),
            _ => format!("{}: ", some_of(workers, 10)),
        };
        let line = printable(&format!("{step:12} {who}{what}"));
        match verdict {
            Verdict::Fine => format!("ok    {line}"),
            Verdict::Warn(fix) => format!("WARN  {line}\n{:19}Fix: {fix}.", ""),
            Verdict::Fail(fix) => format!("FAIL  {line}\n{:19}Fix: {fix}.", ""),
        }
    }
}
