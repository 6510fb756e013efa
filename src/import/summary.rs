//! How one run of one drop went. Its JSON form is part of the command line's interface.

use crate::model::{Counts, Hold, Outcome, text::counted};
use serde::Serialize;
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
    /// Under `append`, of the parts that this run loaded. Otherwise of the whole drop, if this run saw it published.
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
    /// It failed before the drop was even in the ledger.
    #[serde(skip)]
    pub is_unrecorded: bool,
    /// When a watcher has reason to look again, sooner than its schedule.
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

/// total = loaded + skipped + failed + waiting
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
