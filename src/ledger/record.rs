//! Ledger rows to structs and back.

use crate::db::{Connection, Dialect};
use crate::error::{Error, Kind, Result};
use crate::model::{DropState, PartState};
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

/// Keeps a statement well below any server's limits.
pub const ROWS_IN_A_STATEMENT: usize = 500;

pub trait Field: Sized {
    fn to_sql(&self, dialect: &dyn Dialect) -> String;
    fn from_sql(text: Option<String>) -> Option<Self>;
}

macro_rules! parsed_fields {
    ($spell:expr => $($kind:ty),+) => {$(
        impl Field for $kind {
            fn to_sql(&self, dialect: &dyn Dialect) -> String {
                let spell: fn(&dyn Dialect, String) -> String = $spell;
                spell(dialect, self.to_string())
            }

            fn from_sql(text: Option<String>) -> Option<Self> {
                text?.parse().ok()
            }
        }
    )+};
}
parsed_fields!(|_, digits| digits => i64, u64);
parsed_fields!(|dialect, text| dialect.text(&text) => String, PartState, DropState);

impl Field for bool {
    fn to_sql(&self, _: &dyn Dialect) -> String {
        u8::from(*self).to_string()
    }

    fn from_sql(text: Option<String>) -> Option<Self> {
        Some(text? == "1")
    }
}

/// Milliseconds since 1970.
impl Field for Timestamp {
    fn to_sql(&self, _: &dyn Dialect) -> String {
        self.as_millisecond().to_string()
    }

    fn from_sql(text: Option<String>) -> Option<Self> {
        Timestamp::from_millisecond(text?.parse().ok()?).ok()
    }
}

impl<T: Field> Field for Option<T> {
    fn to_sql(&self, dialect: &dyn Dialect) -> String {
        self.as_ref().map_or("NULL".into(), |value| value.to_sql(dialect))
    }

    fn from_sql(text: Option<String>) -> Option<Self> {
        if text.is_some() { T::from_sql(text).map(Some) } else { Some(None) }
    }
}

/// A value that is kept as JSON text.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Json<T>(pub T);

/// NULL reads as the default value.
impl<T: Serialize + DeserializeOwned + Default> Field for Json<T> {
    fn to_sql(&self, dialect: &dyn Dialect) -> String {
        dialect.text(&serde_json::to_string(&self.0).unwrap_or_default())
    }

    fn from_sql(text: Option<String>) -> Option<Self> {
        text.map_or(Some(T::default()), |text| serde_json::from_str(&text).ok()).map(Json)
    }
}

pub trait Stored: Sized {
    const TABLE: &str;
    const COLUMNS: &[&str];
    /// The row's `details` field, if it has one, is kept in `bucketload_details` under its id.
    const HAS_DETAILS: bool;
    fn to_sql(&self, dialect: &dyn Dialect) -> String;
    fn details_to_sql(&self, dialect: &dyn Dialect) -> Option<String>;
    fn from_sql(record: crate::db::Record) -> Option<Self>;
}

/// A struct whose fields are a ledger table's columns.
macro_rules! stored {
    (
        $(#[$meta:meta])* $name:ident in $table:literal { $($(#[$doc:meta])* $field:ident: $kind:ty,)+ }
        $(with $details:ident: $details_kind:ty)?
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct $name { $($(#[$doc])* pub $field: $kind,)+ $(pub $details: $details_kind,)? }

        impl super::record::Stored for $name {
            const TABLE: &str = $table;
            const COLUMNS: &[&str] = &[$(stringify!($field)),+];
            const HAS_DETAILS: bool = !stringify!($($details)?).is_empty();

            fn to_sql(&self, dialect: &dyn crate::db::Dialect) -> String {
                format!("({})", [$(super::record::Field::to_sql(&self.$field, dialect)),+].join(", "))
            }

            fn details_to_sql(&self, _dialect: &dyn crate::db::Dialect) -> Option<String> {
                None$(.or(Some(super::details::row(_dialect, self.id, &self.$details))))?
            }

            fn from_sql(record: crate::db::Record) -> Option<Self> {
                let mut fields = record.into_iter();
                Some($name {
                    $($field: super::record::Field::from_sql(fields.next()?)?,)+
                    $($details: <super::Json<_> as super::record::Field>::from_sql(fields.next()?)?.0,)?
                })
            }
        }
    };
}
pub(super) use stored;

/// `rest` is what follows WHERE.
pub async fn select<T: Stored>(db: &mut Connection, rest: &str) -> Result<Vec<T>> {
    let (table, mut columns) = (T::TABLE, T::COLUMNS.join(", "));
    if T::HAS_DETAILS {
        columns += &format!(", (SELECT details FROM bucketload_details AS d WHERE d.id = {table}.id)");
    }
    let records = db.query(&format!("SELECT {columns} FROM {table} WHERE {rest}")).await?;
    let rows = records.into_iter().map(T::from_sql).collect::<Option<_>>();
    rows.ok_or_else(|| unreadable(table))
}

pub fn unreadable(table: &str) -> Error {
    Kind::Unavailable
        .error(format!("a row of {table} cannot be read"))
        .remedy("Undo any edit that was made to it by hand.")
}

/// Inserts rows, or overwrites those with their ids.
pub async fn save<T: Stored + Sync>(db: &mut Connection, rows: &[T]) -> Result<()> {
    insert(db, rows, &db.dialect().overwrite(&T::COLUMNS[1..])).await?;
    super::details::save_rows(db, rows.iter().filter_map(|row| row.details_to_sql(db.dialect())).collect()).await
}

pub async fn insert<T: Stored + Sync>(db: &mut Connection, rows: &[T], suffix: &str) -> Result<()> {
    for rows in rows.chunks(ROWS_IN_A_STATEMENT) {
        let values = rows.iter().map(|row| row.to_sql(db.dialect())).collect::<Vec<_>>().join(", ");
        db.execute(&format!("INSERT INTO {} ({}) VALUES {values} {suffix}", T::TABLE, T::COLUMNS.join(", "))).await?;
    }
    Ok(())
}

/// Lists such as `(1, 2, 3)`, each short enough for one statement.
pub fn id_lists(ids: impl IntoIterator<Item = i64>) -> Vec<String> {
    let ids: Vec<_> = ids.into_iter().map(|id| id.to_string()).collect();
    ids.chunks(ROWS_IN_A_STATEMENT).map(|ids| format!("({})", ids.join(", "))).collect()
}
