//! Whether a drop is complete.

use crate::config::Ready;
use crate::model::text::{counted, listed};
use crate::source::{Evidence, Listing};
use jiff::Timestamp;
use std::collections::HashMap;
use std::time::Duration;

pub const QUIET_FOR_A_PERSON: Duration = Duration::from_secs(60);
pub const QUIET_FOR_A_WATCHER: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, PartialEq)]
pub enum Gate {
    /// With the reason, as all three.
    Open(&'static str),
    /// It opens after this long, if nothing changes.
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

/// `unchanged_for` is how long the files have been as they are, and `quiet` how long that must be if nothing else tells.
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

/// What this process has seen of each drop. Files' own times are not enough: a removal leaves none, a multipart
/// upload bears the time of its start, and the bucket's clock may be ahead of ours.
#[derive(Default)]
pub(super) struct ChangeTracker(HashMap<i64, Sighting>);

struct Sighting {
    fingerprint: i64,
    evidence: Evidence,
    since: Timestamp,
    saw_change: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Observation {
    pub unchanged_for: Duration,
    /// This process has not seen these files before.
    pub is_new: bool,
    pub fingerprint: i64,
}

impl Observation {
    /// Stands for the drop's files as they are, in commands and in the API.
    pub fn version(self) -> String {
        format!("{:016x}", self.fingerprint)
    }
}

impl ChangeTracker {
    const MOST: usize = 10_000;

    pub fn look(&mut self, drop_id: i64, listing: &Listing, now: Timestamp) -> Observation {
        if self.0.len() > Self::MOST {
            self.0.clear();
        }
        let (before, fingerprint) = (self.0.get(&drop_id), listing.fingerprint());
        let parts_changed = before.is_some_and(|before| before.fingerprint != fingerprint);
        let is_new = parts_changed || before.is_none_or(|before| before.evidence != listing.evidence);
        let (since, saw_change) =
            before.filter(|_| !parts_changed).map_or((now, parts_changed), |before| (before.since, before.saw_change));
        self.0.insert(drop_id, Sighting { fingerprint, evidence: listing.evidence.clone(), since, saw_change });
        let by_files = if listing.last_change > now { since } else { listing.last_change };
        let changed_at = if saw_change { by_files.max(since) } else { by_files };
        Observation {
            unchanged_for: now.duration_since(changed_at).try_into().unwrap_or_default(),
            is_new,
            fingerprint,
        }
    }
}
