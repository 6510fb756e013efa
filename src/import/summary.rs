//! How one import of one drop went. Its JSON form is part of the command line's interface.

use super::importer::WORKER;
use super::snapshot::LedgerSnapshot;
use crate::model::{Counts, Hold, Outcome, PartState, text::counted};
use crate::source::Listing;
use serde::Serialize;
use std::collections::HashSet;
use std::time::Duration;

#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub job: String,
    pub date: Option<String>,
    pub source: String,
    pub table: String,
    pub outcome: Outcome,
    pub message: String,
    pub holds: Vec<Hold>,
    /// The command that lifts the holds.
    pub command: Option<String>,
    pub parts: PartCounts,
    /// The counts of the parts that this run loaded, or of the whole drop if this run saw it published from staging.
    pub rows: Counts,
    pub seconds: f64,
    pub failures: Vec<Failure>,
    pub notes: Vec<String>,
    /// The settings are at fault, so no other date will fare better.
    #[serde(skip)]
    pub is_usage_error: bool,
    /// The drop's own files are at fault, so other dates may fare better.
    #[serde(skip)]
    pub is_data_error: bool,
    /// The drop is not in the ledger, so the ledger does not show its failure.
    #[serde(skip)]
    pub is_unrecorded: bool,
    /// How soon a watcher should try again, if that may be sooner than its schedule.
    #[serde(skip)]
    pub look_again_in: Option<Duration>,
}

impl Summary {
    /// The outcome in one line.
    pub fn headline(&self) -> String {
        match self.outcome {
            Outcome::Published => {
                let before = if self.parts.skipped > 0 {
                    format!(" ({} loaded before)", self.parts.skipped)
                } else {
                    String::new()
                };
                format!(
                    "published in {:.2}s: {}{before}, {}",
                    self.seconds,
                    counted(self.parts.total, "part"),
                    self.rows
                )
            }
            outcome if self.message.is_empty() => outcome.to_string(),
            outcome => format!("{outcome}: {}", self.message),
        }
    }
}

/// The other four add up to `total`.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct PartCounts {
    pub total: u64,
    pub loaded: u64,
    /// Loaded before, or by another process.
    pub skipped: u64,
    pub failed: u64,
    pub waiting: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Failure {
    pub part: String,
    pub error: String,
}

/// What the ledger shows of a drop's listed parts.
#[derive(Default)]
pub struct PartReport {
    /// The drop's id, if it is in the ledger.
    pub recorded_drop: Option<i64>,
    pub parts: PartCounts,
    /// The counts of the parts that this run loaded.
    pub rows: Counts,
    pub failures: Vec<Failure>,
}

impl PartReport {
    /// `attempted` has the ids of the parts that this run set out to load.
    pub fn of(listing: &Listing, snapshot: &LedgerSnapshot, attempted: &HashSet<i64>) -> Self {
        let mut parts = PartCounts { total: listing.parts.len() as u64, ..PartCounts::default() };
        let (mut rows, mut failures) = (Counts::default(), Vec::new());
        for object in &listing.parts {
            match snapshot.part_at(&object.url).filter(|part| part.version == object.recorded_version()) {
                Some(part) if part.state.is_finished() && attempted.contains(&part.id) && part.worker == *WORKER => {
                    parts.loaded += 1;
                    rows.read += part.rows_read;
                    rows.rejected += part.rows_rejected;
                }
                Some(part) if part.state.is_finished() => parts.skipped += 1,
                Some(part) if part.state == PartState::Failed => {
                    parts.failed += 1;
                    failures.push(Failure { part: part.name.clone(), error: part.error.clone().unwrap_or_default() });
                }
                _ => parts.waiting += 1,
            }
        }
        rows.loaded = rows.read - rows.rejected;
        PartReport { recorded_drop: snapshot.is_recorded.then_some(snapshot.drop.id), parts, rows, failures }
    }
}
