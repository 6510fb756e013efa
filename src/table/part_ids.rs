//! The `_part_id` column of an appended table. Its value, the tag, tells which part each row came from.

use super::referrers;
use crate::db::ops::{self, LockWaits};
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
    let cascading = referrers::cascading(db, table).await?;
    if !cascading.is_empty() {
        return Err(Kind::Usage
            .error(format!("to delete a corrected part's rows from {table} would cascade to {}", listed(cascading)))
            .remedy("Update them in place with --mode upsert and a --key."));
    }
    referrers::check_all_seen(db, table).await?;
    let lock_waits = LockWaits::limit(db).await?;
    let deleted = lock_waits.watch(ops::tags::delete(db, table, tags)).await?;
    if db.backend().has_hooks(db, table).await? == Some(true)
        && let kept @ 1.. = ops::tags::count(db, table, tags).await?
    {
        return Err(Kind::Usage
            .error(format!("{} of a part's earlier version could not be deleted from {table}", counted(kept, "row")))
            .remedy(
                "A trigger, rule or policy of the table keeps them: change it, or use --mode upsert and a --key.",
            ));
    }
    lock_waits.lift(db).await.map(|()| deleted)
}

/// The tag of whichever row the database returns first.
pub async fn first_tag(db: &mut Connection, table: &Table) -> Result<Option<String>> {
    if has_part_id(table) { ops::tags::first(db, &table.name).await } else { Ok(None) }
}

pub async fn has_tagged_rows(db: &mut Connection, table: &Table) -> Result<bool> {
    Ok(has_part_id(table) && ops::tags::has_any(db, &table.name).await?)
}

pub async fn has_any_of(db: &mut Connection, table: &Table, tags: &[i64]) -> Result<bool> {
    Ok(has_part_id(table) && ops::tags::has_any_of(db, &table.name, tags).await?)
}

/// Those of `tags` that some row has.
pub async fn present_tags(db: &mut Connection, table: &Table, tags: &[i64]) -> Result<HashSet<i64>> {
    ops::tags::present(db, &table.name, tags).await
}
