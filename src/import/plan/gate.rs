//! The gate, which decides whether a drop is complete.

use crate::config::Ready;
use crate::model::text::{counted, listed};
use crate::source::{Evidence, Listing};
use jiff::Timestamp;
use std::time::Duration;

/// How long the files of a drop with no marker must stay unchanged, for `import` and for `watch`.
pub const QUIET_FOR_A_PERSON: Duration = Duration::from_secs(60);
pub const QUIET_FOR_A_WATCHER: Duration = Duration::from_secs(600);

/// Each variant carries the reason that the user sees.
#[derive(Debug, Clone, PartialEq)]
pub enum Gate {
    Open(&'static str),
    /// The gate opens after this long, if no file changes.
    Quiet(Duration, String),
    Closed(String),
}

impl Gate {
    pub fn is_open(&self) -> bool {
        matches!(self, Gate::Open(_))
    }

    pub fn reason(&self) -> &str {
        match self {
            Gate::Open(reason) => reason,
            Gate::Quiet(_, reason) | Gate::Closed(reason) => reason,
        }
    }
}

/// `unchanged_for` is the time since any file changed. `quiet` is how long that must be for a drop with no other sign
/// of being complete. `last_was_marked` says that the job's last drop had a marker or a manifest.
pub fn judge(
    listing: &Listing,
    ready: &Ready,
    last_was_marked: bool,
    unchanged_for: Duration,
    quiet: Duration,
) -> Gate {
    let after_quiet = |quiet: Duration, why: &str| match quiet.saturating_sub(unchanged_for) {
        Duration::ZERO => Gate::Open("its files have stopped changing"),
        left => Gate::Quiet(
            left,
            format!(
                "{why}, so it is complete once it has not changed for {:#}",
                jiff::SignedDuration::try_from(quiet).unwrap_or_default()
            ),
        ),
    };
    let later_part = |marker: &Timestamp| {
        listing
            .parts
            .iter()
            .find(|part| part.modified > *marker)
            .map(|part| format!("{} is newer than the marker", part.name))
    };
    match (ready, &listing.evidence) {
        (_, Evidence::Whole) => Gate::Open("its files were named"),
        (_, Evidence::Partial) => Gate::Closed("more parts will be listed once these have been read".into()),
        (_, Evidence::Manifest { lacking }) if lacking.is_empty() => Gate::Open("all that its manifest lists is there"),
        (_, Evidence::Manifest { lacking }) => Gate::Closed(format!("its manifest is not met: {}", listed(lacking))),
        (Ready::Parts(count), _) if listing.parts.len() >= *count => Gate::Open("it has all its parts"),
        (Ready::Parts(count), _) => Gate::Closed(format!("it has {} of {count}", counted(listing.parts.len(), "part"))),
        (Ready::Quiet(quiet), _) => after_quiet(*quiet, "the job's gate is a quiet time"),
        (ready, Evidence::Marker { modified }) => match later_part(modified) {
            None => Gate::Open("its marker is there"),
            Some(stale) if *ready == Ready::Auto => after_quiet(quiet, &stale),
            Some(stale) => Gate::Closed(stale),
        },
        (Ready::Marker(name) | Ready::Manifest(name), Evidence::None) => {
            Gate::Closed(format!("there is no {name} yet"))
        }
        (Ready::Auto, Evidence::None) if last_was_marked => {
            Gate::Closed("it has no _SUCCESS or manifest yet, and the job's last drop had one".into())
        }
        (Ready::Auto, Evidence::None) => after_quiet(quiet, "it has no _SUCCESS or manifest"),
    }
}
