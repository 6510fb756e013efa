//! Parts, with their attempts and rejects.

use super::field::Json;
use super::record::{self, id_lists, stored};
use crate::db::Connection;
use crate::decode::{MOST_KEPT_REJECTS, Resume};
use crate::error::Result;
use crate::model::{Column, PartState, Reject, stable_id};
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

stored! {
    pub struct StoredReject in "bucketload_rejects" {
        part_id: i64,
        number: u64,
        file_row: u64,
        column_name: String,
        value: String,
        reason: String,
    }
    primary key (part_id, number)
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

/// A watcher may retry one part for weeks.
const MOST_KEPT_ATTEMPTS: u64 = 20;

/// Saves parts whose attempt has just ended, and that attempt.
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
            (part.attempts.saturating_sub(MOST_KEPT_ATTEMPTS), part.started_at.unwrap_or_default().as_millisecond());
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

/// Keeps rejects in place of any after the first `earlier`. Those of `select` belong to the drop's id.
pub async fn save_rejects(db: &mut Connection, owner: i64, earlier: u64, rejects: &[Reject]) -> Result<()> {
    let stored = |(number, reject): (u64, &Reject)| StoredReject {
        part_id: owner,
        number,
        file_row: reject.row,
        column_name: reject.column.clone(),
        value: reject.value.clone(),
        reason: reject.reason.clone(),
    };
    let rejects: Vec<_> = (earlier..MOST_KEPT_REJECTS as u64).zip(rejects).map(stored).collect();
    db.execute(&format!("DELETE FROM bucketload_rejects WHERE part_id = {owner} AND number >= {earlier}")).await?;
    record::insert(db, &rejects).await
}

/// A drop's parts that have rejects, including those that failed for them.
pub async fn with_rejects(db: &mut Connection, drop_id: i64) -> Result<Vec<Part>> {
    record::select(db, &format!("drop_id = {drop_id} AND EXISTS (SELECT 1 FROM bucketload_rejects WHERE part_id = bucketload_parts.id) ORDER BY name")).await
}

pub async fn rejects(db: &mut Connection, owner: i64) -> Result<Vec<Reject>> {
    let stored = record::select::<StoredReject>(db, &format!("part_id = {owner} ORDER BY file_row, number")).await?;
    Ok(stored
        .into_iter()
        .map(|stored| Reject {
            row: stored.file_row,
            column: stored.column_name,
            value: stored.value,
            reason: stored.reason,
        })
        .collect())
}

/// Sums over a drop's parts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Totals {
    pub parts: u64,
    pub finished: u64,
    pub failed: u64,
    pub bytes: u64,
    pub attempts: u64,
    /// Of the finished parts.
    pub read: u64,
    pub rejected: u64,
}

pub async fn totals(db: &mut Connection, drop_id: i64) -> Result<Totals> {
    let query = format!(
        "SELECT state, count(*), sum(size), sum(attempts), sum(rows_read), sum(rows_rejected) FROM bucketload_parts WHERE drop_id = {drop_id} GROUP BY state"
    );
    let mut totals = Totals::default();
    for record in db.query(&query).await? {
        let state: PartState = record[0].as_deref().and_then(|state| state.parse().ok()).unwrap_or_default();
        let [parts, bytes, attempts, read, rejected] =
            [1, 2, 3, 4, 5].map(|index| record[index].as_deref().and_then(|sum| sum.parse::<u64>().ok()).unwrap_or(0));
        totals.parts += parts;
        totals.bytes += bytes;
        totals.attempts += attempts;
        totals.failed += if state == PartState::Failed { parts } else { 0 };
        if state.is_finished() {
            totals.finished += parts;
            totals.read += read;
            totals.rejected += rejected;
        }
    }
    Ok(totals)
}

/// The shards of `count` that have parts left to load.
pub async fn missing_shards(db: &mut Connection, drop_id: i64, count: u64) -> Result<Vec<u64>> {
    let query = format!(
        "SELECT DISTINCT ordinal % {count} FROM bucketload_parts WHERE drop_id = {drop_id} AND state IN ('pending', 'loading', 'failed') ORDER BY 1"
    );
    Ok(db.query(&query).await?.into_iter().filter_map(|record| record[0].as_deref()?.parse().ok()).collect())
}
