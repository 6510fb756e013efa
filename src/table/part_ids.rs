//! The `_part_id` column, whose value, the part's tag, tells which appended part each row came from.

use super::referrers::Referrers;
use super::{LockWaits, has_hooks};
use crate::db::{Connection, Table, TableName};
use crate::error::{Kind, Result};
use crate::model::text::{counted, listed};
use crate::model::{ColumnType, PART_ID};
use std::collections::HashSet;

pub fn has_part_id(table: &Table) -> bool {
    table.columns.iter().any(|column| column.name == PART_ID && column.kind == ColumnType::BIGINT)
}

/// Deletes the rows that some parts appended, to make way for their corrected rows.
pub async fn delete_tagged(db: &mut Connection, table: &TableName, tags: &[i64]) -> Result<u64> {
    let referrers = Referrers::of(db, table).await?;
    if !referrers.cascading.is_empty() {
        return Err(Kind::Usage
            .error(format!(
                "to delete a corrected part's rows from {table} would cascade to {}",
                listed(referrers.cascading)
            ))
            .remedy("Update them in place with --mode upsert and a --key."));
    }
    referrers.check_all_seen(db, table).await?;
    let rows = format!("FROM {} WHERE {PART_ID} {}", db.dialect().table(table), among(tags));
    let lock_waits = LockWaits::limit(db).await?;
    let deleted = lock_waits.watch(db.execute(&format!("DELETE {rows}"))).await?;
    if has_hooks(db, table).await? == Some(true)
        && let kept @ 1.. = db.number(&format!("SELECT count(*) {rows}")).await?
    {
        return Err(Kind::Usage
            .error(format!("{} of a part's earlier version could not be deleted from {table}", counted(kept, "row")))
            .remedy(
                "A trigger, rule or policy of the table keeps them: change it, or use --mode upsert and a --key.",
            ));
    }
    lock_waits.lift(db).await.map(|()| deleted)
}

fn among(tags: &[i64]) -> String {
    format!("IN ({})", tags.iter().map(i64::to_string).collect::<Vec<_>>().join(", "))
}

/// The tag of whichever row the database returns first.
pub async fn first_tag(db: &mut Connection, table: &Table) -> Result<Option<String>> {
    if !has_part_id(table) {
        return Ok(None);
    }
    let first = format!("SELECT {PART_ID} FROM {} LIMIT 1", db.dialect().table(&table.name));
    Ok(db.query(&first).await?.concat().into_iter().flatten().next())
}

pub async fn has_tagged_rows(db: &mut Connection, table: &Table) -> Result<bool> {
    has_row_where(db, table, "IS NOT NULL").await
}

pub async fn has_any_of(db: &mut Connection, table: &Table, tags: &[i64]) -> Result<bool> {
    has_row_where(db, table, &among(tags)).await
}

async fn has_row_where(db: &mut Connection, table: &Table, condition: &str) -> Result<bool> {
    let query = format!("SELECT 1 FROM {} WHERE {PART_ID} {condition} LIMIT 1", db.dialect().table(&table.name));
    Ok(has_part_id(table) && db.exists(&query).await?)
}

/// Those of `tags` that some row has.
pub async fn present_tags(db: &mut Connection, table: &Table, tags: &[i64]) -> Result<HashSet<i64>> {
    let name = db.dialect().table(&table.name);
    let found = db.query(&format!("SELECT DISTINCT {PART_ID} FROM {name} WHERE {PART_ID} {}", among(tags))).await?;
    Ok(found.into_iter().flatten().flatten().filter_map(|tag| tag.parse().ok()).collect())
}
