//! Parts, with their attempts and rejects.

mod attempts;
mod rejects;
mod totals;

pub use attempts::{Attempt, attempts, end_attempts};
pub(super) use rejects::StoredReject;
pub use rejects::{rejects, save_rejects, with_rejects};
pub use totals::{Totals, missing_shards, totals};

use super::field::Json;
use super::record::{self, id_lists, stored};
use crate::db::Connection;
use crate::decode::Resume;
use crate::error::Result;
use crate::model::{Column, PartState, stable_id};
use jiff::Timestamp;
use std::{borrow::Borrow, sync::Arc};

stored! {
    /// One file of one table. Its row goes on from version to version, so one lock covers them all.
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
        settings: i64,
        rows_read: u64,
        rows_rejected: u64,
        staged_columns: Json<Arc<[Column]>>,
        chunks: u64,
        resume: Json<Option<Box<Resume>>>,
        /// A hash of the bytes last loaded, which tells a second upload of the same file from a rewrite.
        digest: Option<String>,
        /// The version whose rows went into the table.
        live_version: Option<String>,
        /// Under `append`: how many rows those are, and their `_part_id` if the table has that column.
        rows_live: u64,
        tag: Option<i64>,
        attempts: u64,
        worker: String,
        started_at: Option<Timestamp>,
        finished_at: Option<Timestamp>,
        error: Option<String>,
        /// When a watcher tries a failed part again. None where that needs a new version or a person.
        retry_at: Option<Timestamp>,
    }
    primary key (id) unique (drop_id, id)
}

impl Part {
    /// Forgets its loading, but not what it has put into the table.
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

pub fn id(namespace: i64, url: &str) -> i64 {
    stable_id(&[itoa::Buffer::new().format(namespace), url])
}

/// The mark of the settings that a drop's parts were entered with.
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
pub async fn last_tagged(db: &mut Connection, table_id: i64, most: usize) -> Result<Vec<Part>> {
    let drops = format!("SELECT id FROM bucketload_drops WHERE table_id = {table_id}");
    record::select(
        db,
        &format!("drop_id IN ({drops}) AND tag IS NOT NULL ORDER BY COALESCE(finished_at, 0) DESC LIMIT {most}"),
    )
    .await
}

/// Gives each locked part, by its id, a new record that has another id. Its staging, attempts and rejects go along.
pub async fn relocate(db: &mut Connection, moves: Vec<(i64, Part)>) -> Result<()> {
    let changed: Vec<_> = moves.iter().filter(|(old, new)| *old != new.id).map(|(old, new)| (*old, new.id)).collect();
    forget(db, changed.iter().map(|(_, new)| *new).collect()).await?;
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

/// Hands a drop's parts over one by one. It reads a page at a time, since a row takes far more memory than its part.
pub async fn each_of_drop(db: &mut Connection, drop_id: i64, mut take: impl FnMut(Part)) -> Result<()> {
    const PAGE: usize = 5000;
    let (mut last_id, mut columns) = (-1, Json::default());
    loop {
        let rest = format!("drop_id = {drop_id} AND id > {last_id} ORDER BY id LIMIT {PAGE}");
        let page = record::select::<Part>(db, &rest).await?;
        let is_last = page.len() < PAGE;
        for part in page {
            last_id = part.id;
            // Nearly all parts have the same columns, and then share one copy of them.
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

/// The parts of a drop that most need a look: failed ones, then unfinished ones, then by name.
pub async fn failed_first(db: &mut Connection, drop_id: i64, most: usize) -> Result<Vec<Part>> {
    let rank = "CASE WHEN state = 'failed' THEN 0 WHEN state = 'loading' THEN 1 WHEN rows_rejected > 0 THEN 2 WHEN state = 'pending' THEN 3 ELSE 4 END";
    record::select(db, &format!("drop_id = {drop_id} ORDER BY {rank}, ordinal LIMIT {most}")).await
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

/// Notes, for `status`, that a worker is taking up these locked parts.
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

/// Puts these locked parts back to before their loading.
pub async fn unload(db: &mut Connection, parts: Vec<Part>) -> Result<()> {
    clear(db, parts.iter().map(|part| part.id).collect()).await?;
    save(db, &parts.into_iter().map(Part::reset).collect::<Vec<_>>()).await
}

pub async fn forget(db: &mut Connection, ids: Vec<i64>) -> Result<()> {
    for ids in id_lists(ids.clone()) {
        db.execute(&format!(
            "DELETE FROM bucketload_attempts WHERE part_id IN {ids}; DELETE FROM bucketload_parts WHERE id IN {ids}"
        ))
        .await?;
    }
    clear(db, ids).await
}
