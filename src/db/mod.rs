//! The three databases behind one interface. They differ only in `Session` and `Dialect`.

mod connection;
mod mysql;
mod postgres;
mod publishing;
mod sqlite;
mod text;

pub use connection::{Connection, Database};
pub use publishing::*;

use crate::error::{Error, Kind, Result};
use crate::model::{Batch, Column, ColumnType, Value};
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

/// One row of a small result, as text.
pub type Record = Vec<Option<String>>;

/// Rows in the form in which their database takes them.
#[derive(Debug, Default)]
pub struct Encoded {
    bytes: Vec<u8>,
    rows: usize,
}

impl Encoded {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

pub type RowSink<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send);

/// Gives rows for as long as it has some ready. It never waits, because a statement is open meanwhile.
pub type RowSource<'a> = &'a mut (dyn FnMut() -> Result<Option<Encoded>> + Send);

/// One connection's driver. SQL goes as plain text with no prepared statements, so a transaction pooler passes it.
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

    /// Creates a table that is known as ours.
    fn create_table(&self, table: &str, definitions: &str) -> String;
    /// Gives a column of our own table a type that holds all its values.
    fn retype(&self, table: &TableName, old: &Column, new: &Column) -> String;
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
    tokio::time::sleep(Duration::from_micros(500)).await;
    rows.next().await
}

/// A field of a catalog's record.
fn field(record: &Record, index: usize) -> &str {
    record.get(index).and_then(Option::as_deref).unwrap_or_default()
}

fn not_a_table(name: &TableName, what: &str) -> Error {
    Kind::Usage.error(format!("{name} is {what}, and bucketload loads only tables with transactions"))
}

/// The faults that all the databases have, each with its remedy.
enum Fault {
    Refused,
    Duplicate,
    Passing,
    Login,
    Privilege,
    ReadOnly,
    Full,
    Other,
}

impl Fault {
    fn error(self, message: impl std::fmt::Display) -> Error {
        let lasting = |remedy| Kind::Unavailable.error(format!("the database said: {message}")).remedy(remedy);
        match self {
            Fault::Refused => Kind::Refused.error(message),
            Fault::Duplicate => Kind::Duplicate.error(message),
            Fault::Passing => Kind::Passing.error(format!("database: {message}")),
            Fault::Login => lasting("Check the user, password and name in the database URL."),
            Fault::Privilege => lasting("Grant the user that privilege; docs/operations.md lists those it needs."),
            Fault::ReadOnly => lasting("It is read-only: point --to at the primary."),
            Fault::Full => lasting("Free some space on its disk, then run the import again."),
            Fault::Other => Kind::Unavailable.error(format!("the database said: {message}")),
        }
    }

    /// For a fault in sqlx or on the way to the server.
    fn of_driver(error: &sqlx::Error) -> Error {
        let tls = |error: &dyn std::fmt::Display| {
            Kind::Unavailable
                .error(format!("TLS to the database failed: {error}"))
                .remedy("Check the URL's TLS settings and root certificate.")
        };
        match error {
            sqlx::Error::Tls(error) => tls(error),
            sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => tls(error),
            sqlx::Error::Io(error) => Fault::Passing
                .error(error)
                .remedy("Check the database's address and that it runs, then run the import again."),
            sqlx::Error::Protocol(_) => Fault::Passing.error(error),
            sqlx::Error::Configuration(_) => {
                Kind::Usage.error("the database URL has a parameter whose value cannot be read")
            }
            _ => Fault::Other.error(error),
        }
    }
}
