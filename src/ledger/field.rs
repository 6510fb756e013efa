//! How each Rust type that a ledger record may hold is kept in a column.

use super::schema::SqlType;
use crate::db::Dialect;
use crate::model::{DropState, PartState};
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

pub trait Field: Sized {
    const SQL_TYPE: SqlType;
    const IS_NULLABLE: bool = false;

    /// The value as an SQL literal.
    fn to_sql(&self, dialect: &dyn Dialect) -> String;
    /// Reads the text that a query gave, where None is NULL. Returns None if it is not a value of this type.
    fn from_sql(text: Option<String>) -> Option<Self>;
}

/// Implements `Field` through `Display` and `FromStr`. `$literal` turns the displayed text into an SQL literal.
macro_rules! displayed_fields {
    ($($kind:ty),+ as $sql_type:ident, $literal:expr) => {$(
        impl Field for $kind {
            const SQL_TYPE: SqlType = SqlType::$sql_type;

            fn to_sql(&self, dialect: &dyn Dialect) -> String {
                let literal: fn(&dyn Dialect, String) -> String = $literal;
                literal(dialect, self.to_string())
            }

            fn from_sql(text: Option<String>) -> Option<Self> {
                text?.parse().ok()
            }
        }
    )+};
}
displayed_fields!(i64, u64 as BigInt, |_, digits| digits);
displayed_fields!(String as Text, |dialect, text| dialect.text(&text));
displayed_fields!(PartState, DropState as ShortText, |dialect, word| dialect.text(&word));

impl Field for bool {
    const SQL_TYPE: SqlType = SqlType::SmallInt;

    fn to_sql(&self, _: &dyn Dialect) -> String {
        u8::from(*self).to_string()
    }

    fn from_sql(text: Option<String>) -> Option<Self> {
        Some(text? == "1")
    }
}

/// A time is kept as milliseconds since 1970.
impl Field for Timestamp {
    const SQL_TYPE: SqlType = SqlType::BigInt;

    fn to_sql(&self, _: &dyn Dialect) -> String {
        self.as_millisecond().to_string()
    }

    fn from_sql(text: Option<String>) -> Option<Self> {
        Timestamp::from_millisecond(text?.parse().ok()?).ok()
    }
}

impl<T: Field> Field for Option<T> {
    const SQL_TYPE: SqlType = T::SQL_TYPE;
    const IS_NULLABLE: bool = true;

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
    const SQL_TYPE: SqlType = SqlType::Text;

    fn to_sql(&self, dialect: &dyn Dialect) -> String {
        dialect.text(&to_json(&self.0))
    }

    fn from_sql(text: Option<String>) -> Option<Self> {
        text.map_or(Some(T::default()), |text| serde_json::from_str(&text).ok()).map(Json)
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
