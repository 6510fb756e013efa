//! How a CSV file separates, quotes and escapes its fields.

use crate::config::{Delimiter, Escape};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CsvDialect {
    pub delimiter: Delimiter,
    pub quotes: bool,
    pub escape: Escape,
    /// The file quotes only the fields that need it, so `""` is an empty string and not just an empty field.
    #[serde(default = "usual", skip_serializing_if = "is_usual")]
    pub quotes_sparingly: bool,
    /// `\N` without quotes is NULL, in a column of any type.
    #[serde(default = "usual", skip_serializing_if = "is_usual")]
    pub marks_nulls: bool,
}

fn usual() -> bool {
    true
}

fn is_usual(flag: &bool) -> bool {
    *flag == usual()
}

impl CsvDialect {
    /// The dialect of RFC 4180, with any delimiter.
    pub fn standard(delimiter: Delimiter) -> Self {
        CsvDialect { delimiter, quotes: true, escape: Escape::None, quotes_sparingly: false, marks_nulls: false }
    }
}

impl fmt::Display for CsvDialect {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "delimiter '{}'", self.delimiter)?;
        if self.escape == Escape::None { Ok(()) } else { out.write_str(", backslash escapes") }
    }
}
