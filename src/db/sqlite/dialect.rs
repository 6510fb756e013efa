//! SQLite's names, values and types.

use crate::db::{Dialect, Encoded};
use crate::model::{Batch, Column, ColumnType};

pub struct Sqlite;

impl Dialect for Sqlite {
    fn text(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''").replace('\0', "\u{fffd}"))
    }

    /// TEXT in a type's name keeps SQLite from converting values that look like numbers, which would lose digits.
    fn type_name(&self, kind: &ColumnType, _is_key: bool) -> String {
        match kind {
            ColumnType::Decimal { digits: Some((precision @ 16.., scale)), .. } => {
                format!("DECIMAL_TEXT({precision},{scale})")
            }
            ColumnType::Json { .. } => "JSON_TEXT".into(),
            ColumnType::Bytes => "BLOB".into(),
            kind => kind.to_string().to_uppercase(),
        }
    }

    fn encode(&self, columns: &[Column], rows: &Batch) -> Encoded {
        Encoded::new(super::write::encode(columns, rows), rows)
    }

    fn ledger_table_suffix(&self, _table: &str, _has_data: bool) -> String {
        String::new()
    }

    fn skip_locked(&self) -> &'static str {
        ""
    }

    fn stored_kind(&self, kind: &ColumnType) -> ColumnType {
        super::describe::kind(&self.type_name(kind, false))
    }

    /// OR ABORT overrules a table that is declared to skip or replace a conflicting row silently.
    fn insert_into(&self, table: &str, columns: &[Column]) -> String {
        format!("INSERT OR ABORT INTO {table} ({})", self.list(columns))
    }
}
