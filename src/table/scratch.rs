//! The temporary tables that publishing joins.

use super::spool::Place;
use super::transfer::{Shape, Transfer};
use super::{Spool, hashes::Marks};
use crate::db::Connection;
use crate::error::Result;
use crate::model::{Column, ColumnType, Value};

/// Orders a temporary table's rows, and tells them apart.
pub const SEQUENCE: &str = "_bucketload_sequence";

/// Creates a temporary table whose first column is `SEQUENCE`. Returns all its columns.
pub async fn create(db: &mut Connection, name: &str, columns: &[Column], indexed: &[Column]) -> Result<Vec<Column>> {
    let columns = [&[Column::new(SEQUENCE, ColumnType::BIGINT)], columns].concat();
    db.create_temporary(name, &db.dialect().definitions(&columns), indexed).await?;
    Ok(columns)
}

/// Creates such a table and fills it.
pub async fn fill(
    db: &mut Connection,
    name: &str,
    (columns, indexed): (&[Column], &[Column]),
    spool: &mut Spool,
    only: Option<&Marks>,
    shape: &Shape<'_>,
) -> Result<u64> {
    let columns = create(db, name, columns, indexed).await?;
    let numbered = |place: Place, row: &[u8], out: &mut Vec<u8>| {
        Value::Int(place.sequence as i64).encode(out);
        shape(place, row, out);
    };
    let rows = Transfer::new(db, &columns, spool, only, &numbered)?.write(db, name).await?;
    db.execute_any(db.dialect().analyze_temporary(name)).await?;
    Ok(rows)
}

/// Deletes from a temporary table the rows whose `SEQUENCE` a query gives.
/// The detour is for MySQL, where one statement may name a temporary table only once.
pub async fn discard(db: &mut Connection, table: &str, step: &str, query: &str) -> Result<u64> {
    let picked = format!("bucketload_{step}");
    create(db, &picked, &[], &[Column::new(SEQUENCE, ColumnType::BIGINT)]).await?;
    if db.execute(&format!("INSERT INTO {picked} {query}")).await? == 0 {
        return Ok(0);
    }
    db.execute(&format!("DELETE FROM {table} WHERE {SEQUENCE} IN (SELECT {SEQUENCE} FROM {picked})")).await
}
