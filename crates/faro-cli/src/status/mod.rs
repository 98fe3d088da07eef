//! `faro status`: which application is filling which worker.

mod view;

use std::collections::HashMap;
use std::time::Duration;

use faro_console::overview::{self, Overview, Report};
use faro_net::Address;
use faro_net::message::Request;
use faro_net::status::StatusQuery;
use tokio::time::Instant;

use crate::cluster::{self, Client};
use crate::exit::{Code, Failure};
use crate::output::{count, say, say_json};

/// The time between the two answers from which rates are taken.
const SAMPLE: Duration = Duration::from_millis(500);

/// The rows of each table, and the applications and shuffles asked of each worker, unless all are wanted.
const ROWS: u32 = 15;

const HELP: &str = "\
Sizes count every copy. Exits with 3 if a worker gives no answer.

Examples:
  faro status --cluster a:7700,b:7700,c:7700
  faro status --worker b:7700
  faro status --app application_1767225600000_0042
  faro status --json | jq '.applications[0]'";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    #[command(flatten)]
    cluster: cluster::Args,

    /// Only this worker, by its address, host, node or id
    #[arg(long)]
    worker: Option<String>,

    /// Only this application, by the engine's id or Faro's
    #[arg(long, value_name = "ID")]
    app: Option<String>,

    /// List everything, and not only the fullest and the largest
    #[arg(long)]
    all: bool,

    /// Print JSON, with every worker
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let client = Client::new(&args.cluster)?;
    let workers = match &args.worker {
        Some(typed) => vec![client.worker(typed).await?],
        None => client.workers().await?,
    };
    let app = args.app.as_deref().map(str::trim);
    let most = if args.all || args.worker.is_some() || app.is_some() { u32::MAX } else { ROWS };
    let query = StatusQuery { apps: most, shuffles: most, app: app.map(str::to_owned), shuffle: None };
    let overview = sample(&client, workers.clone(), query).await?;
    if let Some(app) = app.filter(|_| overview.applications.is_empty()) {
        return Err(client.unknown_application(workers, app).await);
    }
    if args.json {
        say_json(&overview)?;
    } else {
        let rows = if args.all { usize::MAX } else { ROWS as usize };
        say(view::View { overview: &overview, rows, of_app: app.is_some() }.render())?;
    }
    match overview.totals.workers - overview.totals.answering {
        0 => Ok(()),
        silent => {
            Err(Code::Trouble.because(format!("{} gave no status; `faro check` says why", count(silent, "worker"))))
        }
    }
}

/// Asks `workers`, and a moment later asks again those that hold data, to see how fast they are filling.
async fn sample(client: &Client, workers: Vec<Address>, query: StatusQuery) -> Result<Overview, Failure> {
    let (request, began) = (Request::Status(query), Instant::now());
    let first = client.ask(workers, &request).await?.into_iter();
    let first: Vec<_> = first.map(|(address, reply)| (address, overview::answer(reply))).collect();
    let in_use = first.iter().filter(|(_, answer)| answer.as_ref().is_ok_and(|status| !status.apps.is_empty()));
    let in_use: Vec<_> = in_use.map(|(address, _)| address.clone()).collect();
    if !in_use.is_empty() {
        tokio::time::sleep_until(began + SAMPLE).await;
    }
    let second = faro_net::survey(&client.env, &client.identity, in_use, &request).await.into_iter();
    let second: HashMap<_, _> =
        second.filter_map(|(address, reply)| Some((address, overview::answer(reply).ok()?))).collect();
    Ok(Overview::merge(first.iter().map(|(address, first)| match second.get(address) {
        Some(second) => Report { address, answer: Ok(second), earlier: first.as_ref().ok() },
        None => Report { address, answer: first.as_ref().map_err(String::as_str), earlier: None },
    })))
}
