//! The definition of `<table>_changes`, which logs the rows that each publish added, updated and removed.

use super::alter::widen;
use crate::db::ops::{add_column, create_table};
use crate::db::{Connection, Table, TableName};
use crate::error::Result;
use crate::model::{Column, ColumnType, PART_ID};

/// The table's name is cut so that the whole fits the 63 bytes that PostgreSQL allows.
pub fn changes_name(table: &TableName) -> TableName {
    TableName { name: format!("{}_changes", &table.name[..table.name.floor_char_boundary(55)]), ..table.clone() }
}

/// The stamp: the columns that come before the table's own.
fn stamp_columns() -> [Column; 3] {
    [
        Column::new("_drop", ColumnType::TEXT),
        Column::new("_change", ColumnType::TEXT),
        Column::new("_published_at", ColumnType::INSTANT),
    ]
}

/// The stamp's columns in an existing table of changes. One that a user made in MySQL may keep the time as TIMESTAMP.
pub fn stamp_columns_of(changes: Option<&Table>) -> [Column; 3] {
    let [drop, change, at] = stamp_columns();
    let is_theirs = |column: &&Column| column.name == at.name && matches!(column.kind, ColumnType::Instant { .. });
    let theirs = changes.and_then(|changes| changes.columns.iter().find(is_theirs));
    [drop, change, theirs.map_or(at.clone(), |theirs| Column::new(&at.name, theirs.kind.clone()))]
}

/// The columns that `<table>_changes` lacks, or has with another type than the table.
pub fn changes_lacks(table: &Table, changes: Option<&Table>) -> Vec<Column> {
    let has = |column: &Column| {
        changes.is_some_and(|changes| {
            changes
                .columns
                .iter()
                .any(|other| other.name == column.name && (other.kind == column.kind || !changes.is_ours))
        })
    };
    table.columns.iter().filter(|column| !column.generated && column.name != PART_ID && !has(column)).cloned().collect()
}

/// Creates `<table>_changes`, or adds and widens its columns to match the table.
pub async fn align_changes(db: &mut Connection, table: &Table) -> Result<()> {
    let name = changes_name(&table.name);
    let Some(changes) = db.describe(&name).await? else {
        return create_table(db, &name, &[&stamp_columns()[..], &changes_lacks(table, None)].concat(), &[]).await;
    };
    for column in changes_lacks(table, Some(&changes)) {
        if changes.columns.iter().any(|other| other.name == column.name) {
            widen(db, &changes, &column).await?;
        } else {
            add_column(db, &name, &column).await?;
        }
    }
    Ok(())
}
