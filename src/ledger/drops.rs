//! Drops: the state of each, and what its last publish did.

use super::field::Json;
use super::record::{self, id_lists, stored};
use crate::cast::ColumnLocales;
use crate::db::Connection;
use crate::error::Result;
use crate::model::{Column, Counts, DropState, Extract, Hold};
use jiff::Timestamp;

stored! {
    /// One delivery of files, as one table has received it.
    pub struct DropRecord in "bucketload_drops" {
        id: i64,
        table_id: i64,
        job_id: i64,
        /// The text of a `DropDate`, or empty for a source with no date.
        date: String as SortedText,
        source: String,
        /// A hash of the scope's columns and values. Under `replace`, drops with the same scope replace one another.
        scope_id: i64,
        state: DropState,
        /// Why the drop is in this state, as the user sees it.
        message: String,
        holds: Json<Vec<Hold>>,
        /// The command that lifts the holds.
        command: String,
        /// The decimal mark and date order that have been settled for each column.
        locales: Json<ColumnLocales> => "habits",
        /// The N of the latest `--shard I/N`, or 0 if the drop is not loaded in shards.
        shards: u64,
        /// This field and the next four are totals over the parts, kept here so that `status` need not read those.
        parts: u64,
        parts_finished: u64,
        parts_failed: u64,
        bytes: u64,
        attempts: u64,
        /// How many publishes have failed in a row.
        failures: u64,
        /// When a watcher tries a failed publish again.
        retry_at: Option<Timestamp>,
        /// The process that worked on the drop last, as `host:pid`.
        worker: String,
        updated_at: Timestamp,
        published_at: Option<Timestamp>,
        /// A hash of the files that were last published. None if the drop has to be published again even
        /// though they are the same.
        published_fingerprint: Option<i64>,
        published_parts: u64,
        published_columns: Json<Vec<Column>>,
        /// Whether the source itself said that the published drop was complete, as a marker file does. If so, the job's
        /// next drop waits for the same.
        was_marked: bool,
        counts: Json<Counts>,
        /// How many of the table's rows should be from this drop.
        rows_live: u64,
        /// Under `replace`, whether this is the drop whose rows the scope now holds.
        is_live: bool,
        /// Under `upsert`, a hash of the key's columns and types. It is set for as long as the drop's keys are kept in
        /// staging, where they stop an older drop from overwriting its rows.
        key_layout_hash: Option<i64> => "key_mark",
        /// Whether `prune` has deleted its attempts, rejects and keys.
        is_pruned: bool,
    }
    primary key (id) unique (job_id, date, id) unique (table_id, date, id)
    with details: DropDetails
}

/// What is known of a drop besides its columns. The fields' names are stored, so they must not change.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct DropDetails {
    /// The columns of the table that the last publish wrote. Empty if the drop was recorded in ledger format 1.
    pub written_columns: Vec<String>,
    /// Which rows the job took from the files. None if the drop was recorded in ledger format 1.
    pub extract: Option<Extract>,
    /// Whether the job was given by flags, not by the config file. All such jobs of one table count as one job, even if
    /// they spell the table's name differently.
    pub is_by_flags: bool,
    pub has_select: bool,
    /// A hash of each column's definition when the drop's parts were last planned. It is cleared by the publish.
    pub staged_for: std::collections::BTreeMap<String, i64>,
    /// The version that the drop's files had when it was held. `--if-version` is compared with this.
    pub held_version: Option<String>,
}

const FINISHED: &str = "('published', 'superseded', 'withdrawn')";

/// An SQL condition for a drop that should have rows in its table. A published drop has its own count of them. An
/// unpublished one may already have appended some parts.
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
    // A date's text starts with that of its year, its month and its day, so its prefixes are the longer periods that
    // contain it. The shorter periods within it sort between the date and the date followed by Z.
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

/// The job's other drops of the same date that were held before any part was recorded. They have another id because the
/// job's settings have changed since.
pub async fn obsolete_holds(db: &mut Connection, drop: &DropRecord) -> Result<Vec<DropRecord>> {
    let (DropRecord { id, job_id, .. }, date) = (drop, db.dialect().text(&drop.date));
    record::select(db, &format!("job_id = {job_id} AND date = {date} AND id <> {id} AND state = 'held' AND parts = 0"))
        .await
}

