//! One connection, and the state of its transaction.

use super::{
    Backend, Database, DbFault, Dialect, Record, RowSink, RowSource, Session, Share, Table, TableName, supervision,
};
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType};
use futures::future::BoxFuture;
use std::time::{Duration, Instant};

#[derive(Debug, Clone, Copy, PartialEq)]
enum ConnectionState {
    Idle,
    InTransaction,
    /// A call was interrupted, so the connection's state is unknown and it cannot be used again.
    Broken,
}

/// A connection from a pool, to which it returns when it is dropped. If it is dropped in a transaction it is closed
/// instead, which rolls the transaction back.
pub struct Connection {
    database: Database,
    session: Option<Box<dyn Session>>,
    /// The server's id for the session, while it is in a transaction.
    server_id: Option<String>,
    state: ConnectionState,
    /// The session has temporary tables or changed settings, so it must not go back to the pool.
    is_spoiled: bool,
    /// The statement that is waiting for its answer. It is cancelled if the connection closes first.
    running: Option<supervision::RunningStatement>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let reusable = self.session.take_if(|_| self.state == ConnectionState::Idle && !self.is_spoiled);
        self.close();
        self.database.take_back(reusable);
    }
}

impl Connection {
    pub(super) fn new(database: Database, session: Box<dyn Session>) -> Self {
        Connection {
            database,
            session: Some(session),
            server_id: None,
            state: ConnectionState::Idle,
            is_spoiled: false,
            running: None,
        }
    }

    fn close(&mut self) {
        self.state = ConnectionState::Broken;
        if let (Some(session), Some(statement)) = (self.session.take(), self.running.take()) {
            statement.cancel(session);
        }
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        self.database.dialect()
    }

    pub fn backend(&self) -> &'static dyn Backend {
        self.database.backend()
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Makes one call to the driver, and fails if the server goes silent meanwhile. The connection counts as broken
    /// until the call returns, in case this future is dropped.
    async fn call<'a, T>(
        &'a mut self,
        call: impl FnOnce(&'a mut dyn Session) -> BoxFuture<'a, Result<T>>,
    ) -> Result<T> {
        let before = std::mem::replace(&mut self.state, ConnectionState::Broken);
        let session = self.session.as_deref_mut().filter(|_| before != ConnectionState::Broken);
        let answer = call(session.ok_or_else(|| DbFault::Passing.error("the connection was lost"))?);
        self.running = Some(supervision::RunningStatement::start());
        let answer = tokio::select! {
            biased;
            answer = answer => answer,
            silence = Box::pin(supervision::supervise(&self.database, self.server_id.as_deref())) => return Err(silence),
        };
        self.running = None;
        if !answer.as_ref().is_err_and(|error| error.kind == Kind::Transient) {
            self.state = before;
        }
        answer
    }

