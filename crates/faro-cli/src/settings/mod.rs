//! Flags that also come from `FARO_*` variables and from a file.
//!
//! Clap's definition is the only list of settings. What the command line leaves out is looked up in the environment
//! and then in the file, and is added to it as flags, so a value is read by the same parser wherever it comes from.
//! A source replaces a list whole. An error names the source of its value.

mod file;
#[cfg(test)]
mod reference;
mod variables;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::exit::{Code, Failure};

/// The settings that every command takes, if it has such a flag. The others are the worker's alone.
const SHARED: [&str; 5] = ["cluster", "config", "credentials", "log", "log-format"];

/// The worker's flags that are not settings.
const ACTIONS: [&str; 2] = ["help", "show-settings"];

/// A setting's value, as one source gives it.
#[derive(Clone, Debug)]
struct Given {
    values: Vec<String>,
    /// Where it was typed, for messages.
    origin: String,
}

/// What one source gives, by flag.
type Source = BTreeMap<String, Given>;

/// A command line with its settings filled in.
pub struct Resolved {
    pub matches: ArgMatches,
    /// The variables that were ignored, for a worker to log.
    pub warnings: Vec<String>,
    /// The command's settings in the form of a file, each with its source.
    pub listing: String,
}

/// The flags of `faro worker` that are settings, in the built command `faro`.
fn all(faro: &Command) -> Vec<&Arg> {
    let flags = faro.find_subcommand("worker").into_iter().flat_map(Command::get_arguments);
    flags.filter(|flag| flag.get_long().is_some_and(|name| !ACTIONS.contains(&name))).collect()
}

fn name(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}

fn is_list(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::Append)
}

/// The setting that `typed` is closest to, and how many edits away.
fn nearest<'a>(typed: &str, settings: &[&'a Arg]) -> (usize, &'a str) {
    let scored = settings.iter().map(|&flag| (strsim::jaro_winkler(typed, name(flag)), name(flag)));
    let (_, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    (strsim::damerau_levenshtein(typed, best), best)
}

/// Parses this process's command line. Help, and errors in flags, end the process.
pub fn resolve(mut faro: Command) -> Result<Resolved, Failure> {
    let mut line: Vec<OsString> = std::env::args_os().collect();
    let typed = faro.clone().ignore_errors(true).get_matches_from(&line);
    faro.build();
    let (mut command, mut typed) = (&faro, &typed);
    while let Some((inner, matches)) =
        typed.subcommand().and_then(|(name, m)| Some((command.find_subcommand(name)?, m)))
    {
        (command, typed) = (inner, matches);
    }
    let settings = all(&faro);
    let (mut given, warnings) =
        variables::read(std::env::vars_os(), &settings).map_err(|cause| Code::Usage.because(cause))?;
    let config = typed.try_get_one::<PathBuf>("config").ok().flatten().map(PathBuf::as_path);
    if let Some(path) = config.or(given.get("config").map(|given| Path::new(&given.values[0]))) {
        let mut filed = file::read(path, &settings).map_err(|cause| Code::Usage.because(cause))?;
        filed.append(&mut given);
        given = filed;
    }
    let is_worker = command.get_name() == "worker";
    // A worker's settings then serve the commands that are run beside it.
    if let Some(registry) = given.get("registry").filter(|_| !is_worker).cloned() {
        given.entry("cluster".into()).or_insert(registry);
    }

    let wanted = |flag: &&Arg| if is_worker { settings.contains(flag) } else { SHARED.contains(&name(flag)) };
    let flags: Vec<&Arg> = command.get_arguments().filter(wanted).collect();
    let untyped = |flag: &Arg| typed.value_source(flag.get_id().as_str()) != Some(ValueSource::CommandLine);
    given.retain(|key, _| flags.iter().any(|flag| name(flag) == key && untyped(flag)));
    let end = line.iter().position(|word| word == "--").unwrap_or(line.len());
    for flag in &flags {
        if let Some(given) = given.get(name(flag)) {
            line.splice(end..end, words(flag, given)?);
        }
    }
    let matches = faro.clone().try_get_matches_from(line).unwrap_or_else(|mut error| {
        let blamed = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        let flag = flags.iter().find(|flag| Some(flag.to_string()) == blamed);
        if let Some(given) = flag.and_then(|flag| given.get(name(flag))) {
            error.insert(ContextKind::InvalidArg, ContextValue::String(given.origin.clone()));
        }
        error.exit()
    });
    let listing = matches.subcommand_matches("worker").map(|worker| list(&flags, worker, &given)).unwrap_or_default();
    Ok(Resolved { matches, warnings, listing })
}

/// `given`, as it would be typed after `flag`.
fn words(flag: &Arg, given: &Given) -> Result<Vec<OsString>, Failure> {
    let (name, joined) = (name(flag), given.values.join(","));
    if is_list(flag) {
        Ok(given.values.iter().map(|value| format!("--{name}={value}").into()).collect())
    } else if flag.get_action().takes_values() {
        Ok(vec![format!("--{name}={joined}").into()])
    } else {
        match joined.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(vec![format!("--{name}").into()]),
            "false" | "no" | "off" | "0" => Ok(Vec::new()),
            _ => {
                Err(Code::Usage
                    .because(format!("invalid value '{joined}' for '{}': write true or false", given.origin)))
            }
        }
    }
}

fn list(flags: &[&Arg], matches: &ArgMatches, given: &Source) -> String {
    let line = |flag: &&Arg| {
        let id = flag.get_id().as_str();
        let mut values = matches.get_raw(id)?.map(|value| toml::Value::from(value.to_string_lossy().as_ref()));
        let value = if is_list(flag) { toml::Value::Array(values.collect()) } else { values.next()? };
        let origin = match given.get(name(flag)) {
            Some(given) => &given.origin,
            None if matches.value_source(id) == Some(ValueSource::CommandLine) => "the command line",
            None => "the default",
        };
        Some(format!("{:40} # {origin}", format!("{} = {value}", name(flag))))
    };
    flags.iter().filter(|flag| name(flag) != "config").filter_map(line).collect::<Vec<_>>().join("\n")
}
