//! Target tables: the lock on each, and what ties its drops and parts to it.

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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableDetails {
    /// The ids of the table's drops and parts are hashed from one of these. They follow the table through a rename.
    /// None in format 1, which hashed them from the table's id.
    namespaces: Option<Vec<i64>>,
    /// It grows with each exchange of records, so that a name never makes the same namespace for two tables.
    pub generation: u32,
    /// What the table looked like when it was last known to have this record's rows.
    pub stamp: Option<Stamp>,
    /// The table that this one last exchanged records with.
    pub exchanged_with: Option<i64>,
    /// Tables of which a person has said that this one does not hold their rows.
    pub unrelated: Vec<i64>,
    /// A person has said that no other ledger loads this table.
    pub is_sole_ledger: bool,
}

/// It is cheap to read, and changes when another table takes the name. It may also change when none does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The server's own mark of the table, which a rename keeps.
    pub object: Option<String>,
    /// A `_part_id` from among its first rows.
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

/// The table's record, as it would be entered if it is not in the ledger.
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

/// Begins a transaction that holds the table's lock, once another process that has it lets go.
pub async fn lock(db: &mut Connection, table: &TableName) -> Result<()> {
    let (this, mut wait) =
        (format!("FROM bucketload_tables WHERE id = {}", id(table)), Wait::new(db.database().timeout()));
    for waits in 0.. {
        db.begin().await?;
        if db.number(&format!("SELECT 1 {this} {}", db.dialect().skip_locked())).await? == 1 {
            break;
        }
        if db.number(&format!("SELECT 1 {this}")).await? == 0 {
            // Another process may enter it at the same time, and go on to change its details.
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

/// Locks a second table in a transaction that holds one, and returns its record as it now is.
pub async fn lock_also(db: &mut Connection, table: &TableRecord) -> Result<TableRecord> {
    let this = format!("id = {}", table.id);
    if db.number(&format!("SELECT 1 FROM bucketload_tables WHERE {this} {}", db.dialect().skip_locked())).await? == 1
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

/// Makes two locked names exchange their records. Nothing is lost, so a second exchange undoes the first.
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

/// Starts the locked table's record afresh, and keeps the old one under `name_when_missing`, in place of any before it.
pub async fn set_aside(db: &mut Connection, table: &TableName) -> Result<()> {
    let (record, mut kept) = (find(db, table).await?, find(db, &name_when_missing(table)).await?);
    let earlier = drops::of_table(db, kept.id).await?;
    for drop in &earlier {
        let parts = super::parts::of_drop(db, drop.id).await?;
        super::parts::forget(db, parts.iter().map(|part| part.id).collect()).await?;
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
    drops::disown(db, kept.id).await
}
