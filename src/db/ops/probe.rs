//! Small questions about a whole table.

use crate::db::{Connection, TableName};
use crate::error::Result;
use crate::model::Column;

/// The catalog's id for the table, which changes when another table takes its name.
pub async fn object_id(db: &mut Connection, table: &TableName) -> Result<Option<String>> {
    db.backend().object_id(db, table).await
}

/// Whether any row has a value in the column.
pub async fn has_values(db: &mut Connection, table: &TableName, column: &str) -> Result<bool> {
    let (table, name) = (db.dialect().table(table), db.dialect().quote(column));
    db.exists(&format!("SELECT 1 FROM {table} WHERE {name} IS NOT NULL LIMIT 1")).await
}

/// The largest absolute value in a column of numbers, if it has any.
pub async fn largest_magnitude(db: &mut Connection, table: &TableName, column: &Column) -> Result<Option<f64>> {
    let (table, name) = (db.dialect().table(table), db.dialect().quote(&column.name));
    Ok(db.value(&format!("SELECT max(abs({name})) FROM {table}")).await?.and_then(|largest| largest.parse().ok()))
}
