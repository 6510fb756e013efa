//! MySQL's and MariaDB's SQL.

use super::{catalog, instants, write};
use crate::db::{Dialect, Encoded, MADE_BY_US, Orphans};
use crate::model::{Batch, Column, ColumnType, Value};

pub struct MySql;

impl Dialect for MySql {
    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn text(&self, text: &str) -> String {
        self.literal(Value::text(text), &ColumnType::TEXT)
    }

    fn literal(&self, value: Value, kind: &ColumnType) -> String {
        let mut literal = Vec::new();
        match value {
            Value::Timestamp(micros) if instants::is_zoned(kind) => instants::literal(micros, &mut literal),
            _ => write::literal(value, &mut literal),
        }
        String::from_utf8_lossy(&literal).into_owned()
    }

    fn has_value(&self, column: &str, value: Value, kind: &ColumnType) -> String {
        let literal = self.literal(value, kind);
        match value {
            // The range is for an index, and is wide enough for any hour that the clocks repeat.
            Value::Timestamp(_) if instants::is_zoned(kind) => format!(
                "{column} BETWEEN {literal} - INTERVAL 3 HOUR AND {literal} + INTERVAL 3 HOUR AND UNIX_TIMESTAMP({column}) = {}",
                literal.trim_start_matches("FROM_UNIXTIME")
            ),
            _ => format!("{column} = {literal}"),
        }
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
            kind if instants::is_zoned(kind) => "timestamp(6) NULL".into(),
            ColumnType::Instant { .. } => format!("datetime(6) COMMENT '{}'", catalog::IN_UTC),
            ColumnType::Uuid => "char(36)".into(),
            ColumnType::Bytes => "longblob".into(),
            kind => kind.to_string(),
        }
    }

    fn encode(&self, columns: &[Column], rows: &Batch) -> Encoded {
        write::encode(columns, rows)
    }

    fn read(&self, column: &Column) -> String {
        let name = self.quote(&column.name);
        match column.kind {
            // A FLOAT is sent with six digits only.
            ColumnType::Float { single: true, .. } => format!("{name} + 0e0"),
            _ if column.declared.starts_with("bit") || column.declared.contains(" zerofill") => format!("{name} + 0"),
            _ => self.exact(&name, &column.kind).unwrap_or(name),
        }
    }

    fn exact(&self, value: &str, kind: &ColumnType) -> Option<String> {
        instants::is_zoned(kind).then(|| format!("UNIX_TIMESTAMP({value})"))
    }

    fn exact_update(&self, columns: &[Column], update: &dyn Fn(&str) -> String) -> String {
        instants::update(columns, update)
    }

    fn create_table(&self, table: &str, definitions: &str, _has_key: bool) -> String {
        format!("CREATE TABLE {table} ({definitions}) ENGINE = InnoDB CHARACTER SET utf8mb4 COMMENT '{MADE_BY_US}'")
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

    fn orphans(&self) -> Option<&'static Orphans> {
        Some(&super::orphans::ORPHANS)
    }

    fn analyze(&self, table: &str) -> String {
        format!("ANALYZE TABLE {table}")
    }

    fn drops_zones(&self) -> bool {
        true
    }

    fn filling_order(&self) -> (&'static str, Option<&'static str>) {
        ("_bucketload_row", Some("_bucketload_row BIGINT NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"))
    }
}
