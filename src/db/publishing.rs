//! The statements that a publish needs and that each database spells in its own way.

use super::TableName;
use crate::model::Column;
use std::time::Duration;

pub trait Publishing {
    /// Creates a table for the length of this transaction, to be joined by `indexed`.
    fn create_temporary(&self, name: &str, definitions: &str, indexed: &[Column]) -> String;

    /// Tells the planner of a temporary table's size.
    fn analyze_temporary(&self, _name: &str) -> Option<String> {
        None
    }

    /// What to sort by, to bring together the values of a column that the database takes for equal, and no others.
    fn sort_key(&self, column: &Column) -> String;

    /// Keeps the locators that a scan returns valid until the transaction ends.
    fn pin_locators(&self) -> Option<&'static str> {
        None
    }

    /// Lists the tables whose foreign keys point at this one.
    fn referrers(&self, table: &TableName) -> String;

    /// The FROM and WHERE that pair the table's rows, as `t`, with those of `located`, whose locators are l0, l1...
    fn located(&self, table: &str, locator: &[Column], by_value: bool, located: &str) -> String;

    /// Deletes the rows of `t` that a FROM and WHERE give.
    fn delete(&self, rows: &str) -> String {
        format!("DELETE {rows}")
    }

    /// Updates the table, as `t`, from `source`, as `n`.
    fn update_from(&self, table: &str, source: &str, columns: &[String], condition: &str) -> String {
        let assignments: Vec<_> = columns.iter().map(|column| format!("{column} = n.{column}")).collect();
        format!(
            "UPDATE {}{table} AS t SET {} FROM {source} AS n WHERE {condition}",
            self.or_abort(),
            assignments.join(", ")
        )
    }

    /// An INSERT up to its rows.
    fn insert_into(&self, table: &str, columns: &str) -> String {
        format!("INSERT {}INTO {table} ({columns})", self.or_abort())
    }

    /// Overrules a table's own wish to skip or replace a conflicting row silently.
    fn or_abort(&self) -> &'static str {
        ""
    }

    /// Empties a table at once and in the transaction, unless a query gives a row or someone else is using the table.
    fn truncate_unless(&self, _table: &str, _query: &str) -> Option<String> {
        None
    }

    /// How to rewrite a table from nothing, where the database can do that in a transaction.
    fn rebuild(&self, _table: &str) -> Option<Rebuild> {
        None
    }

    /// Lists the columns that take their default from a sequence, each with its sequence.
    fn sequences(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// Moves such a sequence past the column's values, and never back.
    fn advance_sequence(&self, _table: &str, _column: &str, _sequence: &str) -> Option<String> {
        None
    }

    /// Makes statements wait no longer than this for a lock, and gives the server's id for the session.
    fn limit_lock_waits(&self, _limit: Duration) -> Option<String> {
        None
    }

    /// Undoes that, where it would outlast the transaction.
    fn unlimit_lock_waits(&self) -> Option<&'static str> {
        None
    }

    /// Queries that describe who holds the lock that a session waits for. The first that the server accepts counts.
    fn blockers(&self, _session: u64) -> Vec<String> {
        Vec::new()
    }
}

pub struct Rebuild {
    /// Locks and empties the table.
    pub empty: String,
    /// Gives a statement that drops and one that recreates each index that can come back just as it was.
    pub indexes: String,
}
