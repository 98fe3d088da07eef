//! Standard output.

use std::io::{self, ErrorKind, Write};

/// Prints `text` and ends its line. When the reader has left, the command goes on to its own exit code.
pub fn say(text: impl std::fmt::Display) -> io::Result<()> {
    match io::stdout().write_all(format!("{text}\n").as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
