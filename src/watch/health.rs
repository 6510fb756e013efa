//! Failures of a job that no drop in the ledger records, and which of them have been reported.

use crate::import::Summary;
use crate::model::{DropDate, Outcome};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Health {
    /// What has kept the job from reaching its source or database since the last scan began.
    pub outage: Option<String>,
    /// How many passes of the job's loop in a row have ended with an outage.
    pub outages_in_a_row: u32,
    /// Drops that cannot be listed because of their own files, such as a broken manifest, each with its error.
    pub unlistable: BTreeMap<Option<DropDate>, String>,
    /// None until the first report.
    pub reported: Option<Condition>,
}

/// The part of a job's health whose change is worth a report. A new message for the same outage is not.
#[derive(PartialEq)]
pub enum Condition {
    Healthy,
    Outage,
    Unlistable(Vec<Option<DropDate>>),
}

impl Health {
    /// The job's condition, and the error to show for it.
    pub fn condition(&self) -> (Condition, Option<String>) {
        match (&self.outage, self.unlistable.values().next_back()) {
            (Some(error), _) => (Condition::Outage, Some(error.clone())),
            (None, Some(latest)) => {
                (Condition::Unlistable(self.unlistable.keys().copied().collect()), Some(latest.clone()))
            }
            (None, None) => (Condition::Healthy, None),
        }
    }

    /// Notes whether an import found its drop unlistable. One that ended before it could tell changes nothing.
    pub fn note_import(&mut self, date: Option<DropDate>, summary: &Summary) {
        match summary.outcome {
            Outcome::Failed if summary.is_unrecorded && summary.is_data_error => {
                let place = date.map(|date| format!("{date}: ")).unwrap_or_default();
                self.unlistable.insert(date, place + &summary.message);
            }
            Outcome::Failed | Outcome::Paused | Outcome::Stopped if summary.is_unrecorded => {}
            _ => drop(self.unlistable.remove(&date)),
        }
    }
}
