//! The one error type. An error's kind decides whether it is retried, and what advice the user gets.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    remedy: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Wrong usage or settings.
    Usage,
    /// A fault that may be gone in a moment: a cut connection, a busy server, a deadlock.
    Transient,
    /// A fault that was still there after every retry, or that someone must mend elsewhere, such as a missing privilege
    /// or a full disk.
    Unavailable,
    /// A file, the table or the ledger changed under the run, so its plan is out of date.
    Changed,
    /// Nothing has failed, but the work has to be planned again. The message gives the reason: another process holds
    /// a lock or got there first, or the run itself has changed the ledger or the table's columns.
    StartOver,
    /// The database has no connection to spare, or a job has too many requests waiting.
    Busy,
    /// A file that cannot be read as it is.
    Data,
    /// A row that the database will not take.
    Refused,
    /// A row that a unique index will not take.
    Duplicate,
    /// Ctrl-C or SIGTERM.
    Stopped,
    /// Someone has paused the job.
    Paused,
    /// A fault in bucketload itself.
    Bug,
}

/// When another attempt makes sense.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// Within this run, after a short backoff.
    Now,
    /// In a later run.
    Later,
    /// Only after the files, the table or the settings have changed.
    AfterChange,
}

impl Kind {
    /// When to try again, and the advice for an error that has none of its own.
    fn policy(self) -> (Retry, &'static str) {
        match self {
            Kind::Usage => (Retry::AfterChange, ""),
            Kind::Transient | Kind::Changed | Kind::StartOver | Kind::Busy => {
                (Retry::Now, "Run the import again: it keeps what has loaded.")
            }
            Kind::Unavailable => (Retry::Later, "Run the import again when that is mended: it keeps what has loaded."),
            Kind::Data => (Retry::AfterChange, "Upload a corrected file, then run the import again."),
            Kind::Refused | Kind::Duplicate => {
                (Retry::AfterChange, "Correct the file or the table, then run the import again.")
            }
            Kind::Stopped | Kind::Paused => (Retry::Later, "Run the import again to go on from here."),
            Kind::Bug => (Retry::AfterChange, "This is a fault in bucketload. Please report it."),
        }
    }

    pub fn retry(self) -> Retry {
        self.policy().0
    }

    /// Whether the database refused a row, as opposed to failing.
    pub fn is_refusal(self) -> bool {
        matches!(self, Kind::Refused | Kind::Duplicate)
    }

    pub fn error(self, message: impl fmt::Display) -> Error {
        Error { kind: self, message: message.to_string(), remedy: None }
    }
}

impl Error {
    pub fn stopped() -> Self {
        Kind::Stopped.error("stopped before the end")
    }

    /// Sets the advice that follows the message, in place of the kind's general advice.
    pub fn remedy(mut self, remedy: impl fmt::Display) -> Self {
        self.remedy = Some(remedy.to_string());
        self
    }

    /// Puts the place where it happened, such as a file's name, before the message.
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    /// Recovers one of our errors that was wrapped to pass through `io::Read`. Any other I/O error comes from a
    /// decompressor or parser, and means that the file is damaged.
    pub fn from_reader(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Kind::Data.error(format!("the file is damaged or cut short: {error}")))
    }

    pub fn temporary_disk(error: io::Error) -> Self {
        Kind::Unavailable
            .error(format!("cannot use the temporary folder {}: {error}", std::env::temp_dir().display()))
            .remedy("Free some space there, or point TMPDIR at another folder.")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.remedy.as_deref().unwrap_or(self.kind.policy().1) {
            "" => out.write_str(&self.message),
            remedy => write!(out, "{}. {remedy}", self.message.trim_end_matches('.')),
        }
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Kind::Bug.error(error)
    }
}

/// An error's message followed by those of its causes. HTTP clients keep the useful part in a cause.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// A named place where a test can kill the process (with the action `return(kill)`), fail the step (`return`) or panic.
#[cfg(feature = "failpoints")]
pub fn failpoint(name: &str) -> Result<()> {
    match fail::eval(name, |argument| argument) {
        None => Ok(()),
        Some(None) => Err(Kind::Transient.error(format!("failpoint {name}"))),
        Some(Some(_)) => std::process::abort(),
    }
}

#[cfg(not(feature = "failpoints"))]
#[inline(always)]
pub fn failpoint(_name: &str) -> Result<()> {
    Ok(())
}
