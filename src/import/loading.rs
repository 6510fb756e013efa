//! One attempt at one part: its counts, its rejects, and what the ledger will say of it.

use super::conclude::retry_at;
use super::plan::Task;
use super::staging_copy::CopiedChunk;
use super::transaction::Loader;
use crate::config::Job;
use crate::db::Connection;
use crate::decode::{FileInfo, MOST_KEPT_REJECTS};
use crate::error::Retry;
use crate::error::{Error, Kind, Result};
use crate::ledger::{Part, parts};
use crate::model::text::{counted, grouped};
use crate::model::{PartState, Reject, stable_id};
use crate::source::{ExpectedRows, Object};
use crate::table;
use jiff::Timestamp;

/// One attempt at one part.
#[derive(Clone)]
pub struct PartAttempt {
    pub task: Task,
    /// The part as it will be saved.
    pub part: Part,
    /// As it was last committed, and as much of that as a failure keeps.
    pub saved: Part,
    pub kept: Part,
    /// The first rejects since the last commit.
    rejects: Vec<Reject>,
    pub notes: Vec<String>,
    pub copied: Vec<CopiedChunk>,
    /// The `_part_id` of its rows.
    pub tag: Option<i64>,
}

impl PartAttempt {
    pub fn new(task: &Task, loader: &Loader) -> Self {
        let saved = Part::clone(&task.part);
        let part = match saved.resume.0 {
            Some(_) if !task.restarts => saved.clone(),
            _ => Part { state: saved.state, attempts: saved.attempts, ..saved.clone().reset() },
        };
        let tag = match part.tag {
            _ if loader.job.mode.is_staged() || !loader.table.as_deref().is_some_and(table::has_part_id) => None,
            Some(tag) if task.replaces => Some(tag),
            // Rows that are added to an earlier version's get a tag of their own, so that a reload spares those.
            _ => Some(stable_id(&[&uuid::Uuid::new_v4().to_string()])),
        };
        PartAttempt {
            task: task.clone(),
            kept: part.clone(),
            part,
            saved,
            rejects: Vec::new(),
            notes: Vec::new(),
            copied: Vec::new(),
            tag,
        }
    }

    pub async fn save_rejects(&mut self, db: &mut Connection) -> Result<()> {
        if !self.rejects.is_empty() || self.kept.resume.0.is_some() {
            parts::save_rejects(db, self.part.id, self.kept.rows_rejected, &std::mem::take(&mut self.rejects)).await?;
        }
        Ok(())
    }

    /// Marks the part failed, as of its last checkpoint. Returns the error again if the run should plan anew.
    pub(super) fn fail(&mut self, error: &Error) -> Option<Error> {
        let retry = error.kind.retry();
        // An unload's manifest comes last, and may tell how to read it.
        let awaits_manifest = self.task.object.expected_rows.is_none() && file_info(&self.task.object).is_unload();
        // With no checkpoint to go on from, the counts are free to show the rejects.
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

    pub(super) fn reject(&mut self, count: usize, rejects: impl IntoIterator<Item = Reject>) {
        self.part.rows_rejected += count as u64;
        self.rejects.extend(rejects.into_iter().take(MOST_KEPT_REJECTS - self.rejects.len()));
    }

    pub(super) fn too_many_rejects(&self, job: &Job) -> Error {
        let limit = job.max_rejects;
        let retype =
            if job.select.is_some() { " To give select the column as text, pass --columns HEADER=:text." } else { "" };
        let first =
            self.rejects.iter().min_by_key(|reject| reject.row).map_or(String::new(), |reject| format!("{reject}. "));
        Kind::Data
            .error(format!("{first}{} rejected, and max_rejects is {limit}", counted(self.part.rows_rejected, "row")))
            .remedy(format!("Correct the file, or let the other rows load with --max-rejects. bucketload rejects lists them.{retype}"))
    }
}

pub fn file_info(object: &Object) -> FileInfo<'_> {
    FileInfo {
        name: &object.name,
        declared_columns: object.declared_columns.as_deref(),
        is_from_redshift: object.expected_rows.is_some_and(|promise| promise.may_count_header),
        promised_rows: object.expected_rows.map(|promise| promise.rows),
    }
}

/// Whether a part has the rows that its manifest says it has. The count may take in a header that is surely one.
pub fn check_promise(promise: Option<ExpectedRows>, rows: u64, has_sure_header: bool) -> Result<()> {
    let Some(promise) = promise.filter(|promise| promise.rows != rows) else { return Ok(()) };
    let error =
        Kind::Data.error(format!("it has {}, and the manifest says {}", counted(rows, "row"), grouped(promise.rows)));
    match promise.may_count_header && promise.rows == rows + 1 {
        true if has_sure_header => Ok(()),
        true => Err(error.remedy("Upload a corrected file, or if its first row is data, pass --header none.")),
        false => Err(error),
    }
}
