//! How a command finds workers, and asks them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use faro_console::overview::{Application, Overview, Status, Worker};
use faro_net::message::{Reply, Request};
use faro_net::status::StatusQuery;
use faro_net::{Address, Env, Identity, NetError, Role};
use faro_registry::Cluster;

use crate::exit::{Code, Failure};
use crate::output::{count, short, some_of};

/// Each worker's reply to one request.
pub type Replies = Vec<(Address, Result<Reply, NetError>)>;

#[derive(clap::Args)]
#[group(id = "workers")]
pub struct Args {
    /// The workers: HOST:PORT,HOST:PORT, a name that leads to all of them, or zk://HOST:PORT/faro [env: FARO_CLUSTER]
    #[arg(long, value_name = "WORKERS")]
    pub cluster: Option<Cluster>,

    /// A credential from `faro credentials`, if the workers demand one [env: FARO_CREDENTIALS]
    #[arg(long, value_name = "FILE")]
    pub credentials: Option<PathBuf>,
}

/// A command's way to the workers.
pub struct Client {
    pub env: Env,
    pub identity: Identity,
    cluster: Option<Cluster>,
}

impl Client {
    /// Reads the credential. Nothing is asked yet.
    pub fn new(args: &Args) -> Result<Self, Failure> {
        let env = Env::system();
        let identity = Identity::load(args.credentials.as_deref(), &env)?;
        Ok(Self { env, identity, cluster: args.cluster.clone() })
    }

    /// The workers that `--cluster` leads to now: at least one.
    pub async fn workers(&self) -> Result<Vec<Address>, Failure> {
        let unnamed = || Code::Usage.because("name the workers, with --cluster, FARO_CLUSTER or --config");
        let cluster = self.cluster.as_ref().ok_or_else(unnamed)?;
        let workers = cluster.workers(&self.env).await?;
        if workers.is_empty() {
            return Err(format!("no worker is registered at {cluster}").into());
        }
        Ok(workers)
    }

    /// The one worker that `typed` names, by its address, host, node or id. An address needs no `--cluster`.
    pub async fn worker(&self, typed: &str) -> Result<Address, Failure> {
        let (typed, address) = (typed.trim(), typed.parse::<Address>().ok());
        if let (Some(address), None) = (&address, &self.cluster) {
            return Ok(address.clone());
        }
        let listed = self.workers().await?;
        if let Some(address) = address.as_ref().filter(|address| listed.contains(address)) {
            return Ok(address.clone());
        }
        // An address that is not listed may be another name of a worker that is.
        let alias = self.overview(address.into_iter().collect(), StatusQuery::default()).await.ok();
        let id = alias.and_then(|mut alias| alias.workers.pop()?.status).map_or(typed.to_owned(), |status| status.id);
        let overview = self.overview(listed.clone(), StatusQuery::default()).await?;
        let is_meant = |worker: &&Worker| {
            let host = worker.address.rsplit_once(':').map_or("", |(host, _)| host);
            let named = |it: &Status| it.id.eq_ignore_ascii_case(&id) || it.node.eq_ignore_ascii_case(typed);
            !typed.is_empty() && (host.eq_ignore_ascii_case(typed) || worker.status.as_ref().is_some_and(named))
        };
        let found: Vec<_> = overview.workers.iter().filter(is_meant).map(|worker| &worker.address).collect();
        match found[..] {
            [address] => Ok(address.parse()?),
            [] => {
                Err(Code::NotFound.because(format!("no worker is {typed:?}; the cluster has {}", some_of(&listed, 5))))
            }
            _ => Err(Code::NotFound.because(format!("{typed:?} could be {}; name one", some_of(&found, 10)))),
        }
    }

    /// Sends `request` to `workers`. It is an error if none carries it out.
    pub async fn ask(&self, workers: Vec<Address>, request: &Request) -> Result<Replies, Failure> {
        let replies = faro_net::survey(&self.env, &self.identity, workers, request).await;
        if replies.iter().any(|(_, reply)| reply.is_ok()) {
            return Ok(replies);
        }
        let denied = |(_, reply): &(_, Result<_, NetError>)| reply.as_ref().is_err_and(is_about_credentials);
        let causes = some_of(&failures(&replies), 3);
        Err(if replies.iter().any(denied) {
            let has_fix = causes.contains("--credentials") || self.identity.role() == Role::Operator;
            let fix = if has_fix { "" } else { "; give --credentials the operator's file, operator.toml" };
            Code::Denied.because(format!("{causes}{fix}"))
        } else {
            format!("{causes}; `faro check` says more").into()
        })
    }

    /// What `workers` say of themselves.
    pub async fn overview(&self, workers: Vec<Address>, query: StatusQuery) -> Result<Overview, Failure> {
        Ok(Overview::of(self.ask(workers, &Request::Status(query)).await?))
    }

    /// The failure for an application that none of `workers` knows by the id `typed`. It names those of that name.
    pub async fn unknown_application(&self, workers: Vec<Address>, typed: &str) -> Failure {
        let overview = match self.overview(workers, StatusQuery { apps: 100, ..StatusQuery::default() }).await {
            Ok(overview) => overview,
            Err(failure) => return failure,
        };
        let resembles = |app: &&Application| {
            [&app.name, &app.engine_id, &app.id].iter().any(|name| name.to_lowercase().contains(&typed.to_lowercase()))
        };
        let similar: Vec<_> = overview.applications.iter().filter(resembles).map(describe).collect();
        let hint = match similar.len() {
            0 => "`faro status` lists those that do".into(),
            _ => format!("did you mean {}?", some_of(&similar, 5)),
        };
        let place = match overview.totals.workers - overview.totals.answering {
            0 => String::new(),
            silent => format!(" ({} gave no answer)", count(silent, "worker")),
        };
        Code::NotFound.because(format!("no application with the id {typed:?} holds data{place}; {hint}"))
    }
}

/// Whether a worker turned the credential down.
pub fn is_about_credentials(error: &NetError) -> bool {
    error.is_rejection() && !matches!(error, NetError::Version(_))
}

/// Each cause for which some workers failed, after their addresses.
pub fn failures(replies: &Replies) -> Vec<String> {
    let failed = replies.iter().filter_map(|(address, reply)| Some((reply.as_ref().err()?.to_string(), address)));
    group(failed).into_iter().map(|(cause, workers)| format!("{}: {cause}", some_of(&workers, 5))).collect()
}

/// The values of each key, so that a fault of a thousand workers is one line.
pub fn group<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// The id that people know `app` by, which is the engine's once a worker has learnt it.
pub fn known_id(app: &Application) -> &str {
    if app.engine_id.is_empty() { &app.id } else { &app.engine_id }
}

/// An application in a few words.
pub fn describe(app: &Application) -> String {
    match (app.name.as_str(), app.user.as_str()) {
        ("", _) => short(known_id(app)),
        (name, "") => format!("{} ({})", short(known_id(app)), short(name)),
        (name, user) => format!("{} ({}, by {})", short(known_id(app)), short(name), short(user)),
    }
}
