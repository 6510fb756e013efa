//! Rows for prepared multi-row INSERTs.

use super::Sqlite;
use crate::db::{Dialect, Encoded};
use crate::model::{Batch, Column, ColumnType, Value, Values};
use rusqlite::Connection;
use rusqlite::types::{ToSqlOutput, ValueRef};

/// More parameters in a statement save nothing more.
const PARAMETERS: usize = 1000;

/// Turns each value into one of SQLite's own types, so that the one writer has only to bind them.
pub fn encode(columns: &[Column], rows: &Batch) -> Vec<u8> {
    let (mut out, mut text) = (Vec::with_capacity(rows.bytes.len() * 3 / 2), Vec::new());
    for row in rows.rows() {
        for (value, column) in Values(row).zip(columns) {
            match value {
                Value::Bool(truth) => Value::Int(truth.into()),
                Value::Decimal(digits) if matches!(column.kind, ColumnType::Decimal { as_float: true, .. }) => {
                    let plain = str::from_utf8(digits).unwrap_or_default();
                    let (whole, decimals) = plain.split_once('.').unwrap_or((plain, ""));
                    let exact = Some(whole)
                        .filter(|_| decimals.bytes().all(|digit| digit == b'0'))
                        .and_then(|whole| whole.parse().ok());
                    exact
                        .map(Value::Int)
                        .or_else(|| plain.parse().ok().map(Value::Float))
                        .unwrap_or(Value::Text(digits))
                }
                Value::Decimal(digits) => Value::Text(digits),
                Value::Date(_) | Value::Time(_) | Value::Timestamp(_) => {
                    text.clear();
                    value.write_text_as(&column.kind, &mut text);
                    Value::Text(&text)
                }
                value => value,
            }
            .encode(&mut out);
        }
    }
    out
}

pub fn insert(connection: &Connection, table: &str, columns: &[Column], rows: &Encoded) -> rusqlite::Result<()> {
    let insert = Sqlite.insert_into(table, &(&Sqlite as &dyn Dialect).list("", columns));
    let one_row = format!("({})", vec!["?"; columns.len()].join(","));
    let many = (PARAMETERS / columns.len()).max(1);
    let mut values = Values(&rows.bytes);
    // Two shapes of statement, so that both stay prepared.
    for (rows_at_once, times) in
        [(many, rows.rows / many), (1, rows.rows % many)].into_iter().filter(|(_, times)| *times > 0)
    {
        let mut statement =
            connection.prepare_cached(&format!("{insert} VALUES {}", vec![&*one_row; rows_at_once].join(",")))?;
        for _ in 0..times {
            for (index, value) in (1..=rows_at_once * columns.len()).zip(&mut values) {
                let stored = match value {
                    Value::Int(number) => ValueRef::Integer(number),
                    Value::Float(number) => ValueRef::Real(number),
                    Value::Text(text) => ValueRef::Text(text),
                    Value::Bytes(bytes) => ValueRef::Blob(bytes),
                    _ => ValueRef::Null,
                };
                statement.raw_bind_parameter(index, ToSqlOutput::Borrowed(stored))?;
            }
            statement.raw_execute()?;
        }
    }
    Ok(())
}
