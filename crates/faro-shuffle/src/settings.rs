//! The settings that every engine shares, read from its own configuration.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use faro_registry::Cluster;
use jiff::SignedDuration;

use crate::{Error, ErrorKind, Result};

const MAX_REPLICAS: usize = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(240);

/// An application's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `cluster`: where the workers are. With none, the local store serves.
    pub cluster: Option<Cluster>,
    /// `replicas`: copies of each batch.
    pub replicas: usize,
    /// `fallback`: whether a new shuffle that finds no usable worker goes to the local store, or fails.
    pub fallback: bool,
    /// `master.port`: where the master listens; 0 takes any free port.
    pub master_port: u16,
    /// `worker.wait`: how long to wait for a worker to return when no other will do.
    pub worker_wait: Duration,
    /// `credentials`: the tenant's file. Only the master reads it.
    pub credentials: Option<PathBuf>,
    /// Whether the shuffles registered here have their blocks encrypted. It follows the engine's own settings.
    pub encrypt: bool,
    /// `dir`: where the local store makes its folder. With none, in the system's folder for temporary files.
    pub dir: Option<PathBuf>,
    /// `bypass.threshold`: the most partitions for which the [bypass writer](crate::WriterKind) is chosen.
    pub bypass_threshold: u32,
    /// What the engine puts before each key, for messages.
    pub(crate) prefix: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cluster: None,
            replicas: 2,
            fallback: true,
            master_port: 0,
            worker_wait: Duration::from_secs(30),
            credentials: None,
            encrypt: false,
            dir: None,
            bypass_threshold: 200,
            prefix: String::new(),
        }
    }
}

/// One key of [`Settings`].
pub struct Setting {
    /// What follows the engine's prefix.
    pub name: &'static str,
    /// Its value when it is not given, as one would type it. Empty is none.
    pub default: &'static str,
    /// What the reference says of it.
    pub meaning: &'static str,
    set: fn(&mut Settings, &str) -> Result<(), String>,
}

/// Every key. `docs/settings.md` is made from these.
pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "cluster",
        default: "",
        meaning: "The workers: `HOST:PORT,HOST:PORT`, a name that leads to all of them, or `zk://HOST:PORT/faro`. \
                  With none, Spark and the library use the local store, and Flink and MapReduce do not start",
        set: |settings, text| {
            settings.cluster =
                (!text.is_empty()).then(|| text.parse()).transpose().map_err(|error| format!("{error}"))?;
            Ok(())
        },
    },
    Setting {
        name: "replicas",
        default: "2",
        meaning: "Copies of the data: 1 to 5, and no more than there are workers",
        set: |settings, text| {
            let replicas = text.parse().ok().filter(|replicas| (1..=MAX_REPLICAS).contains(replicas));
            settings.replicas = replicas.ok_or(format!("write a whole number from 1 to {MAX_REPLICAS}"))?;
            Ok(())
        },
    },
    Setting {
        name: "fallback",
        default: "true",
        meaning: "Whether a new shuffle that finds no usable worker goes to the local store, or fails. Flink and \
                  MapReduce fall back to their own shuffle. Under Spark's dynamic allocation the default is `false`",
        set: |settings, text| {
            settings.fallback = text.to_lowercase().parse().map_err(|_| "write true or false")?;
            Ok(())
        },
    },
    Setting {
        name: "master.port",
        default: "0",
        meaning: "The port at which tasks reach the application's master. 0 takes any free one",
        set: |settings, text| {
            settings.master_port = text.parse().map_err(|_| "write a port from 0 to 65535")?;
            Ok(())
        },
    },
    Setting {
        name: "worker.wait",
        default: "30s",
        meaning: "How long to wait for a worker to return when no other will do. At most `240s`",
        set: |settings, text| {
            let wait =
                text.to_lowercase().parse::<SignedDuration>().ok().and_then(|wait| Duration::try_from(wait).ok());
            let limit =
                || format!("write a time of at most {}s with its unit, such as 45s or 2min", LONGEST_WAIT.as_secs());
            settings.worker_wait = wait.filter(|wait| *wait <= LONGEST_WAIT).ok_or_else(limit)?;
            Ok(())
        },
    },
    Setting {
        name: "credentials",
        default: "",
        meaning: "A tenant's file from `faro credentials`. Only the master reads it",
        set: |settings, text| {
            settings.credentials = (!text.is_empty()).then(|| text.strip_prefix("file://").unwrap_or(text).into());
            Ok(())
        },
    },
    Setting {
        name: "dir",
        default: "",
        meaning: "Where the library's local store and spills go; with none, the system's folder for temporary files. \
                  Spark, Flink and MapReduce refuse it, and use their own",
        set: |settings, text| {
            settings.dir = (!text.is_empty()).then(|| text.into());
            Ok(())
        },
    },
    Setting {
        name: "bypass.threshold",
        default: "200",
        meaning: "The most partitions for which the bypass writer is chosen. Under Spark the default is \
                  `spark.shuffle.sort.bypassMergeThreshold`",
        set: |settings, text| {
            settings.bypass_threshold = text.parse().map_err(|_| "write a number of partitions, or 0")?;
            Ok(())
        },
    },
];

