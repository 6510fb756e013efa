//! How a CSV file separates, quotes and escapes its fields.

use crate::config::Escape;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CsvDialect {
    pub delimiter: u8,
    pub quotes: bool,
    pub escape: Escape,
}

impl fmt::Display for CsvDialect {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "delimiter {:?}", char::from(self.delimiter))?;
        if self.escape == Escape::None { Ok(()) } else { out.write_str(", backslash escapes") }
    }
}
