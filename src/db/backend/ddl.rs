//! Statements that create and alter tables.

use super::Dialect;
use crate::db::{Connection, Table, TableName};
use crate::error::{Kind, Result};
use crate::model::Column;

#[async_trait::async_trait]
pub trait Ddl: Dialect {
    /// Statements that wait for the lock which orders our schema changes, and make those give up quickly on other
    /// locks.
    fn begin_ddl(&self) -> &'static str;

    /// Statements that create a table with the comment `MADE_BY_US`.
    fn create_table(&self, table: &str, definitions: &str, has_key: bool) -> String;

    /// Statements that create a table for this transaction, which will be joined by the `indexed` columns.
    fn create_temporary(&self, name: &str, definitions: &str, indexed: &[Column]) -> String;

    /// A statement that refreshes the planner's statistics of a table.
    fn analyze(&self, table: &str) -> String {
        format!("ANALYZE {table}")
    }

    /// Statements that tell the planner a temporary table's size, if it needs to be told.
    fn analyze_temporary(&self, _name: &str) -> Option<String> {
        None
    }

    /// Gives an empty table other columns and another key.
    async fn remake(&self, db: &mut Connection, remake: &Remake<'_>) -> Result<()>;

    /// Whether a table can be emptied and indexed again within a transaction.
    fn can_rebuild(&self) -> bool {
        false
    }

    /// Locks and empties a table, and drops each index that can come back just as it was. Returns the statements that
    /// create those again.
    async fn empty_for_rebuild(&self, _db: &mut Connection, _table: &TableName) -> Result<Vec<String>> {
        Err(Kind::Bug.error("this database cannot rebuild a table"))
    }
}

/// How an empty table differs from the one that is wanted.
pub struct Remake<'a> {
    pub table: &'a Table,
    /// All the columns that are wanted, in their order.
    pub columns: &'a [Column],
    /// The primary key that is wanted.
    pub key: &'a [Column],
    pub dropped: Vec<&'a Column>,
    pub kept: Vec<KeptColumn<'a>>,
    pub added: Vec<&'a Column>,
}

/// A column that cannot be dropped, because an index, a view or the like uses it.
pub struct KeptColumn<'a> {
    pub old: &'a Column,
    /// The column with its new type, if it is to have one.
    pub retyped: Option<&'a Column>,
}

impl Remake<'_> {
    pub fn is_key(&self, column: &Column) -> bool {
        self.key.iter().any(|key| key.name == column.name)
    }

    pub fn was_key(&self, column: &Column) -> bool {
        self.table.primary_key.contains(&column.name)
    }

    pub fn changes_key(&self) -> bool {
        self.key.len() != self.table.primary_key.len()
            || !self.key.iter().all(|column| self.was_key(column))
            || self.dropped.iter().any(|column| self.was_key(column))
    }

    pub fn define(&self, dialect: &dyn Dialect, column: &Column) -> String {
        let is_key = self.is_key(column);
        let constraint = if is_key { " NOT NULL" } else { "" };
        format!("{} {}{constraint}", dialect.quote(&column.name), dialect.type_name(&column.kind, is_key))
    }

    /// The actions of an ALTER TABLE that drop and add columns, and then add the key. Any changes to the kept
    /// columns must come before them.
    pub fn drops_and_adds(&self, dialect: &dyn Dialect) -> Vec<String> {
        let dropped = self.dropped.iter().map(|column| format!("DROP COLUMN {}", dialect.quote(&column.name)));
        let added = self.added.iter().map(|column| format!("ADD COLUMN {}", self.define(dialect, column)));
        let key = (self.changes_key() && !self.key.is_empty())
            .then(|| format!("ADD PRIMARY KEY ({})", dialect.list(self.key)));
        dropped.chain(added).chain(key).collect()
    }
}
