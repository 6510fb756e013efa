//! The three databases behind one interface. They differ only in `Session` and `Dialect`.

mod connection;
mod fault;
mod mysql;
mod pool;
mod postgres;
mod publishing;
mod server;
mod sqlite;
mod supervision;
mod text;

pub use connection::Connection;
pub use pool::Database;
pub use publishing::*;
pub use sqlite::interrupt_statements;
pub use supervision::wait_for_cancellations;

use crate::error::{Error, Kind, Result};
use crate::model::{Batch, Column, ColumnType, Value};
use fault::Fault;
use futures::{FutureExt, Stream, StreamExt};
use std::time::Duration;

/// The comment by which a table that we made is known. Changing it hands the table over to its user.
pub const MADE_BY_US: &str = "Made by bucketload";

#[derive(Debug, Clone, PartialEq)]
pub struct TableName {
    /// None for MySQL's current database, and in SQLite.
    pub schema: Option<String>,
    pub name: String,
}

impl std::fmt::Display for TableName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.schema {
            Some(schema) => write!(out, "{schema}.{}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub name: TableName,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    pub is_ours: bool,
    /// Columns, perhaps hidden ones, that single out a row. Empty where only its values can.
    pub locator: Vec<Column>,
}

/// Some of a table's rows, for another connection to read as they were when the table was divided.
pub struct Share {
    /// Holds for those rows of `t`.
    pub condition: String,
    /// What puts a transaction back at that moment.
    opening: String,
}

pub struct Orphans {
    /// Shows, for as long as its own connection lasts, that another session's process is alive.
    vouch_for: fn(&str) -> String,
    /// Lists the sessions with a long statement for which nobody vouches.
    list: &'static str,
    end: fn(&str) -> String,
}

/// One row of a small result, as text.
pub type Record = Vec<Option<String>>;

/// Rows in the form in which their database takes them.
#[derive(Debug, Default)]
pub struct Encoded {
    bytes: Vec<u8>,
    rows: usize,
    /// The earliest instant for a column of MySQL's type TIMESTAMP.
    earliest_instant: Option<i64>,
}

impl Encoded {
    fn new(bytes: Vec<u8>, rows: &Batch) -> Self {
        Encoded { bytes, rows: rows.len(), earliest_instant: None }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

pub type RowSink<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send);

/// Gives rows for as long as it has some ready. It never waits, because a statement is open meanwhile.
pub type RowSource<'a> = &'a mut (dyn FnMut() -> Result<Option<Encoded>> + Send);

/// One connection's driver. Nothing that it prepares or sets in PostgreSQL outlives a transaction, so a pooler passes it.
#[async_trait::async_trait]
trait Session: Send {
    /// Runs one statement or several, and returns how many rows they changed.
    async fn execute(&mut self, sql: &str) -> Result<u64>;
    /// The columns' names, if there is a row, and the rows.
    async fn query(&mut self, sql: &str) -> Result<(Vec<String>, Vec<Record>)>;
    /// Streams a result as encoded rows of the given types. Anything can be asked for as text.
    async fn scan(&mut self, sql: &str, kinds: &[ColumnType], each: RowSink<'_>) -> Result<()>;
    async fn write(&mut self, table: &str, columns: &[Column], rows: RowSource<'_>) -> Result<()>;
    /// Starts a transaction that the server ends if this process stays silent for `timeout`.
    /// Returns the server's id for the session, if there is a server.
    async fn begin(&mut self, timeout: Duration) -> Result<Option<String>>;
    /// Cuts a large table into at most `most` shares. Gives none where connections cannot share a snapshot.
    async fn divide(&mut self, _table: &TableName, _most: usize) -> Result<Vec<Share>> {
        Ok(Vec::new())
    }
    /// As `begin`, to read a share that `divide` gave.
    async fn begin_share(&mut self, _share: &Share, timeout: Duration) -> Result<Option<String>> {
        self.begin(timeout).await
    }
    /// `verb` is COMMIT or ROLLBACK.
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
    /// A hidden column for a table with no primary key, where the server insists on one.
    fn required_key(&self) -> Option<&'static str> {
        None
    }
    /// Gives a column of our own table a type that holds all its values, and keeps all else about it.
    async fn retype(&mut self, table: &Table, old: &Column, new: &Column) -> Result<()>;
    /// Makes SQLite refuse a quoted name that no column has, which it otherwise takes for a string.
    fn forbid_quoted_strings(&mut self, _forbids: bool) {}
    /// The table that a person means: letter case may differ. If there is none, the name that it would get.
    async fn resolve(&mut self, name: &TableName) -> Result<TableName>;
    async fn describe(&mut self, name: &TableName) -> Result<Option<Table>>;

    async fn records(&mut self, sql: &str) -> Result<Vec<Record>> {
        Ok(self.query(sql).await?.1)
    }
}

/// How a database spells what standard SQL leaves open.
pub trait Dialect: Publishing + Send + Sync {
    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn text(&self, text: &str) -> String;

    fn literal(&self, value: Value, kind: &ColumnType) -> String {
        match value {
            Value::Null => "NULL".into(),
            Value::Bool(_) | Value::Int(_) => value.spelled(kind),
            _ => self.text(&value.spelled(kind)),
        }
    }

    /// Holds where a column, given in SQL, has this value.
    fn has_value(&self, column: &str, value: Value, kind: &ColumnType) -> String {
        format!("{column} = {}", self.literal(value, kind))
    }

