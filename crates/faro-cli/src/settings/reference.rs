//! Makes `docs/settings.md` from the definitions of the settings, and fails when that file says something else.

use std::path::Path;

use clap::{Arg, CommandFactory};
use faro_shuffle::{SETTINGS, Setting};

use super::variables::variable;
use super::{SHARED, all, name};
use crate::Cli;

const UPDATE: &str = "UPDATE_DOCS=1 cargo test --workspace --bin faro reference";

fn worker_row(flag: &Arg) -> String {
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let (meaning, default) = match (help.split_once(" [default: "), flag.get_default_values()) {
        (Some((meaning, default)), _) => (meaning, default.trim_end_matches(']').to_owned()),
        (None, [default]) => (help.as_str(), format!("`{}`", default.display())),
        (None, _) => (help.as_str(), if flag.is_required_set() { "required" } else { "none" }.to_owned()),
    };
    let value = flag.get_value_names().filter(|_| flag.get_action().takes_values());
    let value = value.map(|names| format!(" {}", names[0])).unwrap_or_default();
    format!("| `--{}{value}` | `{}` | {default} | {meaning} |", name(flag), variable(name(flag)))
}

fn engine_row(Setting { name, default, meaning, .. }: &Setting) -> String {
    let default = if default.is_empty() { "none".into() } else { format!("`{default}`") };
    format!("| `faro.{name}` | {default} | {meaning} |")
}

fn reference() -> String {
    let mut faro = Cli::command();
    faro.build();
    let worker: Vec<_> = all(&faro).into_iter().map(worker_row).collect();
    let engine = SETTINGS.iter().map(engine_row);
    format!(
        include_str!("reference.md"),
        update = UPDATE,
        shared = SHARED.map(|name| format!("`{name}`")).join(", "),
        worker = worker.join("\n"),
        engine = engine.collect::<Vec<_>>().join("\n"),
        codes = crate::exit::CODES,
    )
}

#[test]
fn the_reference_says_what_the_code_does() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/settings.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, reference()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == reference(), "docs/settings.md is stale; run: {UPDATE}");
}
