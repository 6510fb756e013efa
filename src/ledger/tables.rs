//! Target tables: the lock on each, and what ties its drops and parts to it.

use super::record::{self, stored};
use super::{Wait, drops};
use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};
use crate::model::stable_id;
use serde::{Deserialize, Serialize};
use std::time::Duration;

stored!(TableRecord in "bucketload_tables" {
    id: i64,
    name: String,
} with details: TableDetails);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableDetails {
    /// The ids of the table's drops and parts are hashed from one of these. They follow the table through a rename.
    /// None in format 1, which hashed them from the table's id.
    namespaces: Option<Vec<i64>>,
    /// How many tables have had this name and been renamed.
    pub generation: u32,
    /// Tables of which a person has said that this one does not hold their rows.
    pub unrelated: Vec<i64>,
    /// A person has said that no other ledger loads this table.
    pub is_sole_ledger: bool,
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
    for waits in 1u32.. {
        db.begin().await?;
        if db.number(&format!("SELECT 1 {this} {}", db.dialect().skip_locked())).await? == 1 {
            break;
        }
        if db.number(&format!("SELECT 1 {this}")).await? == 0 {
            // Another process may enter it at the same time, and go on to change its details.
            let record = find(db, table).await?;
            record::insert(db, std::slice::from_ref(&record), &db.dialect().overwrite(&["name"])).await?;
            if find(db, table).await?.details.namespaces.is_none() {
                save(db, &record).await?;
            }
            db.commit().await?;
            continue;
        }
        db.rollback().await;
        db.evict_frozen().await;
        wait.sleep(Duration::from_millis(5) * waits.min(50), &format!("another process is publishing to {table}"))
            .await?;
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
    Err(Kind::Busy.error(format!("another process is publishing to {}", table.name)))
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

/// Gives the locked table `new` the drops of `old`, in place of its own. The name of `old` starts afresh.
pub async fn rename(db: &mut Connection, old: &TableRecord, new: &TableRecord) -> Result<()> {
    for drop in record::select::<drops::Drop>(db, &format!("table_id = {}", new.id)).await? {
        let parts = super::parts::of_drop(db, drop.id).await?;
        super::parts::forget(db, parts.iter().map(|part| part.id).collect()).await?;
        super::parts::clear(db, vec![drop.id]).await?;
    }
    db.execute(&format!(
        "DELETE FROM bucketload_drops WHERE table_id = {0}; UPDATE bucketload_drops SET table_id = {0} WHERE table_id = {1}",
        new.id, old.id
    ))
    .await?;
    let inherited =
        TableDetails { namespaces: Some(old.namespaces()), generation: new.details.generation, ..old.details.clone() };
    let fresh = TableDetails {
        namespaces: Some(Vec::new()),
        generation: old.details.generation + 1,
        ..TableDetails::default()
    };
    save(db, &TableRecord { details: inherited, ..new.clone() }).await?;
    save(db, &TableRecord { details: fresh, ..old.clone() }).await
}
