//! Creates, alters and rebuilds tables in PostgreSQL.

use super::Postgres;
use crate::db::backend::Ddl;
use crate::db::{Connection, Dialect, KeptColumn, MADE_BY_US, Remake, TableName, field, values_of};
use crate::error::Result;
use crate::model::Column;

#[async_trait::async_trait]
impl Ddl for Postgres {
    fn begin_ddl(&self) -> &'static str {
        "SELECT pg_advisory_xact_lock(7094718403914345836); SET LOCAL lock_timeout = '1s'"
    }

    /// If logical replication publishes all tables, the server refuses deletes from one that has no replica identity.
    fn create_table(&self, table: &str, definitions: &str, has_key: bool) -> String {
        let identity = if has_key { String::new() } else { format!("; ALTER TABLE {table} REPLICA IDENTITY FULL") };
        format!("CREATE TABLE {table} ({definitions}); COMMENT ON TABLE {table} IS '{MADE_BY_US}'{identity}")
    }

    fn create_temporary(&self, name: &str, definitions: &str, _indexed: &[Column]) -> String {
        format!("CREATE TEMPORARY TABLE {name} ({definitions}) ON COMMIT DROP")
    }

    fn analyze_temporary(&self, name: &str) -> Option<String> {
        Some(format!("SET LOCAL default_statistics_target = 5; ANALYZE {name}"))
    }

    async fn remake(&self, db: &mut Connection, remake: &Remake<'_>) -> Result<()> {
        let (table, mut actions) = (self.table(&remake.table.name), Vec::new());
        if remake.changes_key() {
            let query = format!(
                "SELECT conname FROM pg_constraint WHERE contype = 'p' AND conrelid = {}::regclass",
                self.text(&table)
            );
            let names = values_of(db.query(&query).await?);
            actions.extend(names.iter().map(|name| format!("DROP CONSTRAINT {}", self.quote(name))));
            actions.push(format!("REPLICA IDENTITY {}", if remake.key.is_empty() { "FULL" } else { "DEFAULT" }));
        }
        for KeptColumn { old, retyped } in &remake.kept {
            let alter = format!("ALTER COLUMN {}", self.quote(&old.name));
            actions.extend(retyped.map(|new| format!("{alter} TYPE {} USING NULL", self.type_name(&new.kind, false))));
            actions.extend((remake.was_key(old) && !remake.is_key(old)).then(|| format!("{alter} DROP NOT NULL")));
        }
        for action in actions.into_iter().chain(remake.drops_and_adds(self)) {
            db.execute(&format!("ALTER TABLE {table} {action}")).await?;
        }
        Ok(())
    }

    fn can_rebuild(&self) -> bool {
        true
    }

    async fn empty_for_rebuild(&self, db: &mut Connection, table: &TableName) -> Result<Vec<String>> {
        let table = self.table(table);
        let empty = format!(
            "SET LOCAL lock_timeout = '1s'; TRUNCATE {table};
             SELECT set_config('maintenance_work_mem', greatest(setting::bigint, 262144)::text, true) FROM pg_settings WHERE name = 'maintenance_work_mem'"
        );
        let name = self.text(&table);
        // For each index, a statement that drops it and one that creates it.
        let indexes = format!(
            "SELECT CASE WHEN k.oid IS NULL THEN format('DROP INDEX %s', indexrelid::regclass)
                         ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', indrelid::regclass, conname) END,
                    CASE WHEN k.oid IS NULL THEN pg_get_indexdef(indexrelid)
                         ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', indrelid::regclass, conname, pg_get_constraintdef(k.oid)) END
             FROM pg_index JOIN pg_class i ON i.oid = indexrelid LEFT JOIN pg_constraint k ON conindid = indexrelid AND conrelid = indrelid
             WHERE indrelid = to_regclass({name}) AND i.relkind = 'i' AND NOT i.relispartition AND i.reltablespace = 0
             AND pg_has_role(i.relowner, 'USAGE') AND has_schema_privilege(i.relnamespace, 'CREATE')
             AND indisvalid AND NOT indisreplident AND NOT indisclustered AND indexprs IS NULL AND (k.oid IS NULL OR i.reloptions IS NULL)
             AND NOT EXISTS (SELECT FROM pg_description WHERE objoid IN (indexrelid, k.oid))
             AND NOT EXISTS (SELECT FROM pg_depend WHERE refobjid IN (indexrelid, k.oid) AND deptype = 'n')"
        );
        db.execute(&empty).await?;
        let indexes = db.query(&indexes).await?;
        for index in &indexes {
            db.execute(field(index, 0)).await?;
        }
        Ok(indexes.iter().map(|index| field(index, 1).into()).collect())
    }
}
