//! Decides whether a staged part still fits the table, which may have been altered since its rows were cast.
//!
//! Altering a column is the usual answer to a reject. Rows that were cast for the old column may have been rounded,
//! respelled or rejected, so their parts are loaded again.

use super::PlanInput;
use crate::config::NewColumns;
use crate::db::Table;
use crate::ledger::Part;
use crate::model::{Column, ColumnType, stable_id};
use std::collections::BTreeMap;

/// A hash of each column's definition, by its name. The ledger keeps it with a drop whose parts are being staged.
pub fn definitions(table: Option<&Table>) -> BTreeMap<String, i64> {
    let columns = table.iter().flat_map(|table| &table.columns);
    columns.map(|column| (column.name.clone(), definition(column))).collect()
}

fn definition(column: &Column) -> i64 {
    stable_id(&[&column.kind.to_string(), &column.declared, if column.not_null { "not null" } else { "" }])
}

impl PlanInput<'_> {
    /// Whether the part's staged rows are those that loading it now would give.
    pub(super) fn fits_table(&self, part: &Part) -> bool {
        let (columns, has_select) = (self.table_columns(), self.job.select.is_some());
        let fits = |staged: &Column| match columns.iter().find(|column| column.name == staged.name) {
            None => has_select,
            Some(column) if self.is_ours() => has_select || self.survives_widening(part, staged, column),
            Some(column) => !self.is_redefined(column),
        };
        part.staged_columns.0.iter().all(fits)
            && (part.staged_columns.0.is_empty() || !self.has_column_that_was_ignored())
    }

    /// Whether someone has altered the table since the drop's plan was recorded.
    pub(super) fn is_table_altered(&self) -> bool {
        self.has_column_that_was_ignored()
            || (!self.is_ours() && self.table_columns().iter().any(|column| self.is_redefined(column)))
    }

    fn table_columns(&self) -> &[Column] {
        self.snapshot.table.as_ref().map_or(&[], |table| &table.columns)
    }

    fn is_ours(&self) -> bool {
        self.snapshot.table.as_ref().is_some_and(|table| table.is_ours)
    }

    fn is_redefined(&self, column: &Column) -> bool {
        self.snapshot.drop.details.staged_for.get(&column.name).is_some_and(|recorded| *recorded != definition(column))
    }

    /// Whether the table has gained a column whose values may have been left out of the staged rows.
    fn has_column_that_was_ignored(&self) -> bool {
        let recorded = &self.snapshot.drop.details.staged_for;
        (self.job.new_columns == Some(NewColumns::Ignore) && self.job.select.is_none() && !recorded.is_empty())
            && self.table_columns().iter().any(|column| !recorded.contains_key(&column.name))
    }

    /// An import widens the columns of its own table as it goes. That keeps a part's rows unless the narrower type
    /// may have cost them something.
    fn survives_widening(&self, part: &Part, staged: &Column, column: &Column) -> bool {
        let is_exact = !matches!(staged.kind, ColumnType::Float { .. }) && !self.job.format.round;
        staged.kind.to_string() == column.kind.to_string()
            || (part.rows_rejected == 0 && is_exact && staged.kind.is_text() == column.kind.is_text())
    }
}
