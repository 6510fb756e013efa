//! The columns that `lineage` fills with where each row came from.

use super::ColumnType;

/// The file's URL, followed by the sheet or member if it has several.
pub const FILE: &str = "_file";
/// The row's number in the file, as a reject would give it.
pub const ROW: &str = "_row";

pub static COLUMNS: [(&str, ColumnType); 2] = [(FILE, ColumnType::TEXT), (ROW, ColumnType::BIGINT)];

pub fn is_column(name: &str) -> bool {
    name == FILE || name == ROW
}
