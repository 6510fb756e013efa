//! One attempt at one part: its counts, its rejects, and what the ledger will say of it.

use crate::config::{Job, Limit};
use crate::db::Connection;
use crate::decode::MOST_KEPT_REJECTS;
use crate::error::{Error, Kind, Result, Retry};
use crate::import::ending::retry_at;
use crate::import::input::file_info;
use crate::import::plan::Task;
use crate::import::publish::CopiedChunk;
use crate::ledger::{Part, parts};
use crate::model::text::counted;
use crate::model::{PartState, Reject};
use jiff::Timestamp;

#[derive(Clone)]
pub struct PartAttempt {
    pub task: Task,
    /// The part's record as it will be saved.
    pub part: Part,
    /// The record as it was last committed.
    pub saved: Part,
    /// The record that a failure falls back to: the last checkpoint, or else the part's start.
    pub kept: Part,
    /// The first rejects since the last commit.
    rejects: Vec<Reject>,
    pub notes: Vec<String>,
    pub copied: Vec<CopiedChunk>,
    /// The `_part_id` of its rows.
    pub tag: Option<i64>,
}

impl PartAttempt {
    pub fn new(task: &Task, tag: Option<i64>) -> Self {
        let saved = Part::clone(&task.part);
        let part = match saved.resume.0 {
            Some(_) if !task.restarts => saved.clone(),
            _ => Part { state: saved.state, attempts: saved.attempts, ..saved.clone().reset() },
        };
        let (task, kept) = (task.clone(), part.clone());
        PartAttempt { task, part, saved, kept, rejects: Vec::new(), notes: Vec::new(), copied: Vec::new(), tag }
    }

    pub async fn save_rejects(&mut self, db: &mut Connection) -> Result<()> {
        if !self.rejects.is_empty() || self.kept.resume.0.is_some() {
            parts::save_rejects(db, self.part.id, self.kept.rows_rejected, &std::mem::take(&mut self.rejects)).await?;
        }
        Ok(())
    }

    /// Marks the part as failed, keeping its last checkpoint. Returns the error if it is transient, and so should end the
    /// pass and be retried.
    pub fn fail(&mut self, error: &Error) -> Option<Error> {
        let retry = error.kind.retry();
        // Redshift writes an unload's manifest last, and that may yet say how to read the part.
        let awaits_manifest = self.task.object.expected_rows.is_none() && file_info(&self.task.object).is_unload();
        // A resumed attempt goes on from the saved counts, so they include this attempt's rejects only if none can follow.
        let rejected = if self.kept.resume.0.is_none() { self.part.rows_rejected } else { 0 };
        self.part = Part {
            rows_read: self.kept.rows_read + rejected,
            rows_rejected: self.kept.rows_rejected + rejected,
            state: PartState::Failed,
            error: Some(error.to_string()),
            finished_at: Some(Timestamp::now()),
            retry_at: (retry != Retry::AfterChange || awaits_manifest).then(|| retry_at(self.part.attempts)),
            ..self.kept.clone()
        };
        (retry == Retry::Now).then(|| error.clone().at(&self.part.name))
    }

    pub fn reject(&mut self, count: usize, rejects: impl IntoIterator<Item = Reject>) {
        self.part.rows_rejected += count as u64;
        self.rejects.extend(rejects.into_iter().take(MOST_KEPT_REJECTS - self.rejects.len()));
    }

    /// Whether the part has more rejects than a `max_rejects` that is a number. A share is known only at the end.
    pub fn exceeds_reject_count(&self, job: &Job) -> bool {
        matches!(job.max_rejects, Limit::Rows(most) if self.part.rows_rejected > most)
    }

    pub fn too_many_rejects(&self, job: &Job) -> Error {
        let limit = job.max_rejects;
        let retype =
            if job.select.is_some() { " To give select the column as text, pass --columns HEADER=:text." } else { "" };
        let first = self
            .rejects
            .iter()
            .min_by_key(|reject| reject.row)
            .map_or(String::new(), |reject| format!("{}. ", reject.to_string().trim_end_matches('.')));
        Kind::Data
            .error(format!("{first}{} rejected, and max_rejects is {limit}", counted(self.part.rows_rejected, "row")))
            .remedy(format!("Correct the file, or let the other rows load with --max-rejects. bucketload rejects lists them.{retype}"))
    }
}
