//! Parses values from text, which is how MySQL sends them and how SQLite stores many.

use crate::model::{ColumnType, Value, calendar};

/// Text that is not a value of the column's type stays text. It then differs from any value that a file gives.
#[inline]
pub fn parse<'a>(text: &'a [u8], kind: &ColumnType) -> Value<'a> {
    let string = || str::from_utf8(text).ok();
    match kind {
        ColumnType::Bool if matches!(text, b"0" | b"1") => Some(Value::Bool(text == b"1")),
        ColumnType::Bool | ColumnType::Int { .. } => string().and_then(|text| text.parse().ok()).map(Value::Int),
        ColumnType::Float { .. } => string().and_then(|text| text.parse().ok()).map(Value::Float),
        ColumnType::Decimal { .. } => Some(Value::Decimal(text)),
        ColumnType::Date => calendar::parse_date(text).map(Value::Date),
        ColumnType::Time { .. } => calendar::parse_time(text).or_else(|| duration(string()?)).map(Value::Time),
        ColumnType::Timestamp { .. } => calendar::parse_timestamp(text).map(Value::Timestamp),
        ColumnType::Instant { .. } => {
            calendar::parse_timestamp(text.strip_suffix(b"+00:00").unwrap_or(text)).map(Value::Timestamp)
        }
        ColumnType::Bytes => Some(Value::Bytes(text)),
        _ => None,
    }
    .unwrap_or(Value::Text(text))
}

/// Parses a TIME of MySQL's that is no time of day, such as `-100:30:00`, into microseconds.
fn duration(text: &str) -> Option<i64> {
    let (hours, rest) = text.trim_start_matches('-').split_once(':')?;
    let micros = i64::from(hours.parse::<u16>().ok()?) * 3600 * calendar::SECOND
        + calendar::parse_time(format!("00:{rest}").as_bytes())?;
    Some(if text.starts_with('-') { -micros } else { micros })
}
