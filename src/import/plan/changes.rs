//! Tracks how long each drop's files have been unchanged.
//!
//! The files' own times are not enough: a removal leaves none, a multipart upload bears the time at which it began,
//! and the bucket's clock may be ahead of ours. So the process also remembers what it has seen.

use crate::source::{Evidence, Listing};
use jiff::Timestamp;
use std::{collections::HashMap, sync::Mutex, time::Duration};

const MOST_TRACKED_DROPS: usize = 10_000;

#[derive(Default)]
pub struct ChangeTracker(Mutex<HashMap<i64, LastSeen>>);

struct LastSeen {
    fingerprint: i64,
    evidence: Evidence,
    /// When this fingerprint was first seen.
    since: Timestamp,
    /// Another fingerprint was seen before it, so `since` is the time of a change.
    saw_change: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Observation {
    pub unchanged_for: Duration,
    /// This process has not seen these files before.
    pub is_new: bool,
    pub fingerprint: i64,
}

impl Observation {
    /// The fingerprint as `--if-version` and the API spell it.
    pub fn version(self) -> String {
        format!("{:016x}", self.fingerprint)
    }
}

impl ChangeTracker {
    pub fn observe(&self, drop_id: i64, listing: &Listing, now: Timestamp) -> Observation {
        let mut seen = self.0.lock().expect("nothing panics under this lock");
        if seen.len() > MOST_TRACKED_DROPS {
            seen.clear();
        }
        let (before, fingerprint) = (seen.get(&drop_id), listing.fingerprint());
        let parts_changed = before.is_some_and(|before| before.fingerprint != fingerprint);
        let is_new = parts_changed || before.is_none_or(|before| before.evidence != listing.evidence);
        let (since, saw_change) =
            before.filter(|_| !parts_changed).map_or((now, parts_changed), |before| (before.since, before.saw_change));
        seen.insert(drop_id, LastSeen { fingerprint, evidence: listing.evidence.clone(), since, saw_change });
        let by_files = if listing.last_change > now { since } else { listing.last_change };
        let changed_at = if saw_change { by_files.max(since) } else { by_files };
        Observation {
            unchanged_for: now.duration_since(changed_at).try_into().unwrap_or_default(),
            is_new,
            fingerprint,
        }
    }
}
