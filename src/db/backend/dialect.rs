//! How a database spells names, values, types and comparisons.

use crate::db::{Encoded, Table, TableName};
use crate::model::{Batch, Column, ColumnType, Value};

pub trait Dialect: Send + Sync {
    // Names.

    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn table(&self, name: &TableName) -> String {
        name.schema.iter().chain([&name.name]).map(|part| self.quote(part)).collect::<Vec<_>>().join(".")
    }

    /// The columns' quoted names, with commas between them.
    fn list(&self, columns: &[Column]) -> String {
        columns.iter().map(|column| self.quote(&column.name)).collect::<Vec<_>>().join(", ")
    }

    /// A column of the table that has this alias.
    fn column_of(&self, alias: &str, column: &Column) -> String {
        format!("{alias}.{}", self.quote(&column.name))
    }

    fn list_of(&self, alias: &str, columns: &[Column]) -> String {
        columns.iter().map(|column| self.column_of(alias, column)).collect::<Vec<_>>().join(", ")
    }

    // Values.

    /// A string literal.
    fn text(&self, text: &str) -> String;

    fn literal(&self, value: Value, kind: &ColumnType) -> String {
        match value {
            Value::Null => "NULL".into(),
            Value::Bool(_) | Value::Int(_) => value.spelled(kind),
            _ => self.text(&value.spelled(kind)),
        }
    }

    /// Converts rows for `Connection::write`. It needs no connection, so any thread can do it.
    fn encode(&self, columns: &[Column], rows: &Batch) -> Encoded;

    /// The expression that selects a column without rounding or converting its values.
    fn read(&self, column: &Column) -> String {
        self.quote(&column.name)
    }

    fn read_list(&self, columns: &[Column]) -> String {
        columns.iter().map(|column| self.read(column)).collect::<Vec<_>>().join(", ")
    }

    /// The start of an INSERT, which VALUES or a SELECT is to follow.
    fn insert_into(&self, table: &str, columns: &[Column]) -> String {
        format!("INSERT INTO {table} ({})", self.list(columns))
    }

    /// A statement that makes deferred constraints refuse a row as it is written, and not at the commit.
    fn check_at_once(&self) -> Option<&'static str> {
        None
    }

    // Types.

    /// The SQL type to create a column with.
    fn type_name(&self, kind: &ColumnType, is_key: bool) -> String;

    /// The type that the catalog reports for a column that was created with `type_name`.
    fn stored_kind(&self, kind: &ColumnType) -> ColumnType {
        kind.clone()
    }

    /// Defines columns without constraints. One that comes from the catalog keeps its declared type and collation.
    fn definitions(&self, columns: &[Column]) -> String {
        let define = |column: &Column| match column.declared.as_str() {
            "" => format!("{} {}", self.quote(&column.name), self.type_name(&column.kind, false)),
            declared => format!("{} {declared}", self.quote(&column.name)),
        };
        columns.iter().map(define).collect::<Vec<_>>().join(", ")
    }

    /// Defines a column of a primary key.
    fn key_definition(&self, column: &Column) -> String {
        format!("{} {} NOT NULL", self.quote(&column.name), self.type_name(&column.kind, true))
    }

    // Comparisons.

    /// A condition that an expression has this value.
    fn has_value(&self, column: &str, value: Value, kind: &ColumnType) -> String {
        format!("{column} = {}", self.literal(value, kind))
    }

    /// An expression to compare, group or sort by in place of `value`, if the database takes some different values of
    /// this type for equal. It cannot use an index.
    fn exact(&self, _value: &str, _kind: &ColumnType) -> Option<String> {
        None
    }

    /// A condition that two expressions are equal. `operator` is `=`, or one under which NULL equals NULL.
    fn equal(&self, one: &str, operator: &str, other: &str, kind: &ColumnType) -> String {
        match self.exact(one, kind).zip(self.exact(other, kind)) {
            Some((exactly_one, exactly_other)) => {
                format!("{one} {operator} {other} AND {exactly_one} {operator} {exactly_other}")
            }
            None => format!("{one} {operator} {other}"),
        }
    }

    /// Casts `value` to a type that can be compared with `=`, if its own type cannot.
    fn comparable(&self, value: &str, _kind: &ColumnType) -> String {
        value.into()
    }

    /// An expression to group by, which is the same for two values just when the column takes them for equal.
    fn group_key(&self, column: &Column) -> String {
        self.quote(&column.name)
    }

    /// An expression for a number that equal keys share, if the key is too long for an index. Its columns are
    /// qualified by `alias`, if there is one.
    fn key_checksum(&self, _alias: Option<&str>, _key: &[Column]) -> Option<String> {
        None
    }

    /// The columns that best find a row again after it was read. Empty if only its values can find it.
    fn locator(&self, table: &Table) -> Vec<Column> {
        table.locator.clone()
    }

    // The ledger's tables.

    /// The options that end a ledger table's CREATE TABLE. `has_data` means that its `data` column holds compressed
    /// rows.
    fn ledger_table_suffix(&self, table: &str, has_data: bool) -> String;

    /// The type for short text that sorts byte by byte, whatever the database's locale.
    fn sorted_text(&self) -> &'static str {
        "VARCHAR(16)"
    }

    /// The clause that makes an INSERT overwrite these columns in a row that has the same `id`.
    fn overwrite(&self, columns: &[&str]) -> String {
        let assignments: Vec<_> = columns.iter().map(|column| format!("{column} = excluded.{column}")).collect();
        format!("ON CONFLICT (id) DO UPDATE SET {}", assignments.join(", "))
    }

    /// The clause that makes a SELECT lock its rows, and skip those that someone else has locked.
    fn skip_locked(&self) -> &'static str {
        "FOR UPDATE SKIP LOCKED"
    }
}
