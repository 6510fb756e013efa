//! Reads rows from SQLite, where any column may hold any type.

use super::error::explain;
use crate::db::{Record, RowSink, text};
use crate::error::Result;
use crate::model::{ColumnType, Value};
use rusqlite::{Connection, types::ValueRef};
use std::io::Write;

pub fn records(connection: &Connection, sql: &str) -> rusqlite::Result<(Vec<String>, Vec<Record>)> {
    let mut statement = connection.prepare(sql)?;
    let names: Vec<_> = statement.column_names().map(String::from).collect();
    fn spell(stored: ValueRef) -> Option<String> {
        (stored != ValueRef::Null).then(|| value(stored, &ColumnType::TEXT, &mut Vec::new()).spelled(&ColumnType::TEXT))
    }
    let records =
        statement.query_map([], |row| (0..names.len()).map(|index| row.get_ref(index).map(spell)).collect())?;
    let records = records.collect::<rusqlite::Result<_>>()?;
    Ok((names, records))
}

pub fn scan(connection: &Connection, sql: &str, kinds: &[ColumnType], each: RowSink) -> Result<()> {
    let mut statement = connection.prepare(sql).map_err(explain)?;
    let mut results = statement.raw_query();
    let (mut row, mut digits) = (Vec::new(), Vec::new());
    while let Some(result) = results.next().map_err(explain)? {
        row.clear();
        for (index, kind) in kinds.iter().enumerate() {
            value(result.get_ref(index).map_err(explain)?, kind, &mut digits).encode(&mut row);
        }
        each(&row)?;
    }
    Ok(())
}

#[inline]
fn value<'a>(stored: ValueRef<'a>, kind: &ColumnType, digits: &'a mut Vec<u8>) -> Value<'a> {
    digits.clear();
    match (stored, kind) {
        (ValueRef::Null, _) => return Value::Null,
        (ValueRef::Text(text), ColumnType::Bytes) => return Value::Text(text),
        (ValueRef::Text(text), _) => return text::parse(text, kind),
        (ValueRef::Blob(bytes), _) => return Value::Bytes(bytes),
        (ValueRef::Integer(number @ (0 | 1)), ColumnType::Bool) => return Value::Bool(number == 1),
        (ValueRef::Integer(number), ColumnType::Int { .. }) => return Value::Int(number),
        (ValueRef::Real(number), ColumnType::Float { .. }) => return Value::Float(number),
        (ValueRef::Integer(number), _) => Value::Int(number).write_text(digits),
        (ValueRef::Real(number), _) => write!(digits, "{number}").unwrap_or_default(),
    }
    let ColumnType::Decimal { digits: declared, .. } = kind else { return Value::Text(digits) };
    if let Some((_, scale @ 1..)) = declared {
        let point = digits.iter().position(|byte| *byte == b'.').unwrap_or_else(|| {
            digits.push(b'.');
            digits.len() - 1
        });
        digits.resize(digits.len().max(point + 1 + usize::from(*scale)), b'0');
    }
    Value::Decimal(digits)
}
