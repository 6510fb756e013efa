//! SQLite's SQL.

use crate::db::{Dialect, Encoded, MADE_BY_US};
use crate::model::{Batch, Column, ColumnType};

pub struct Sqlite;

impl Dialect for Sqlite {
    fn text(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''").replace('\0', "\u{fffd}"))
    }

    /// A name with TEXT in it keeps SQLite from turning the value into a double.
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

    fn create_table(&self, table: &str, definitions: &str, _has_key: bool) -> String {
        format!("CREATE TABLE {table} (/* {MADE_BY_US} */ {definitions})")
    }

    /// The write lock that every transaction takes is enough.
    fn begin_ddl(&self) -> &'static str {
        ""
    }

    fn ledger_table_suffix(&self, _table: &str, _has_data: bool) -> String {
        String::new()
    }

    fn skip_locked(&self) -> &'static str {
        ""
    }

    fn count_working(&self, _session: &str) -> String {
        "SELECT 1".into()
    }

    fn stored_kind(&self, kind: &ColumnType) -> ColumnType {
        super::catalog::kind(&self.type_name(kind, false))
    }

    fn filling_order(&self) -> (&'static str, Option<&'static str>) {
        ("_rowid_", None)
    }
}
