//! Notices that a file writes NULL as the word `NULL`, as SQL Server's tools do. The word is NULL anyway among numbers
//! and dates, but among text it would be loaded as text.

use super::shape::TableShape;
use crate::error::{Kind, Result};
use crate::format::Block;
use serde::{Deserialize, Serialize};

/// The first rows in which the word was seen, in each kind of column.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct NullWords {
    among_values: Option<u64>,
    among_text: Option<u64>,
}

impl NullWords {
    pub fn check(&mut self, block: &Block, shape: &TableShape) -> Result<()> {
        if memchr::memmem::find(block.text(), b"NULL").is_none() {
            return Ok(());
        }
        for (index, column) in shape.columns.iter().enumerate() {
            let seen = if column.is_typed() { &mut self.among_values } else { &mut self.among_text };
            if seen.is_none() {
                *seen = block.rows().find(|row| row.cell(index).bytes.trim_ascii() == b"NULL").map(|row| row.number);
            }
        }
        let (Some(values), Some(text)) = (self.among_values, self.among_text) else { return Ok(()) };
        Err(Kind::Data
            .error(format!(
                "row {values} has the word NULL for a missing value, and in row {text} that word may be text"
            ))
            .remedy("Pass --nulls NULL to read it as NULL in every column."))
    }
}
