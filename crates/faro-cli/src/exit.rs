//! How a command ends.

use std::io::Write;
use std::process::ExitCode;

use faro_net::printable;
use faro_worker::StartError;

/// A failure, as it is shown to the user.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What `faro --help` and the reference say of [`Code`].
pub const CODES: &str = "\
Exit codes:
  0  Done, and all is well
  1  The command could not do its work
  2  A flag or a setting cannot be read, or cannot work
  3  It ran, and found trouble: a silent worker, a failed check, a damaged file, data left after a drain
  4  A worker refused the credential
  5  No such worker or application, or more than one";

/// The exit codes of failures. One that names none is [`Code::Failed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Failed = 1,
    Usage = 2,
    Trouble = 3,
    Denied = 4,
    NotFound = 5,
}

impl Code {
    /// A failure that ends the process with this code.
    pub fn because(self, cause: impl ToString) -> Failure {
        Box::new(Coded(self, cause.to_string()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Coded(Code, String);

/// Says `failure` in one line, which may have to be an event `in_log`, and gives its code.
pub fn report(failure: &Failure, in_log: bool) -> ExitCode {
    if in_log {
        tracing::error!("{failure}");
    } else {
        writeln!(std::io::stderr(), "error: {}", printable(&failure.to_string())).ok();
    }
    ExitCode::from(code(failure) as u8)
}

fn code(failure: &Failure) -> Code {
    let is_usage = matches!(failure.downcast_ref(), Some(StartError::Setting(_) | StartError::Exposed(_)))
        || matches!(failure.downcast_ref(), Some(faro_console::StartError::Exposed(_)));
    failure.downcast_ref().map_or(if is_usage { Code::Usage } else { Code::Failed }, |Coded(code, _)| *code)
}
