//! `faro credentials`: makes, renews and ends a cluster's credential files. It contacts nobody and prints no secret.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use faro_credentials::{Claims, Directory, File, Keyring, Terms, date, now};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::output::say;
use crate::{Failure, units};

const HELP: &str = "\
Examples:
  faro credentials init keys
  faro credentials add keys analytics --quota 500GiB --expires 90d

To change all keys under running jobs, wait for each step's files to arrive before the next:
  faro credentials rotate keys   # then give worker.toml to every worker
  faro credentials renew keys    # then give each tenant and operator its file
  faro credentials retire keys   # then give worker.toml to every worker";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a cluster's files: for its workers, a first tenant, an operator and the console
    Init {
        /// Where to put them; created if need be, and nothing in it is overwritten
        dir: PathBuf,
    },
    /// Issue DIR/NAME.toml for a new tenant or operator; workers need no change
    Add {
        /// What init made
        dir: PathBuf,
        /// Lower-case letters, digits, '-', '_' and '.'
        name: String,
        /// Make an operator, who may see all applications, drain and evict, but not read data
        #[arg(long, conflicts_with = "quota")]
        operator: bool,
        #[command(flatten)]
        limits: Limits,
    },
    /// Issue files afresh in the newest generation, on the same terms unless told otherwise
    Renew {
        /// What init made
        dir: PathBuf,
        /// Whose [default: everyone's]
        names: Vec<String>,
        #[command(flatten)]
        limits: Limits,
    },
    /// End the credentials of one tenant or operator, once workers have the new worker.toml
    Revoke {
        /// What init made
        dir: PathBuf,
        /// Whose
        name: String,
        /// End only those issued before the newest
        #[arg(long)]
        older: bool,
    },
    /// Begin a generation: a new cluster secret, authority and workers' certificate, beside the old
    Rotate {
        /// What init made
        dir: PathBuf,
    },
    /// End every generation but the newest
    Retire {
        /// What init made
        dir: PathBuf,
    },
    /// Print what a file or a whole directory says, without its secrets
    Show {
        /// A credential file, or what init made
        path: PathBuf,
    },
}

#[derive(clap::Args)]
struct Limits {
    /// The most that the tenant's applications may hold on one worker, or none [at first: none]
    #[arg(long, value_name = "SIZE", value_parser = quota)]
    quota: Option<Limit<u64>>,
    /// When it stops working: a time from now such as 90d, a date such as 2030-01-31 (UTC), or never [at first: never]
    #[arg(long, value_name = "WHEN", value_parser = expiry)]
    expires: Option<Limit<i64>>,
}

/// A limit, or the word for none.
#[derive(Clone, Copy)]
struct Limit<T>(Option<T>);

impl Limits {
    fn apply(&self, terms: Terms) -> Terms {
        let quota = self.quota.map_or(terms.quota, |quota| quota.0);
        Terms { quota, expires: self.expires.map_or(terms.expires, |expires| expires.0), ..terms }
    }
}

fn quota(text: &str) -> Result<Limit<u64>, String> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(Limit(None));
    }
    match units::size(text)? {
        bytes if (1 << 20..1 << 63).contains(&bytes) => Ok(Limit(Some(bytes))),
        _ => Err("expected a size of at least 1MiB with its unit, or none".into()),
    }
}

