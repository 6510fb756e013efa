//! Changes to a table's columns, and the guard against changes by others.

use crate::db::{Connection, Table, TableName, ops};
use crate::error::{Kind, Result};
use crate::model::Column;
use crate::table::columns::named;

/// Changes the column that has the name of `wider` to its type.
pub async fn widen(db: &mut Connection, table: &Table, wider: &Column) -> Result<()> {
    let old = named(&table.columns, &wider.name, "widening")?;
    db.retype(table, old, wider)
        .await
        .map_err(|error| error.at(format!("widening the column {} from {} to {}", old.name, old.kind, wider.kind)))
}

/// How many digits the column's numbers need before the point, with two to spare for rows that are still to come.
pub async fn whole_digits(db: &mut Connection, table: &TableName, column: &Column) -> Result<u16> {
    if !column.kind.is_number() {
        return Ok(0);
    }
    Ok(ops::largest_magnitude(db, table, column).await?.unwrap_or(0.0).max(1.0).log10() as u16 + 3)
}

/// Keeps the table from being altered until this transaction ends, and checks that it still has the described columns.
pub async fn hold_shape(db: &mut Connection, table: &Table) -> Result<()> {
    ops::lock_definition(db, &table.name).await?;
    match db.describe(&table.name).await? {
        Some(now) if now.columns == table.columns => Ok(()),
        _ => Err(Kind::Changed.error(format!("{} was altered during the import", table.name))),
    }
}
