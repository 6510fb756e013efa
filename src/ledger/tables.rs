//! Target tables: the lock on each, and the record that ties drops and parts to it even through a rename.

use super::drops;
use super::record::{self, stored};
use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};
use crate::model::stable_id;
use crate::retry::{Backoff, Wait};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How often a process asks for the lock of a table that another holds.
const LOCK_BACKOFF: Backoff = Backoff::new(Duration::from_millis(5), 1.25, Duration::from_millis(250));

stored! {
    pub struct TableRecord in "bucketload_tables" {
        id: i64,
        name: String,
    }
    primary key (id)
    with details: TableDetails
}

/// What is known of a table besides its name. The fields' names are stored, so they must not change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableDetails {
    /// The id of each of the table's drops and parts is a hash that includes one of these numbers. They move with the
    /// record when the table is renamed, so the ids stay valid. None in ledger format 1, which used the table's id.
    namespaces: Option<Vec<i64>>,
    /// Goes into each new namespace, and grows with each `exchange`. So two tables that have had the same name in turn
    /// never get the same namespace.
    pub generation: u32,
    /// The table's stamp at the last time when it was known to hold the rows that this record describes.
    pub stamp: Option<Stamp>,
    /// The id of the table that this one last exchanged records with.
    pub exchanged_with: Option<i64>,
    /// The ids of other tables whose rows this one does not hold, as a person has confirmed with `--allow`.
    pub unrelated: Vec<i64>,
    /// Whether a person has confirmed, with `--allow ledger`, that no other ledger loads this table.
    pub is_sole_ledger: bool,
}

/// Two facts about a table that are cheap to read, and that change when another table takes its name. They can change
/// for other reasons too, so a new stamp only calls for a closer look.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The server's internal id for the table, which a rename does not change.
    pub object: Option<String>,
    /// The `_part_id` of one of the table's first rows.
    pub tag: Option<String>,
}

impl TableRecord {
    pub fn namespaces(&self) -> Vec<i64> {
        self.details.namespaces.clone().unwrap_or_else(|| vec![self.id])
    }
}

pub fn id(table: &TableName) -> i64 {
    stable_id(&[&table.to_string()])
}

/// The table's record, or a new and unsaved one if the ledger does not have it.
pub async fn find(db: &mut Connection, table: &TableName) -> Result<TableRecord> {
    let found = record::select(db, &format!("id = {}", id(table))).await?.pop();
    Ok(found.unwrap_or_else(|| TableRecord {
        id: id(table),
        name: table.to_string(),
        details: TableDetails { namespaces: Some(Vec::new()), ..TableDetails::default() },
    }))
}

pub async fn all(db: &mut Connection) -> Result<Vec<TableRecord>> {
    record::select(db, "1 = 1 ORDER BY name").await
}

/// Begins a transaction that holds the table's lock. If another process has the lock, this waits for it outside any
/// transaction.
pub async fn lock(db: &mut Connection, table: &TableName) -> Result<()> {
    let (this, mut wait) =
        (format!("FROM bucketload_tables WHERE id = {}", id(table)), Wait::new(db.database().timeout()));
    for waits in 0.. {
        db.begin().await?;
        if db.exists(&format!("SELECT 1 {this} {}", db.dialect().skip_locked())).await? {
            break;
        }
        if !db.exists(&format!("SELECT 1 {this}")).await? {
            // The table has no record to lock yet. Another process may insert one at the same time and then change its
            // details, so those are saved only if there are still none.
            let record = find(db, table).await?;
            record::upsert(db, std::slice::from_ref(&record), &["name"]).await?;
            if find(db, table).await?.details.namespaces.is_none() {
                save(db, &record).await?;
            }
            db.commit().await?;
            continue;
        }
        db.rollback().await;
        db.evict_frozen().await;
        wait.sleep(LOCK_BACKOFF.delay(waits), &format!("another process is publishing to {table}")).await?;
    }
    Ok(())
}

/// Locks a second table in a transaction that holds the lock of a first, and returns its current record. To wait could
/// deadlock, so if the lock is taken this rolls back and fails.
pub async fn lock_also(db: &mut Connection, table: &TableRecord) -> Result<TableRecord> {
    let this = format!("id = {}", table.id);
    if db.exists(&format!("SELECT 1 FROM bucketload_tables WHERE {this} {}", db.dialect().skip_locked())).await?
        && let Some(record) = record::select(db, &this).await?.pop()
    {
        return Ok(record);
    }
    db.rollback().await;
    Err(Kind::StartOver.error(format!("another process is publishing to {}", table.name)))
}

/// The table must be locked.
pub async fn save(db: &mut Connection, table: &TableRecord) -> Result<()> {
    record::save(db, std::slice::from_ref(table)).await
}

/// The table must be locked.
pub async fn add_namespace(db: &mut Connection, name: &TableName, namespace: i64) -> Result<()> {
    let mut table = find(db, name).await?;
    let mut namespaces = table.namespaces();
    namespaces.retain(|other| *other != namespace);
    namespaces.push(namespace);
    table.details.namespaces = Some(namespaces);
    save(db, &table).await
}

/// Swaps the drops and details of two locked tables, as a rename calls for. Nothing is lost, so a second exchange
/// undoes the first.
pub async fn exchange(db: &mut Connection, one: &TableRecord, other: &TableRecord) -> Result<()> {
    let (a, b) = (one.id, other.id);
    let exchange = format!(
        "UPDATE bucketload_drops SET table_id = CASE table_id WHEN {a} THEN {b} ELSE {a} END WHERE table_id IN ({a}, {b})"
    );
    db.execute(&exchange).await?;
    let generation = one.details.generation.max(other.details.generation) + 1;
    for (name, from) in [(one, other), (other, one)] {
        let (namespaces, exchanged_with) = (Some(from.namespaces()), Some(from.id));
        let details = TableDetails { namespaces, generation, exchanged_with, ..from.details.clone() };
        save(db, &TableRecord { details, ..name.clone() }).await?;
    }
    Ok(())
}

/// The name under which the record of a table that went missing is kept, in case the table turns up again.
pub fn name_when_missing(table: &TableName) -> TableName {
    TableName { name: format!("{}~missing", table.name), ..table.clone() }
}

/// Gives a locked table an empty record. The old record is kept under `name_when_missing`, and replaces any that was
/// kept there before.
pub async fn set_aside(db: &mut Connection, table: &TableName) -> Result<()> {
    let (record, mut kept) = (find(db, table).await?, find(db, &name_when_missing(table)).await?);
    let earlier = drops::of_table(db, kept.id).await?;
    for drop in &earlier {
        let parts = super::parts::of_drop(db, drop.id).await?;
        super::parts::delete(db, parts.iter().map(|part| part.id).collect()).await?;
        super::parts::clear(db, vec![drop.id]).await?;
    }
    db.execute(&format!("DELETE FROM bucketload_drops WHERE table_id = {}", kept.id)).await?;
    let (generation, is_sole_ledger) = (kept.details.generation, record.details.is_sole_ledger);
    kept.details = TableDetails {
        namespaces: Some(Vec::new()),
        generation,
        is_sole_ledger,
        unrelated: vec![kept.id],
        ..TableDetails::default()
    };
    exchange(db, &record, &kept).await?;
    drops::detach_from_jobs(db, kept.id).await
}