    /// The type for a column that we make.
    fn type_name(&self, kind: &ColumnType, is_key: bool) -> String;

    /// What such a column then turns out to be.
    fn stored_kind(&self, kind: &ColumnType) -> ColumnType {
        kind.clone()
    }

    /// Whether a query gives an instant as a bare time in UTC.
    fn drops_zones(&self) -> bool {
        false
    }

    fn encode(&self, columns: &[Column], rows: &Batch) -> Encoded;

    /// The expression through which a column's values come back as they are stored.
    fn read(&self, column: &Column) -> String {
        self.quote(&column.name)
    }

    /// An expression to compare, group or sort by in place of `value`, where the database would confuse two values.
    /// No index serves it.
    fn exact(&self, _value: &str, _kind: &ColumnType) -> Option<String> {
        None
    }

    /// Makes an UPDATE from the table `n` copy these columns exactly. `update` spells it for the rows that meet a condition.
    fn exact_update(&self, _columns: &[Column], update: &dyn Fn(&str) -> String) -> String {
        update("1 = 1")
    }

    /// Creates a table that is known as ours.
    fn create_table(&self, table: &str, definitions: &str, has_key: bool) -> String;
    /// Waits for the lock that orders our schema changes, and makes them give up on any other lock quickly.
    fn begin_ddl(&self) -> &'static str;
    /// What follows a ledger table's columns. Its `data` column, if it has one, holds compressed rows.
    fn ledger_table_suffix(&self, table: &str, has_data: bool) -> String;

    /// A ledger column for short text that sorts byte by byte, whatever the database's language.
    fn sorted_text(&self) -> &'static str {
        "VARCHAR(16)"
    }

    /// What follows an INSERT of ledger rows, to overwrite those with the same `id`.
    fn overwrite(&self, columns: &[&str]) -> String {
        let assignments: Vec<_> = columns.iter().map(|column| format!("{column} = excluded.{column}")).collect();
        format!("ON CONFLICT (id) DO UPDATE SET {}", assignments.join(", "))
    }

    /// What follows a SELECT, to lock those of its rows that nobody else has locked.
    fn skip_locked(&self) -> &'static str {
        "FOR UPDATE SKIP LOCKED"
    }

    /// Counts the session if the server is at work on its statement.
    fn count_working(&self, session: &str) -> String;

    /// Ends frozen workers' sessions, where the server's own timeouts miss them.
    fn evict_frozen(&self, _timeout: Duration) -> Option<String> {
        None
    }

    /// How to find the statements of killed processes, where the server does not notice that their client has gone.
    fn orphans(&self) -> Option<&'static Orphans> {
        None
    }

    /// Makes deferred constraints refuse a row as it is written.
    fn check_at_once(&self) -> Option<&'static str> {
        None
    }

    fn analyze(&self, table: &str) -> String {
        format!("ANALYZE {table}")
    }

    /// A hidden column that orders a temporary table as it was filled, and its definition if it needs one.
    fn filling_order(&self) -> (&'static str, Option<&'static str>);
}

impl dyn Dialect + '_ {
    pub fn table(&self, name: &TableName) -> String {
        name.schema.iter().chain([&name.name]).map(|part| self.quote(part)).collect::<Vec<_>>().join(".")
    }

    /// `prefix` is a table's alias and a dot, or nothing.
    pub fn list(&self, prefix: &str, columns: &[Column]) -> String {
        columns.iter().map(|column| format!("{prefix}{}", self.quote(&column.name))).collect::<Vec<_>>().join(", ")
    }

    /// Holds where two values of a type are equal. `operator` is `=`, or the one that takes NULL for a value.
    pub fn equal(&self, one: &str, operator: &str, other: &str, kind: &ColumnType) -> String {
        match self.exact(one, kind).zip(self.exact(other, kind)) {
            Some((exactly_one, exactly_other)) => {
                format!("{one} {operator} {other} AND {exactly_one} {operator} {exactly_other}")
            }
            None => format!("{one} {operator} {other}"),
        }
    }

    /// Columns that are typed as their originals, with no constraint.
    pub fn definitions(&self, columns: &[Column]) -> String {
        let define = |column: &Column| match column.declared.as_str() {
            "" => format!("{} {}", self.quote(&column.name), self.type_name(&column.kind, false)),
            declared => format!("{} {declared}", self.quote(&column.name)),
        };
        columns.iter().map(define).collect::<Vec<_>>().join(", ")
    }
}

/// The next row of a long result. A reader that is ahead naps, because waking it for each packet slows the server.
#[inline]
async fn next_unhurried<T>(rows: &mut (impl Stream<Item = T> + Unpin)) -> Option<T> {
    if let Some(row) = rows.next().now_or_never() {
        return row;
    }
    // A task that has only used up its turn is not ahead.
    if tokio::task::coop::has_budget_remaining() {
        tokio::time::sleep(Duration::from_micros(500)).await;
    }
    rows.next().await
}

/// A field of a catalog's record.
fn field(record: &Record, index: usize) -> &str {
    record.get(index).and_then(Option::as_deref).unwrap_or_default()
}

/// Whether a name in SQL is that of a ledger table or a temporary one, which have no triggers, defaults or policies.
fn is_our_own(table: &str) -> bool {
    table.starts_with("bucketload_")
}

fn not_a_table(name: &TableName, what: &str) -> Error {
    Kind::Usage.error(format!("{name} is {what}, and bucketload loads only tables with transactions"))
}
