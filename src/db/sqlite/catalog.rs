//! Constraints, indexes and triggers, from sqlite_schema and the pragmas.

use super::Sqlite;
use crate::db::backend::{Catalog, foreign_keys_from, referrers_from, unique_indexes_from};
use crate::db::{Connection, Dialect, ForeignKey, Referrer, TableName, values_of};
use crate::error::Result;

#[async_trait::async_trait]
impl Catalog for Sqlite {
    async fn object_id(&self, db: &mut Connection, table: &TableName) -> Result<Option<String>> {
        db.value(&format!("SELECT rootpage FROM sqlite_schema WHERE name = {}", self.text(&table.name))).await
    }

    async fn referrers(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Referrer>> {
        let query = format!(
            "SELECT s.name, max(f.on_delete NOT IN ('NO ACTION', 'RESTRICT')) FROM sqlite_schema AS s, pragma_foreign_key_list(s.name) AS f
             WHERE s.type = 'table' AND f.\"table\" = {} COLLATE NOCASE GROUP BY s.name",
            self.text(&table.name)
        );
        Ok(referrers_from(&db.query(&query).await?))
    }

    /// A foreign key that names no column points at the primary key.
    async fn foreign_keys(&self, db: &mut Connection, table: &TableName) -> Result<Vec<ForeignKey>> {
        let query = format!(
            "SELECT f.id, f.\"from\", NULL, s.name, coalesce(f.\"to\", (SELECT name FROM pragma_table_info(s.name) WHERE pk = f.seq + 1))
             FROM pragma_foreign_key_list({}) AS f JOIN sqlite_schema AS s ON s.type = 'table' AND s.name = f.\"table\" COLLATE NOCASE ORDER BY 1",
            self.text(&table.name)
        );
        Ok(foreign_keys_from(&db.query(&query).await?))
    }

    /// A primary key that is the row id has no index.
    async fn unique_indexes(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Vec<String>>> {
        let query = format!(
            "SELECT i.name, c.name, c.seqno FROM pragma_index_list({0}) AS i, pragma_index_info(i.name) AS c WHERE i.\"unique\" AND i.origin <> 'pk'
             UNION ALL SELECT '', name, pk FROM pragma_table_info({0}) WHERE pk > 0 ORDER BY 1, 3",
            self.text(&table.name)
        );
        Ok(unique_indexes_from(&db.query(&query).await?))
    }

    /// A column counts if the text of an index, a view or a trigger has both its name and the table's.
    async fn columns_in_use(&self, db: &mut Connection, table: &TableName) -> Result<Vec<String>> {
        let name = self.text(&table.name);
        let query = format!(
"SELECT c.name FROM pragma_table_info({name}) AS c, sqlite_schema AS s
             WHERE s.type <> 'table' AND s.name NOT LIKE 'bucketload%' AND instr(lower(s.sql), lower({name})) AND instr(lower(s.sql), lower(c.name))");
        db.query(&query).await.map(values_of)
    }

    async fn has_hooks(&self, db: &mut Connection, table: &TableName) -> Result<Option<bool>> {
        let name = self.text(&table.name);
        let query =
            format!("SELECT count(*) FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = {name} COLLATE NOCASE");
        Ok(Some(db.number(&query).await? > 0))
    }
}
