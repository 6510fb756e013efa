//! MySQL's and MariaDB's names, values and types.

use super::{checksum, describe, instants, write};
use crate::db::{Dialect, Encoded};
use crate::model::{Batch, Column, ColumnType, Value};

/// An index has at most 16 columns and 3,072 bytes.
const MOST_INDEXED_COLUMNS: usize = 16;
const MOST_INDEXED_CHARACTERS: u32 = 700;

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
            // The range lets the server use an index, and is wide enough to cover an hour that the clocks repeat.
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
            ColumnType::Instant { .. } => format!("datetime(6) COMMENT '{}'", describe::IN_UTC),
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

    fn ledger_table_suffix(&self, _table: &str, _has_data: bool) -> String {
        " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin".into()
    }

    fn overwrite(&self, columns: &[&str]) -> String {
        let assignments: Vec<_> = columns.iter().map(|column| format!("{column} = VALUES({column})")).collect();
        format!("ON DUPLICATE KEY UPDATE {}", assignments.join(", "))
    }

    /// A sort looks only at the first `max_sort_length` bytes of a value, so long values are grouped by a hash.
    fn group_key(&self, column: &Column) -> String {
        let name = self.quote(&column.name);
        match column.kind {
            ColumnType::Text(_) | ColumnType::Json { .. } | ColumnType::Bytes => {
                format!("UNHEX(SHA2({}, 256))", checksum::comparable_bytes(&name, &column.kind))
            }
            _ => self.exact(&name, &column.kind).unwrap_or(name),
        }
    }

    /// An index on a key's first characters would make a join quadratic if many keys begin alike.
    fn key_checksum(&self, alias: Option<&str>, key: &[Column]) -> Option<String> {
        let characters = |column: &Column| match &column.kind {
            ColumnType::Text(limits) => limits.characters,
            ColumnType::Bytes if !column.declared.contains("blob") => {
                ColumnType::split_declared(&column.declared).1.first().copied()
            }
            ColumnType::Bytes | ColumnType::Json { .. } | ColumnType::Other => None,
            _ => Some(8),
        };
        let fits = key.iter().map(characters).sum::<Option<u32>>().is_some_and(|sum| sum <= MOST_INDEXED_CHARACTERS);
        let name =
            |column: &Column| alias.map_or_else(|| self.quote(&column.name), |alias| self.column_of(alias, column));
        let bytes = |column: &Column| checksum::comparable_bytes(&name(column), &column.kind);
        (!fits || key.len() > MOST_INDEXED_COLUMNS).then(|| checksum::of(key.iter().map(bytes)))
    }
}
