//! SQLite, through rusqlite, which binds values without handing each statement to another thread.

mod catalog;
mod dialect;
mod interrupt;
mod publishing;
mod read;
mod retype;
mod write;

pub use dialect::Sqlite;
pub use interrupt::interrupt_statements;

use super::{Fault, Record, RowSink, RowSource, Session, Table, TableName};
use crate::error::{Error, Result};
use crate::model::{Column, ColumnType};
use interrupt::Interrupt;
use rusqlite::{ErrorCode, config::DbConfig, fallible_iterator::FallibleIterator};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::block_in_place;

/// The right to write, and whether its last holder kept it long.
pub type Turn = Mutex<bool>;

/// How often a process asks for the write lock. One that has held it long steps back for a few of these.
const POLL: Duration = Duration::from_millis(1);
const LONG_TURN: Duration = Duration::from_millis(100);

pub struct SqliteSession {
    // Declared first, so that it closes and rolls back before the turn passes on.
    connection: rusqlite::Connection,
    turn: Arc<Turn>,
    held: Option<(OwnedMutexGuard<bool>, Instant)>,
    /// Foreign keys are off until the transaction ends.
    is_changing_schema: bool,
    interrupt: Arc<Interrupt>,
}

pub fn connect(path: &Path, turn: Arc<Turn>) -> Result<SqliteSession> {
    let connection = rusqlite::Connection::open(path).map_err(explain)?;
    connection.busy_timeout(Duration::from_secs(30)).map_err(explain)?;
    let settings =
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -12000; PRAGMA analysis_limit = 1000";
    block_in_place(|| connection.execute_batch(settings)).map_err(explain)?;
    let interrupt = Interrupt::register(&connection);
    Ok(SqliteSession { connection, turn, held: None, is_changing_schema: false, interrupt })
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
                // The count of the last change lingers through statements that change nothing.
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

    /// Retyping drops the table, which must not cascade, and this setting cannot change within a transaction.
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
        block_in_place(|| catalog::resolve(&self.connection, name)).map_err(explain)
    }

    async fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        block_in_place(|| catalog::describe(&self.connection, name))
    }
}

fn explain(error: rusqlite::Error) -> Error {
    let message = match &error {
        // Its display repeats the whole statement.
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        error => error.to_string(),
    };
    match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) if message.starts_with("UNIQUE") => Fault::Duplicate.error(message),
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch) => Fault::Refused.error(message),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::SchemaChanged) => {
            Fault::Passing.error(message)
        }
        Some(ErrorCode::OperationInterrupted) => Error::stopped(),
        Some(ErrorCode::DiskFull) => Fault::Full.error(message),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            Fault::Other.error(message).remedy("Check that its folder exists, and that this user may write to both.")
        }
        _ => Fault::Other.error(message),
    }
}
