//! Parts: which version of each file has been loaded, and how far.

mod attempts;
mod rejects;
mod totals;

pub use attempts::{Attempt, attempts, end_attempts};
pub(super) use rejects::StoredReject;
pub use rejects::{rejects, save_rejects, with_rejects};
pub use totals::{PartTotals, missing_shards, totals};

use super::field::Json;
use super::record::{self, id_lists, stored};
use crate::db::Connection;
use crate::decode::Resume;
use crate::error::Result;
use crate::model::{Column, PartState, stable_id};
use jiff::Timestamp;
use std::{borrow::Borrow, sync::Arc};

stored! {
    /// One file, as one table has received it. The same row is used for every version of the file, so one lock covers
    /// them all.
    pub struct Part in "bucketload_parts" {
        id: i64,
        drop_id: i64,
        /// Its place among the drop's parts in the order they were first seen, which decides its shard.
        ordinal: u64,
        url: String,
        name: String,
        version: String,
        size: u64,
        modified_at: Timestamp,
        state: PartState,
        /// A hash of the job's settings that shape rows, as they were when the part was recorded.
        settings: i64,
        rows_read: u64,
        rows_rejected: u64,
        /// The columns of its staged rows.
        staged_columns: Json<Arc<[Column]>>,
        /// How many chunks it has in staging.
        chunks: u64,
        /// Where reading goes on, if a checkpoint has committed some of its rows.
        resume: Json<Option<Box<Resume>>>,
        /// A hash of the bytes that were loaded last. It tells a second upload of the same file from one with new
        /// contents.
        digest: Option<String>,
        /// The version whose rows went into the table.
        live_version: Option<String>,
        /// Under `append`, how many rows that version put into the table.
        rows_live: u64,
        /// Under `append`, the `_part_id` of those rows, if the table has that column.
        tag: Option<i64>,
        attempts: u64,
        worker: String,
        started_at: Option<Timestamp>,
        finished_at: Option<Timestamp>,
        error: Option<String>,
        /// When a watcher tries a failed part again. None if it will fail until the file changes or a person steps in.
        retry_at: Option<Timestamp>,
    }
    primary key (id) unique (drop_id, id)
}

impl Part {
    /// The part as it was before it was loaded, but still with the record of the rows that it has in the table.
    pub fn reset(self) -> Part {
        Part {
            state: PartState::Pending,
            rows_read: 0,
            rows_rejected: 0,
            staged_columns: Json::default(),
            chunks: 0,
            resume: Json(None),
            attempts: 0,
            error: None,
            retry_at: None,
            ..self
        }
    }

    pub fn rows_loaded(&self) -> u64 {
        self.rows_read - self.rows_rejected
    }
}

/// The id of the part at `url`. `TableRecord::namespaces` gives the namespaces of a table.
pub fn id(namespace: i64, url: &str) -> i64 {
    stable_id(&[itoa::Buffer::new().format(namespace), url])
}

/// The hash of the settings that a drop's parts were recorded with. None if it has no parts.
pub async fn settings_of(db: &mut Connection, drop_id: i64) -> Result<Option<i64>> {
    let part = record::select::<Part>(db, &format!("drop_id = {drop_id} LIMIT 1")).await?.pop();
    Ok(part.map(|part| part.settings))
}

/// The parts of these drops that were published and have one of these sizes.
pub async fn published_with_sizes(db: &mut Connection, drop_ids: Vec<i64>, sizes: Vec<i64>) -> Result<Vec<Part>> {
    let (mut parts, sizes) = (Vec::new(), id_lists(sizes));
    for ids in id_lists(drop_ids) {
        for sizes in &sizes {
            let rest = format!("drop_id IN {ids} AND size IN {sizes} AND live_version IS NOT NULL");
            parts.extend(record::select(db, &rest).await?);
        }
    }
    Ok(parts)
}

/// The parts that were last appended to a table with a `_part_id`, the latest first.
pub async fn last_tagged(db: &mut Connection, table_id: i64, limit: usize) -> Result<Vec<Part>> {
    let drops = format!("SELECT id FROM bucketload_drops WHERE table_id = {table_id}");
    record::select(
        db,
        &format!("drop_id IN ({drops}) AND tag IS NOT NULL ORDER BY COALESCE(finished_at, 0) DESC LIMIT {limit}"),
    )
    .await
}

