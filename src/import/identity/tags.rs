//! What a table's `_part_id` column shows of whose rows it holds.

use crate::db::{Connection, Table};
use crate::error::Result;
use crate::ledger::{Part, parts};
use crate::table::{has_part_id, part_ids};

/// The rows of this many of a record's latest parts are looked for.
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

/// The parts whose rows are gone, of those appended after the last one whose rows are there. Older rows may have been
/// purged on purpose. None where there is no `_part_id` to tell by.
pub async fn missing_at_end(db: &mut Connection, table: &Table, table_id: i64) -> Result<Option<Vec<Part>>> {
    let mut parts = parts::last_tagged(db, table_id, PARTS_TRIED).await?;
    if parts.is_empty() || !has_part_id(table) {
        return Ok(None);
    }
    let found = part_ids::present_tags(db, table, &tags_of(&parts)).await?;
    parts.retain(|part| part.rows_live > 0);
    Ok(Some(parts.into_iter().take_while(|part| part.tag.is_none_or(|tag| !found.contains(&tag))).collect()))
}
