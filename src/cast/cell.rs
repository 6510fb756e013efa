//! One field of a file, as every format hands it over.

use super::parse::is_null_word;
use crate::config::Format;
use crate::model::calendar;

/// What a format knows about a cell's value, which decides how its text is read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CellKind {
    /// Untyped text, such as a CSV field. It may be any value in any locale, and is NULL if it is empty.
    Text,
    /// Text that the format declares to be a string. Even an empty one is a value, and a new column for it is text.
    /// For an existing column of another type, it is read as [`CellKind::Text`] is.
    String,
    /// A number from a program that keeps numbers as doubles, so its decimal mark is a point and its last digits may
    /// be noise. The index names its display format in the block, if the block has one.
    Number(u16),
    /// An exact number, a boolean, a date, a time or bytes, in the spelling of [`crate::model::Value::write_text`].
    /// No locale applies to it.
    Plain,
    /// An object or an array, as compact and valid JSON.
    Json,
    /// `""` in a CSV file that quotes only what it must. It is the empty string in a text column, and NULL in others.
    QuotedEmpty,
    /// A NULL that the format tells from the empty string. It has no text.
    Null,
    /// A workbook's #N/A, #DIV/0! and so on, which are read as NULL.
    Error,
    /// A workbook's formula that was saved without its result. Its text starts with `=`, and it fits no column.
    Uncalculated,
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
    pub fn from_text(text: &'a str) -> Self {
        Cell { bytes: text.as_bytes(), kind: CellKind::Text }
    }

    /// The cell for a `key=value` folder's value. Programs write these, so a point in a number is its decimal mark.
    pub fn from_folder(value: &'a str) -> Self {
        let has_decimals =
            super::parse::number::split_plain(value.as_bytes()).is_some_and(|(_, decimals)| !decimals.is_empty());
        Cell { bytes: value.as_bytes(), kind: if has_decimals { CellKind::Plain } else { CellKind::Text } }
    }

    pub fn text(self) -> &'a str {
        str::from_utf8(self.bytes).unwrap_or_default()
    }

    #[inline]
    pub fn is_blank(self) -> bool {
        self.bytes.iter().all(u8::is_ascii_whitespace)
    }

    /// Whether a person may have written it, so that its reading depends on the column's locale.
    #[inline(always)]
    pub fn is_localized(self) -> bool {
        matches!(self.kind, CellKind::Text | CellKind::String)
    }

    #[inline(always)]
    pub fn is_double(self) -> bool {
        matches!(self.kind, CellKind::Number(_))
    }

    /// Whether it stands for the empty string if it has no text.
    #[inline(always)]
    pub(super) fn may_be_empty_string(self) -> bool {
        matches!(self.kind, CellKind::String | CellKind::QuotedEmpty)
    }

    /// The job's `date_format`, unless the cell is already a date. A plain number such as 20270105 may still need it.
    pub fn date_format(self, format: &Format) -> Option<&str> {
        let is_date = || self.kind == CellKind::Plain && self.bytes.get(..10).and_then(calendar::parse_date).is_some();
        format.date_format.as_deref().filter(|_| !is_date())
    }

    /// Whether the cell stands for NULL, and so says nothing about its column's type.
    pub fn is_missing(self, format: &Format) -> bool {
        let text = self.text().trim();
        match self.kind {
            CellKind::Number(_) | CellKind::Plain | CellKind::Json => false,
            CellKind::Null | CellKind::QuotedEmpty | CellKind::Error | CellKind::Uncalculated => true,
            CellKind::String => !format.nulls.is_empty() && is_null_word(text, format),
            CellKind::Text => text.is_empty() || is_null_word(text, format),
        }
    }
}
