//! The history of the attempts to load each part, which `status` shows.

use super::{Part, save};
use crate::db::Connection;
use crate::error::Result;
use crate::ledger::record::{self, stored};
use jiff::Timestamp;

stored! {
    pub struct Attempt in "bucketload_attempts" {
        part_id: i64,
        started_at: Timestamp,
        number: u64,
        worker: String,
        finished_at: Timestamp,
        error: Option<String>,
    }
    primary key (part_id, started_at, number)
}

/// A watcher may retry one part for weeks, so only its latest attempts are kept.
const MAX_KEPT_ATTEMPTS: u64 = 20;

/// Saves parts whose attempt has just ended, and adds that attempt to the history of each.
pub async fn end_attempts(db: &mut Connection, parts: &[Part]) -> Result<()> {
    let attempt = |part: &Part| Attempt {
        part_id: part.id,
        started_at: part.started_at.unwrap_or_default(),
        number: part.attempts,
        worker: part.worker.clone(),
        finished_at: part.finished_at.unwrap_or_default(),
        error: part.error.clone(),
    };
    for part in parts.iter().filter(|part| part.attempts > 1).collect::<Vec<_>>() {
        let (oldest, started) =
            (part.attempts.saturating_sub(MAX_KEPT_ATTEMPTS), part.started_at.unwrap_or_default().as_millisecond());
        db.execute(&format!(
            "DELETE FROM bucketload_attempts WHERE part_id = {} AND (number <= {oldest} OR started_at = {started})",
            part.id
        ))
        .await?;
    }
    record::insert(db, &parts.iter().map(attempt).collect::<Vec<_>>()).await?;
    save(db, parts).await
}

pub async fn attempts(db: &mut Connection, ids: Vec<i64>) -> Result<Vec<Attempt>> {
    record::select_in(db, "part_id", ids, "ORDER BY started_at").await
}
