//! The values of the settings that say how a file is divided into rows and fields.

use serde::{Deserialize, Serialize};
use std::str::FromStr;
use strum::EnumString;

pub type Delimiter = u8;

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
    /// Also a delimiter or a line end, outside quotes, as Redshift and MySQL write them.
    #[strum(serialize = "backslash", serialize = "\\")]
    Everywhere,
}

fn unknown_escape(_: &str) -> String {
    "expected none, quoted or backslash".into()
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum HeaderRow {
    None,
    /// The numbers of the header's first and last rows, from 1. The names are in the first. The rest, such as a row of
    /// units, are skipped.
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
    match (text.to_lowercase().as_str(), text.as_bytes()) {
        ("tab" | "\\t", _) => Ok(b'\t'),
        ("comma", _) => Ok(b','),
        ("semicolon", _) => Ok(b';'),
        ("pipe", _) => Ok(b'|'),
        ("\\x01" | "\\001", _) => Ok(1),
        (_, &[byte]) if !b"\"\r\n\\".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, or tab".into()),
    }
}
