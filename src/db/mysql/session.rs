//! One connection to MySQL or MariaDB.

use super::error::{explain, of_server};
use super::instants::{self, IN_OWN_ZONE, IN_UTC};
use super::{MySql, connect, describe, locks, read, retype};
use crate::db::{DbFault, Dialect, Record, RowSink, RowSource, Session, Table, TableName, is_our_own};
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType};
use futures::StreamExt;
use sqlx::AssertSqlSafe;
use sqlx::mysql::MySqlConnection;
use std::time::Duration;

/// Small statements are joined up to this size, which is well below any server's packet limit.
const STATEMENT_BYTES: usize = 256 << 10;
/// A scan that always has rows waiting never yields by itself, and would then notice neither signals nor timers.
const ROWS_BETWEEN_YIELDS: u64 = 4096;
const ROW_SIZE_TOO_LARGE: u16 = 1118;

pub struct MySqlSession {
    pub(super) connection: MySqlConnection,
    pub(super) url: url::Url,
    pub(super) id: String,
    /// The server refuses a table with no primary key, or gives it one of its own.
    pub(super) requires_key: bool,
    /// The result of `instants::last_repeat`, once it has been needed.
    pub(super) last_repeat: Option<i64>,
}

impl MySqlSession {
    async fn run(&mut self, sql: impl sqlx::SqlSafeStr) -> sqlx::Result<u64> {
        Ok(sqlx::raw_sql(sql).execute(&mut self.connection).await?.rows_affected())
    }

    /// Whether an instant from `earliest` on may lie in an hour that the session's zone repeats.
    async fn may_be_repeated(&mut self, earliest: Option<i64>) -> Result<bool> {
        let Some(earliest) = earliest else { return Ok(false) };
        if self.last_repeat.is_none() {
            self.last_repeat = Some(instants::last_repeat(self).await?);
        }
        Ok(Some(earliest) < self.last_repeat)
    }

    /// Inserts rows with the session's zone set to UTC. For a user's table they go through a temporary one, so that its
    /// triggers still run in the usual zone.
    async fn insert_exactly(&mut self, table: &str, columns: &[Column], values: &str) -> Result<()> {
        const RELAY: &str = "bucketload_relay";
        let names = MySql.list(columns);
        let in_utc = |table| format!("{IN_UTC}; {} VALUES {values}; {IN_OWN_ZONE}", MySql.insert_into(table, columns));
        if is_our_own(table) {
            return self.execute(&in_utc(table)).await.map(drop);
        }
        let (definitions, key) = (MySql.definitions(columns), describe::HIDDEN_KEY);
        self.define(&format!(
            "DROP TEMPORARY TABLE IF EXISTS {RELAY}; CREATE TEMPORARY TABLE {RELAY} ({definitions}, {key}) ENGINE = InnoDB CHARACTER SET utf8mb4"
        ))
        .await?;
        let insert = MySql.insert_into(table, columns);
        self.execute(&format!("{}; {insert} SELECT {names} FROM {RELAY}", in_utc(RELAY))).await.map(drop)
    }
}

#[async_trait::async_trait]
impl Session for MySqlSession {
    async fn execute(&mut self, sql: &str) -> Result<u64> {
        let executed = self.run(AssertSqlSafe(sql)).await.map_err(explain);
        // After a failure, the statement that restores the zone has not run.
        if executed.as_ref().is_err_and(|error| error.kind != Kind::Transient) && sql.contains(IN_OWN_ZONE) {
            self.run(IN_OWN_ZONE).await.map_err(explain)?;
        }
        executed
    }

    async fn query(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Record>)> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection).await.map_err(explain)?;
        read::records(&rows).map_err(explain)
    }

    async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()> {
        let mut results = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(&mut self.connection);
        let (mut row, mut count) = (Vec::new(), 0);
        while let Some(result) = results.next().await.transpose().map_err(explain)? {
            row.clear();
            read::decode(&result, kinds, &mut row).map_err(explain)?;
            each(&row)?;
            count += 1;
            if count % ROWS_BETWEEN_YIELDS == 0 {
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
        let insert = MySql.insert_into(table, columns) + " VALUES ";
        let mut statement = insert.clone();
        let (mut is_last, mut may_be_repeated) = (false, false);
        while !is_last {
            match rows()? {
                Some(encoded) => {
                    may_be_repeated |= self.may_be_repeated(encoded.earliest_instant).await?;
                    statement += simdutf8::basic::from_utf8(&encoded.bytes).map_err(|error| Kind::Bug.error(error))?
                }
                None => is_last = true,
            }
            let values = statement.len() - insert.len();
            if values >= STATEMENT_BYTES || (values > 0 && is_last) {
                statement.pop();
                let full = std::mem::replace(&mut statement, insert.clone());
                if std::mem::take(&mut may_be_repeated) {
                    self.insert_exactly(table, columns, &full[insert.len()..]).await?;
                } else {
                    self.run(AssertSqlSafe(full)).await.map_err(explain)?;
                }
            }
        }
        Ok(())
    }

    async fn begin(&mut self, timeout: Duration) -> Result<Option<String>> {
        let seconds = timeout.as_secs().max(1);
        let begin = format!(
            "SET wait_timeout = {seconds}, net_read_timeout = {seconds}, net_write_timeout = {seconds} /*M! , join_cache_level = 4 */;
             {}; START TRANSACTION READ WRITE",
            locks::MARK
        );
        self.execute(&begin).await.map(|_| Some(self.id.clone()))
    }

    async fn end(&mut self, verb: &str) -> Result<()> {
        self.execute(&format!("{verb}; SET wait_timeout = DEFAULT; {}", locks::UNMARK)).await.map(drop)
    }

    async fn cancel(&mut self) -> Result<()> {
        let mut other = connect(&self.url).await?;
        // While it is in a trigger, a session belongs to that trigger's definer and may not be killed by us.
        while !other.records(&locks::is_marked(&self.id)).await?.is_empty()
            && other.execute(&locks::kill(&self.id)).await.is_err()
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    /// In strict mode InnoDB refuses a table whose longest possible row would not fit a page, as with 197 text columns.
    /// So the statement is tried again without that mode, in which only a row that really is too long is refused.
    async fn define(&mut self, sql: &str) -> Result<()> {
        match self.run(AssertSqlSafe(sql)).await {
            Err(error) if of_server(&error).is_some_and(|error| error.number() == ROW_SIZE_TOO_LARGE) => {
                let remedy = "Grant the user SESSION_VARIABLES_ADMIN, or set the server's innodb_strict_mode to OFF.";
                let lenient = self.run("SET innodb_strict_mode = OFF").await;
                lenient.map_err(|_| {
                    DbFault::Other.error("the table has too many text columns for InnoDB's strict mode").remedy(remedy)
                })?;
                self.execute(sql).await.map(drop)
            }
            defined => defined.map(drop).map_err(explain),
        }
    }

    fn required_key(&self) -> Option<&'static str> {
        self.requires_key.then_some(describe::HIDDEN_KEY)
    }

    async fn retype(&mut self, table: &Table, old: &Column, new: &Column) -> Result<()> {
        retype::retype(self, table, old, new).await
    }

    async fn resolve(&mut self, name: &TableName) -> Result<TableName> {
        describe::resolve(self, name).await
    }

    async fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        describe::describe(self, name).await
    }
}
