//! The statements of a publish, for SQLite.

use super::Sqlite;
use crate::db::{Dialect, Publishing, TableName};
use crate::model::Column;

impl Publishing for Sqlite {
    fn create_temporary(&self, name: &str, definitions: &str, _indexed: &[Column]) -> String {
        format!("CREATE TEMPORARY TABLE {name} ({definitions})")
    }

    fn sort_key(&self, column: &Column) -> String {
        self.quote(&column.name)
    }

    fn referrers(&self, table: &TableName) -> String {
        format!(
            "SELECT DISTINCT s.name FROM sqlite_schema AS s, pragma_foreign_key_list(s.name) AS f WHERE s.type = 'table' AND f.\"table\" = {} COLLATE NOCASE",
            self.text(&table.name)
        )
    }

    fn located(&self, table: &str, locator: &[Column], _by_value: bool, located: &str) -> String {
        let names: Vec<_> = (0..locator.len()).map(|index| format!("l{index}")).collect();
        let locator = (self as &dyn Dialect).list("t.", locator);
        format!("FROM {table} AS t WHERE ({locator}) IN (SELECT {} FROM {located})", names.join(", "))
    }

    fn or_abort(&self) -> &'static str {
        "OR ABORT "
    }
}
