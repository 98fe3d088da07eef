//! `faro evict`: removes an application from every worker.
//!
//! Workers that hold none of its data are told too, or it would write its shuffles again on them.

use faro_console::overview::Application;
use faro_net::message::Request;
use faro_net::printable;
use faro_net::status::{Evict, StatusQuery};

use crate::cluster::{self, Client, describe, failures};
use crate::exit::{Code, Failure};
use crate::output::{count, say, size, some_of};

/// The most characters in a reason, which every failed task repeats.
const LONGEST_REASON: usize = 200;

const HELP: &str = "\
It cannot be undone: the application has to be submitted again. Workers with credentials demand the operator's.

Example:
  faro evict application_1767225600000_0042 --reason 'it filled the disks; see ticket 123'";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// The application, by the engine's id or Faro's, as `faro status` shows them
    #[arg(value_name = "ID")]
    app: String,

    /// What its job is told
    #[arg(long, value_name = "TEXT", default_value = "no reason was given", value_parser = reason)]
    reason: String,

    #[command(flatten)]
    cluster: cluster::Args,
}

fn reason(typed: &str) -> Result<String, String> {
    let fits = typed.chars().count() <= LONGEST_REASON;
    fits.then(|| printable(typed.trim())).ok_or(format!("write at most {LONGEST_REASON} characters"))
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let (client, typed) = (Client::new(&args.cluster)?, args.app.trim());
    if typed.is_empty() {
        return Err(Code::Usage.because("the application's id is empty"));
    }
    let workers = client.workers().await?;
    let query = StatusQuery { apps: u32::MAX, app: Some(typed.to_owned()), ..StatusQuery::default() };
    let overview = client.overview(workers.clone(), query).await?;
    let app = match &overview.applications[..] {
        [app] => app,
        [] => return Err(client.unknown_application(workers, typed).await),
        several => {
            let choice = |app: &Application| format!("{} for {} with {}", app.id, describe(app), size(app.held_bytes));
            let choices = some_of(&several.iter().map(choice).collect::<Vec<_>>(), 10);
            let cause = format!("{} have the id {typed:?}; use Faro's: {choices}", count(several.len(), "application"));
            return Err(Code::NotFound.because(cause));
        }
    };
    let replies = client.ask(workers, &Request::Evict(Evict { app: app.id.clone(), reason: args.reason })).await?;
    let missed = replies.iter().filter(|(_, reply)| reply.is_err()).count();
    say(printable(&format!(
        "Evicted {}, which held {}, from {}. Its job fails when it next uses them.",
        describe(app),
        size(app.held_bytes),
        count(replies.len() - missed, "worker")
    )))?;
    if missed > 0 {
        let (missed, causes) = (count(missed, "worker"), some_of(&failures(&replies), 3));
        return Err(
            Code::Trouble.because(format!("{missed} did not evict it ({causes}); repeat this when they answer"))
        );
    }
    Ok(())
}
