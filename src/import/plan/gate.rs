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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Object;

    #[test]
    #[rustfmt::skip]
    fn the_gate_opens_only_on_a_sign_that_the_drop_is_complete() {
        let marker = |second| Evidence::Marker { modified: Timestamp::from_second(second).unwrap() };
        let manifest = |lacking: &[&str]| Evidence::Manifest { lacking: lacking.iter().map(ToString::to_string).collect() };
        // The drop has one part, written at second 10. The default quiet time is a minute.
        for (ready, evidence, last_was_marked, unchanged_for, expected) in [
            ("auto", Evidence::Whole, true, 0, "open"),
            ("auto", Evidence::Partial, false, 999, "closed"),
            ("auto", marker(10), false, 0, "open"),
            ("auto", marker(9), false, 20, "40 s more"),
            ("auto", marker(9), true, 60, "open"),
            ("auto", manifest(&[]), false, 0, "open"),
            ("auto", manifest(&["b is missing"]), false, 999, "closed"),
            ("auto", Evidence::None, false, 59, "1 s more"),
            ("auto", Evidence::None, false, 60, "open"),
            ("auto", Evidence::None, true, 999, "closed"),
            ("marker:done", Evidence::None, false, 999, "closed"),
            ("marker:done", marker(10), false, 0, "open"),
            ("marker:done", marker(9), false, 999, "closed"),
            ("manifest:list", Evidence::None, false, 999, "closed"),
            ("parts:1", Evidence::None, true, 0, "open"),
            ("parts:2", marker(10), false, 999, "closed"),
            ("quiet:5s", marker(10), false, 3, "2 s more"),
            ("quiet:5s", Evidence::None, true, 5, "open"),
        ] {
            let part = Object { modified: Timestamp::from_second(10).unwrap(), ..Object::new("a".into(), "a".into()) };
            let (listing, unchanged_for) = (Listing::new(vec![part], evidence), Duration::from_secs(unchanged_for));
            let found = match judge(&listing, &ready.parse().unwrap(), last_was_marked, unchanged_for, QUIET_FOR_A_PERSON) {
                Gate::Open(_) => "open".into(),
                Gate::Quiet(left, _) => format!("{} s more", left.as_secs()),
                Gate::Closed(_) => "closed".into(),
            };
            assert_eq!(found, expected, "{ready}, {:?}, {last_was_marked}, {unchanged_for:?}", listing.evidence);
        }
    }
}
