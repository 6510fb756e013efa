//! Tells an unload with backslash escapes, as MySQL and PostgreSQL write, from text that merely has backslashes.

use super::{dialect::CsvDialect, split::control_character};
use crate::config::Delimiter;
use crate::error::{Kind, Result};
use crate::model::text::shorten;
use serde::{Deserialize, Serialize};

/// What a file's backslashes have shown so far. The first of them may come anywhere in it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackslashEvidence {
    #[default]
    None,
    /// Each was in a field of `\N`, so a database wrote the file.
    Nulls,
    /// They are ordinary characters.
    Ordinary,
}

impl BackslashEvidence {
    pub fn is_empty(&self) -> bool {
        *self == BackslashEvidence::None
    }

    /// Takes in the next stretch of a file that has had no escapes, and says whether it has them.
    pub fn are_escapes(&mut self, text: &[u8], dialect: CsvDialect) -> Result<bool> {
        // Hive writes `\N`, but by default escapes nothing.
        if *self == BackslashEvidence::Ordinary || dialect.delimiter == Delimiter::HIVE {
            return Ok(false);
        }
        let has_tabs = dialect.delimiter == Delimiter::TAB;
        let (mut first_escape, mut next, mut has_escaped_ends) = (None, 0, false);
        for at in memchr::memchr_iter(b'\\', text) {
            // What follows the last bytes is not known yet. They are weighed again with the next stretch.
            let (true, [_, escaped, _, ..]) = (at >= next, &text[at..]) else {
                if text[at..] == *br"\N" && is_null(text, at, dialect.delimiter) {
                    *self = BackslashEvidence::Nulls;
                }
                continue;
            };
            next = at + 2;
            let follows_drive = matches!(text[..at], [.., b'A'..=b'Z', b':']);
            let is_escape = match *escaped {
                b'N' if is_null(text, at, dialect.delimiter) => {
                    *self = BackslashEvidence::Nulls;
                    continue;
                }
                b'\\' => true,
                b'"' => !has_tabs,
                _ if follows_drive => false,
                b'\n' | b'\r' => true,
                byte => byte == dialect.delimiter.first_byte() || control_character(byte).is_some(),
            };
            if !is_escape {
                *self = BackslashEvidence::Ordinary;
                return Ok(false);
            }
            // An escaped delimiter or line end needs no question, since its row is ragged if it is misread.
            if escaped.is_ascii_graphic() {
                first_escape.get_or_insert(at);
            } else {
                has_escaped_ends = true;
            }
        }
        match first_escape {
            _ if *self == BackslashEvidence::Nulls => Ok(first_escape.is_some() || has_escaped_ends),
            // A program that quotes its fields has no need of escapes.
            Some(at) if has_tabs && memchr::memmem::find(text, b"\"\t").is_none() => {
                let start = memchr::memrchr3(b'\t', b'\n', b'\r', &text[..at]).map_or(0, |end| end + 1);
                let field = String::from_utf8_lossy(&text[start.max(at.saturating_sub(30))..at + 2]);
                Err(Kind::Data
                    .error(format!(
                        "the backslash in `{}` may be an escape, or part of the text",
                        shorten(field.trim(), 40)
                    ))
                    .remedy("Pass --escape backslash if MySQL or PostgreSQL wrote the file, or else --escape none."))
            }
            Some(_) => {
                *self = BackslashEvidence::Ordinary;
                Ok(false)
            }
            None => Ok(false),
        }
    }
}

/// Whether the `\N` at this index is a whole field.
pub fn is_null(text: &[u8], at: usize, delimiter: Delimiter) -> bool {
    let (before, after, delimiter) = (&text[..at], &text[at + 2..], delimiter.as_bytes());
    (matches!(before, [] | [.., b'\n' | b'\r']) || before.ends_with(delimiter))
        && (matches!(after, [] | [b'\n' | b'\r', ..]) || after.starts_with(delimiter))
}
