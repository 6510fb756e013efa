//! The statements that a publish needs and that each database spells in its own way.

use super::{Dialect, Table, TableName};
use crate::model::{Column, ColumnType};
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

    /// A number that equal keys share, where an index cannot hold the whole key. `prefix` is an alias and a dot.
    fn key_checksum(&self, _prefix: &str, _key: &[Column]) -> Option<String> {
        None
    }

    /// The columns by which a row that was read is found again. Empty where only its values can find it.
    fn locator(&self, table: &Table) -> Vec<Column> {
        table.locator.clone()
    }

    /// Keeps the locators that a scan returns valid until the transaction ends.
    fn pin_locators(&self) -> Option<&'static str> {
        None
    }

    /// The FROM and WHERE that pair the table's rows, as `t`, with those of `located`, whose locators are l0, l1...
    fn located(&self, table: &str, locator: &[Column], located: &str) -> String;

    /// Where an update moves a row: locks the rows of `located`, and brings their locators up to date.
    fn follow_moved(&self, _table: &str, _locator: &[Column], _located: &str) -> Option<String> {
        None
    }

    /// As `located`, where `located`, as `g`, holds the rows' values. They must be the same byte for byte.
    fn located_by_value(&self, table: &str, columns: &[Column], located: &str) -> String {
        self.located(table, columns, located)
    }

    /// A number that rows with the same bytes in these columns share.
    fn row_checksum(&self, _prefix: &str, _columns: &[Column]) -> String {
        "0".into()
    }

    /// What follows a SELECT, to lock the rows of `t` that it gives.
    fn locking(&self) -> &'static str {
        ""
    }

    /// Lists the tables whose foreign keys point at this one, each with 1 if a delete here changes its rows.
    fn referrers(&self, table: &TableName) -> String;

    /// Where that list leaves out the tables that the user may not see.
    fn hidden_referrers(&self) -> Option<HiddenReferrers> {
        None
    }

    /// Lists the columns of the table's own foreign keys: a key's id, its column, and the schema, table and column
    /// that this points at.
    fn references(&self, table: &TableName) -> String;

    /// Lists the columns that unique indexes depend on, each after its index's id, and index by index.
    fn unique_columns(&self, table: &TableName) -> String;

    /// Counts the triggers, rules, policies and child tables that may skip a write to the table, or add to it.
    /// None where triggers can be hidden from the user, and cannot skip a write.
    fn count_hooks(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// Gives a row if row-level security applies to the user: 1 if a policy lets it read some rows, and otherwise 0.
    fn row_security(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// Gives 1 if the only updates that the table can skip are those that its triggers find redundant.
    fn skips_only_redundant_updates(&self, _table: &TableName) -> Option<String> {
        None
    }

    /// An expression for `value` that has an equality, which some types lack.
    fn comparable(&self, value: &str, _kind: &ColumnType) -> String {
        value.into()
    }

    /// Makes an INSERT from a SELECT copy these columns exactly, even into columns of another precision.
    fn exact_insert(&self, _columns: &[Column], insert: String) -> String {
        insert
    }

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

    /// Undoes that.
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

pub struct HiddenReferrers {
    /// Lists the user's grants. One that `are_shown_by` accepts shows every table.
    pub grants: &'static str,
    pub are_shown_by: fn(&str) -> bool,
    /// How to get such a grant.
    pub remedy: &'static str,
    pub count_indexes: fn(&TableName) -> String,
}

/// Holds for the rows of `t` whose locators are in `located`.
pub(super) fn among_located(dialect: &dyn Dialect, locator: &[Column], located: &str) -> String {
    let names: Vec<_> = (0..locator.len()).map(|index| format!("l{index}")).collect();
    format!("({}) IN (SELECT {} FROM {located})", dialect.list("t.", locator), names.join(", "))
}
