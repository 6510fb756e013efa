//! Constraints, indexes and sequences, from information_schema.

use super::MySql;
use super::describe::{is_table, schema_of};
use crate::db::backend::{
    Catalog, OtherSchema, Sequence, foreign_keys_from, other_schemas_from, referrers_from, sequences_from,
    unique_indexes_from,
};
use crate::db::{Connection, Dialect, ForeignKey, Referrer, TableName, values_of};
use crate::error::Result;

#[async_trait::async_trait]
impl Catalog for MySql {
    async fn object_id(&self, db: &mut Connection, table: &TableName) -> Result<Option<String>> {
        let query =
            format!("SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables WHERE {}", is_table(table));
        db.value(&query).await
    }

    async fn referrers(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Referrer>> {
        let query = format!(
            "SELECT IF(constraint_schema = DATABASE(), table_name, CONCAT(constraint_schema, '.', table_name)) AS referrer,
                 MAX(delete_rule NOT IN ('NO ACTION', 'RESTRICT'))
             FROM information_schema.referential_constraints WHERE unique_constraint_schema = {} AND referenced_table_name = {}
             GROUP BY referrer",
            schema_of(table),
            self.text(&table.name)
        );
        Ok(referrers_from(&db.query(&query).await?))
    }

    async fn foreign_keys(&self, db: &mut Connection, table: &TableName) -> Result<Vec<ForeignKey>> {
        let query = format!(
            "SELECT constraint_name, column_name, IF(referenced_table_schema = DATABASE(), NULL, referenced_table_schema),
                 referenced_table_name, referenced_column_name
             FROM information_schema.key_column_usage WHERE {} AND referenced_table_name IS NOT NULL ORDER BY 1",
            is_table(table)
        );
        Ok(foreign_keys_from(&db.query(&query).await?))
    }

    async fn unique_indexes(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Vec<String>>> {
        let query = format!(
            "SELECT index_name, column_name FROM information_schema.statistics WHERE {} AND non_unique = 0 ORDER BY 1, seq_in_index",
            is_table(table)
        );
        Ok(unique_indexes_from(&db.query(&query).await?))
    }

    async fn sees_all_referrers(&self, db: &mut Connection) -> Result<bool> {
        // MariaDB does not show a table's constraints for SELECT alone.
        let shows_all = |grant: &String| {
            let global = grant.strip_prefix("GRANT ").and_then(|grant| grant.split_once(" ON *.* TO "));
            let shows = |name| ["ALL PRIVILEGES", "REFERENCES", "INSERT", "UPDATE", "DELETE"].contains(&name);
            global.is_some_and(|(privileges, _)| privileges.split(", ").any(shows))
        };
        Ok(values_of(db.query("SHOW GRANTS").await?).iter().any(shows_all))
    }

    /// A foreign key can point at any table that has an index.
    async fn remedy_for_hidden_referrers(
        &self,
        db: &mut Connection,
        table: &TableName,
    ) -> Result<Option<&'static str>> {
        let indexes = format!("SELECT count(*) FROM information_schema.statistics WHERE {}", is_table(table));
        let may_have_some = !self.sees_all_referrers(db).await? && db.number(&indexes).await? > 0;
        Ok(may_have_some.then_some("Run GRANT REFERENCES ON *.* for the user, which shows foreign keys and no data"))
    }

    /// Reading a view's definition takes a privilege, so any column that has the name of a view's column counts.
    async fn columns_in_use(&self, db: &mut Connection, table: &TableName) -> Result<Vec<String>> {
        let name = self.text(&table.name);
        let query = format!(
"SELECT column_name FROM information_schema.statistics WHERE table_schema = {0} AND table_name = {name} AND index_name <> 'PRIMARY'
             UNION SELECT c.column_name FROM information_schema.columns AS c JOIN information_schema.tables AS t ON t.table_name = c.table_name
             WHERE c.table_schema = {0} AND t.table_schema = {0} AND t.table_type = 'VIEW'",
schema_of(table));
        db.query(&query).await.map(values_of)
    }

    /// Only MariaDB has sequences. AUTO_INCREMENT stays ahead of a column's values by itself.
    async fn sequences(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Sequence>> {
        let query = format!(
            "SELECT column_name, SUBSTRING(column_default, 9, CHAR_LENGTH(column_default) - 9) FROM information_schema.columns
             WHERE {} AND column_default LIKE 'nextval(`%`)'",
            is_table(table)
        );
        Ok(sequences_from(&db.query(&query).await?))
    }

    async fn other_schemas_with(&self, db: &mut Connection, name: &str, table: &TableName) -> Result<Vec<OtherSchema>> {
        let name = self.text(name);
        let home = schema_of(table);
        let query = format!("SELECT table_schema, IF(table_schema = {home}, NULL, {home}), table_schema = {home} FROM information_schema.tables
             WHERE table_name = {name} AND table_schema <> DATABASE()");
        Ok(other_schemas_from(&db.query(&query).await?))
    }

    fn hides_tables(&self) -> bool {
        true
    }

    async fn would_list(&self, db: &mut Connection, schema: &str, name: &str) -> Result<bool> {
        let name = self.text(name);
        let query = format!("SELECT 1 FROM information_schema.tables WHERE table_schema = {0} AND table_name = {name}
             UNION SELECT 1 FROM information_schema.schema_privileges WHERE privilege_type = 'SELECT' AND {0} LIKE table_schema
             UNION SELECT 1 FROM information_schema.user_privileges WHERE privilege_type = 'SELECT'",self.text(schema));
        db.exists(&query).await
    }
}