fn expiry(text: &str) -> Result<Limit<i64>, String> {
    let text = text.trim();
    if text.eq_ignore_ascii_case("never") {
        return Ok(Limit(None));
    }
    let after = |wait: Duration| Timestamp::now().checked_add(wait).ok();
    let midnight = || Some(text.parse::<DateTime>().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp());
    let when = text.parse().ok().or_else(midnight).or_else(|| units::duration(text).ok().and_then(after));
    match when.map(Timestamp::as_second) {
        Some(when) if when > now() => Ok(Limit(Some(when))),
        Some(when) => Err(format!("{} is not in the future", date(when))),
        None => Err("expected a time from now such as 12h or 90d, a date such as 2030-01-31, or never".into()),
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let report = match args.action {
        Action::Init { dir } => init(&dir)?,
        Action::Add { dir, name, operator, limits } => {
            let mut directory = Directory::open(&dir)?;
            directory.add(&name, limits.apply(Terms { operator, ..Terms::default() }))?;
            issued(&directory, &name)?
        }
        Action::Renew { dir, names, limits } => renew(&mut Directory::open(&dir)?, names, &limits)?,
        Action::Revoke { dir, name, older } => {
            let mut directory = Directory::open(&dir)?;
            directory.change(|authority| authority.revoke(&name, older))?;
            format!("Revoked. It takes effect on each worker that gets {}.", directory.worker_file().display())
        }
        Action::Rotate { dir } => {
            let mut directory = Directory::open(&dir)?;
            directory.change(|authority| authority.rotate(now()))?;
            let (number, file) = (directory.authority().newest().number, directory.worker_file());
            let next = "then run `faro credentials renew`. console.token and authority.pem are new too";
            format!("Began generation {number}. Give {} to every worker, {next}.", file.display())
        }
        Action::Retire { dir } => {
            let mut directory = Directory::open(&dir)?;
            directory.change(|authority| authority.retire(now()))?;
            format!("Retired. It takes effect on each worker that gets {}.", directory.worker_file().display())
        }
        Action::Show { path } => show(&if path.is_dir() { path.join("authority.toml") } else { path })?,
    };
    Ok(say(report)?)
}

fn init(dir: &Path) -> Result<String, Failure> {
    Directory::init(dir, now())?;
    Ok(format!(
        "Wrote to {}:\n  \
         worker.toml     for every worker: faro worker --credentials FILE\n  \
         default.toml    for the jobs of a first tenant: faro.credentials, or in Spark spark.faro.credentials\n  \
         operator.toml   for commands such as faro status --credentials FILE\n  \
         console.token   opens the web console\n  \
         authority.pem   lets a browser or a scraper trust the console; it is no secret\n  \
         authority.toml  issues all of these; keep it here, and give it to nobody",
        dir.display()
    ))
}

fn renew(directory: &mut Directory, mut names: Vec<String>, limits: &Limits) -> Result<String, Failure> {
    let authority = directory.authority();
    for name in &names {
        let terms = limits.apply(authority.claims(name)?.into());
        if let Some(ended) = terms.expires.filter(|&expires| expires <= now()) {
            return Err(format!("{name} expired at {}; give it a new --expires", date(ended)).into());
        }
        if terms.operator && limits.quota.is_some() {
            return Err(format!("{name} is an operator, who holds no data and has no --quota").into());
        }
    }
    if names.is_empty() {
        if limits.quota.is_some() {
            return Err("name the tenants whose --quota is to change".into());
        }
        names.extend(authority.issued.keys().cloned());
    }
    let terms = names.iter().map(|name| Ok((name.as_str(), limits.apply(authority.claims(name)?.into()))));
    directory.issue(terms.collect::<Result<Vec<_>, Failure>>()?)?;
    Ok(names.iter().map(|name| issued(directory, name)).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

fn issued(directory: &Directory, name: &str) -> Result<String, Failure> {
    Ok(format!("Wrote {}: {}", directory.file_of(name).display(), describe(directory.authority().claims(name)?)))
}

fn show(path: &Path) -> Result<String, Failure> {
    let file = File::read(path)?;
    let (cluster, lines) = match &file {
        File::Client(credential) => (&credential.cluster, vec![describe(&credential.claims)]),
        File::Worker(keyring) => (&keyring.cluster, describe_workers(keyring)),
        File::Authority(authority) => {
            let issued = authority.issued.values().map(describe);
            (&authority.worker.cluster, describe_workers(&authority.worker).into_iter().chain(issued).collect())
        }
    };
    Ok(format!("This is {} of cluster {}.\n  {}", file.kind(), cluster.escape_debug(), lines.join("\n  ")))
}

fn describe(Claims { name, operator, quota, expires, generation, serial }: &Claims) -> String {
    let name = name.escape_debug();
    let holder = match quota {
        _ if *operator => format!("operator {name}"),
        Some(quota) => format!("tenant {name}, quota {} on each worker", ByteSize(*quota)),
        None => format!("tenant {name}, no quota"),
    };
    format!("{holder}, {}, generation {generation}, serial {serial}", expires.map_or("never expires".into(), ending))
}

fn describe_workers(keyring: &Keyring) -> Vec<String> {
    let generations =
        keyring.generations.iter().map(|each| format!("generation {} {}", each.number, ending(each.expires)));
    let revoked =
        keyring.revoked.iter().map(|(name, last)| format!("{} is revoked up to serial {last}", name.escape_debug()));
    generations.chain([format!("the workers' certificate {}", ending(keyring.expires))]).chain(revoked).collect()
}

fn ending(when: i64) -> String {
    format!("{} {}", if when <= now() { "EXPIRED" } else { "expires" }, date(when))
}
