//! The statements of a publish, for MySQL and MariaDB.

use super::{MySql, catalog};
use crate::db::{Dialect, Publishing, TableName};
use crate::model::{Column, ColumnType};
use std::time::Duration;

/// An index has at most 16 columns and 3,072 bytes.
const MOST_INDEXED_COLUMNS: usize = 16;
const MOST_INDEXED_CHARACTERS: usize = 700;

impl Publishing for MySql {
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

    /// A sort looks only at the first `max_sort_length` bytes of a value.
    fn sort_key(&self, column: &Column) -> String {
        let name = self.quote(&column.name);
        match column.kind {
            ColumnType::Text(_) | ColumnType::Json { .. } | ColumnType::Bytes => {
                format!("UNHEX(SHA2({}, 256))", comparable_bytes(&name, &column.kind))
            }
            _ => name,
        }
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

    fn update_from(&self, table: &str, source: &str, columns: &[String], condition: &str) -> String {
        let assignments: Vec<_> = columns.iter().map(|column| format!("t.{column} = n.{column}")).collect();
        format!("UPDATE {table} AS t JOIN {source} AS n ON {condition} SET {}", assignments.join(", "))
    }

    /// AUTO_INCREMENT keeps ahead by itself. MariaDB also has sequences.
    fn sequences(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "SELECT column_name, SUBSTRING(column_default, 9, CHAR_LENGTH(column_default) - 9) FROM information_schema.columns
             WHERE table_schema = {} AND table_name = {} AND column_default LIKE 'nextval(`%`)'",
            catalog::schema_of(table),
            self.text(&table.name)
        ))
    }

    /// SETVAL takes only a literal, and ignores one that the sequence has passed.
    fn advance_sequence(&self, table: &str, column: &str, sequence: &str) -> Option<String> {
        Some(format!(
            "SET @bucketload = (SELECT FLOOR(MAX({column})) FROM {table} WHERE {column} <= (SELECT maximum_value FROM {sequence}));
             EXECUTE IMMEDIATE COALESCE(CONCAT({}, @bucketload, ')'), 'DO 0')",
            self.text(&format!("DO SETVAL({sequence}, "))
        ))
    }

    fn limit_lock_waits(&self, limit: Duration) -> Option<String> {
        let seconds = limit.as_secs().max(1);
        Some(format!(
            "SET innodb_lock_wait_timeout = CAST(LEAST(@@innodb_lock_wait_timeout, {seconds}) AS UNSIGNED),
                 lock_wait_timeout = CAST(LEAST(@@lock_wait_timeout, {seconds}) AS UNSIGNED);
             SELECT CONNECTION_ID()"
        ))
    }

    fn unlimit_lock_waits(&self) -> Option<&'static str> {
        Some("SET innodb_lock_wait_timeout = DEFAULT, lock_wait_timeout = DEFAULT")
    }

    /// MariaDB's, then MySQL's. Both need the PROCESS privilege.
    fn blockers(&self, session: u64) -> Vec<String> {
        let query = |(waits, id)| {
            format!(
                "SELECT CONCAT('connection ', b.trx_mysql_thread_id, ' (in a transaction since ', b.trx_started, ')') FROM {waits} AS w
                 JOIN information_schema.innodb_trx AS r ON r.trx_id = w.requesting_{id}
                 JOIN information_schema.innodb_trx AS b ON b.trx_id = w.blocking_{id} WHERE r.trx_mysql_thread_id = {session}"
            )
        };
        [
            ("information_schema.innodb_lock_waits", "trx_id"),
            ("performance_schema.data_lock_waits", "engine_transaction_id"),
        ]
        .map(query)
        .into()
    }
}

/// Bytes that are the same for two values just when the column's collation takes them for equal.
fn comparable_bytes(value: &str, kind: &ColumnType) -> String {
    if !matches!(kind, ColumnType::Text(_) | ColumnType::Json { binary: false }) {
        return format!("CAST({value} AS BINARY)");
    }
    // WEIGHT_STRING keeps the trailing spaces that most collations ignore, and gives NULL where it would fill a packet.
    format!(
        "COALESCE(IF({value} = CONCAT({value}, ' '),
             TRIM(TRAILING WEIGHT_STRING(CONCAT(LEFT({value}, 0), ' ')) FROM WEIGHT_STRING(RTRIM({value}))),
             WEIGHT_STRING({value})), CAST({value} AS BINARY))"
    )
}
