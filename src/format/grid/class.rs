//! A rough guess at what a cell holds, which tells a header or a total from the rows of data.

use super::guards::bare;
use crate::cast::parse::{moment, number, parse_bool};
use crate::cast::{Cell, CellKind};
use crate::config::{DecimalMark, Format};
use crate::model::calendar;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueClass {
    Missing,
    Word,
    Number,
    Moment,
    Bool,
}

pub fn classify(cell: Cell, format: &Format) -> ValueClass {
    let text = bare(cell.text());
    match cell.kind {
        _ if cell.is_missing(format) || text.is_empty() => ValueClass::Missing,
        CellKind::Number(_) => ValueClass::Number,
        // Every file's first rows come through here, so the plain spellings go ahead of the slow parsers.
        _ if number::split_plain(text.as_bytes()).is_some() => ValueClass::Number,
        _ if calendar::parse_date(text.as_bytes()).is_some() => ValueClass::Moment,
        _ if moment::parse_iso_timestamp(text.as_bytes()).is_some() => ValueClass::Moment,
        _ if parse_bool(text, true).is_some() => ValueClass::Bool,
        _ if !text.contains(char::is_numeric) => ValueClass::Word,
        _ if is_number(text) => ValueClass::Number,
        _ if is_moment(text) => ValueClass::Moment,
        _ => ValueClass::Word,
    }
}

/// Like [`classify`], but a dash stands for no value, and a boolean is a word.
pub fn rough_class(cell: Cell, format: &Format) -> ValueClass {
    match classify(cell, format) {
        _ if is_placeholder(cell) => ValueClass::Missing,
        ValueClass::Bool => ValueClass::Word,
        class => class,
    }
}

/// Whether a cell is blank, or has only dashes.
#[inline(always)]
pub fn is_placeholder(cell: Cell) -> bool {
    match cell.bytes.first() {
        Some(b'.'..=0xe1 | 0xe3..) => false,
        _ => cell.text().chars().all(|c| c.is_whitespace() || matches!(c, '-' | '–' | '—')),
    }
}

/// Whether text is a number, a date or a time.
pub fn is_value(text: &str) -> bool {
    is_number(text.trim()) || is_moment(text.trim())
}

fn is_number(text: &str) -> bool {
    let parses = |mark| number::parse(text, mark, &mut Vec::new()).is_some();
    parses(DecimalMark::Point) || (text.contains(['.', ',', '．', '，']) && parses(DecimalMark::Comma))
}

fn is_moment(text: &str) -> bool {
    moment::readings(text) != (None, None)
}
