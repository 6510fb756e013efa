//! The status of one drop, with its parts and their attempts.

use crate::db::Connection;
use crate::error::Result;
use crate::ledger::{DropRecord, Part, parts};
use crate::model::{Counts, DropState, Hold, PartState};
use jiff::Timestamp;
use serde::Serialize;

const MAX_PARTS_SHOWN: usize = 1000;

#[derive(Debug, Serialize)]
pub struct DropStatus {
    #[serde(skip)]
    pub id: i64,
    pub date: Option<String>,
    pub source: String,
    pub state: DropState,
    pub is_live: bool,
    pub message: String,
    pub holds: Vec<Hold>,
    /// The version that the drop's files had when it was held.
    pub version: Option<String>,
    /// The command that lifts the holds.
    pub command: Option<String>,
    pub rows: Counts,
    pub bytes: u64,
    pub parts_total: u64,
    pub parts_finished: u64,
    pub parts_failed: u64,
    pub missing_shards: Vec<String>,
    pub attempts: u64,
    pub worker: String,
    pub updated_at: Timestamp,
    pub published_at: Option<Timestamp>,
    /// Empty until `fill_parts` is called. Failed parts come first.
    pub parts: Vec<PartStatus>,
}

#[derive(Debug, Serialize)]
pub struct PartStatus {
    pub name: String,
    pub state: PartState,
    pub version: String,
    pub bytes: u64,
    pub rows_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    pub worker: String,
    pub started_at: Option<Timestamp>,
    pub seconds: Option<f64>,
    pub attempts: u64,
    pub error: Option<String>,
    pub history: Vec<AttemptStatus>,
}

#[derive(Debug, Serialize)]
pub struct AttemptStatus {
    pub worker: String,
    pub started_at: Timestamp,
    pub seconds: f64,
    pub error: Option<String>,
}

pub(super) async fn drop_status(db: &mut Connection, drop: DropRecord) -> Result<DropStatus> {
    let mut status = DropStatus {
        id: drop.id,
        date: Some(drop.date).filter(|date| !date.is_empty()),
        source: drop.source,
        state: drop.state,
        is_live: drop.is_live,
        message: drop.message,
        holds: drop.holds.0,
        version: drop.details.held_version,
        command: Some(drop.command).filter(|command| !command.is_empty()),
        rows: drop.counts.0,
        bytes: drop.bytes,
        parts_total: drop.parts,
        parts_finished: drop.parts_finished,
        parts_failed: drop.parts_failed,
        missing_shards: Vec::new(),
        attempts: drop.attempts,
        worker: drop.worker,
        updated_at: drop.updated_at,
        published_at: drop.published_at,
        parts: Vec::new(),
    };
    // The totals in the drop's record are updated only when a run ends, so an unfinished drop's are summed afresh.
    if !drop.state.is_finished() {
        let totals = parts::totals(db, drop.id).await?;
        (status.parts_finished, status.parts_failed, status.attempts) =
            (totals.finished, totals.failed, totals.attempts);
        status.rows = Counts {
            read: totals.read,
            loaded: totals.read - totals.rejected,
            rejected: totals.rejected,
            ..Counts::default()
        };
        if drop.shards > 0 {
            status.missing_shards = parts::missing_shards(db, drop.id, drop.shards)
                .await?
                .iter()
                .map(|index| format!("{index}/{}", drop.shards))
                .collect();
        }
    }
    Ok(status)
}

impl DropStatus {
    pub async fn fill_parts(&mut self, db: &mut Connection) -> Result<()> {
        let parts = parts::failed_first(db, self.id, MAX_PARTS_SHOWN).await?;
        let attempts = parts::attempts(db, parts.iter().map(|part| part.id).collect()).await?;
        let status = |part: Part| PartStatus {
            history: attempts
                .iter()
                .filter(|attempt| attempt.part_id == part.id)
                .map(|attempt| AttemptStatus {
                    worker: attempt.worker.clone(),
                    started_at: attempt.started_at,
                    seconds: attempt.finished_at.duration_since(attempt.started_at).as_secs_f64(),
                    error: attempt.error.clone(),
                })
                .collect(),
            rows_loaded: part.rows_loaded(),
            seconds: part.finished_at.zip(part.started_at).map(|(end, start)| end.duration_since(start).as_secs_f64()),
            name: part.name,
            state: part.state,
            version: part.version,
            bytes: part.size,
            rows_read: part.rows_read,
            rows_rejected: part.rows_rejected,
            worker: part.worker,
            started_at: part.started_at,
            attempts: part.attempts,
            error: part.error,
        };
        self.parts = parts.into_iter().map(status).collect();
        Ok(())
    }
}
