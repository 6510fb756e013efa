//! Creates tables in SQLite.

use super::Sqlite;
use crate::db::backend::Ddl;
use crate::db::{Connection, Dialect, MADE_BY_US, Remake, ops, values_of};
use crate::error::Result;
use crate::model::Column;

#[async_trait::async_trait]
impl Ddl for Sqlite {
    /// The write lock that every transaction takes is enough.
    fn begin_ddl(&self) -> &'static str {
        ""
    }

    fn create_table(&self, table: &str, definitions: &str, _has_key: bool) -> String {
        format!("CREATE TABLE {table} (/* {MADE_BY_US} */ {definitions})")
    }

    fn create_temporary(&self, name: &str, definitions: &str, _indexed: &[Column]) -> String {
        format!("CREATE TEMPORARY TABLE {name} ({definitions})")
    }

    /// SQLite cannot alter a key, so the table is dropped and created. Its views survive that, and its indexes and
    /// triggers are created again.
    async fn remake(&self, db: &mut Connection, remake: &Remake<'_>) -> Result<()> {
        let name = &remake.table.name;
        let query = format!(
            "SELECT sql FROM sqlite_schema WHERE type IN ('index', 'trigger') AND tbl_name = {} COLLATE NOCASE",
            self.text(&name.name)
        );
        let built_on_it = values_of(db.query(&query).await?);
        let is_unwanted = |old: &&Column| remake.columns.iter().all(|column| column.name != old.name);
        let unwanted = remake.kept.iter().map(|kept| kept.old).filter(is_unwanted);
        let columns: Vec<_> = remake.columns.iter().chain(unwanted).cloned().collect();
        db.execute(&format!("DROP TABLE {}", self.table(name))).await?;
        ops::create_table(db, name, &columns, remake.key).await?;
        for statement in built_on_it {
            db.execute(&statement).await?;
        }
        Ok(())
    }
}
