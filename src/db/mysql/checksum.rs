//! Expressions that stand in for values which are too long to sort by or to index.

use crate::model::ColumnType;

/// An expression for bytes that are the same for two values just when the column's collation takes them for equal.
pub fn comparable_bytes(value: &str, kind: &ColumnType) -> String {
    if !matches!(kind, ColumnType::Text(_) | ColumnType::Json { binary: false }) {
        return format!("CAST({value} AS BINARY)");
    }
    // WEIGHT_STRING keeps the trailing spaces that most collations ignore, and gives NULL where it would fill a packet.
    format!(
        "COALESCE(IF({value} = CONCAT({value}, ' '),
             TRIM(TRAILING WEIGHT_STRING(CONCAT(LEFT({value}, 0), ' ')) FROM WEIGHT_STRING(RTRIM({value}))),
             WEIGHT_STRING({value})), CAST({value} AS BINARY))"
    )
}

/// An expression for one checksum of several strings of bytes, any of which may be NULL.
pub fn of(values: impl Iterator<Item = String>) -> String {
    match &values.map(|value| format!("IFNULL(CRC32({value}), 1)")).collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        several => format!("CRC32(CONCAT_WS(',', {}))", several.join(", ")),
    }
}
