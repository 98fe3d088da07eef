//! Sizes and durations, as people type them.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};

/// A number of bytes. `MB` is decimal and `MiB` binary; a bare `m` is binary, as it is to Spark and the JVM.
pub fn size(text: &str) -> Result<u64, String> {
    let mut text = text.trim().to_ascii_lowercase();
    if text.ends_with(['k', 'm', 'g', 't', 'p']) {
        text.push('i');
    }
    text.parse().map(|ByteSize(bytes)| bytes).map_err(|_| "expected a size such as 512MiB or 2GiB".into())
}

/// A length of time, with its unit.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span = text.trim().to_ascii_lowercase().parse::<Span>();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())?.try_into());
    duration.map_err(|_| "expected a time with its unit, such as 90s, 5m or 1h".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (typed, bytes) in [("256MiB", 256 << 20), (" 1 gib\r\n", 1 << 30), ("64m", 64 << 20), ("1.5G", 3 << 29)] {
            assert_eq!(size(typed), Ok(bytes), "{typed}");
        }
        assert_eq!((size("2MB"), size("90")), (Ok(2_000_000), Ok(90)));
        for typed in ["", "lots", "-1GiB", "1 parsec"] {
            assert!(size(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (typed, seconds) in [("5m", 300), (" 5 Min\r\n", 300), ("1h30m", 5400), ("90S", 90), ("1d", 86400)] {
            assert_eq!(duration(typed), Ok(Duration::from_secs(seconds)), "{typed}");
        }
        for typed in ["", "300", "-5m", "soon"] {
            assert!(duration(typed).is_err(), "{typed}");
        }
    }
}
