//! Drops, and the lock on their table.

use super::record::{self, Json, stored};
use crate::db::{Connection, TableName};
use crate::decode::Habits;
use crate::error::Result;
use crate::model::{Column, Counts, DropState, Hold, stable_id};
use jiff::Timestamp;
use std::time::Duration;

stored!(Drop in "bucketload_drops" {
    id: i64,
    table_id: i64,
    job_id: i64,
    /// Empty for a source with no date.
    date: String,
    source: String,
    /// Drops with the same scope replace one another.
    scope_id: i64,
    state: DropState,
    message: String,
    holds: Json<Vec<Hold>>,
    /// The command that lifts the holds.
    command: String,
    habits: Json<Habits>,
    /// The N of the latest `--shard I/N`, or 0.
    shards: u64,
    /// Totals over the parts, kept here so that `status` need not read them.
    parts: u64,
    parts_finished: u64,
    parts_failed: u64,
    bytes: u64,
    attempts: u64,
    /// Publishes that have failed in a row, and when a watcher tries the next.
    failures: u64,
    retry_at: Option<Timestamp>,
    worker: String,
    updated_at: Timestamp,
    published_at: Option<Timestamp>,
    /// None while the table is not known to reflect these files.
    published_fingerprint: Option<i64>,
    published_parts: u64,
    published_columns: Json<Vec<Column>>,
    was_marked: bool,
    counts: Json<Counts>,
    /// How many rows the table should have from it.
    rows_live: u64,
    /// Under `replace`: its scope holds this drop's rows.
    is_live: bool,
    /// Under `upsert`: stands for the key's columns, while its keys are kept to protect its rows from an older drop.
    key_mark: Option<i64>,
    /// Its attempts, rejects and keys have been deleted.
    is_pruned: bool,
} with details: DropDetails);

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct DropDetails {
    /// The table's columns that its publish supplied. Empty for a drop that format 1 recorded.
    pub written_columns: Vec<String>,
}

stored!(TableRecord in "bucketload_tables" {
    id: i64,
    name: String,
});

pub fn table_id(table: &TableName) -> i64 {
    stable_id(&[&table.to_string()])
}

/// Begins a transaction that holds the table's lock, however long another process has it first.
pub async fn lock_table(db: &mut Connection, table: &TableName) -> Result<()> {
    let this = format!("FROM bucketload_tables WHERE id = {}", table_id(table));
    for waits in 1u32.. {
        db.begin().await?;
        if db.number(&format!("SELECT 1 {this} {}", db.dialect().skip_locked())).await? == 1 {
            break;
        }
        if db.number(&format!("SELECT 1 {this}")).await? == 0 {
            record::save(db, &[TableRecord { id: table_id(table), name: table.to_string() }]).await?;
            db.commit().await?;
            continue;
        }
        db.rollback().await;
        db.evict_frozen().await;
        tokio::time::sleep(Duration::from_millis(5) * waits.min(50)).await;
    }
    Ok(())
}

pub async fn save(db: &mut Connection, drop: &Drop) -> Result<()> {
    record::save(db, std::slice::from_ref(drop)).await
}

pub async fn find(db: &mut Connection, id: i64) -> Result<Option<Drop>> {
    Ok(record::select(db, &format!("id = {id}")).await?.pop())
}

pub async fn of_table(db: &mut Connection, table_id: i64) -> Result<Vec<Drop>> {
    record::select(db, &format!("table_id = {table_id}")).await
}

/// Of a table's drops, the one that is live in the scope, and the one that the job published last.
pub async fn live_and_last(db: &mut Connection, like: &Drop) -> Result<(Option<Drop>, Option<Drop>)> {
    let Drop { table_id, job_id, scope_id, .. } = like;
    let live =
        record::select(db, &format!("table_id = {table_id} AND scope_id = {scope_id} AND is_live = 1")).await?.pop();
    let last = format!(
        "table_id = {table_id} AND job_id = {job_id} AND published_at IS NOT NULL ORDER BY published_at DESC LIMIT 1"
    );
    Ok((live, record::select(db, &last).await?.pop()))
}

/// The table's later drops that have rows in it.
pub async fn newer(db: &mut Connection, than: &Drop) -> Result<Vec<Drop>> {
    record::select(
        db,
        &format!(
            "table_id = {} AND date > {} AND date <> '' AND rows_live > 0",
            than.table_id,
            db.dialect().text(&than.date)
        ),
    )
    .await
}

/// A job's drops, the latest first. `dates` are the first one and the end, which is left out.
pub async fn of_job(
    db: &mut Connection,
    job_id: i64,
    dates: Option<(String, String)>,
    most: usize,
) -> Result<Vec<Drop>> {
    let dialect = db.dialect();
    let text = |date: &str| dialect.text(date);
    let range =
        dates.map(|(first, end)| format!("AND date >= {} AND date < {}", text(&first), text(&end))).unwrap_or_default();
    record::select(db, &format!("job_id = {job_id} {range} ORDER BY date DESC, updated_at DESC LIMIT {most}")).await
}