/// Deletes those of the drops that have no part left.
pub async fn delete_if_empty(db: &mut Connection, ids: Vec<i64>) -> Result<()> {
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

/// Returns two drops of the same table as `like`: the one that is live in its scope, and the one that its job published
/// last.
pub async fn live_and_last(db: &mut Connection, like: &DropRecord) -> Result<(Option<DropRecord>, Option<DropRecord>)> {
    let DropRecord { table_id, job_id, scope_id, .. } = like;
    let live =
        record::select(db, &format!("table_id = {table_id} AND scope_id = {scope_id} AND is_live = 1")).await?.pop();
    let last = format!(
        "table_id = {table_id} AND job_id = {job_id} AND published_at IS NOT NULL ORDER BY published_at DESC LIMIT 1"
    );
    Ok((live, record::select(db, &last).await?.pop()))
}

/// The drops of the same table that have a later date, and have rows in the table.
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

/// A job's drops, the latest first. `dates` confines them to a range, which includes its start but not its end.
pub async fn of_job(
    db: &mut Connection,
    job_id: i64,
    dates: Option<(String, String)>,
    limit: usize,
) -> Result<Vec<DropRecord>> {
    let dialect = db.dialect();
    let text = |date: &str| dialect.text(date);
    let range =
        dates.map(|(first, end)| format!("AND date >= {} AND date < {}", text(&first), text(&end))).unwrap_or_default();
    record::select(db, &format!("job_id = {job_id} {range} ORDER BY date DESC, updated_at DESC LIMIT {limit}")).await
}

pub async fn failed_or_held(db: &mut Connection, job_id: i64) -> Result<Vec<DropRecord>> {
    record::select(db, &format!("job_id = {job_id} AND state IN ('failed', 'held') ORDER BY date DESC LIMIT 100")).await
}

/// The drop that the job published most recently, whatever its date.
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

/// Makes a drop the only live one in its scope. Unfinished drops of the same or an earlier date become superseded, and
/// published drops of a later date become withdrawn.
pub async fn make_only_live(db: &mut Connection, drop: &DropRecord) -> Result<()> {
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

/// The `job_id` of a drop that belongs to no job. `status` does not show it until a job imports it again.
pub const NO_JOB: i64 = 0;

/// Takes all the drops of a table away from their jobs.
pub async fn detach_from_jobs(db: &mut Connection, table_id: i64) -> Result<()> {
    db.execute(&format!("UPDATE bucketload_drops SET job_id = {NO_JOB} WHERE table_id = {table_id}")).await.map(|_| ())
}

/// Forgets the fingerprint of each drop that has rows in the table, so that its next import publishes it again.
pub async fn mark_for_republish(db: &mut Connection, table_id: i64) -> Result<()> {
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
    db.exists(&has_written_query("", table_id)).await
}

/// A query that gives a row if a ledger has put rows into the table. `schema` is the quoted name of that ledger's
/// schema followed by a dot, or empty for this connection's own ledger.
pub(super) fn has_written_query(schema: &str, table_id: i64) -> String {
    format!(
        "SELECT 1 FROM {schema}bucketload_drops AS d WHERE table_id = {table_id} AND (published_at IS NOT NULL
         OR EXISTS (SELECT 1 FROM {schema}bucketload_parts AS p WHERE p.drop_id = d.id AND p.rows_live > 0)) LIMIT 1"
    )
}

/// How many rows the table should have. A row that several drops wrote is counted once for each.
pub async fn rows_expected(db: &mut Connection, table_id: i64) -> Result<u64> {
    db.number(&format!("SELECT sum(rows_live) FROM bucketload_drops WHERE table_id = {table_id}")).await
}

/// Whether any drop has ever been published to the table.
pub async fn has_published(db: &mut Connection, table_id: i64) -> Result<bool> {
    let published = format!("table_id = {table_id} AND published_at IS NOT NULL");
    db.exists(&format!("SELECT 1 FROM bucketload_drops WHERE {published} LIMIT 1")).await
}

/// Drops that still have staging, and are superseded or have not been touched since `before`.
pub async fn abandoned(db: &mut Connection, table_id: i64, before: Timestamp) -> Result<Vec<DropRecord>> {
    let staged = "EXISTS (SELECT 1 FROM bucketload_parts AS p WHERE p.drop_id = bucketload_drops.id AND p.chunks > 0)";
    let before = before.as_millisecond();
    record::select(db, &format!("table_id = {table_id} AND state <> 'published' AND (state = 'superseded' OR updated_at < {before}) AND {staged}")).await
}

/// Deletes the attempts, rejects and upserted keys of finished drops that have not been touched since `before`. The
/// records of the drops and their parts stay, because they prevent a second import.
pub async fn prune(db: &mut Connection, table_id: i64, before: Timestamp) -> Result<()> {
    let old = format!("table_id = {table_id} AND updated_at < {} AND is_pruned = 0", before.as_millisecond());
    for drop in record::select::<DropRecord>(db, &format!("{old} AND state IN {FINISHED} LIMIT 50")).await? {
        let owners =
            super::parts::of_drop(db, drop.id).await?.iter().map(|part| part.id).chain([drop.id]).collect::<Vec<_>>();
        for owners in record::id_lists(owners) {
            db.execute(&format!("DELETE FROM bucketload_attempts WHERE part_id IN {owners}; DELETE FROM bucketload_rejects WHERE part_id IN {owners}")).await?;
        }
        super::staging::clear(db, [drop.id]).await?;
        save(db, &DropRecord { key_layout_hash: None, is_pruned: true, ..drop }).await?;
    }
    Ok(())
}