impl Settings {
    /// Reads the pairs whose keys begin with `prefix`, such as `spark.faro.`. Letter case and surrounding space do not
    /// matter. An unknown key or a bad value is an error that names it.
    pub fn parse(prefix: &str, pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let bad = |message: String| Error::new(ErrorKind::Setting, message);
        let mut settings = Self { prefix: prefix.to_owned(), ..Self::default() };
        let mut seen = BTreeMap::new();
        for (key, value) in pairs {
            let (key, value) = (key.trim(), value.trim());
            let lower = key.to_lowercase();
            let Some(name) = lower.strip_prefix(prefix) else { continue };
            let Some(Setting { name, set, .. }) = SETTINGS.iter().find(|known| known.name == name) else {
                return Err(bad(format!("{key} is not a setting of Faro; {}", suggestion(prefix, name))));
            };
            if let Some(other) = seen.insert(name, value.to_owned()).filter(|other| !other.eq_ignore_ascii_case(value))
            {
                return Err(bad(format!(
                    "{prefix}{name} is set twice, in different letter case: {other:?} and {value:?}"
                )));
            }
            set(&mut settings, value).map_err(|cause| bad(format!("{key}={value}: {cause}")))?;
        }
        match settings.cluster.as_ref().and_then(Cluster::most_workers) {
            Some(workers) if workers < settings.replicas => Err(bad(format!(
                "{prefix}cluster lists {workers} distinct worker(s), fewer than the {} copies of {prefix}replicas; \
                 list more workers, or set {prefix}replicas={workers}",
                settings.replicas
            ))),
            _ => Ok(settings),
        }
    }
}

fn suggestion(prefix: &str, name: &str) -> String {
    let names = SETTINGS.iter().map(|known| known.name);
    let nearest = names.clone().map(|known| (strsim::damerau_levenshtein(name, known), known)).min();
    match nearest {
        Some((..=3, known)) => format!("did you mean {prefix}{known}?"),
        _ => {
            format!("its settings are {}", names.map(|known| format!("{prefix}{known}")).collect::<Vec<_>>().join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(pairs: &[(&str, &str)]) -> Result<Settings> {
        Settings::parse("x.faro.", pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())))
    }

    #[test]
    fn each_default_is_the_one_that_the_reference_gives() {
        let pairs = SETTINGS.iter().map(|setting| (setting.name.to_owned(), setting.default.to_owned()));
        assert_eq!(Settings::parse("", pairs).unwrap(), Settings::default());
    }

    #[test]
    fn settings_are_read_as_people_type_them() {
        let settings = parse(&[
            ("x.faro.Cluster ", " a:1, b:2, c:3\r"),
            ("X.FARO.REPLICAS", " 3"),
            ("x.faro.fallback", "False"),
            ("x.faro.master.port", "7077"),
            ("x.faro.worker.wait", "2 Min"),
            ("x.other", "ignored"),
        ]);
        let Settings { cluster, replicas, fallback, master_port, worker_wait, .. } = settings.unwrap();
        assert_eq!(cluster.unwrap().to_string(), "a:1,b:2,c:3");
        assert_eq!((replicas, fallback, master_port, worker_wait.as_secs()), (3, false, 7077, 120));
        assert_eq!(parse(&[("x.faro.cluster", " ")]).unwrap().cluster, None);
    }

    #[test]
    fn a_bad_setting_names_itself_and_its_cause() {
        for (pairs, cause) in [
            (&[("x.faro.replcias", "2")][..], "did you mean x.faro.replicas?"),
            (&[("x.faro.compression", "lz4")], "its settings are x.faro.cluster"),
            (&[("x.faro.cluster", "a:1,b")], "the port is missing"),
            (&[("x.faro.cluster", "10.0.0.1:1,10.0.0.1:1")], "fewer than the 2 copies of x.faro.replicas"),
            (&[("x.faro.replicas", "0")], "from 1 to 5"),
            (&[("x.faro.fallback", "maybe")], "true or false"),
            (&[("x.faro.worker.wait", "30")], "with its unit"),
            (&[("x.faro.replicas", "1"), ("x.faro.Replicas", "3")], "set twice"),
        ] {
            let error = parse(pairs).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Setting);
            assert!(error.to_string().contains(cause) && error.to_string().contains(pairs[0].0), "{error}");
        }
    }
}
