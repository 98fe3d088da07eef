//! `faro drain`: has a worker take no new data and exit, and watches until it has.
//!
//! The drain is the worker's own: it goes on when this command ends.

use std::time::Duration;

use faro_console::overview::{Overview, Status};
use faro_net::message::Request;
use faro_net::status::{Drain, StatusQuery};
use faro_net::{Address, NetError, printable};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep};

use crate::cluster::{self, Client, describe, is_about_credentials};
use crate::exit::{Code, Failure};
use crate::output::{say, size, some_of, time};
use crate::process::Stop;
use crate::units;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_millis(250);
/// The least time between lines of progress, where there is no terminal for a bar.
const LINE_EVERY: Duration = Duration::from_secs(10);
/// How long a worker may give no status before the watch is given up. Its last flush can take this long.
const PATIENCE: Duration = Duration::from_secs(120);

const HELP: &str = "\
The worker serves what it holds until its applications release it. At the deadline it exits all the same, their
readers turn to the other copy, and this command exits with 3. Workers with credentials demand the operator's.

Examples:
  faro drain b:7700 --deadline 30m
  faro drain b:7700 --undo";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// The worker, by its address; or with --cluster, by its host, node or id
    worker: String,

    /// When it exits at the latest, from now [default: 1h, or that of a drain under way]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    deadline: Option<Duration>,

    /// Return once the drain has begun
    #[arg(long)]
    no_wait: bool,

    /// Call the drain off
    #[arg(long, conflicts_with_all = ["deadline", "no_wait"])]
    undo: bool,

    #[command(flatten)]
    cluster: cluster::Args,
}

/// A worker at one moment.
struct Look {
    status: Status,
    /// The applications that it waits for, largest first.
    apps: Vec<String>,
    at: Instant,
}

impl Look {
    fn query() -> StatusQuery {
        StatusQuery { apps: u32::MAX, ..StatusQuery::default() }
    }

    fn of(mut overview: Overview) -> Option<Self> {
        let apps = overview.applications.iter().filter(|app| app.held_bytes > 0).map(describe).collect();
        Some(Self { status: overview.workers.pop()?.status?, apps, at: Instant::now() })
    }

    fn held(&self) -> u64 {
        self.status.applications.iter().map(|holding| holding.held_bytes).sum()
    }

    fn holdings(&self) -> String {
        match self.held() {
            0 => "no data".into(),
            held => printable(&format!("{} of {}", size(held), some_of(&self.apps, 2))),
        }
    }
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let client = Client::new(&args.cluster)?;
    let worker = client.worker(&args.worker).await?;
    let mut look =
        Look::of(client.overview(vec![worker.clone()], Look::query()).await?).ok_or(NetError::unexpected_reply())?;
    let under_way = look.status.drain_left_ms;
    let asked = args.deadline.map(|deadline| u64::try_from(deadline.as_millis()).unwrap_or(u64::MAX));
    let within_ms = asked.or(under_way).or(Some(DEFAULT_DEADLINE.as_millis() as u64)).filter(|_| !args.undo);
    let mut stop = Stop::catch()?;
    look.at = Instant::now();
    client.ask(vec![worker.clone()], &Request::Drain(Drain { within_ms })).await?;
    let Some(within_ms) = within_ms else {
        return Ok(say(format!(
            "{worker} {}.",
            if under_way.is_some() { "takes data again" } else { "was not draining" }
        ))?);
    };
    look.status.drain_left_ms = Some(within_ms);
    say(format!("{worker} takes no new data, and exits within {}. It holds {}.", time(within_ms), look.holdings()))?;
    if args.no_wait {
        return Ok(());
    }
    let bar = ProgressBar::new(look.held()).with_style(ProgressStyle::with_template("[{bar:24}] {wide_msg}")?);
    let outcome = tokio::select! {
        outcome = watch(&client, &worker, look, &bar) => outcome,
        () = stop.requested() => Err(format!("interrupted; the drain goes on, unless you run: faro drain {worker} --undo").into()),
    };
    bar.finish_and_clear();
    Ok(say(outcome?)?)
}

/// Shows progress until the worker has exited, and returns the words for that.
async fn watch(client: &Client, worker: &Address, mut last: Look, bar: &ProgressBar) -> Result<String, Failure> {
    let (request, mut said) = (Request::Status(Look::query()), Instant::now());
    let restarted = loop {
        sleep(POLL).await;
        let replies = faro_net::survey(&client.env, &client.identity, vec![worker.clone()], &request).await;
        match &replies[0].1 {
            // Only a host that is up and has the port closed shows that the worker has gone.
            Err(NetError::Unreachable(cause)) if cause.contains("refused") => break false,
            Err(error) if is_about_credentials(error) || last.at.elapsed() > PATIENCE => {
                return Err(format!("lost sight of {worker} ({error}); it last held {}", last.holdings()).into());
            }
            _ => {}
        }
        let Some(look) = Look::of(Overview::of(replies)) else { continue };
        if look.status.id != last.status.id || look.status.uptime_ms < last.status.uptime_ms {
            break true;
        }
        let left = look.status.drain_left_ms.ok_or_else(|| format!("the drain of {worker} was called off"))?;
        let progress = format!("{} to the deadline; waiting for {}", time(left), look.holdings());
        if bar.is_hidden() && said.elapsed() >= LINE_EVERY {
            said = Instant::now();
            say(&progress)?;
        }
        bar.set_position(bar.length().unwrap_or_default().saturating_sub(look.held()));
        bar.set_message(progress);
        last = look;
    };
    let since = if restarted { ", and has been started again: it takes new data" } else { "" };
    if last.held() > 0 {
        let is_late = last.at.elapsed() >= Duration::from_millis(last.status.drain_left_ms.unwrap_or_default());
        let how = if is_late { "exited at the deadline" } else { "was stopped before its drain had ended," };
        return Err(Code::Trouble.because(format!("{worker} {how} with {}{since}", last.holdings())));
    }
    Ok(format!("{worker} has exited{since}."))
}
