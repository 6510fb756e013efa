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

    /// A foreign key that names no column points at the primary key.
    fn references(&self, table: &TableName) -> String {
        format!(
            "SELECT f.id, f.\"from\", NULL, s.name, coalesce(f.\"to\", (SELECT name FROM pragma_table_info(s.name) WHERE pk = f.seq + 1))
             FROM pragma_foreign_key_list({}) AS f JOIN sqlite_schema AS s ON s.type = 'table' AND s.name = f.\"table\" COLLATE NOCASE ORDER BY 1",
            self.text(&table.name)
        )
    }

    /// A primary key that is the row id has no index.
    fn unique_columns(&self, table: &TableName) -> String {
        format!(
            "SELECT i.name, c.name, c.seqno FROM pragma_index_list({0}) AS i, pragma_index_info(i.name) AS c WHERE i.\"unique\" AND i.origin <> 'pk'
             UNION ALL SELECT '', name, pk FROM pragma_table_info({0}) WHERE pk > 0 ORDER BY 1, 3",
            self.text(&table.name)
        )
    }

    fn count_hooks(&self, table: &TableName) -> Option<String> {
        let name = self.text(&table.name);
        Some(format!("SELECT count(*) FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = {name} COLLATE NOCASE"))
    }

    fn located(&self, table: &str, locator: &[Column], located: &str) -> String {
        format!("FROM {table} AS t WHERE {}", among_located(self, locator, located))
    }

    fn or_abort(&self) -> &'static str {
        "OR ABORT "
    }
}
