//! MySQL and MariaDB, through sqlx.

mod catalog;
mod dialect;
mod publishing;
mod read;
mod write;

pub use dialect::MySql;

use super::{Dialect, Fault, Publishing, Record, RowSink, RowSource, Session, Table, TableName, field, text};
use crate::error::{Error, Kind, Result};
use crate::model::{Column, ColumnType};
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError};
use sqlx::{AssertSqlSafe, ConnectOptions};
use std::time::Duration;

/// Small statements are joined up to this size, which is well below any server's packet limit.
const STATEMENT_BYTES: usize = 256 << 10;

pub async fn connect(url: &url::Url) -> Result<MySqlConnection> {
    let options = MySqlConnectOptions::from_url(url).map_err(explain)?.charset("utf8mb4").set_names(false);
    let options =
        options.timezone(None).pipes_as_concat(false).no_engine_substitution(false).disable_statement_logging();
    let mut connection = options.connect().await.map_err(explain)?;
    // Our own sql_mode, so that the server's can neither cut a value nor change how a literal reads.
    let settings = "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1,
            sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES', sql_safe_updates = 0;
        SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";
    connection.execute(settings).await?;
    Ok(connection)
}

#[async_trait::async_trait]
impl Session for MySqlConnection {
    async fn execute(&mut self, sql: &str) -> Result<u64> {
        Ok(sqlx::raw_sql(AssertSqlSafe(sql)).execute(self).await.map_err(explain)?.rows_affected())
    }

    async fn query(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Record>)> {
        text::records(&sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(self).await.map_err(explain)?).map_err(explain)
    }

    async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()> {
        let mut results = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(self);
        let mut row = Vec::new();
        while let Some(result) = super::next_unhurried(&mut results).await.transpose().map_err(explain)? {
            row.clear();
            read::decode(&result, kinds, &mut row).map_err(explain)?;
            each(&row)?;
        }
        Ok(())
    }

    async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
        let insert = MySql.insert_into(table, &(&MySql as &dyn Dialect).list("", columns)) + " VALUES ";
        let mut statement = insert.clone();
        let mut is_last = false;
        while !is_last {
            match rows()? {
                Some(encoded) => {
                    statement += simdutf8::basic::from_utf8(&encoded.bytes).map_err(|error| Kind::Bug.error(error))?
                }
                None => is_last = true,
            }
            let values = statement.len() - insert.len();
            if values >= STATEMENT_BYTES || (values > 0 && is_last) {
                statement.pop();
                let full = AssertSqlSafe(std::mem::replace(&mut statement, insert.clone()));
                sqlx::raw_sql(full).execute(&mut *self).await.map_err(explain)?;
            }
        }
        Ok(())
    }

    async fn begin(&mut self, timeout: Duration) -> Result<Option<String>> {
        let seconds = timeout.as_secs().max(1);
        let begin = format!(
            "SET wait_timeout = {seconds}, net_read_timeout = {seconds}, net_write_timeout = {seconds} /*M! , join_cache_level = 4 */;
             START TRANSACTION READ WRITE; SELECT CONNECTION_ID()"
        );
        Ok(self.records(&begin).await?.first().map(|record| field(record, 0).into()))
    }

    async fn end(&mut self, verb: &str) -> Result<()> {
        self.execute(&format!("{verb}; SET wait_timeout = DEFAULT")).await.map(drop)
    }

    async fn resolve(&mut self, name: &TableName) -> Result<TableName> {
        catalog::resolve(self, name).await
    }

    async fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        catalog::describe(self, name).await
    }
}

fn explain(error: sqlx::Error) -> Error {
    let Some(error) = error.as_database_error().and_then(|error| error.try_downcast_ref::<MySqlDatabaseError>()) else {
        return Fault::of_driver(&error);
    };
    let class = error.code().and_then(|state| state.get(..2)).unwrap_or_default();
    match (error.number(), class) {
        (1153, _) => return Fault::Other.error(error.message()).remedy("Raise the server's max_allowed_packet."),
        (1045 | 1049 | 1698, _) => Fault::Login,
        (1044 | 1142 | 1143 | 1227, _) => Fault::Privilege,
        (1290 | 1792 | 1836, _) => Fault::ReadOnly,
        (1062, _) => Fault::Duplicate,
        (3 | 1021 | 1114, _) => Fault::Full,
        (1040 | 1053 | 1205 | 1317 | 1412 | 1927 | 4031, _) | (_, "08" | "40") => Fault::Passing,
        (1265 | 1364 | 1366 | 1526 | 1644 | 3819, _) | (_, "22" | "23" | "45") => Fault::Refused,
        _ => Fault::Other,
    }
    .error(error.message())
}
