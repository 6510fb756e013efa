//! SQLite's SQL.

use crate::db::{Dialect, Encoded, MADE_BY_US, TableName};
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
        Encoded { bytes: super::write::encode(columns, rows), rows: rows.len() }
    }

    fn create_table(&self, table: &str, definitions: &str) -> String {
        format!("CREATE TABLE {table} (/* {MADE_BY_US} */ {definitions})")
    }

    /// SQLite has no ALTER COLUMN. Its manual's way is to edit the schema's text, which keeps views, indexes and triggers.
    fn retype(&self, table: &TableName, old: &Column, new: &Column) -> String {
        let name = self.quote(&new.name);
        let (was, now) = (old.declared.split(" COLLATE").next().unwrap_or_default(), self.type_name(&new.kind, false));
        let (was, now) = (self.text(&format!("{name} {was}")), self.text(&format!("{name} {now}")));
        let respelled = match (&old.kind, &new.kind) {
            (ColumnType::Date, ColumnType::Timestamp { .. }) => format!("{name} || ' 00:00:00'"),
            (kind, ColumnType::Decimal { digits: Some((16.., scale)), .. }) => {
                let before = if let ColumnType::Decimal { digits: Some((_, scale)), .. } = kind { *scale } else { 0 };
                let is_double = matches!(kind, ColumnType::Decimal { as_float: true, .. });
                let digits = if is_double { format!("printf('%.{before}f', {name})") } else { name.clone() };
                let point = if before == 0 && *scale > 0 { "." } else { "" };
                format!("{digits} || '{point}{}'", "0".repeat(scale.saturating_sub(before).into()))
            }
            _ => name.clone(),
        };
        // Creating a table moves the schema's version on, so that every connection reads it afresh.
        format!(
            "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, {was}, {now}) WHERE name = {};
             PRAGMA writable_schema = RESET; CREATE TABLE bucketload_retyping (nothing_yet); DROP TABLE bucketload_retyping;
             UPDATE {} SET {name} = {respelled} WHERE {name} IS NOT NULL",
            self.text(&table.name),
            self.quote(&table.name)
        )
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