    pub async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.call(|session| session.execute(sql)).await
    }

    /// Runs the statement, if there is one.
    pub async fn execute_any(&mut self, sql: Option<impl AsRef<str>>) -> Result<()> {
        match sql {
            Some(sql) => self.execute(sql.as_ref()).await.map(drop),
            None => Ok(()),
        }
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Record>> {
        self.call(|session| session.records(sql)).await
    }

    /// The names of a query's columns. They may be missing if it gives no row.
    pub(super) async fn column_names(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(self.call(|session| session.query(sql)).await?.0)
    }

    /// The first value of a query's first row. None if there is no row, or the value is NULL.
    pub async fn value(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.query(sql).await?.into_iter().flatten().next().flatten())
    }

    /// Runs a query for a count, a sum or the like. No row and NULL count as 0, as for the sum of no rows.
    /// Anything else that is not a whole number is an error.
    pub async fn number(&mut self, sql: &str) -> Result<u64> {
        let Some(text) = self.value(sql).await? else { return Ok(0) };
        text.parse().map_err(|_| Kind::Unavailable.error(format!("the database gave {text:?} in place of a count")))
    }

    /// Whether a query gives any row. The query should limit itself to one.
    pub async fn exists(&mut self, sql: &str) -> Result<bool> {
        Ok(!self.query(sql).await?.is_empty())
    }

    pub async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()> {
        let scanned = self.call(|session| session.scan(sql, kinds, each)).await;
        // The rest of the result may still be on its way.
        scanned.inspect_err(|_| self.state = ConnectionState::Broken)
    }

    /// Inserts rows in bulk, until `rows` has no more ready. It uses few and long statements, because PostgreSQL
    /// otherwise lets a bulk load flush its cache. Each statement still ends within seconds, so that a bad row is
    /// reported soon and a frozen writer can be told from a slow one.
    pub async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()> {
        let longest = (self.database.timeout() / 4).min(Duration::from_secs(5));
        while let Some(first) = rows()? {
            let (mut first, started, mut is_drained) = (Some(first), Instant::now(), false);
            let mut statement = || match first.take() {
                None if started.elapsed() < longest => rows().inspect(|next| is_drained = next.is_none()),
                first => Ok(first),
            };
            let written = self.call(|session| session.write(table, columns, &mut statement)).await;
            // Only when the database refuses a row is the statement known to have ended.
            written.inspect_err(|error| {
                self.state = if error.kind.is_refusal() { self.state } else { ConnectionState::Broken }
            })?;
            self.database.note_progress();
            if is_drained {
                break;
            }
        }
        Ok(())
    }

    pub async fn resolve(&mut self, name: &TableName) -> Result<TableName> {
        self.call(|session| session.resolve(name)).await
    }

    pub async fn describe(&mut self, name: &TableName) -> Result<Option<Table>> {
        self.call(|session| session.describe(name)).await
    }

    pub async fn begin(&mut self) -> Result<()> {
        let timeout = self.database.timeout();
        self.server_id = self.call(|session| session.begin(timeout)).await?;
        self.state = ConnectionState::InTransaction;
        Ok(())
    }

    /// Cuts a table into at most `most` shares, which other connections can read until this transaction ends. Returns
    /// none if the table is best read whole.
    pub async fn divide(&mut self, table: &TableName, most: usize) -> Result<Vec<Share>> {
        self.call(|session| session.divide(table, most)).await
    }

    pub async fn begin_share(&mut self, share: &Share) -> Result<()> {
        let timeout = self.database.timeout();
        // If it fails halfway, the connection must not go back to the pool.
        self.state = ConnectionState::InTransaction;
        self.server_id = self.call(|session| session.begin_share(share, timeout)).await?;
        Ok(())
    }

    /// Starts a transaction for a long read, which gives the session the id that supervision needs. It does nothing in
    /// SQLite, where a transaction would wait for the writer.
    pub async fn begin_reading(&mut self) -> Result<()> {
        if self.database.has_one_writer() { Ok(()) } else { self.begin().await }
    }

    /// Starts a transaction for schema changes, which processes make one at a time.
    pub async fn begin_ddl(&mut self) -> Result<()> {
        self.is_spoiled = true;
        self.call(|session| session.prepare_ddl()).await?;
        self.begin().await?;
        self.execute(self.backend().begin_ddl()).await.map(drop)
    }

    pub(super) async fn create_temporary(&mut self, name: &str, definitions: &str, indexed: &[Column]) -> Result<()> {
        self.is_spoiled = true;
        self.define(&self.backend().create_temporary(name, definitions, indexed)).await
    }

    /// Runs a statement that creates or alters a table.
    pub async fn define(&mut self, sql: &str) -> Result<()> {
        self.call(|session| session.define(sql)).await
    }

    /// The definition of a hidden primary key, if the server refuses tables that have none.
    pub(super) fn required_key(&self) -> Option<&'static str> {
        self.session.as_ref()?.required_key()
    }

    pub async fn retype(&mut self, table: &Table, old: &Column, new: &Column) -> Result<()> {
        self.call(|session| session.retype(table, old, new)).await
    }

    /// Makes SQLite refuse a quoted name that no column has. Older triggers and views rely on its being taken for a
    /// string.
    pub(super) fn forbid_quoted_strings(&mut self, forbids: bool) {
        self.session.iter_mut().for_each(|session| session.forbid_quoted_strings(forbids));
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.call(|session| session.end("COMMIT")).await?;
        self.database.note_progress();
        (self.state, self.server_id) = (ConnectionState::Idle, None);
        Ok(())
    }

    /// Never fails: if the connection cannot roll back it is closed, which has the same effect.
    pub async fn rollback(&mut self) {
        if self.state == ConnectionState::InTransaction && self.call(|session| session.end("ROLLBACK")).await.is_ok() {
            (self.state, self.server_id) = (ConnectionState::Idle, None);
        } else if self.state != ConnectionState::Idle {
            self.close();
        }
    }

    /// Sets the savepoint that `release_savepoint` or `rollback_to_savepoint` ends. It cannot be nested in itself.
    pub async fn savepoint(&mut self) -> Result<()> {
        STEP.set(self).await
    }

    pub async fn release_savepoint(&mut self) -> Result<()> {
        STEP.release(self).await
    }

    pub async fn rollback_to_savepoint(&mut self) -> Result<()> {
        STEP.roll_back(self).await
    }

    /// Awaits `other`, and meanwhile pings the server so that it does not end this transaction as idle.
    pub async fn while_alive<T>(&mut self, other: impl Future<Output = T>) -> Result<T> {
        let mut other = std::pin::pin!(other);
        loop {
            match tokio::time::timeout(self.database.timeout() / 4, &mut other).await {
                Ok(done) => return Ok(done),
                Err(_) => self.query("SELECT 1").await?,
            };
        }
    }

    /// Ends the sessions of workers that have frozen or were killed, to free their locks. If the user lacks the
    /// privileges for that, it does nothing.
    pub async fn evict_frozen(&mut self) {
        let backend = self.backend();
        let evicted = match backend.orphans() {
            Some(orphans) => self.call(|session| Box::pin(supervision::end_orphans(session, orphans))).await,
            None => self.execute_any(backend.evict_frozen(self.database.timeout())).await,
        };
        if let Err(error) = evicted {
            tracing::debug!("cannot end frozen sessions: {}", error.message);
        }
    }
}

