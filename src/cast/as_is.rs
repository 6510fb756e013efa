//! The typed values that a column takes unchanged, so that a format that has them need not spell them out as text.

use crate::model::calendar::{DAY, SECOND};
use crate::model::{Column, ColumnType, Value};

/// The days from 0001-01-01 to 9999-12-31.
const DAYS: std::ops::Range<i64> = -719_162..2_932_897;

/// A column's type, for values that a [`super::Caster`] would neither change nor refuse.
#[derive(Clone, Copy)]
pub enum AsIs {
    Int {
        min: i64,
        max: i64,
    },
    Double {
        finite: bool,
    },
    Date,
    /// `unit` is the column's resolution in microseconds. With `is_utc`, the column has a time zone.
    Timestamp {
        unit: i64,
        is_utc: bool,
    },
}

impl AsIs {
    pub fn of(column: &Column) -> Option<Self> {
        let unit = |decimals: u8| SECOND / 10i64.pow(decimals.min(6).into());
        match column.kind {
            _ if column.capacity.is_some() => None,
            ColumnType::Int { min, max } => Some(AsIs::Int { min, max }),
            ColumnType::Float { single: false, finite } => Some(AsIs::Double { finite }),
            ColumnType::Date => Some(AsIs::Date),
            ColumnType::Timestamp { decimals } => Some(AsIs::Timestamp { unit: unit(decimals), is_utc: false }),
            ColumnType::Instant { decimals, until_2038: false } => {
                Some(AsIs::Timestamp { unit: unit(decimals), is_utc: true })
            }
            _ => None,
        }
    }

    /// Whether the column takes this value. `in_utc` says that a timestamp is an instant, and not a local time.
    #[inline(always)]
    pub fn takes(self, value: Value, in_utc: bool) -> bool {
        match (self, value) {
            (AsIs::Int { min, max }, Value::Int(number)) => (min..=max).contains(&number),
            (AsIs::Double { finite }, Value::Float(number)) => {
                !finite || (number.is_finite() && (number != 0.0 || number.is_sign_positive()))
            }
            (AsIs::Date, Value::Date(days)) => DAYS.contains(&days.into()),
            (AsIs::Timestamp { unit, is_utc }, Value::Timestamp(micros)) => {
                is_utc == in_utc
                    && (DAYS.start * DAY..DAYS.end * DAY).contains(&micros)
                    && (unit == 1 || micros % unit == 0)
            }
            _ => false,
        }
    }
}
