//! A rough guess at what a cell holds, which tells a header or a total from the rows of data.

use crate::cast::parse::{moment, number, parse_bool};
use crate::cast::{Cell, CellKind};
use crate::config::{DecimalMark, Format};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ValueClass {
    Missing,
    Word,
    Number,
    Moment,
    Bool,
}

pub fn classify(cell: Cell, format: &Format) -> ValueClass {
    let text = cell.text().trim();
    let is_number = |mark| number::parse(text, mark, &mut Vec::new()).is_some();
    match cell.kind {
        _ if cell.is_missing(format) => ValueClass::Missing,
        CellKind::Number(_) => ValueClass::Number,
        _ if parse_bool(text, true).is_some() => ValueClass::Bool,
        _ if is_number(DecimalMark::Point) || is_number(DecimalMark::Comma) => ValueClass::Number,
        _ if moment::readings(text) != (None, None) => ValueClass::Moment,
        _ => ValueClass::Word,
    }
}