/// A savepoint's name. One that encloses another needs a name of its own, because MySQL replaces one of the same name.
#[derive(Clone, Copy)]
pub struct Savepoint(pub &'static str);

const STEP: Savepoint = Savepoint("step");

impl Savepoint {
    pub async fn set(self, db: &mut Connection) -> Result<()> {
        db.execute(&format!("SAVEPOINT {}", self.0)).await.map(drop)
    }

    pub async fn release(self, db: &mut Connection) -> Result<()> {
        db.execute(&format!("RELEASE SAVEPOINT {}", self.0)).await.map(drop)
    }

    /// Undoes all that was done since it was set, and releases it.
    pub async fn roll_back(self, db: &mut Connection) -> Result<()> {
        db.execute(&format!("ROLLBACK TO SAVEPOINT {0}; RELEASE SAVEPOINT {0}", self.0)).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::DatabaseUrl;

    #[tokio::test(flavor = "multi_thread")]
    async fn only_a_missing_value_counts_as_zero() {
        let database = Database::new(DatabaseUrl::Sqlite(":memory:".into()), Duration::from_secs(5));
        let mut db = database.connect().await.unwrap();
        for (query, number) in [("SELECT 7", 7), ("SELECT NULL", 0), ("SELECT 7 WHERE 1 = 0", 0)] {
            assert_eq!(db.number(query).await.unwrap(), number, "{query}");
        }
        for query in ["SELECT 'seven'", "SELECT ''", "SELECT -1", "SELECT 1.5"] {
            assert!(db.number(query).await.is_err(), "{query}");
        }
    }
}
