//! Drops.

use super::field::Json;
use super::record::{self, id_lists, stored};
pub use super::tables::lock as lock_table;
use crate::db::Connection;
use crate::decode::ColumnLocales;
use crate::error::Result;
use crate::model::{Column, Counts, DropState, Extract, Hold};
use jiff::Timestamp;

stored! {
    pub struct DropRecord in "bucketload_drops" {
        id: i64,
        table_id: i64,
        job_id: i64,
        /// Empty for a source with no date.
        date: String as SortedText,
        source: String,
        /// Drops with the same scope replace one another.
        scope_id: i64,
        state: DropState,
        message: String,
        holds: Json<Vec<Hold>>,
        /// The command that lifts the holds.
        command: String,
        habits: Json<ColumnLocales> => "habits",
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
        key_mark: Option<i64> => "key_mark",
        /// Its attempts, rejects and keys have been deleted.
        is_pruned: bool,
    }
    primary key (id) unique (job_id, date, id) unique (table_id, date, id)
    with details: DropDetails
}

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct DropDetails {
    /// The table's columns that its publish supplied. Empty for a drop that format 1 recorded.
    pub written_columns: Vec<String>,
    /// None for a drop that format 1 recorded.
    pub extract: Option<Extract>,
    /// Its job was given by flags. Such jobs of one table are one job, however they spell the table's name.
    pub is_by_flags: bool,
    pub has_select: bool,
    /// The version of its files that its holds were found in.
    pub held_version: Option<String>,
}

const FINISHED: &str = "('published', 'superseded', 'withdrawn')";

/// Holds for a drop that should have rows in its table. While it is published its own count says so, and before that
/// its appended parts do.
const HAS_ROWS: &str = "(rows_live > 0 OR (published_fingerprint IS NULL
    AND EXISTS (SELECT 1 FROM bucketload_parts AS p WHERE p.drop_id = bucketload_drops.id AND p.rows_live > 0)))";

pub async fn save(db: &mut Connection, drop: &DropRecord) -> Result<()> {
    record::save(db, std::slice::from_ref(drop)).await
}

pub async fn find(db: &mut Connection, id: i64) -> Result<Option<DropRecord>> {
    Ok(record::select(db, &format!("id = {id}")).await?.pop())
}

pub async fn of_table(db: &mut Connection, table_id: i64) -> Result<Vec<DropRecord>> {
    record::select(db, &format!("table_id = {table_id}")).await
}

pub async fn find_each(db: &mut Connection, ids: impl IntoIterator<Item = i64>) -> Result<Vec<DropRecord>> {
    record::select_in(db, "id", ids, "").await
}

/// The table's other drops that have parts, and whose time overlaps this one's. A drop with no date overlaps all.
pub async fn overlapping(db: &mut Connection, drop: &DropRecord) -> Result<Vec<DropRecord>> {
    let DropRecord { id, table_id, date, .. } = drop;
    let dialect = db.dialect();
    let text = |date: &str| dialect.text(date);
    // A date's text starts with that of its month and its year, and Z sorts after its hours.
    let wider = [0, 4, 7, 10].iter().filter_map(|length| date.get(..*length)).map(text).collect::<Vec<_>>().join(", ");
    let dates = format!("date IN ({wider}) OR (date >= {} AND date < {})", text(date), text(&format!("{date}Z")));
    record::select(db, &format!("table_id = {table_id} AND id <> {id} AND parts > 0 AND ({dates})")).await
}

/// The drops that other tables have of the same source and date.
pub async fn in_other_tables(db: &mut Connection, drop: &DropRecord) -> Result<Vec<DropRecord>> {
    let (date, source) = (db.dialect().text(&drop.date), db.dialect().text(&drop.source));
    let tables = format!("SELECT id FROM bucketload_tables WHERE id <> {}", drop.table_id);
    record::select(db, &format!("table_id IN ({tables}) AND date = {date} AND source = {source} AND {HAS_ROWS}")).await
}

