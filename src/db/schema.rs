//! Tables, as a database's catalog describes them.

use crate::error::{Error, Kind};
use crate::model::Column;

/// The comment on a table that bucketload created. If the user changes it, the table counts as theirs.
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
    /// The table has the comment `MADE_BY_US`.
    pub is_ours: bool,
    /// Columns that identify a row: a unique key, or a hidden row id. Empty if the table has neither.
    pub locator: Vec<Column>,
}

/// A foreign key, seen from the table that has it.
pub struct ForeignKey {
    pub parent: TableName,
    /// Each of the key's columns, with the parent's column that it points at.
    pub columns: Vec<(String, String)>,
}

/// Whether a name in SQL is that of a ledger table or a temporary one, which have no triggers, defaults or policies.
pub(super) fn is_our_own(table: &str) -> bool {
    table.starts_with("bucketload_")
}

pub(super) fn not_a_table(name: &TableName, what: &str) -> Error {
    Kind::Usage.error(format!("{name} is {what}, and bucketload loads only tables with transactions"))
}
