//! PostgreSQL's names, values and types.

use crate::db::{Dialect, Encoded, Table};
use crate::model::{Batch, Column, ColumnType};

pub struct Postgres;

impl Dialect for Postgres {
    fn text(&self, text: &str) -> String {
        // An E'...' literal reads the same whatever standard_conforming_strings is.
        format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\0', "\u{fffd}"))
    }

    fn type_name(&self, kind: &ColumnType, _is_key: bool) -> String {
        match kind {
            ColumnType::Float { .. } => "double precision".into(),
            ColumnType::Json { binary: true } => "jsonb".into(),
            ColumnType::Bytes => "bytea".into(),
            kind => kind.to_string(),
        }
    }

    fn encode(&self, columns: &[Column], rows: &Batch) -> Encoded {
        Encoded::new(super::write::encode(columns, rows), rows)
    }

    fn ledger_table_suffix(&self, table: &str, has_data: bool) -> String {
        if has_data { format!("; ALTER TABLE {table} ALTER COLUMN data SET STORAGE EXTERNAL") } else { String::new() }
    }

    fn sorted_text(&self) -> &'static str {
        "VARCHAR(16) COLLATE \"C\""
    }

    fn check_at_once(&self) -> Option<&'static str> {
        Some("SET CONSTRAINTS ALL IMMEDIATE")
    }

    fn insert_into(&self, table: &str, columns: &[Column]) -> String {
        format!("INSERT INTO {table} ({}) OVERRIDING SYSTEM VALUE", self.list(columns))
    }

    fn comparable(&self, value: &str, kind: &ColumnType) -> String {
        match kind {
            ColumnType::Json { binary: false } | ColumnType::Other => format!("{value}::text"),
            _ => value.into(),
        }
    }

    /// Any update gives a row another ctid, so a primary key is preferred. Neither is unique across partitions or
    /// child tables, so `tableoid` stays.
    fn locator(&self, table: &Table) -> Vec<Column> {
        let key = table.columns.iter().filter(|column| table.primary_key.contains(&column.name));
        let hidden = table.locator.iter().filter(|column| table.primary_key.is_empty() || column.name != "ctid");
        key.chain(hidden).cloned().collect()
    }
}