/// Replaces locked parts with records that may have other ids. Each move is the old id and the new record. The staged
/// rows, details, attempts and rejects move to the new id.
pub async fn relocate(db: &mut Connection, moves: Vec<(i64, Part)>) -> Result<()> {
    let changed: Vec<_> = moves.iter().filter(|(old, new)| *old != new.id).map(|(old, new)| (*old, new.id)).collect();
    delete(db, changed.iter().map(|(_, new)| *new).collect()).await?;
    for changed in changed.chunks(record::ROWS_PER_STATEMENT) {
        let old = id_lists(changed.iter().map(|(old, _)| *old)).concat();
        let cases: String = changed.iter().map(|(old, new)| format!(" WHEN {old} THEN {new}")).collect();
        for (table, column) in [
            ("attempts", "part_id"),
            ("staging", "owner_id"),
            ("rejects", "part_id"),
            ("details", "id"),
            ("parts", "id"),
        ] {
            db.execute(&format!(
                "UPDATE bucketload_{table} SET {column} = CASE {column}{cases} END WHERE {column} IN {old}"
            ))
            .await?;
        }
    }
    save(db, &moves.into_iter().map(|(_, part)| part).collect::<Vec<_>>()).await
}

/// Calls `take` with each part of a drop. It reads them a page at a time, because a row of a query's result takes far
/// more memory than the `Part` that is made from it.
pub async fn each_of_drop(db: &mut Connection, drop_id: i64, mut take: impl FnMut(Part)) -> Result<()> {
    const PAGE: usize = 5000;
    let (mut last_id, mut columns) = (-1, Json::default());
    loop {
        let rest = format!("drop_id = {drop_id} AND id > {last_id} ORDER BY id LIMIT {PAGE}");
        let page = record::select::<Part>(db, &rest).await?;
        let is_last = page.len() < PAGE;
        for part in page {
            last_id = part.id;
            // Nearly all parts have the same columns. Those that do share one copy, to save memory.
            if part.staged_columns != columns {
                columns = part.staged_columns.clone();
            }
            take(Part { staged_columns: columns.clone(), ..part });
        }
        if is_last {
            return Ok(());
        }
    }
}

pub async fn of_drop(db: &mut Connection, drop_id: i64) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    each_of_drop(db, drop_id, |part| parts.push(part)).await.map(|()| parts)
}

/// A drop's parts in the order in which `status` shows them: failed, loading, with rejects, pending, and then the rest.
pub async fn failed_first(db: &mut Connection, drop_id: i64, limit: usize) -> Result<Vec<Part>> {
    let rank = "CASE WHEN state = 'failed' THEN 0 WHEN state = 'loading' THEN 1 WHEN rows_rejected > 0 THEN 2 WHEN state = 'pending' THEN 3 ELSE 4 END";
    record::select(db, &format!("drop_id = {drop_id} ORDER BY {rank}, ordinal LIMIT {limit}")).await
}

pub async fn find(db: &mut Connection, ids: Vec<i64>) -> Result<Vec<Part>> {
    record::select_in(db, "id", ids, "").await
}

/// Locks those of the parts that nobody else has, until the transaction ends, and returns them as they now are.
pub async fn try_lock(db: &mut Connection, ids: Vec<i64>) -> Result<Vec<Part>> {
    record::select_in(db, "id", ids, db.dialect().skip_locked()).await
}

/// The parts must be new, or locked by this transaction.
pub async fn save(db: &mut Connection, parts: &[impl Borrow<Part> + Sync]) -> Result<()> {
    for parts in parts.chunks(record::ROWS_PER_STATEMENT) {
        record::save(db, &parts.iter().map(|part| part.borrow().clone()).collect::<Vec<_>>()).await?;
    }
    Ok(())
}

/// Records that a worker has begun an attempt on these locked parts. Only `status` needs to know.
pub async fn mark_loading(db: &mut Connection, ids: Vec<i64>, worker: &str) -> Result<()> {
    let (worker, now) = (db.dialect().text(worker), Timestamp::now().as_millisecond());
    for ids in id_lists(ids) {
        let set = format!(
            "state = 'loading', attempts = attempts + 1, worker = {worker}, started_at = {now}, finished_at = NULL"
        );
        db.execute(&format!("UPDATE bucketload_parts SET {set} WHERE id IN {ids}")).await?;
    }
    Ok(())
}

/// Deletes the staging, details and rejects of these locked parts.
pub async fn clear(db: &mut Connection, ids: Vec<i64>) -> Result<()> {
    record::delete_in(db, "bucketload_rejects", "part_id", ids.clone()).await?;
    super::details::clear(db, ids.clone()).await?;
    super::staging::clear(db, ids).await
}

/// Makes these locked parts pending again, and deletes what their loading left in the ledger.
pub async fn unload(db: &mut Connection, parts: Vec<Part>) -> Result<()> {
    clear(db, parts.iter().map(|part| part.id).collect()).await?;
    save(db, &parts.into_iter().map(Part::reset).collect::<Vec<_>>()).await
}

/// Deletes these locked parts from the ledger, with all that belongs to them.
pub async fn delete(db: &mut Connection, ids: Vec<i64>) -> Result<()> {
    for ids in id_lists(ids.clone()) {
        db.execute(&format!(
            "DELETE FROM bucketload_attempts WHERE part_id IN {ids}; DELETE FROM bucketload_parts WHERE id IN {ids}"
        ))
        .await?;
    }
    clear(db, ids).await
}
