//! A row that could not be loaded.

use super::text::shorten;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reject {
    pub row: u64,
    /// Empty if the fault is not in one column.
    pub column: String,
    pub value: String,
    pub reason: String,
}

impl Reject {
    pub fn new(row: u64, column: &str, value: &str, reason: impl ToString) -> Self {
        Reject { row, column: column.into(), value: shorten(value, 1000), reason: reason.to_string() }
    }
}

impl std::fmt::Display for Reject {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "row {}", self.row)?;
        if !self.column.is_empty() {
            write!(out, ", column {}", self.column)?;
        }
        write!(out, ", value {:?}: {}", shorten(&self.value, 80), self.reason)
    }
}
