//! What a table's `_part_id` column shows of whose rows it holds.

use crate::db::{Connection, Table};
use crate::error::Result;
use crate::ledger::{Part, parts};
use crate::model::PART_ID;
use crate::table::has_part_id;
use std::collections::HashSet;

/// The rows of this many of a record's latest parts are looked for.
const PARTS_TRIED: usize = 5000;

fn listed(parts: &[Part]) -> String {
    parts.iter().filter_map(|part| part.tag).map(|tag| tag.to_string()).collect::<Vec<_>>().join(", ")
}

pub async fn among_first_rows(db: &mut Connection, table: &Table) -> Result<Option<String>> {
    if !has_part_id(table) {
        return Ok(None);
    }
    let first = format!("SELECT {PART_ID} FROM {} LIMIT 1", db.dialect().table(&table.name));
    Ok(db.query(&first).await?.concat().into_iter().flatten().next())
}

pub async fn has_any(db: &mut Connection, table: &Table) -> Result<bool> {
    has_where(db, table, "IS NOT NULL").await
}

async fn has_where(db: &mut Connection, table: &Table, condition: &str) -> Result<bool> {
    let query = format!("SELECT 1 FROM {} WHERE {PART_ID} {condition} LIMIT 1", db.dialect().table(&table.name));
    Ok(has_part_id(table) && db.number(&query).await? == 1)
}

/// Whether the table has rows that are recorded under `table_id`. None where there is no `_part_id` to tell by.
pub async fn holds_rows_of(db: &mut Connection, table: &Table, table_id: i64) -> Result<Option<bool>> {
    let parts = parts::last_tagged(db, table_id, PARTS_TRIED).await?;
    if parts.is_empty() || !has_part_id(table) {
        return Ok(None);
    }
    has_where(db, table, &format!("IN ({})", listed(&parts))).await.map(Some)
}

/// The parts whose rows are gone, of those appended after the last one whose rows are there. Older rows may have been
/// purged on purpose. None where there is no `_part_id` to tell by.
pub async fn missing_at_end(db: &mut Connection, table: &Table, table_id: i64) -> Result<Option<Vec<Part>>> {
    let mut parts = parts::last_tagged(db, table_id, PARTS_TRIED).await?;
    if parts.is_empty() || !has_part_id(table) {
        return Ok(None);
    }
    let name = db.dialect().table(&table.name);
    let found =
        db.query(&format!("SELECT DISTINCT {PART_ID} FROM {name} WHERE {PART_ID} IN ({})", listed(&parts))).await?;
    let found: HashSet<i64> = found.into_iter().flatten().flatten().filter_map(|tag| tag.parse().ok()).collect();
    parts.retain(|part| part.rows_live > 0);
    Ok(Some(parts.into_iter().take_while(|part| part.tag.is_none_or(|tag| !found.contains(&tag))).collect()))
}