pub async fn in_trouble(db: &mut Connection, job_id: i64) -> Result<Vec<Drop>> {
    record::select(db, &format!("job_id = {job_id} AND state IN ('failed', 'held') ORDER BY date DESC LIMIT 100")).await
}

/// The drop whose rows went into the table last.
pub async fn last_published(db: &mut Connection, job_id: i64) -> Result<Option<Drop>> {
    Ok(record::select(
        db,
        &format!("job_id = {job_id} AND published_at IS NOT NULL ORDER BY published_at DESC LIMIT 1"),
    )
    .await?
    .pop())
}

/// The dates of a job's drops from `first` on, each with whether it is finished.
pub async fn dates_since(db: &mut Connection, job_id: i64, first: &str) -> Result<Vec<(String, bool)>> {
    let query = format!(
        "SELECT date, state FROM bucketload_drops WHERE job_id = {job_id} AND date >= {} ORDER BY date, updated_at",
        db.dialect().text(first)
    );
    let read = |mut record: crate::db::Record| {
        Some((record[0].take()?, record[1].take()?.parse::<DropState>().ok()?.is_finished()))
    };
    Ok(db.query(&query).await?.into_iter().filter_map(read).collect())
}

/// Makes a drop the only live one in its scope, and ends the older ones that never were.
pub async fn displace_others(db: &mut Connection, drop: &Drop) -> Result<()> {
    let others = format!("table_id = {} AND scope_id = {} AND id <> {}", drop.table_id, drop.scope_id, drop.id);
    let date = db.dialect().text(&drop.date);
    let update = format!(
        "UPDATE bucketload_drops SET is_live = 0, rows_live = 0 WHERE {others} AND is_live = 1;
         UPDATE bucketload_drops SET state = 'superseded', message = '', holds = '[]', command = '', retry_at = NULL
         WHERE {others} AND date <> '' AND date <= {date} AND state NOT IN ('published', 'superseded')"
    );
    db.execute(&update).await.map(|_| ())
}

/// The table's drops that should have rows in it: all, or those of one scope.
pub async fn with_rows(db: &mut Connection, table_id: i64, scope_id: Option<i64>) -> Result<Vec<Drop>> {
    let scope = scope_id.map(|id| format!("AND scope_id = {id}")).unwrap_or_default();
    let appended =
        "EXISTS (SELECT 1 FROM bucketload_parts AS p WHERE p.drop_id = bucketload_drops.id AND p.rows_live > 0)";
    // While a drop is published its own count speaks for it. Before that, appended parts do.
    record::select(
        db,
        &format!("table_id = {table_id} {scope} AND (rows_live > 0 OR (published_fingerprint IS NULL AND {appended}))"),
    )
    .await
}

/// How many rows the ledger knows the table to have, or more where drops overlap.
pub async fn rows_expected(db: &mut Connection, table_id: i64) -> Result<u64> {
    db.number(&format!("SELECT sum(rows_live) FROM bucketload_drops WHERE table_id = {table_id}")).await
}

pub async fn has_published(db: &mut Connection, table_id: i64) -> Result<bool> {
    Ok(db
        .number(&format!(
            "SELECT 1 FROM bucketload_drops WHERE table_id = {table_id} AND published_at IS NOT NULL LIMIT 1"
        ))
        .await?
        == 1)
}

/// Drops that still have staging, and are superseded or have not been touched since `before`.
pub async fn abandoned(db: &mut Connection, table_id: i64, before: Timestamp) -> Result<Vec<Drop>> {
    let staged = "EXISTS (SELECT 1 FROM bucketload_parts AS p WHERE p.drop_id = bucketload_drops.id AND p.chunks > 0)";
    let before = before.as_millisecond();
    record::select(db, &format!("table_id = {table_id} AND state <> 'published' AND (state = 'superseded' OR updated_at < {before}) AND {staged}")).await
}

/// Forgets what only explains the past, for drops not touched since `before`. What prevents a double import stays.
pub async fn prune(db: &mut Connection, table_id: i64, before: Timestamp) -> Result<()> {
    let old = format!("table_id = {table_id} AND updated_at < {} AND is_pruned = 0", before.as_millisecond());
    for drop in record::select::<Drop>(db, &format!("{old} AND state IN ('published', 'superseded') LIMIT 50")).await? {
        let owners =
            super::parts::of_drop(db, drop.id).await?.iter().map(|part| part.id).chain([drop.id]).collect::<Vec<_>>();
        for owners in record::id_lists(owners) {
            db.execute(&format!("DELETE FROM bucketload_attempts WHERE part_id IN {owners}; DELETE FROM bucketload_rejects WHERE part_id IN {owners}")).await?;
        }
        super::staging::clear(db, [drop.id]).await?;
        save(db, &Drop { key_mark: None, is_pruned: true, ..drop }).await?;
    }
    Ok(())
}
