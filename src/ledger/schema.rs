//! The definition of a ledger table, and the statement that creates it in any of the databases.

use crate::db::Dialect;
use crate::model::ColumnType;

pub struct TableSchema {
    pub name: &'static str,
    pub columns: &'static [ColumnSchema],
    pub primary_key: &'static [&'static str],
    /// Every database indexes a unique constraint, so these are how a ledger table gets its other indexes.
    pub unique: &'static [&'static [&'static str]],
}

pub struct ColumnSchema {
    pub name: &'static str,
    pub sql_type: SqlType,
    pub is_nullable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SqlType {
    BigInt,
    SmallInt,
    /// Up to 16 characters, such as the name of a state.
    ShortText,
    /// Up to 16 characters, which sort byte by byte whatever the database's language.
    SortedText,
    Text,
    Bytes,
}

impl SqlType {
    fn name(self, dialect: &dyn Dialect) -> String {
        match self {
            SqlType::BigInt => "BIGINT".into(),
            SqlType::SmallInt => "SMALLINT".into(),
            SqlType::ShortText => "VARCHAR(16)".into(),
            SqlType::SortedText => dialect.sorted_text().into(),
            SqlType::Text => dialect.type_name(&ColumnType::TEXT, false),
            SqlType::Bytes => dialect.type_name(&ColumnType::Bytes, false),
        }
    }
}

impl ColumnSchema {
    pub const fn not_null(name: &'static str, sql_type: SqlType) -> Self {
        ColumnSchema { name, sql_type, is_nullable: false }
    }
}

impl TableSchema {
    pub fn column_names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|column| column.name).collect()
    }

    /// A statement that creates the table unless it exists.
    pub fn create(&self, dialect: &dyn Dialect) -> String {
        let define = |column: &ColumnSchema| {
            let constraint = match column.is_nullable {
                _ if self.primary_key == [column.name] => " PRIMARY KEY",
                true => "",
                false => " NOT NULL",
            };
            format!("{} {}{constraint}", column.name, column.sql_type.name(dialect))
        };
        let mut definitions: Vec<_> = self.columns.iter().map(define).collect();
        if self.primary_key.len() > 1 {
            definitions.push(format!("PRIMARY KEY ({})", self.primary_key.join(", ")));
        }
        definitions.extend(self.unique.iter().map(|columns| format!("UNIQUE ({})", columns.join(", "))));
        let has_bytes = self.columns.iter().any(|column| column.sql_type == SqlType::Bytes);
        let suffix = dialect.ledger_table_suffix(self.name, has_bytes);
        format!("CREATE TABLE IF NOT EXISTS {} ({}){suffix}", self.name, definitions.join(", "))
    }
}
