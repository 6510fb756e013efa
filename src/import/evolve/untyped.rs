//! Untyped columns. A column that was created with no values to judge by is text only until its first values arrive.

use crate::config::Format;
use crate::db::{Connection, Dialect, Table, TableName};
use crate::error::Result;
use crate::ledger::details;
use crate::model::{Charset, Column, ColumnType, TextLimits, stable_id};
use crate::schema::Survey;
use std::collections::BTreeSet;

/// A text type that no real column has. It marks a column that had no values, whose type other parts are free to decide.
pub const UNTYPED: ColumnType = ColumnType::Text(TextLimits {
    characters: None,
    bytes: Some(u32::MAX - 1),
    padded: false,
    charset: Charset::Unicode,
});

/// The type that the database really gives a column of this type, with the mark of an untyped column kept.
pub fn stored_kind(dialect: &dyn Dialect, kind: &ColumnType) -> ColumnType {
    if *kind == UNTYPED { UNTYPED } else { dialect.stored_kind(kind) }
}

/// Gives the type `UNTYPED` to the new columns that the survey found no values for.
pub fn marked(mut columns: Vec<Column>, survey: &Survey, format: &Format) -> Vec<Column> {
    for column in &mut columns {
        if !survey.has_values(&column.name) && survey.stated_kind(&column.name, format).is_none() {
            column.kind = UNTYPED;
        }
    }
    columns
}

/// The column with plain text in place of `UNTYPED`, as it is created in the database.
pub fn plain(column: &Column) -> Column {
    if column.kind == UNTYPED { Column::new(&column.name, ColumnType::TEXT) } else { column.clone() }
}

pub fn names(columns: &[Column]) -> BTreeSet<String> {
    columns.iter().filter(|column| column.kind == UNTYPED).map(|column| column.name.clone()).collect()
}

fn record_id(table: &TableName) -> i64 {
    stable_id(&["untyped", &table.to_string()])
}

/// The names that the ledger lists as untyped. A column stays listed after it has taken its type, because another
/// process may still know it as text. `of_table` leaves those out.
pub async fn recorded(db: &mut Connection, table: &TableName) -> Result<BTreeSet<String>> {
    let id = record_id(table);
    Ok(details::read(db, vec![id]).await?.remove(&id).unwrap_or_default())
}

pub async fn record(db: &mut Connection, table: &TableName, names: BTreeSet<String>) -> Result<()> {
    details::save(db, &[(record_id(table), names)]).await
}

/// The table's columns that still wait for their type.
pub async fn of_table(db: &mut Connection, table: &Table) -> Result<BTreeSet<String>> {
    let mut names = if table.is_ours { recorded(db, &table.name).await? } else { BTreeSet::new() };
    names.retain(|name| table.columns.iter().any(|column| column.name == *name && column.kind.is_text()));
    Ok(names)
}
