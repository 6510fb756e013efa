//! Records: structs whose fields are the columns of a ledger table, and the statements that read and write them.

use super::field::to_json;
use super::schema::TableSchema;
use crate::db::{Connection, Dialect};
use crate::error::{Error, Kind, Result};
use serde::Serialize;

/// Keeps a statement well below any server's limits.
pub const ROWS_PER_STATEMENT: usize = 500;

/// A record. `stored!` implements this.
pub trait Stored: Sized {
    const SCHEMA: TableSchema;
    /// Whether the record has a `details` field, which is kept in `bucketload_details` under the record's id.
    const HAS_DETAILS: bool;

    /// The record's columns as one row of a VALUES list.
    fn to_sql(&self, dialect: &dyn Dialect) -> String;
    fn details_row(&self) -> Option<DetailsRow>;
    /// Reads the record's columns, followed by its details if it has them.
    fn from_sql(record: crate::db::Record) -> Option<Self>;
}

/// Defines a record and its table together, so that each column is written once.
///
/// ```text
/// stored! {
///     pub struct Example in "bucketload_examples" {
///         id: i64,                      // The SQL type follows from the Rust type: see `Field`.
///         date: String as SortedText,   // Another `SqlType`.
///         new_name: u64 => "old_name",  // A column whose name differs from the field's.
///     }
///     primary key (id) unique (date, id)
///     with details: ExampleDetails      // Optional: one more field, kept as JSON in `bucketload_details`.
/// }
/// ```
///
/// The columns of a released table must not change. `migrate` says how to store something new.
macro_rules! stored {
    (
        $(#[$meta:meta])*
        pub struct $name:ident in $table:literal {
            $($(#[$doc:meta])* $field:ident: $kind:ty $(as $sql_type:ident)? $(=> $column:literal)?,)+
        }
        primary key ($($key:ident),+) $(unique ($($unique:ident),+))*
        $(with $details:ident: $details_kind:ty)?
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct $name { $($(#[$doc])* pub $field: $kind,)+ $(pub $details: $details_kind,)? }

        const _: () = {
            use $crate::db::{Dialect, Record};
            use $crate::ledger::{field::{self, Field}, record, schema};

            impl record::Stored for $name {
                const SCHEMA: schema::TableSchema = schema::TableSchema {
                    name: $table,
                    // Each list holds the stated choice, if there is one, before the default.
                    columns: &[$(schema::ColumnSchema {
                        name: [$($column,)? stringify!($field)][0],
                        sql_type: [$(schema::SqlType::$sql_type,)? <$kind as Field>::SQL_TYPE][0],
                        is_nullable: <$kind as Field>::IS_NULLABLE,
                    }),+],
                    primary_key: &[$(stringify!($key)),+],
                    unique: &[$(&[$(stringify!($unique)),+]),*],
                };
                const HAS_DETAILS: bool = !stringify!($($details)?).is_empty();

                fn to_sql(&self, dialect: &dyn Dialect) -> String {
                    format!("({})", [$(Field::to_sql(&self.$field, dialect)),+].join(", "))
                }

                fn details_row(&self) -> Option<record::DetailsRow> {
                    None$(.or(Some(record::DetailsRow::new(self.id, &self.$details))))?
                }

                fn from_sql(record: Record) -> Option<Self> {
                    let mut values = record.into_iter();
                    Some($name {
                        $($field: field::Field::from_sql(values.next()?)?,)+
                        $($details: <field::Json<_> as Field>::from_sql(values.next()?)?.0,)?
                    })
                }
            }
        };
    };
}
pub(super) use stored;

stored! {
    /// A JSON document that belongs to the table, drop or part with the same id.
    pub struct DetailsRow in "bucketload_details" {
        id: i64,
        json: String => "details",
    }
    primary key (id)
}

impl DetailsRow {
    pub fn new(id: i64, details: &impl Serialize) -> Self {
        DetailsRow { id, json: to_json(details) }
    }
}

/// Reads records. `condition` is all that follows WHERE, so it may end with ORDER BY, LIMIT or a locking clause.
pub async fn select<T: Stored>(db: &mut Connection, condition: &str) -> Result<Vec<T>> {
    let (table, mut columns) = (T::SCHEMA.name, T::SCHEMA.column_names().join(", "));
    if T::HAS_DETAILS {
        columns += &format!(", (SELECT details FROM bucketload_details AS d WHERE d.id = {table}.id)");
    }
    let records = db.query(&format!("SELECT {columns} FROM {table} WHERE {condition}")).await?;
    let rows = records.into_iter().map(T::from_sql).collect::<Option<_>>();
    rows.ok_or_else(|| unreadable(table))
}

/// Reads the records whose `column` has one of the ids, in several statements if those are many. `suffix` ends each.
pub async fn select_in<T: Stored>(
    db: &mut Connection,
    column: &str,
    ids: impl IntoIterator<Item = i64>,
    suffix: &str,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    for ids in id_lists(ids) {
        rows.extend(select(db, &format!("{column} IN {ids} {suffix}")).await?);
    }
    Ok(rows)
}

/// Deletes the rows of `table` whose `column` has one of the ids.
pub async fn delete_in(
    db: &mut Connection,
    table: &str,
    column: &str,
    ids: impl IntoIterator<Item = i64>,
) -> Result<()> {
    for ids in id_lists(ids) {
        db.execute(&format!("DELETE FROM {table} WHERE {column} IN {ids}")).await?;
    }
    Ok(())
}

pub fn unreadable(table: &str) -> Error {
    Kind::Unavailable
        .error(format!("a row of {table} cannot be read"))
        .remedy("Undo any edit that was made to it by hand.")
}

/// Inserts records with their details, or overwrites those that have the same ids. The first column must be `id`.
pub async fn save<T: Stored + Sync>(db: &mut Connection, rows: &[T]) -> Result<()> {
    upsert(db, rows, &T::SCHEMA.column_names()[1..]).await?;
    let details: Vec<_> = rows.iter().filter_map(T::details_row).collect();
    upsert(db, &details, &["details"]).await
}

/// Inserts records without their details. Where a row with the same id exists, only its `columns` are overwritten.
pub async fn upsert<T: Stored + Sync>(db: &mut Connection, rows: &[T], columns: &[&str]) -> Result<()> {
    insert_with(db, rows, &db.dialect().overwrite(columns)).await
}

/// Inserts new records without their details.
pub async fn insert<T: Stored + Sync>(db: &mut Connection, rows: &[T]) -> Result<()> {
    insert_with(db, rows, "").await
}

async fn insert_with<T: Stored + Sync>(db: &mut Connection, rows: &[T], suffix: &str) -> Result<()> {
    let (table, columns) = (T::SCHEMA.name, T::SCHEMA.column_names().join(", "));
    for rows in rows.chunks(ROWS_PER_STATEMENT) {
        let values = rows.iter().map(|row| row.to_sql(db.dialect())).collect::<Vec<_>>().join(", ");
        db.execute(&format!("INSERT INTO {table} ({columns}) VALUES {values} {suffix}")).await?;
    }
    Ok(())
}

/// Splits ids into SQL lists such as `(1, 2, 3)`, each short enough for one statement.
pub fn id_lists(ids: impl IntoIterator<Item = i64>) -> Vec<String> {
    let ids: Vec<_> = ids.into_iter().map(|id| id.to_string()).collect();
    ids.chunks(ROWS_PER_STATEMENT).map(|ids| format!("({})", ids.join(", "))).collect()
}
