//! Creates and alters tables in MySQL.

use super::{MySql, select::FILLING_ORDER};
use crate::db::backend::Ddl;
use crate::db::{Connection, Dialect, KeptColumn, MADE_BY_US, Remake};
use crate::error::Result;
use crate::model::Column;

#[async_trait::async_trait]
impl Ddl for MySql {
    /// The lock is released when the connection closes, which it does after any schema change.
    fn begin_ddl(&self) -> &'static str {
        "DO GET_LOCK(LEFT(CONCAT('bucketload ', DATABASE()), 64), 86400); SET lock_wait_timeout = 1"
    }

    fn create_table(&self, table: &str, definitions: &str, _has_key: bool) -> String {
        format!("CREATE TABLE {table} ({definitions}) ENGINE = InnoDB CHARACTER SET utf8mb4 COMMENT '{MADE_BY_US}'")
    }

    /// The index is part of the statement, because CREATE INDEX would commit. A rollback to a savepoint leaves the
    /// table behind, so it is dropped first.
    fn create_temporary(&self, name: &str, definitions: &str, indexed: &[Column]) -> String {
        let index = if indexed.is_empty() { String::new() } else { format!(", KEY ({})", self.list(indexed)) };
        // A server may insist on a primary key. One that is too old for an invisible column goes without.
        let row_id = match FILLING_ORDER {
            (column, row_id) if !definitions.contains(column) => {
                format!(" /*!80023 , {row_id} */ /*M! , {row_id} */")
            }
            _ => String::new(),
        };
        // Text takes the database's collation, so that it can be compared with the user's tables, unless that would
        // lose characters.
        let create = self.text(&format!(
            "CREATE TEMPORARY TABLE {name} ({definitions}{row_id}{index}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC"
        ));
        format!(
            "DROP TEMPORARY TABLE IF EXISTS {name};
             SET @bucketload = CONCAT({create}, IF(@@character_set_database = 'utf8mb4', '', ' CHARACTER SET utf8mb4'));
             PREPARE bucketload FROM @bucketload; EXECUTE bucketload"
        )
    }

    fn analyze(&self, table: &str) -> String {
        format!("ANALYZE TABLE {table}")
    }

    /// It is one statement, because MySQL commits after each.
    async fn remake(&self, db: &mut Connection, remake: &Remake<'_>) -> Result<()> {
        let (table, mut actions) = (remake.table, Vec::new());
        if remake.changes_key() {
            // On a server that insists on a primary key the table may have a hidden one, which is not among its
            // columns.
            let hidden = table.locator.iter().find(|key| table.columns.iter().all(|column| column.name != key.name));
            if hidden.is_some() || !table.primary_key.is_empty() {
                actions.push("DROP PRIMARY KEY".into());
            }
            actions.extend(hidden.map(|column| format!("DROP COLUMN {}", self.quote(&column.name))));
        }
        for &KeptColumn { old, retyped } in &remake.kept {
            let definition = match (retyped, remake.was_key(old), remake.is_key(old)) {
                (Some(new), ..) => remake.define(self, new),
                (None, false, true) => remake.define(self, old),
                (None, true, false) => self.definitions(std::slice::from_ref(old)),
                _ => continue,
            };
            actions.push(format!("MODIFY {definition}"));
        }
        actions.extend(remake.drops_and_adds(self));
        if remake.changes_key() && remake.key.is_empty() {
            actions.extend(db.required_key().map(|hidden| format!("ADD COLUMN {hidden}")));
        }
        if actions.is_empty() {
            return Ok(());
        }
        db.define(&format!("ALTER TABLE {} {}", self.table(&table.name), actions.join(", "))).await
    }
}
