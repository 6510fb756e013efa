//! One connection to a SQLite file.

use super::error::explain;
use super::interrupt::Interrupt;
use super::{describe, read, retype, write};
use crate::db::{Record, RowSink, RowSource, Session, Table, TableName};
use crate::error::{Error, Result};
use crate::model::{Column, ColumnType};
use rusqlite::{ErrorCode, config::DbConfig, fallible_iterator::FallibleIterator};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::block_in_place;

/// The right to write, which this process's connections take in turn. The value says whether its last holder kept it
/// for longer than `LONG_TURN`.
pub type WriteTurn = Mutex<bool>;

/// How often a process asks for the file's write lock. After a long turn it waits a few such intervals, so that another
/// process can get in.
const POLL: Duration = Duration::from_millis(1);
const LONG_TURN: Duration = Duration::from_millis(100);

pub struct SqliteSession {
    // Declared first, so that it closes and rolls back before the turn passes on.
    pub(super) connection: rusqlite::Connection,
    pub(super) turn: Arc<WriteTurn>,
    /// The turn and when it was taken, during a transaction.
    pub(super) held: Option<(OwnedMutexGuard<bool>, Instant)>,
    /// Foreign keys are off until the transaction ends.
    pub(super) is_changing_schema: bool,
    pub(super) interrupt: Arc<Interrupt>,
}

impl SqliteSession {
    /// SQLite itself forgets an interrupt that comes between two statements of a transaction.
    fn check_interrupt(&self) -> Result<()> {
        if self.held.is_some() && self.interrupt.is_requested() { Err(Error::stopped()) } else { Ok(()) }
    }

    /// Fails at once if another process is writing.
    fn try_begin(&self) -> rusqlite::Result<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        // WAL is what lets readers go on while we write. A command that only reads leaves the file's mode alone.
        let began = self.connection.execute_batch("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE");
        self.connection.busy_timeout(Duration::from_secs(30))?;
        began
    }
}

#[async_trait::async_trait]
impl Session for SqliteSession {
    async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.check_interrupt()?;
        block_in_place(|| {
            let (mut statements, mut changed) = (rusqlite::Batch::new(&self.connection, sql), 0);
            while let Some(mut statement) = statements.next()? {
                let before = self.connection.total_changes();
                let mut results = statement.raw_query();
                while results.next()?.is_some() {}
                // After a statement that changes nothing, `changes` still gives the count of an earlier one.
                changed += if self.connection.total_changes() > before { self.connection.changes() } else { 0 };
            }
            Ok(changed)
        })
        .map_err(explain)
    }

    async fn query(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Record>)> {
        block_in_place(|| read::records(&self.connection, sql)).map_err(explain)
    }

    async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()> {
        self.check_interrupt()?;
        block_in_place(|| read::scan(&self.connection, sql, kinds, each))
    }

    async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
        self.check_interrupt()?;
        block_in_place(|| write::insert(&self.connection, table, columns, rows))
    }

    async fn begin(&mut self, timeout: Duration) -> Result<Option<String>> {
        // An earlier interrupt was meant for an earlier transaction. If this task is to stop, it stops here.
        self.interrupt.clear();
        tokio::task::yield_now().await;
        let turn = self.turn.clone().lock_owned().await;
        if *turn {
            tokio::time::sleep(POLL * 4).await;
        }
        let deadline = Instant::now() + timeout * 10;
        while let Err(error) = block_in_place(|| self.try_begin()) {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > deadline {
                return Err(explain(error));
            }
            tokio::time::sleep(POLL).await;
        }
        self.held = Some((turn, Instant::now()));
        Ok(None)
    }

    async fn end(&mut self, verb: &str) -> Result<()> {
        self.execute(verb).await?;
        if let Some((mut turn, since)) = self.held.take() {
            *turn = since.elapsed() > LONG_TURN;
        }
        if std::mem::take(&mut self.is_changing_schema) {
            self.execute("PRAGMA foreign_keys = ON").await?;
        }
        Ok(())
    }

    /// Changing a column's type drops the table, which must not cascade. Foreign keys can be turned off only outside a
    /// transaction.
    async fn prepare_ddl(&mut self) -> Result<()> {
        self.is_changing_schema = true;
        self.define("PRAGMA foreign_keys = OFF").await
    }

    async fn retype(&mut self, table: &Table, old: &Column, new: &Column) -> Result<()> {
        let statements = block_in_place(|| retype::statements(&self.connection, table, old, new))?;
        self.define(&statements).await
    }

    fn forbid_quoted_strings(&mut self, forbids: bool) {
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, !forbids).ok();
    }

    async fn resolve(&mut self, name: &TableName) -> Result<TableName> {
        block_in_place(|| describe::resolve(&self.connection, name)).map_err(explain)
    }

    async fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        block_in_place(|| describe::describe(&self.connection, name))
    }
}
