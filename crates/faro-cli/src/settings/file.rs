//! Settings from a TOML file, whose keys are the flags' names in any letter case, with `-` or `_`.

use std::path::Path;

use clap::{Arg, ValueHint};
use toml::{Spanned, Value};

use super::{Given, Source, name, nearest};

/// The settings in the file at `path`. Relative paths in it start from its directory, and an empty value is unset.
pub fn read(path: &Path, settings: &[&Arg]) -> Result<Source, String> {
    let shown = path.display();
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("cannot read the settings in {shown}: {error}"))?;
    let line = |offset: usize| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let table: std::collections::BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        let line = line(error.span().map_or(0, |span| span.start));
        format!("{shown}, line {line}: {}; a setting looks like this: memory = \"4GiB\"", error.message())
    })?;
    let settings: Vec<&Arg> = settings.iter().copied().filter(|flag| name(flag) != "config").collect();
    let mut source = Source::new();
    for (typed, value) in table {
        let origin = format!("{} in {shown}, line {}", typed.get_ref(), line(typed.span().start));
        let key = typed.get_ref().trim().to_lowercase().replace('_', "-");
        let items = match value {
            Value::Table(_) => return Err(format!("{origin}, begins a section; the file has none, so leave that out")),
            Value::Array(items) => items,
            value => vec![value],
        };
        let Some(flag) = settings.iter().find(|flag| name(flag) == key) else {
            return Err(format!("{origin}, is not a setting; did you mean {}?", nearest(&key, &settings).1));
        };
        if items.len() > 1 && !super::is_list(flag) && key != "cluster" {
            return Err(format!("{origin}, takes one value, and has {}", items.len()));
        }
        let is_path = flag.get_value_hint() == ValueHint::AnyPath;
        if is_path && items.iter().filter_map(Value::as_str).any(|text| text.trim().starts_with('~')) {
            return Err(format!("{origin}, begins with ~, which only a shell expands; write the whole path"));
        }
        let texts = items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), |text| text.trim().into()));
        let values = texts.filter(|text| !text.is_empty()).map(|text| match path.parent() {
            Some(directory) if is_path => directory.join(text).display().to_string(),
            _ => text,
        });
        if let Some(other) = source.insert(key, Given { values: values.collect(), origin: origin.clone() }) {
            return Err(format!("{origin}, repeats {}", other.origin));
        }
    }
    source.retain(|_, given| !given.values.is_empty());
    Ok(source)
}
