//! Where a table lies in a CSV file or a sheet.

use super::guards::ValueGuard;
use crate::config::Delimiter;
use crate::format::{FileSchema, HeaderBasis};
use serde::{Deserialize, Serialize};

/// What the search for the header found. A resume token holds it, so the ledger stores these field names.
/// The fields that [`FileSchema`] also has are explained there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GridLayout {
    /// The number of the header's last row, or 0 if there is no header.
    pub header_row: u64,
    pub headers: Vec<String>,
    pub names: Vec<Option<String>>,
    pub first_column: usize,
    /// This and `widths` are `None` for a sheet.
    pub delimiter: Option<Delimiter>,
    pub widths: Option<(usize, usize)>,
    /// The columns whose header has spaces around it, which shows that the file pads its fields.
    pub padded: Vec<usize>,
    /// The first rows all have a value in the first column. Earlier releases need this to read the token.
    pub first_column_is_filled: bool,
    #[serde(default)]
    pub basis: HeaderBasis,
    /// The guards that are removed from each column's values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guards: Vec<(usize, ValueGuard)>,
    /// The number of the header's first row, or 0 if there is no header.
    #[serde(skip)]
    pub header_start: u64,
}

impl GridLayout {
    pub fn schema(&self) -> FileSchema {
        FileSchema {
            headers: self.headers.clone(),
            names: self.names.clone(),
            types: Vec::new(),
            header: self.basis,
            is_nameless: self.header_row == 0 && self.headers.iter().all(String::is_empty),
            first_column: self.first_column,
            widths: self.widths,
            padded: self.padded.clone(),
            has_semicolons: self.delimiter == Some(Delimiter::SEMICOLON),
            has_commas: self.delimiter == Some(Delimiter::COMMA),
        }
    }
}
