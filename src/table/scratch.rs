//! The temporary tables that publishing joins.

use super::transfer::{Shape, Transfer};
use crate::db::{Connection, Dialect};
use crate::error::Result;
use crate::model::{Column, ColumnType, Value};
use crate::spill::RowPosition;
use crate::spill::{RowSet, Spool};

/// Orders a temporary table's rows, and tells them apart.
pub const SEQUENCE: &str = "_bucketload_sequence";
/// Indexed in place of columns that are too long for an index.
pub const CHECKSUM: &str = "_bucketload_checksum";

/// Creates a temporary table whose first column is `SEQUENCE`. Returns all its columns.
pub async fn create(db: &mut Connection, name: &str, columns: &[Column], indexed: &[Column]) -> Result<Vec<Column>> {
    let columns = [&[Column::new(SEQUENCE, ColumnType::BIGINT)], columns].concat();
    db.create_temporary(name, &db.dialect().definitions(&columns), indexed).await?;
    Ok(columns)
}

/// Creates such a table and fills it. It is to be joined by `indexed`, through `same_key`.
pub async fn fill(
    db: &mut Connection,
    name: &str,
    (columns, indexed): (&[Column], &[Column]),
    spool: &mut Spool,
    only: Option<&RowSet>,
    shape: &Shape<'_>,
) -> Result<u64> {
    let checksum = db.dialect().key_checksum("", indexed);
    let stand_in = Vec::from_iter(checksum.as_ref().map(|_| Column::new(CHECKSUM, ColumnType::BIGINT)));
    let indexed = if checksum.is_some() { &stand_in } else { indexed };
    let all = create(db, name, &[columns, &stand_in].concat(), indexed).await?;
    let columns = &all[..=columns.len()];
    let numbered = |place: RowPosition, row: &[u8], out: &mut Vec<u8>| {
        Value::Int(place.sequence as i64).encode(out);
        shape(place, row, out);
    };
    let rows = Transfer::new(db, columns, spool, only, &numbered)?.write(db, name).await?;
    db.execute_any(checksum.map(|checksum| format!("UPDATE {name} SET {CHECKSUM} = {checksum}"))).await?;
    db.execute_any(db.dialect().analyze_temporary(name)).await?;
    Ok(rows)
}

/// Holds where two aliases, each given with a dot, have equal keys. The second is a table that was filled for that key.
pub fn same_key(dialect: &dyn Dialect, (one, key): (&str, &[Column]), (filled, its_key): (&str, &[Column])) -> String {
    let equal = |(column, its): (&Column, &Column)| {
        let (ours, theirs) = (dialect.quote(&column.name), dialect.quote(&its.name));
        dialect.equal(&format!("{one}{ours}"), "=", &format!("{filled}{theirs}"), &column.kind)
    };
    let checksum = dialect.key_checksum(one, key).map(|checksum| format!("{filled}{CHECKSUM} = {checksum}"));
    key.iter().zip(its_key).map(equal).chain(checksum).collect::<Vec<_>>().join(" AND ")
}

/// Keeps the values of `SEQUENCE` that a query gives in a table of their own. Returns its name, and how many they are.
pub async fn pick(db: &mut Connection, step: &str, query: &str) -> Result<(String, u64)> {
    let picked = format!("bucketload_{step}");
    create(db, &picked, &[], &[Column::new(SEQUENCE, ColumnType::BIGINT)]).await?;
    let count = db.execute(&format!("INSERT INTO {picked} {query}")).await?;
    Ok((picked, count))
}

/// Deletes from a temporary table the rows whose `SEQUENCE` a query gives.
/// The detour is for MySQL, where one statement may name a temporary table only once.
pub async fn discard(db: &mut Connection, table: &str, step: &str, query: &str) -> Result<u64> {
    let (picked, 1..) = pick(db, step, query).await? else { return Ok(0) };
    db.execute(&format!("DELETE FROM {table} WHERE {SEQUENCE} IN (SELECT {SEQUENCE} FROM {picked})")).await
}
