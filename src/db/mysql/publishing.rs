//! The statements of a publish, for MySQL and MariaDB.

use super::{MySql, catalog, instants};
use crate::db::{Dialect, HiddenReferrers, Publishing, TableName};
use crate::model::{Column, ColumnType};
use std::time::Duration;

/// An index has at most 16 columns and 3,072 bytes.
const MOST_INDEXED_COLUMNS: usize = 16;
const MOST_INDEXED_CHARACTERS: u32 = 700;

impl Publishing for MySql {
    /// The index is part of the statement, because CREATE INDEX would commit. A rollback to a savepoint leaves the
    /// table behind, so it may exist.
    fn create_temporary(&self, name: &str, definitions: &str, indexed: &[Column]) -> String {
        let dialect: &dyn Dialect = self;
        let index = if indexed.is_empty() { String::new() } else { format!(", KEY ({})", dialect.list("", indexed)) };
        // A server may insist on a primary key. One that is too old for an invisible column goes without.
        let row_id = match self.filling_order() {
            (column, Some(row_id)) if !definitions.contains(column) => {
                format!(" /*!80023 , {row_id} */ /*M! , {row_id} */")
            }
            _ => String::new(),
        };
        // Text takes the database's collation, so that it can be compared with the user's tables, unless that would lose characters.
        let create = self.text(&format!(
            "CREATE TEMPORARY TABLE {name} ({definitions}{row_id}{index}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC"
        ));
        format!(
            "DROP TEMPORARY TABLE IF EXISTS {name};
             SET @bucketload = CONCAT({create}, IF(@@character_set_database = 'utf8mb4', '', ' CHARACTER SET utf8mb4'));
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
            _ => self.exact(&name, &column.kind).unwrap_or(name),
        }
    }

    /// An index on the first characters would make a join quadratic where many keys begin alike.
    fn key_checksum(&self, prefix: &str, key: &[Column]) -> Option<String> {
        let characters = |column: &Column| match &column.kind {
            ColumnType::Text(limits) => limits.characters,
            ColumnType::Bytes if !column.declared.contains("blob") => {
                ColumnType::split_declared(&column.declared).1.first().copied()
            }
            ColumnType::Bytes | ColumnType::Json { .. } | ColumnType::Other => None,
            _ => Some(8),
        };
        let fits = key.iter().map(characters).sum::<Option<u32>>().is_some_and(|sum| sum <= MOST_INDEXED_CHARACTERS);
        let bytes = |column: &Column| comparable_bytes(&format!("{prefix}{}", self.quote(&column.name)), &column.kind);
        (!fits || key.len() > MOST_INDEXED_COLUMNS).then(|| checksum(key.iter().map(bytes)))
    }

    fn located(&self, table: &str, locator: &[Column], located: &str) -> String {
        let same = |(column, index): (&Column, usize)| {
            let (theirs, ours) = (format!("t.{}", self.quote(&column.name)), format!("g.l{index}"));
            (self as &dyn Dialect).equal(&theirs, "=", &ours, &column.kind)
        };
        let condition = locator.iter().zip(0..).map(same).collect::<Vec<_>>().join(" AND ");
        format!("FROM {located} AS g STRAIGHT_JOIN {table} AS t WHERE {condition}")
    }

    fn located_by_value(&self, table: &str, columns: &[Column], located: &str) -> String {
        let same = |(column, index): (&Column, usize)| match (self.quote(&column.name), &column.kind) {
            // This tells `smith` from `Smith `.
            (name, ColumnType::Text(_) | ColumnType::Json { binary: false }) => {
                format!("CAST(t.{name} AS BINARY) <=> CAST(g.l{index} AS BINARY)")
            }
            (name, kind) => (self as &dyn Dialect).equal(&format!("t.{name}"), "<=>", &format!("g.l{index}"), kind),
        };
        let condition = columns.iter().zip(0..).map(same).collect::<Vec<_>>().join(" AND ");
        format!("FROM {table} AS t STRAIGHT_JOIN {located} AS g WHERE {condition}")
    }

    fn row_checksum(&self, prefix: &str, columns: &[Column]) -> String {
        checksum(columns.iter().map(|column| format!("CAST({prefix}{} AS BINARY)", self.quote(&column.name))))
    }

    fn locking(&self) -> &'static str {
        "FOR UPDATE"
    }

    fn referrers(&self, table: &TableName) -> String {
        format!(
            "SELECT IF(constraint_schema = DATABASE(), table_name, CONCAT(constraint_schema, '.', table_name)) AS referrer,
                 MAX(delete_rule NOT IN ('NO ACTION', 'RESTRICT'))
             FROM information_schema.referential_constraints WHERE unique_constraint_schema = {} AND referenced_table_name = {}
             GROUP BY referrer",
            catalog::schema_of(table),
            self.text(&table.name)
        )
    }

    fn hidden_referrers(&self) -> Option<HiddenReferrers> {
        Some(HiddenReferrers {
            grants: "SHOW GRANTS",
            // MariaDB does not show a table's constraints for SELECT alone.
            are_shown_by: |grant| {
                let global = grant.strip_prefix("GRANT ").and_then(|grant| grant.split_once(" ON *.* TO "));
                let shows = |name| ["ALL PRIVILEGES", "REFERENCES", "INSERT", "UPDATE", "DELETE"].contains(&name);
                global.is_some_and(|(privileges, _)| privileges.split(", ").any(shows))
            },
            remedy: "Run GRANT REFERENCES ON *.* for the user, which shows foreign keys and no data",
            count_indexes: |table| {
                format!("SELECT count(*) FROM information_schema.statistics WHERE {}", catalog::is_table(table))
            },
        })
    }

    fn references(&self, table: &TableName) -> String {
        format!(
            "SELECT constraint_name, column_name, IF(referenced_table_schema = DATABASE(), NULL, referenced_table_schema),
                 referenced_table_name, referenced_column_name
             FROM information_schema.key_column_usage WHERE {} AND referenced_table_name IS NOT NULL ORDER BY 1",
            catalog::is_table(table)
        )
    }

    fn unique_columns(&self, table: &TableName) -> String {
        format!(
            "SELECT index_name, column_name FROM information_schema.statistics WHERE {} AND non_unique = 0 ORDER BY 1, seq_in_index",
            catalog::is_table(table)
        )
    }

    fn exact_insert(&self, columns: &[Column], insert: String) -> String {
        if columns.iter().any(|column| instants::is_zoned(&column.kind)) {
            instants::at_fixed_offset(&insert)
        } else {
            insert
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
             WHERE {} AND column_default LIKE 'nextval(`%`)'",
            catalog::is_table(table)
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

/// One number for several strings of bytes, which may be NULL.
fn checksum(values: impl Iterator<Item = String>) -> String {
    match &values.map(|value| format!("IFNULL(CRC32({value}), 1)")).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        several => format!("CRC32(CONCAT_WS(',', {}))", several.join(", ")),
    }
}
