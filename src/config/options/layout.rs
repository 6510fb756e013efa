//! The values of the settings that say how a file is divided into rows and fields.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};
use strum::EnumString;

/// The text between two fields. The ledger stores one of a single byte as that byte's number.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredDelimiter", try_from = "StoredDelimiter")]
pub struct Delimiter {
    bytes: [u8; 8],
    length: u8,
}

impl Delimiter {
    pub const COMMA: Self = Self::ascii(b',');
    pub const SEMICOLON: Self = Self::ascii(b';');
    pub const PIPE: Self = Self::ascii(b'|');
    pub const TAB: Self = Self::ascii(b'\t');
    /// Ctrl-A, which Hive writes.
    pub const HIVE: Self = Self::ascii(1);

    const fn ascii(byte: u8) -> Self {
        Delimiter { bytes: [byte, 0, 0, 0, 0, 0, 0, 0], length: 1 }
    }

    /// Returns `None` if the text is empty or too long, or has a character with another meaning in CSV.
    pub fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; 8];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        let is_usable = !text.is_empty() && !text.contains(['"', '\r', '\n', '\\']);
        is_usable.then_some(Delimiter { bytes, length: text.len() as u8 })
    }

    #[inline(always)]
    pub fn first_byte(&self) -> u8 {
        self.bytes[0]
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }
}

/// Writes the delimiter as the setting takes it.
impl fmt::Display for Delimiter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self.as_bytes() {
            [b'\t'] => out.write_str("\\t"),
            [byte] if byte.is_ascii_control() => write!(out, "\\x{byte:02x}"),
            _ => out.write_str(self.as_str()),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredDelimiter {
    Byte(u8),
    Text(String),
}

impl From<Delimiter> for StoredDelimiter {
    fn from(delimiter: Delimiter) -> Self {
        match *delimiter.as_bytes() {
            [byte] => StoredDelimiter::Byte(byte),
            _ => StoredDelimiter::Text(delimiter.as_str().into()),
        }
    }
}

impl TryFrom<StoredDelimiter> for Delimiter {
    type Error = &'static str;

    fn try_from(stored: StoredDelimiter) -> Result<Self, Self::Error> {
        match stored {
            StoredDelimiter::Byte(byte) => Ok(Delimiter::ascii(byte)),
            StoredDelimiter::Text(text) => Delimiter::new(&text).ok_or("not a delimiter"),
        }
    }
}

/// What a backslash escapes in a CSV file.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(parse_err_ty = String, parse_err_fn = unknown_escape)]
pub enum Escape {
    /// Quotes are doubled, and a backslash is an ordinary character.
    #[strum(serialize = "none", serialize = "\"")]
    None,
    /// A quote or a backslash, inside quotes, as Spark writes them.
    #[strum(serialize = "quoted")]
    Quoted,
    /// Also a delimiter or a line end, outside quotes, and `\n`, `\t` and the like stand for control characters.
    /// Redshift, MySQL and PostgreSQL's COPY write these.
    #[strum(serialize = "backslash", serialize = "\\")]
    Everywhere,
}

fn unknown_escape(_: &str) -> String {
    "expected none, quoted or backslash".into()
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum HeaderRow {
    None,
    /// The numbers of the header's first and last rows, from 1. The names are in the first, unless it names
    /// groups of columns. Other rows, such as one of units, are skipped.
    Rows(u64, u64),
}

impl FromStr for HeaderRow {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        match (first.parse(), last.parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(HeaderRow::Rows(first, last)),
            _ if text.eq_ignore_ascii_case("none") => Ok(HeaderRow::None),
            _ => Err("expected a row number from 1, a range such as 1..2, or none".into()),
        }
    }
}

pub fn parse_delimiter(text: &str) -> Result<Delimiter, String> {
    let code = |prefix: &str, radix: u32| u8::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    let delimiter = match text.to_lowercase().as_str() {
        "tab" | "\\t" => Some(Delimiter::TAB),
        "comma" => Some(Delimiter::COMMA),
        "semicolon" => Some(Delimiter::SEMICOLON),
        "pipe" => Some(Delimiter::PIPE),
        _ => match code("\\x", 16).or(code("\\u", 16)).or(code("\\", 8)) {
            Some(byte) => Delimiter::new(&char::from(byte).to_string()),
            // A word is more likely a misspelt name than a delimiter.
            None if text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_alphabetic()) => None,
            None => Delimiter::new(text),
        },
    };
    delimiter.ok_or_else(|| "expected up to 8 bytes with no quote or backslash, a code such as \\x01, or tab".into())
}
