//! MySQL's and MariaDB's SQL.

use super::{catalog, write};
use crate::db::{Dialect, Encoded, MADE_BY_US, TableName};
use crate::model::{Batch, Column, ColumnType, Value};

pub struct MySql;

/// An index has at most 16 columns and 3,072 bytes.
const MOST_INDEXED_COLUMNS: usize = 16;
const MOST_INDEXED_CHARACTERS: usize = 700;

impl Dialect for MySql {
    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn text(&self, text: &str) -> String {
        self.literal(Value::text(text), &ColumnType::TEXT)
    }

    fn literal(&self, value: Value, _kind: &ColumnType) -> String {
        let mut literal = Vec::new();
        write::literal(value, &mut literal);
        String::from_utf8_lossy(&literal).into_owned()
    }

    fn type_name(&self, kind: &ColumnType, is_key: bool) -> String {
        match kind {
            // Keys that differ in case stay different, as they do in the other databases.
            ColumnType::Text(limits) if is_key => {
                format!("varchar({}) COLLATE utf8mb4_bin", limits.characters.unwrap_or(255))
            }
            ColumnType::Text(limits) if limits.characters.is_none() => "mediumtext".into(),
            ColumnType::Time { .. } => "time(6)".into(),
            ColumnType::Timestamp { .. } => "datetime(6)".into(),
            ColumnType::Instant { .. } => format!("datetime(6) COMMENT '{}'", catalog::IN_UTC),
            ColumnType::Uuid => "char(36)".into(),
            ColumnType::Bytes => "longblob".into(),
            kind => kind.to_string(),
        }
    }

    fn encode(&self, columns: &[Column], rows: &Batch) -> Encoded {
        Encoded { bytes: write::encode(columns, rows), rows: rows.len() }
    }

    fn read(&self, column: &Column) -> String {
        let name = self.quote(&column.name);
        match column.kind {
            // A FLOAT is sent with six digits only.
            ColumnType::Float { single: true, .. } => format!("{name} + 0e0"),
            _ if column.declared.starts_with("bit") || column.declared.contains(" zerofill") => format!("{name} + 0"),
            _ => name,
        }
    }

    fn create_table(&self, table: &str, definitions: &str) -> String {
        format!("CREATE TABLE {table} ({definitions}) ENGINE = InnoDB CHARACTER SET utf8mb4 COMMENT '{MADE_BY_US}'")
    }

    /// The index is part of the statement, because CREATE INDEX would commit.
    fn create_temporary(&self, name: &str, definitions: &str, indexed: &[Column]) -> String {
        let indexed: Vec<_> =
            indexed.iter().filter(|column| !column.kind.is_respelled()).take(MOST_INDEXED_COLUMNS).collect();
        let prefix = MOST_INDEXED_CHARACTERS / indexed.len().max(4);
        let part = |column: &&Column| match &column.kind {
            ColumnType::Text(limits) if limits.characters.is_some_and(|most| most as usize <= prefix) => {
                self.quote(&column.name)
            }
            ColumnType::Bytes if !column.declared.contains("blob") => self.quote(&column.name),
            ColumnType::Text(_) | ColumnType::Bytes | ColumnType::Json { .. } => {
                format!("{}({})", self.quote(&column.name), prefix.min(60))
            }
            _ => self.quote(&column.name),
        };
        let parts = indexed.iter().map(part).collect::<Vec<_>>().join(", ");
        let index = if parts.is_empty() { String::new() } else { format!(", KEY ({parts})") };
        // Text takes the database's collation, so that it can be compared with the user's tables, unless that would lose characters.
        let create = self.text(&format!("CREATE TEMPORARY TABLE {name} ({definitions}{index}) ENGINE = InnoDB"));
        format!(
            "SET @bucketload = CONCAT({create}, IF(@@character_set_database = 'utf8mb4', '', ' CHARACTER SET utf8mb4'));
             PREPARE bucketload FROM @bucketload; EXECUTE bucketload"
        )
    }

    fn retype(&self, table: &TableName, old: &Column, new: &Column) -> String {
        let kind = self.type_name(&new.kind, old.not_null) + if old.not_null { " NOT NULL" } else { "" };
        format!("ALTER TABLE {} MODIFY {} {kind}", (self as &dyn Dialect).table(table), self.quote(&new.name))
    }

    /// The lock goes with the connection, which is not used again.
    fn begin_ddl(&self) -> &'static str {
        "DO GET_LOCK(LEFT(CONCAT('bucketload ', DATABASE()), 64), 86400); SET lock_wait_timeout = 1"
    }

    fn ledger_table_suffix(&self, _table: &str, _has_data: bool) -> String {
        " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin".into()
    }

    fn overwrite(&self, columns: &[&str]) -> String {
        let assignments: Vec<_> = columns.iter().map(|column| format!("{column} = VALUES({column})")).collect();
        format!("ON DUPLICATE KEY UPDATE {}", assignments.join(", "))
    }

    fn count_working(&self, session: &str) -> String {
        format!("SELECT count(*) FROM information_schema.processlist WHERE id = {session} AND command <> 'Sleep'")
    }

    fn analyze(&self, table: &str) -> String {
        format!("ANALYZE TABLE {table}")
    }

    fn referrers(&self, table: &TableName) -> String {
        format!(
            "SELECT DISTINCT table_name FROM information_schema.key_column_usage WHERE referenced_table_schema = {} AND referenced_table_name = {}",
            catalog::schema_of(table),
            self.text(&table.name)
        )
    }

    fn located(&self, table: &str, locator: &[Column], by_value: bool, located: &str) -> String {
        let same = |(index, column): (usize, &Column)| match (self.quote(&column.name), &column.kind) {
            // The first comparison can use an index, and the second tells `smith` from `Smith `.
            (name, ColumnType::Text(_) | ColumnType::Json { binary: false }) if by_value => {
                format!("t.{name} <=> g.l{index} AND CAST(t.{name} AS BINARY) <=> CAST(g.l{index} AS BINARY)")
            }
            (name, _) => format!("t.{name} <=> g.l{index}"),
        };
        let condition = locator.iter().enumerate().map(same).collect::<Vec<_>>().join(" AND ");
        match by_value {
            true => format!("FROM {table} AS t STRAIGHT_JOIN {located} AS g ON {condition} WHERE TRUE"),
            false => format!("FROM {located} AS g STRAIGHT_JOIN {table} AS t ON {condition} WHERE TRUE"),
        }
    }

    fn delete(&self, rows: &str) -> String {
        format!("DELETE t {rows}")
    }

    fn drops_zones(&self) -> bool {
        true
    }

    fn update_from(&self, table: &str, source: &str, columns: &[String], condition: &str) -> String {
        let assignments: Vec<_> = columns.iter().map(|column| format!("t.{column} = n.{column}")).collect();
        format!("UPDATE {table} AS t JOIN {source} AS n ON {condition} SET {}", assignments.join(", "))
    }

    fn filling_order(&self) -> (&'static str, Option<&'static str>) {
        ("_bucketload_row", Some("_bucketload_row BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"))
    }
}
