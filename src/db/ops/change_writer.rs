//! Copies rows into a table of changes, within the database.

use crate::db::backend::Projection;
use crate::db::{Connection, Dialect, TableName};
use crate::error::Result;
use crate::model::{Column, Value};

/// Inserts rows that begin with a stamp: some values that are the same for all of them.
pub struct ChangeWriter {
    table: String,
    columns: Vec<Column>,
    stamp: Vec<String>,
}

impl ChangeWriter {
    /// `columns` are those of the stamp, and then those that are copied.
    pub fn new(dialect: &dyn Dialect, table: &TableName, columns: Vec<Column>, stamp: &[Value]) -> Self {
        let stamp = stamp.iter().zip(&columns).map(|(value, column)| dialect.literal(*value, &column.kind)).collect();
        ChangeWriter { table: dialect.table(table), columns, stamp }
    }

    fn copied(&self) -> &[Column] {
        &self.columns[self.stamp.len()..]
    }

    /// What to select from a table that has the copied columns under the same names.
    pub(super) fn projection(&self) -> Projection<'_> {
        self.projection_of(self.copied())
    }

    /// What to select from a table that has them under other names.
    pub(super) fn projection_of<'a>(&'a self, columns: &'a [Column]) -> Projection<'a> {
        Projection::Columns { literals: &self.stamp, columns }
    }

    /// Inserts the rows of a query that selects one of this writer's projections.
    pub(super) async fn insert(&self, db: &mut Connection, query: &str) -> Result<()> {
        let insert = format!("{} {query}", db.dialect().insert_into(&self.table, &self.columns));
        db.execute(&db.backend().exact_insert(self.copied(), insert)).await.map(drop)
    }
}
