//! Compares the `_part_id` values in a table with the parts in the ledger, to tell whose rows the table holds.

use crate::db::{Connection, Table};
use crate::error::Result;
use crate::ledger::{Part, parts};
use crate::table::{has_part_id, part_ids};

/// Only the rows of this many parts, the latest ones, are looked for.
const PARTS_TRIED: usize = 5000;

fn tags_of(parts: &[Part]) -> Vec<i64> {
    parts.iter().filter_map(|part| part.tag).collect()
}

/// Whether the table has rows that are recorded under `table_id`. None where there is no `_part_id` to tell by.
pub async fn holds_rows_of(db: &mut Connection, table: &Table, table_id: i64) -> Result<Option<bool>> {
    let parts = parts::last_tagged(db, table_id, PARTS_TRIED).await?;
    if parts.is_empty() || !has_part_id(table) {
        return Ok(None);
    }
    part_ids::has_any_of(db, table, &tags_of(&parts)).await.map(Some)
}

/// The parts that were appended after the latest one whose rows the table still has. Gaps before that do not count,
/// since old rows may have been purged on purpose. None where there is no `_part_id` to tell by.
pub async fn missing_at_end(db: &mut Connection, table: &Table, table_id: i64) -> Result<Option<Vec<Part>>> {
    let mut parts = parts::last_tagged(db, table_id, PARTS_TRIED).await?;
    if parts.is_empty() || !has_part_id(table) {
        return Ok(None);
    }
    let found = part_ids::present_tags(db, table, &tags_of(&parts)).await?;
    parts.retain(|part| part.rows_live > 0);
    Ok(Some(parts.into_iter().take_while(|part| part.tag.is_none_or(|tag| !found.contains(&tag))).collect()))
}
