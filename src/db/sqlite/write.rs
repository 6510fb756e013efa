//! Rows for prepared multi-row INSERTs.

use super::{Sqlite, explain};
use crate::db::{Dialect, Publishing, RowSource};
use crate::error::Result;
use crate::model::{Batch, Column, ColumnType, Value, Values};
use rusqlite::{Connection, ffi};
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

/// More parameters in a statement save nothing more.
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
            // Each arm makes its value anew, since moving one whole stalls the processor on bytes just stored.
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

/// An integer where that is exact, since a double keeps fewer digits.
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
    let insert = Sqlite.insert_into(table, &(&Sqlite as &dyn Dialect).list("", columns));
    let one_row = format!("({})", vec!["?"; columns.len()].join(","));
    let prepare =
        |rows: usize| Statement::prepare(connection, &format!("{insert} VALUES {}", vec![&*one_row; rows].join(",")));
    let many = (PARAMETERS / columns.len()).max(1);
    let mut statements = [(many, None), (1, None)];
    while let Some(encoded) = rows()? {
        let (mut values, mut left) = (Values(&encoded.bytes), encoded.rows);
        for (rows_at_once, statement) in &mut statements {
            while left >= *rows_at_once {
                let statement = match statement {
                    Some(prepared) => prepared,
                    None => statement.insert(prepare(*rows_at_once)?),
                };
                statement.run(&mut values)?;
                left -= *rows_at_once;
            }
        }
    }
    Ok(())
}

/// A statement that binds text where it lies. rusqlite's own has SQLite copy each value, which takes as long as the insert.
struct Statement<'a> {
    connection: &'a Connection,
    raw: *mut ffi::sqlite3_stmt,
    parameters: c_int,
}

impl<'a> Statement<'a> {
    fn prepare(connection: &'a Connection, sql: &str) -> Result<Self> {
        let mut statement = Statement { connection, raw: null_mut(), parameters: 0 };
        // SAFETY: the handle lives as long as `connection`, and `sql` is read during the call only, to its given length.
        let code = unsafe {
            ffi::sqlite3_prepare_v2(
                connection.handle(),
                sql.as_ptr().cast(),
                sql.len() as c_int,
                &mut statement.raw,
                null_mut(),
            )
        };
        statement.check(code)?;
        // SAFETY: it has just been prepared.
        statement.parameters = unsafe { ffi::sqlite3_bind_parameter_count(statement.raw) };
        Ok(statement)
    }

    /// Binds a value to each parameter, and inserts them.
    fn run(&mut self, values: &mut Values) -> Result<()> {
        let (raw, in_place) = (self.raw, ffi::SQLITE_STATIC());
        for index in 1..=self.parameters {
            // SAFETY: SQLite reads the bytes during the step below, while `values` still borrows them. It never
            // steps again before every parameter has been bound anew.
            self.check(unsafe {
                match values.next() {
                    Some(Value::Int(number)) => ffi::sqlite3_bind_int64(raw, index, number),
                    Some(Value::Float(number)) => ffi::sqlite3_bind_double(raw, index, number),
                    Some(Value::Text(text)) => {
                        ffi::sqlite3_bind_text(raw, index, text.as_ptr().cast(), text.len() as c_int, in_place)
                    }
                    Some(Value::Bytes(bytes)) => {
                        ffi::sqlite3_bind_blob(raw, index, bytes.as_ptr().cast(), bytes.len() as c_int, in_place)
                    }
                    _ => ffi::sqlite3_bind_null(raw, index),
                }
            })?;
        }
        // SAFETY: the statement is prepared and bound. Resetting it gives the step's error, if it had one.
        self.check(unsafe {
            ffi::sqlite3_step(raw);
            ffi::sqlite3_reset(raw)
        })
    }

    #[inline]
    fn check(&self, code: c_int) -> Result<()> {
        if code == ffi::SQLITE_OK {
            return Ok(());
        }
        // SAFETY: the message is a C string that lasts until the connection's next call.
        let message =
            unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(self.connection.handle())) }.to_string_lossy().into_owned();
        Err(explain(rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message))))
    }
}

impl Drop for Statement<'_> {
    fn drop(&mut self) {
        // SAFETY: it is prepared or null, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.raw) };
    }
}
