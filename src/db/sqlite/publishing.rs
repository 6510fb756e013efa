//! The statements of a publish, for SQLite.

use super::Sqlite;
use crate::db::{Dialect, Publishing, TableName, among_located};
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
            "SELECT s.name, max(f.on_delete NOT IN ('NO ACTION', 'RESTRICT')) FROM sqlite_schema AS s, pragma_foreign_key_list(s.name) AS f
             WHERE s.type = 'table' AND f.\"table\" = {} COLLATE NOCASE GROUP BY s.name",
            self.text(&table.name)
        )
    }

    fn located(&self, table: &str, locator: &[Column], located: &str) -> String {
        format!("FROM {table} AS t WHERE {}", among_located(self, locator, located))
    }

    fn or_abort(&self) -> &'static str {
        "OR ABORT "
    }
}