/// For each job that has given the table rows, the drop that it worked on last.
pub async fn latest_of_each_job(db: &mut Connection, table_id: i64) -> Result<Vec<DropRecord>> {
    let with_rows = format!("table_id = {table_id} AND (published_at IS NOT NULL OR {HAS_ROWS})");
    let mut latest = Vec::new();
    for job in db.query(&format!("SELECT DISTINCT job_id FROM bucketload_drops WHERE {with_rows}")).await? {
        let job = job[0].as_deref().unwrap_or_default();
        latest.extend(
            record::select(db, &format!("{with_rows} AND job_id = {job} ORDER BY updated_at DESC LIMIT 1")).await?,
        );
    }
    Ok(latest)
}

/// The job's other drops of this date that were held before any part was entered. Its settings have changed since.
pub async fn obsolete_holds(db: &mut Connection, drop: &DropRecord) -> Result<Vec<DropRecord>> {
    let (DropRecord { id, job_id, .. }, date) = (drop, db.dialect().text(&drop.date));
    record::select(db, &format!("job_id = {job_id} AND date = {date} AND id <> {id} AND state = 'held' AND parts = 0"))
        .await
}

/// Deletes those of the drops that have no part left.
pub async fn forget_if_empty(db: &mut Connection, ids: Vec<i64>) -> Result<()> {
    let has_parts = "EXISTS (SELECT 1 FROM bucketload_parts AS p WHERE p.drop_id = bucketload_drops.id)";
    for ids in id_lists(ids) {
        for DropRecord { id, .. } in
            record::select(db, &format!("id IN {ids} AND is_live = 0 AND NOT {has_parts}")).await?
        {
            db.execute(&format!("DELETE FROM bucketload_drops WHERE id = {id}")).await?;
            super::parts::clear(db, vec![id]).await?;
        }
    }
    Ok(())
}

/// Of a table's drops, the one that is live in the scope, and the one that the job published last.
pub async fn live_and_last(db: &mut Connection, like: &DropRecord) -> Result<(Option<DropRecord>, Option<DropRecord>)> {
    let DropRecord { table_id, job_id, scope_id, .. } = like;
    let live =
        record::select(db, &format!("table_id = {table_id} AND scope_id = {scope_id} AND is_live = 1")).await?.pop();
    let last = format!(
        "table_id = {table_id} AND job_id = {job_id} AND published_at IS NOT NULL ORDER BY published_at DESC LIMIT 1"
    );
    Ok((live, record::select(db, &last).await?.pop()))
}

/// The table's later drops that have rows in it.
pub async fn newer(db: &mut Connection, than: &DropRecord) -> Result<Vec<DropRecord>> {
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
) -> Result<Vec<DropRecord>> {
    let dialect = db.dialect();
    let text = |date: &str| dialect.text(date);
    let range =
        dates.map(|(first, end)| format!("AND date >= {} AND date < {}", text(&first), text(&end))).unwrap_or_default();
    record::select(db, &format!("job_id = {job_id} {range} ORDER BY date DESC, updated_at DESC LIMIT {most}")).await
}

pub async fn in_trouble(db: &mut Connection, job_id: i64) -> Result<Vec<DropRecord>> {
    record::select(db, &format!("job_id = {job_id} AND state IN ('failed', 'held') ORDER BY date DESC LIMIT 100")).await
}

