//! How an import of a drop ends, and the state in which that leaves the drop.

use super::request::Request;
use crate::error::{Error, Kind};
use crate::ledger::DropRecord;
use crate::model::text::shell_word;
use crate::model::{Counts, DropState, Hold, Outcome};
use crate::retry::Backoff;
use jiff::Timestamp;
use std::{collections::BTreeSet, time::Duration};

#[derive(Clone)]
pub struct Ending {
    pub outcome: Outcome,
    pub message: String,
    pub holds: Vec<Hold>,
    /// The flags that get the drop published, if `--allow` with its holds is not the right advice.
    pub flags: Option<String>,
    /// The counts of the whole drop, if this import saw it published from staging.
    pub rows: Option<Counts>,
    pub note: Option<String>,
    /// When it is worth trying again although nothing has changed.
    pub look_again_in: Option<Duration>,
}

impl Ending {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        let message = message.into();
        Ending { outcome, message, holds: Vec::new(), flags: None, rows: None, note: None, look_again_in: None }
    }

    pub fn held(holds: Vec<Hold>, message: impl Into<String>) -> Self {
        Ending { holds, ..Ending::new(Outcome::Held, message) }
    }

    pub fn withdrawn(live_date: &str) -> Self {
        let message =
            format!("a person went back from it to the drop of {live_date}, and its files have not changed since");
        Ending { holds: vec![Hold::Withdrawn], ..Ending::new(Outcome::Withdrawn, message) }
    }

    pub fn of_error(error: &Error, job: &str) -> Self {
        match error.kind {
            Kind::Paused => Ending::new(
                Outcome::Paused,
                format!("the job is paused: go on with bucketload resume {}", shell_word(job)),
            ),
            Kind::Stopped => Ending::new(Outcome::Stopped, error.to_string()),
            _ => Ending::new(Outcome::Failed, error.to_string()),
        }
    }

    /// The command that lifts the holds for this `version` of the files. `import` is the job's own command.
    pub fn command(&self, import: &str, request: &Request, version: &str) -> Option<String> {
        let allowed: BTreeSet<_> = request.allow.iter().chain(&self.holds).collect();
        let allowed = allowed.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let date = request.date.map(|date| format!(" --date {date}")).unwrap_or_default();
        let flags = self.flags.clone().unwrap_or_else(|| format!("--allow {allowed} --if-version {version}"));
        (!self.holds.is_empty()).then(|| format!("{import}{date} {flags}"))
    }

    pub fn state(&self, drop: &DropRecord) -> DropState {
        match self.outcome {
            Outcome::Withdrawn => DropState::Withdrawn,
            Outcome::Held if self.holds == [Hold::Withdrawn] => DropState::Withdrawn,
            Outcome::Unchanged | Outcome::Superseded if drop.state == DropState::Withdrawn => DropState::Withdrawn,
            Outcome::Published | Outcome::Unchanged => DropState::Published,
            Outcome::Superseded if drop.published_fingerprint.is_some() => DropState::Published,
            Outcome::Superseded => DropState::Superseded,
            Outcome::Held => DropState::Held,
            Outcome::Failed => DropState::Failed,
            Outcome::Loaded if drop.parts_failed > 0 => DropState::Failed,
            _ => DropState::Incomplete,
        }
    }
}

/// When a watcher should retry a part or a publish that has failed `failures` times before.
pub fn retry_at(failures: u64) -> Timestamp {
    Timestamp::now() + Backoff::new(Duration::from_secs(2), 2.0, Duration::from_secs(3600)).delay(failures)
}

/// The time from `now` to `then`, which is zero if that has passed.
pub fn time_until(then: Timestamp, now: Timestamp) -> Duration {
    then.duration_since(now).try_into().unwrap_or_default()
}
