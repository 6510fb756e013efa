//! Finds and deletes appended rows by their tag, which is their value in the `_part_id` column.

use crate::db::{Connection, TableName, values_of};
use crate::error::Result;
use crate::model::PART_ID;
use std::collections::HashSet;

/// The tag of whichever row the database returns first.
pub async fn first(db: &mut Connection, table: &TableName) -> Result<Option<String>> {
    db.value(&format!("SELECT {PART_ID} FROM {} LIMIT 1", db.dialect().table(table))).await
}

pub async fn has_any(db: &mut Connection, table: &TableName) -> Result<bool> {
    db.exists(&format!("SELECT 1 FROM {} WHERE {PART_ID} IS NOT NULL LIMIT 1", db.dialect().table(table))).await
}

pub async fn has_any_of(db: &mut Connection, table: &TableName, tags: &[i64]) -> Result<bool> {
    db.exists(&format!("SELECT 1 {} LIMIT 1", from_tagged(db, table, tags))).await
}

/// Those of `tags` that some row has.
pub async fn present(db: &mut Connection, table: &TableName, tags: &[i64]) -> Result<HashSet<i64>> {
    let found = db.query(&format!("SELECT DISTINCT {PART_ID} {}", from_tagged(db, table, tags))).await?;
    Ok(values_of(found).iter().filter_map(|tag| tag.parse().ok()).collect())
}

pub async fn count(db: &mut Connection, table: &TableName, tags: &[i64]) -> Result<u64> {
    db.number(&format!("SELECT count(*) {}", from_tagged(db, table, tags))).await
}

pub async fn delete(db: &mut Connection, table: &TableName, tags: &[i64]) -> Result<u64> {
    db.execute(&format!("DELETE {}", from_tagged(db, table, tags))).await
}

fn from_tagged(db: &Connection, table: &TableName, tags: &[i64]) -> String {
    let tags = tags.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
    format!("FROM {} WHERE {PART_ID} IN ({tags})", db.dialect().table(table))
}