/// The drop whose rows went into the table last.
pub async fn last_published(db: &mut Connection, job_id: i64) -> Result<Option<DropRecord>> {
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

/// Makes a drop the only live one in its scope. It ends the older ones that never were, and withdraws the later ones.
pub async fn displace_others(db: &mut Connection, drop: &DropRecord) -> Result<()> {
    let others = format!("table_id = {} AND scope_id = {} AND id <> {}", drop.table_id, drop.scope_id, drop.id);
    let date = db.dialect().text(&drop.date);
    let update = format!(
        "UPDATE bucketload_drops SET is_live = 0, rows_live = 0 WHERE {others} AND is_live = 1;
         UPDATE bucketload_drops SET state = 'superseded', message = '', holds = '[]', command = '', retry_at = NULL
         WHERE {others} AND date <> '' AND date <= {date} AND state NOT IN {FINISHED};
         UPDATE bucketload_drops SET state = 'withdrawn'
         WHERE {others} AND {date} <> '' AND date > {date} AND state = 'published'"
    );
    db.execute(&update).await.map(|_| ())
}

/// The `job_id` of a drop that no job's status shows, until a job takes it up.
pub const NO_JOB: i64 = 0;

pub async fn disown(db: &mut Connection, table_id: i64) -> Result<()> {
    db.execute(&format!("UPDATE bucketload_drops SET job_id = {NO_JOB} WHERE table_id = {table_id}")).await.map(|_| ())
}

/// Makes the drops whose rows the table should have due to be published again.
pub async fn doubt_live(db: &mut Connection, table_id: i64) -> Result<()> {
    let update = format!(
        "UPDATE bucketload_drops SET published_fingerprint = NULL WHERE table_id = {table_id} AND rows_live > 0"
    );
    db.execute(&update).await.map(|_| ())
}

/// The table's drops that should have rows in it: all, or those of one scope.
pub async fn with_rows(db: &mut Connection, table_id: i64, scope_id: Option<i64>) -> Result<Vec<DropRecord>> {
    let scope = scope_id.map(|id| format!("AND scope_id = {id}")).unwrap_or_default();
    record::select(db, &format!("table_id = {table_id} {scope} AND {HAS_ROWS}")).await
}

/// Whether the ledger has ever put rows into the table.
pub async fn has_written(db: &mut Connection, table_id: i64) -> Result<bool> {
    Ok(db.number(&has_written_query("", table_id)).await? == 1)
}

/// `schema` is a schema's quoted name and a dot, or nothing for this connection's ledger.
pub(super) fn has_written_query(schema: &str, table_id: i64) -> String {
    format!(
        "SELECT 1 FROM {schema}bucketload_drops AS d WHERE table_id = {table_id} AND (published_at IS NOT NULL
         OR EXISTS (SELECT 1 FROM {schema}bucketload_parts AS p WHERE p.drop_id = d.id AND p.rows_live > 0)) LIMIT 1"
    )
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
pub async fn abandoned(db: &mut Connection, table_id: i64, before: Timestamp) -> Result<Vec<DropRecord>> {
    let staged = "EXISTS (SELECT 1 FROM bucketload_parts AS p WHERE p.drop_id = bucketload_drops.id AND p.chunks > 0)";
    let before = before.as_millisecond();
    record::select(db, &format!("table_id = {table_id} AND state <> 'published' AND (state = 'superseded' OR updated_at < {before}) AND {staged}")).await
}

/// Forgets what only explains the past, for drops not touched since `before`. What prevents a double import stays.
pub async fn prune(db: &mut Connection, table_id: i64, before: Timestamp) -> Result<()> {
    let old = format!("table_id = {table_id} AND updated_at < {} AND is_pruned = 0", before.as_millisecond());
    for drop in record::select::<DropRecord>(db, &format!("{old} AND state IN {FINISHED} LIMIT 50")).await? {
        let owners =
            super::parts::of_drop(db, drop.id).await?.iter().map(|part| part.id).chain([drop.id]).collect::<Vec<_>>();
        for owners in record::id_lists(owners) {
            db.execute(&format!("DELETE FROM bucketload_attempts WHERE part_id IN {owners}; DELETE FROM bucketload_rejects WHERE part_id IN {owners}")).await?;
        }
        super::staging::clear(db, [drop.id]).await?;
        save(db, &DropRecord { key_mark: None, is_pruned: true, ..drop }).await?;
    }
    Ok(())
}
