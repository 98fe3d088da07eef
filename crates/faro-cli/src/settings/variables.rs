//! Settings from `FARO_*` variables.
//!
//! The environment is not ours alone: Kubernetes describes a service named `faro` in it, and scripts keep such things
//! as `FARO_HOME` there. So only a name that looks like a mistyped setting is refused, and any other gets a warning.

use std::ffi::OsString;

use clap::Arg;

use super::{Given, Source, is_list, name, nearest};

const PREFIX: &str = "FARO_";

/// The variable for the setting `name`.
pub fn variable(name: &str) -> String {
    format!("{PREFIX}{}", name.to_uppercase().replace('-', "_"))
}

/// The settings in `environment`, and warnings of what is ignored. An empty variable counts as unset.
pub fn read(
    environment: impl Iterator<Item = (OsString, OsString)>,
    settings: &[&Arg],
) -> Result<(Source, Vec<String>), String> {
    let (mut source, mut warnings) = (Source::new(), Vec::new());
    for (origin, value) in environment {
        let origin = origin.to_string_lossy().into_owned();
        let Some(key) = origin.strip_prefix(PREFIX).map(|key| key.to_lowercase().replace('_', "-")) else { continue };
        if let Some(flag) = settings.iter().find(|flag| variable(name(flag)) == origin) {
            let value = value.to_str().ok_or_else(|| format!("{origin} is not UTF-8 text"))?;
            let values = value.split(|c| c == ',' && is_list(flag)).map(str::trim).filter(|value| !value.is_empty());
            let values: Vec<_> = values.map(str::to_owned).collect();
            if !values.is_empty() {
                source.insert(key, Given { values, origin });
            }
        } else if !is_service_link(&key) {
            let (edits, nearest) = nearest(&key, settings);
            if edits <= (nearest.len() / 4).max(1) {
                return Err(format!("{origin} is not a setting; did you mean {}?", variable(nearest)));
            }
            warnings.push(format!("{origin} is not a setting, and is ignored; the nearest is {}", variable(nearest)));
        }
    }
    Ok((source, warnings))
}

/// Whether Kubernetes would set this for a service, as in `FARO_SERVICE_HOST` or `FARO_HTTP_PORT_7780_TCP_ADDR`.
fn is_service_link(key: &str) -> bool {
    key.split('-').any(|word| word == "service" || word == "port")
}
