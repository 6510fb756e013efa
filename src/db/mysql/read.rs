//! Reads rows from MySQL's text protocol.

use super::instants;
use crate::db::{Record, text};
use crate::model::{ColumnType, Value};
use sqlx::{Column, Row, mysql::MySqlRow};

#[inline]
pub fn decode(result: &MySqlRow, kinds: &[ColumnType], row: &mut Vec<u8>) -> sqlx::Result<()> {
    for (index, kind) in kinds.iter().enumerate() {
        let bytes: Option<&[u8]> = result.try_get_unchecked(index)?;
        match bytes {
            None => Value::Null,
            Some(bytes) if instants::is_zoned(kind) => instants::parse(bytes),
            Some(bytes) => text::parse(bytes, kind),
        }
        .encode(row);
    }
    Ok(())
}

/// The columns' names, if there is a row, and the rows.
pub fn records(rows: &[MySqlRow]) -> sqlx::Result<(Vec<String>, Vec<Record>)> {
    let names = rows.iter().take(1).flat_map(Row::columns).map(|column| column.name().to_string()).collect();
    let record = |row: &MySqlRow| (0..row.len()).map(|index| row.try_get_unchecked(index)).collect();
    Ok((names, rows.iter().map(record).collect::<sqlx::Result<_>>()?))
}
