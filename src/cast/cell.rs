//! One field of a file, as every format hands it over.

use super::parse::is_null_word;
use crate::config::Format;

/// What a format knows about a cell's value, which decides how its text is read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CellKind {
    /// Untyped text, such as a CSV field. It may be any value in any locale, and is NULL if it is empty.
    Text,
    /// A number from a program that keeps numbers as doubles, so its decimal mark is a point and its last digits may
    /// be noise. The index names its display format in the block, if the block has one.
    Number(u16),
    /// A workbook's #N/A, #DIV/0! and so on, which are read as NULL.
    Error,
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// The value as UTF-8 text.
    pub bytes: &'a [u8],
    pub kind: CellKind,
}

impl<'a> Cell<'a> {
    pub const EMPTY: Self = Cell { bytes: b"", kind: CellKind::Text };

    /// A cell of [`CellKind::Text`].
    pub fn typed(text: &'a str) -> Self {
        Cell { bytes: text.as_bytes(), kind: CellKind::Text }
    }

    pub fn text(self) -> &'a str {
        str::from_utf8(self.bytes).unwrap_or_default()
    }

    #[inline]
    pub fn is_blank(self) -> bool {
        self.bytes.iter().all(u8::is_ascii_whitespace)
    }

    /// Whether the cell stands for NULL, and so says nothing about its column's type.
    pub fn is_missing(self, format: &Format) -> bool {
        let text = self.text().trim();
        match self.kind {
            CellKind::Number(_) => false,
            CellKind::Error => true,
            CellKind::Text => text.is_empty() || is_null_word(text, format),
        }
    }
}
