//! Rows for prepared multi-row INSERTs.

use super::{Sqlite, explain};
use crate::db::{Dialect, RowSource};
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
        let mut values = Values(row);
        for column in columns {
            let value = values.next().unwrap_or(Value::Null);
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
