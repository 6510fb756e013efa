//! One connection's driver.

use crate::db::{Record, RowSink, RowSource, Table, TableName};
use crate::error::Result;
use crate::model::{Column, ColumnType};
use std::time::Duration;

/// What `Connection` needs of a driver. On PostgreSQL nothing that a session prepares or sets outlives its
/// transaction, so that it works through a pooler.
#[async_trait::async_trait]
pub trait Session: Send {
    /// Runs one statement or several, and returns how many rows they changed.
    async fn execute(&mut self, sql: &str) -> Result<u64>;
    /// Returns a small result's column names and its rows. The names may be missing if there is no row.
    async fn query(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Record>)>;
    /// Streams a result as encoded rows of the given types. Anything can be asked for as text.
    async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()>;
    /// Inserts rows in bulk, until `rows` has no more ready. `table` is a name as SQL spells it.
    async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()>;
    /// Starts a transaction that the server ends if this process stays silent for `timeout`.
    /// Returns the server's id for the session, if there is a server.
    async fn begin(&mut self, timeout: Duration) -> Result<Option<String>>;
    /// Cuts a large table into at most `most` shares. Gives none where connections cannot share a snapshot.
    async fn divide(&mut self, _table: &TableName, _most: usize) -> Result<Vec<Share>> {
        Ok(Vec::new())
    }
    /// Starts a read-only transaction in the snapshot that a share was cut from. Returns what `begin` does.
    async fn begin_share(&mut self, _share: &Share, timeout: Duration) -> Result<Option<String>> {
        self.begin(timeout).await
    }
    /// Ends the transaction. `verb` is COMMIT or ROLLBACK.
    async fn end(&mut self, verb: &str) -> Result<()> {
        self.execute(verb).await.map(drop)
    }
    /// Ends the statement that a dropped call left running on the server.
    async fn cancel(&mut self) -> Result<()> {
        Ok(())
    }
    /// Readies the session for a transaction of schema changes.
    async fn prepare_ddl(&mut self) -> Result<()> {
        Ok(())
    }
    /// Runs a statement that creates or alters a table.
    async fn define(&mut self, sql: &str) -> Result<()> {
        self.execute(sql).await.map(drop)
    }
    /// The definition of a hidden primary key, if the server refuses tables that have none.
    fn required_key(&self) -> Option<&'static str> {
        None
    }
    /// Changes a column to a type that holds all its values, and keeps the rest of the column's definition.
    async fn retype(&mut self, table: &Table, old: &Column, new: &Column) -> Result<()>;
    /// Makes SQLite refuse a quoted name that no column has, which it otherwise takes for a string.
    fn forbid_quoted_strings(&mut self, _forbids: bool) {}
    /// Finds a table's stored name, whose letter case may differ from the given one. For a table that does not
    /// exist, returns the name that it would get.
    async fn resolve(&mut self, name: &TableName) -> Result<TableName>;
    /// None if the table does not exist.
    async fn describe(&mut self, name: &TableName) -> Result<Option<Table>>;

    async fn records(&mut self, sql: &str) -> Result<Vec<Record>> {
        Ok(self.query(sql).await?.1)
    }
}

/// A range of a table's rows, which another connection can read as they were when the table was divided.
pub struct Share {
    /// A condition that holds for those rows, in a query of that table alone.
    pub condition: String,
    /// The statements that begin a transaction in the snapshot of that moment.
    pub(in crate::db) opening: String,
}
