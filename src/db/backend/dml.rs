//! The updates and deletes that each database spells or plans in its own way.

use super::{Dialect, Sequence};
use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};
use crate::model::Column;

#[async_trait::async_trait]
pub trait Dml: Dialect {
    fn delete_where(&self, table: &str, condition: AliasCondition) -> String {
        format!("DELETE FROM {table} AS t WHERE {}", condition("t"))
    }

    fn update_joined(&self, update: &JoinedUpdate) -> String {
        update.in_standard_sql(self, "UPDATE")
    }

    /// Makes an INSERT from a SELECT copy these columns exactly, even into columns of another precision.
    fn exact_insert(&self, _columns: &[Column], insert: String) -> String {
        insert
    }

    /// Makes a query lock the rows that it reads from the table with this alias.
    fn locking(&self, query: String, _alias: &str) -> String {
        query
    }

    /// Keeps the locators that later scans return valid until the transaction ends.
    async fn pin_locators(&self, _db: &mut Connection) -> Result<()> {
        Ok(())
    }

    /// The column in which a temporary table can hold any value of a locator's column.
    fn locator_copy(&self, column: Column) -> Column {
        column
    }

    fn select_located(&self, rows: &Located, projection: Projection) -> String;

    fn delete_located(&self, rows: &Located) -> String;

    /// For a database where an update moves a row: a statement that locks the rows and brings their locators up to
    /// date.
    fn follow_moved(&self, _rows: &Located) -> Option<String> {
        None
    }

    /// Prepares to delete rows from a table that has no locator.
    async fn match_by_value(&self, _db: &mut Connection, _rows: &CountedRows<'_>) -> Result<DeleteByValue> {
        Err(Kind::Unavailable.error("the table's rows cannot be told apart").remedy("Give the table a primary key."))
    }

    /// Moves a sequence past its column's values, and never back.
    async fn advance_sequence(&self, _db: &mut Connection, _table: &TableName, _sequence: &Sequence) -> Result<()> {
        Ok(())
    }
}

/// Spells a condition on a table's rows, given the alias that the statement has for the table.
pub type AliasCondition<'a> = &'a (dyn Fn(&str) -> String + Sync);

/// What a query is to give of a table's rows.
#[derive(Clone, Copy)]
pub enum Projection<'a> {
    Count,
    /// Some literals, and then some of the table's columns.
    Columns {
        literals: &'a [String],
        columns: &'a [Column],
    },
}

impl Projection<'_> {
    pub fn select_list(self, dialect: &dyn Dialect, alias: &str) -> String {
        match self {
            Projection::Count => "count(*)".into(),
            Projection::Columns { literals, columns } => {
                [literals, &[dialect.list_of(alias, columns)]].concat().join(", ")
            }
        }
    }
}

/// Copies columns from the rows of one table into the matching rows of another.
pub struct JoinedUpdate<'a> {
    pub table: &'a str,
    pub source: &'a str,
    /// They have the same names in both tables.
    pub columns: &'a [Column],
    /// Spells the join's condition, given the aliases of `table` and of `source`.
    pub on: &'a dyn Fn(&str, &str) -> String,
}

impl JoinedUpdate<'_> {
    /// The statement as UPDATE ... FROM, which begins with `verb`.
    pub fn in_standard_sql(&self, dialect: &(impl Dialect + ?Sized), verb: &str) -> String {
        let assign = |column: &Column| format!("{0} = n.{0}", dialect.quote(&column.name));
        let assignments = self.columns.iter().map(assign).collect::<Vec<_>>().join(", ");
        format!("{verb} {} AS t SET {assignments} FROM {} AS n WHERE {}", self.table, self.source, (self.on)("t", "n"))
    }
}

/// The rows of a table whose locators are listed in a temporary table.
pub struct Located<'a> {
    pub table: &'a str,
    pub locator: &'a [Column],
    /// The temporary table, and its column for each of the locator's.
    pub list: &'a str,
    pub listed: &'a [Column],
    /// A listed row is left alone unless this holds for it.
    pub filter: AliasCondition<'a>,
}

impl Located<'_> {
    /// A condition that a row of the table, under this alias, is listed.
    pub fn is_listed(&self, dialect: &dyn Dialect, alias: &str) -> String {
        format!(
            "({}) IN (SELECT {} FROM {})",
            dialect.list_of(alias, self.locator),
            dialect.list(self.listed),
            self.list
        )
    }
}

/// Rows that are listed by all their values. Of several identical rows, only as many are meant as are listed.
pub struct CountedRows<'a> {
    /// Its `locator` is every column that is compared.
    pub rows: Located<'a>,
    /// The list's column that numbers its rows.
    pub number: &'a Column,
    /// The list's column with a digest of each row, which is the same for identical rows.
    pub digest: &'a Column,
    /// Every column of the table that can be written.
    pub stored: &'a [Column],
}

/// The statements that delete `CountedRows`.
pub struct DeleteByValue {
    /// Deletes every row that is identical to a listed one, which may be too many.
    pub delete: String,
    /// Selects the `stored` columns of the rows that `delete` would take in excess.
    pub select_excess: String,
}
