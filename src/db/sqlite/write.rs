//! Writes rows with prepared multi-row INSERTs.

use super::{Sqlite, error::explain};
use crate::db::{Dialect, RowSource};
use crate::error::Result;
use crate::model::{Batch, Column, ColumnType, Value, Values};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Statement};

/// How many values one INSERT takes. Larger statements are no faster.
const PARAMETERS: usize = 1000;

/// Turns each value into one of SQLite's own types, so that the one writer has only to bind them.
pub fn encode(columns: &[Column], rows: &Batch) -> Vec<u8> {
    let (mut out, mut text) = (Vec::with_capacity(rows.bytes.len() * 3 / 2), Vec::new());
    for row in rows.rows() {
        for (value, column) in Values(row).zip(columns) {
            let mut spell = |value: Value| {
                text.clear();
                value.write_text_as(&column.kind, &mut text);
                Value::Text(&text).encode(&mut out)
            };
            // Each arm builds its value again, which is faster than copying the whole enum just after it was stored.
            match value {
                Value::Null => Value::Null.encode(&mut out),
                Value::Bool(truth) => Value::Int(truth.into()).encode(&mut out),
                Value::Int(number) => Value::Int(number).encode(&mut out),
                Value::Float(number) => Value::Float(number).encode(&mut out),
                Value::Decimal(digits) if matches!(column.kind, ColumnType::Decimal { as_float: true, .. }) => {
                    as_number(digits).encode(&mut out)
                }
                Value::Decimal(text) | Value::Text(text) => Value::Text(text).encode(&mut out),
                Value::Date(days) => spell(Value::Date(days)),
                Value::Time(micros) => spell(Value::Time(micros)),
                Value::Timestamp(micros) => spell(Value::Timestamp(micros)),
                Value::Bytes(bytes) => Value::Bytes(bytes).encode(&mut out),
            }
        }
    }
    out
}

/// Converts a decimal to an integer if it is whole, since a double keeps fewer digits, and otherwise to a double.
#[inline]
fn as_number(plain: &[u8]) -> Value<'_> {
    let (whole, decimals) = plain.split_at(plain.iter().position(|byte| *byte == b'.').unwrap_or(plain.len()));
    let exact = Some(whole).filter(|_| decimals.iter().skip(1).all(|digit| *digit == b'0'));
    exact
        .and_then(|whole| str::from_utf8(whole).ok()?.parse().ok().map(Value::Int))
        .or_else(|| fast_float2::parse(plain).ok().map(Value::Float))
        .unwrap_or(Value::Text(plain))
}

pub fn insert(connection: &Connection, table: &str, columns: &[Column], rows: RowSource) -> Result<()> {
    let insert = Sqlite.insert_into(table, columns);
    let one_row = format!("({})", vec!["?"; columns.len()].join(","));
    let prepare = |rows: usize| connection.prepare(&format!("{insert} VALUES {}", vec![&*one_row; rows].join(",")));
    let many = (PARAMETERS / columns.len()).max(1);
    let mut statements = [(many, None), (1, None)];
    while let Some(encoded) = rows()? {
        let (mut values, mut left) = (Values(&encoded.bytes), encoded.rows);
        for (rows_at_once, statement) in &mut statements {
            while left >= *rows_at_once {
                let statement = match statement {
                    Some(prepared) => prepared,
                    None => statement.insert(prepare(*rows_at_once).map_err(explain)?),
                };
                bind_and_execute(statement, &mut values).map_err(explain)?;
                left -= *rows_at_once;
            }
        }
    }
    Ok(())
}

/// Takes one of the values that `encode` wrote for each of the statement's parameters, and runs the statement.
fn bind_and_execute(statement: &mut Statement, values: &mut Values) -> rusqlite::Result<()> {
    for index in 1..=statement.parameter_count() {
        // `ValueRef` takes text as bytes, which saves checking a second time that it is UTF-8.
        let value = match values.next() {
            Some(Value::Int(number)) => ValueRef::Integer(number),
            Some(Value::Float(number)) => ValueRef::Real(number),
            Some(Value::Text(text)) => ValueRef::Text(text),
            Some(Value::Bytes(bytes)) => ValueRef::Blob(bytes),
            _ => ValueRef::Null,
        };
        statement.raw_bind_parameter(index, ToSqlOutput::Borrowed(value))?;
    }
    statement.raw_execute().map(drop)
}
