//! PostgreSQL, through sqlx.

mod catalog;
mod dialect;
mod publishing;
mod read;
mod shares;
mod write;

pub use dialect::Postgres;

use super::{Dialect, Fault, Record, RowSink, RowSource, Session, Share, Table, TableName, text};
use crate::error::{Error, Result};
use crate::model::{Column, ColumnType};
use sqlx::postgres::{PgConnectOptions, PgConnection, PgDatabaseError};
use sqlx::{AssertSqlSafe, ConnectOptions};
use std::time::Duration;

/// PostgreSQL counts from 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * crate::model::calendar::DAY;
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

pub async fn connect(url: &url::Url) -> Result<PgConnection> {
    // PgBouncer turns away a client that asks for extra_float_digits, and floats are exact by default.
    let options = PgConnectOptions::from_url(url).map_err(explain)?.extra_float_digits(None);
    options.application_name("bucketload").disable_statement_logging().connect().await.map_err(explain)
}

#[async_trait::async_trait]
impl Session for PgConnection {
    async fn execute(&mut self, sql: &str) -> Result<u64> {
        Ok(sqlx::raw_sql(AssertSqlSafe(sql)).execute(self).await.map_err(explain)?.rows_affected())
    }

    async fn query(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Record>)> {
        text::records(&sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(self).await.map_err(explain)?).map_err(explain)
    }

    async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()> {
        let names: Vec<_> = (0..kinds.len()).map(|index| format!("c{index}")).collect();
        let read = names
            .iter()
            .zip(kinds)
            .map(|(name, kind)| if read::is_read_as_text(kind) { format!("{name}::text") } else { name.clone() });
        let (read, names) = (read.collect::<Vec<_>>().join(", "), names.join(", "));
        let copy = format!("COPY (SELECT {read} FROM ({sql}\n) AS q ({names})) TO STDOUT (FORMAT binary)");
        let mut messages = self.copy_out_raw(&copy).await.map_err(explain)?;
        let (mut row, mut digits) = (Vec::new(), Vec::new());
        // The server sends each row in a message of its own.
        while let Some(message) = super::next_unhurried(&mut messages).await.transpose().map_err(explain)? {
            let tuple = message.strip_prefix(COPY_HEADER).unwrap_or(&message);
            if tuple.len() > 2 {
                row.clear();
                read::decode(tuple, kinds, &mut row, &mut digits)
                    .ok_or_else(|| Fault::Passing.error("the table's types changed while it was read"))?;
                each(&row)?;
            }
        }
        Ok(())
    }

    async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
        let binary = write::is_binary(columns);
        let names = (&Postgres as &dyn Dialect).list("", columns);
        let statement =
            format!("COPY {table} ({names}) FROM STDIN (FORMAT {})", if binary { "binary" } else { "text" });
        let mut copy = self.copy_in_raw(&statement).await.map_err(explain)?;
        let (header, trailer): (&[u8], &[u8]) = if binary { (COPY_HEADER, b"\xff\xff") } else { (b"", b"") };
        copy.send(header).await.map_err(explain)?;
        while let Some(encoded) = rows()? {
            copy.send(encoded.bytes).await.map_err(explain)?;
        }
        copy.send(trailer).await.map_err(explain)?;
        copy.finish().await.map(drop).map_err(explain)
    }

    async fn begin(&mut self, timeout: Duration) -> Result<Option<String>> {
        begin(self, "BEGIN ISOLATION LEVEL READ COMMITTED", timeout).await
    }

    async fn divide(&mut self, table: &TableName, most: usize) -> Result<Vec<Share>> {
        shares::divide(self, table, most).await
    }

    async fn begin_share(&mut self, share: &Share, timeout: Duration) -> Result<Option<String>> {
        begin(self, &share.opening, timeout).await
    }

    async fn resolve(&mut self, name: &TableName) -> Result<TableName> {
        catalog::resolve(self, name).await
    }

    async fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        catalog::describe(self, name).await
    }
}

async fn begin(session: &mut PgConnection, opening: &str, timeout: Duration) -> Result<Option<String>> {
    let milliseconds = timeout.as_millis().min(i32::MAX as u128);
    // A trigger's notices are not read during COPY, and enough of them would block both ends.
    let begin = format!(
        "{opening}; SET LOCAL client_min_messages = error; SET LOCAL jit = off; \
         SET LOCAL idle_in_transaction_session_timeout = {milliseconds}; SET LOCAL tcp_user_timeout = {milliseconds}; \
         SELECT pg_backend_pid()"
    );
    Ok(session.records(&begin).await?.into_iter().flatten().next().flatten())
}

fn explain(error: sqlx::Error) -> Error {
    let Some(error) = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>()) else {
        return Fault::of_driver(&error);
    };
    let fault = match (error.code().get(..2).unwrap_or_default(), error.code()) {
        (_, "42501") => Fault::Privilege,
        (_, "25006" | "57P03") if error.message().contains("read-only") => Fault::ReadOnly,
        (_, "23505") => Fault::Duplicate,
        (_, "53100") => Fault::Full,
        ("28" | "3D", _) => Fault::Login,
        ("08", _) if error.message().contains("authentication") => Fault::Login,
        ("08" | "40" | "57", _) | (_, "53300" | "55P03" | "25P03") => Fault::Passing,
        ("22" | "23" | "27" | "44" | "P0", _) | (_, "54000") => Fault::Refused,
        _ => Fault::Other,
    };
    match error.detail() {
        Some(detail) => fault.error(format!("{}: {detail}", error.message())),
        None => fault.error(error.message()),
    }
}
