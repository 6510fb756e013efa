//! Removes the guards that exporters put on values to stop a spreadsheet from converting them: a backtick or an
//! apostrophe in front, a tab on either side, or a formula that only quotes text.

use super::class::is_value;
use crate::cast::Cell;
use crate::format::{Block, Row};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const MARKS: [u8; 3] = [b'`', b'\'', b'\t'];

/// Which guards are removed from a column. A column of ordinary text has none, so `'t Hooft` keeps its apostrophe.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueGuard {
    /// This mark, from any cell.
    Always(u8),
    /// Any mark, from a number or a date.
    OnValues,
}

/// Decides each column's guard from the first rows of data.
pub fn find(rows: &[Row], width: usize) -> Vec<(usize, ValueGuard)> {
    let filled = |column: usize| rows.iter().map(move |row| row.cell(column)).filter(|cell| !cell.is_blank());
    let inner = |cell: Cell<'_>, mark| without(cell, mark).map(|range| cell.text()[range].to_string());
    // An exporter that guards a whole column may still leave a placeholder such as `/` bare.
    let is_on_all = |column, mark| {
        filled(column).any(|cell| without(cell, mark).is_some())
            && filled(column).all(|cell| without(cell, mark).is_some() || !cell.text().contains(char::is_alphanumeric))
    };
    let guards_values = |column, mark| {
        let is_id = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let has_digits =
            |text: String| is_value(&text) || (is_id(&text) && text.bytes().filter(u8::is_ascii_digit).count() > 4);
        is_on_all(column, mark)
            && ((mark == b'\t' && filled(column).count() > 2)
                || filled(column).filter_map(|cell| inner(cell, mark)).any(has_digits))
    };
    let guard = |column: usize| {
        let is_empty = filled(column).next().is_none();
        // A file that guards most of its columns guards its words too.
        let is_general = |mark| {
            (0..width).any(|other| guards_values(other, mark))
                && (0..width).filter(|other| is_on_all(*other, mark)).count() * 2 > width
        };
        let is_always =
            |mark: &u8| guards_values(column, *mark) || ((is_on_all(column, *mark) || is_empty) && is_general(*mark));
        let is_code = |text: String| text.len() > 2 && is_value(&text);
        // Among codes, an exporter may guard only those that look like numbers.
        let guards_codes = |mark| {
            let marked = || filled(column).filter_map(|cell| inner(cell, mark));
            marked().count() * 10 > filled(column).count() && marked().all(is_code)
        };
        let values = filled(column).filter(|cell| is_value(bare(cell.text()))).count();
        let has_values = is_empty || values * 2 > filled(column).count() || MARKS.into_iter().any(guards_codes);
        MARKS.into_iter().find(is_always).map(ValueGuard::Always).or(has_values.then_some(ValueGuard::OnValues))
    };
    let has_marks =
        rows.iter().flat_map(|row| row.cells()).any(|cell| MARKS.iter().any(|mark| without(cell, *mark).is_some()));
    let plain = |column| filled(column).take(8).all(|cell| is_value(cell.text())).then_some(ValueGuard::OnValues);
    (0..width)
        .filter_map(|column| Some((column, if has_marks && width <= 500 { guard(column) } else { plain(column) }?)))
        .collect()
}

/// `has_tabs` says that tabs separate the fields, so that none is a guard.
pub fn remove(block: &mut Block, guards: &[(usize, ValueGuard)], width: usize, has_tabs: bool) {
    if memchr::memmem::find(block.text(), b"=\"").is_some() {
        (0..width).for_each(|column| {
            block.trim_column(column, |cell| formula_text(cell.bytes).filter(|_| cell.is_localized()))
        });
    }
    if memchr::memchr3(b'`', b'\'', if has_tabs { b'`' } else { b'\t' }, block.text()).is_none() {
        return;
    }
    for &(column, guard) in guards {
        block.trim_column(column, |cell| match (guard, cell.bytes) {
            (ValueGuard::Always(mark), _) => without(cell, mark),
            (_, [b'`' | b'\'' | b'\t', ..] | [.., b'\t' | b' ']) => MARKS
                .into_iter()
                .find_map(|mark| without(cell, mark))
                .filter(|range| is_value(&cell.text()[range.clone()])),
            _ => None,
        });
    }
}

/// A cell's text without anything that may be a guard. It serves to guess at what the cell holds.
pub fn bare(text: &str) -> &str {
    bare_header(text).trim_start_matches(['`', '\''])
}

/// A header without its padding, and without a formula that only quotes it.
pub fn bare_header(text: &str) -> &str {
    let text = text.trim();
    formula_text(text.as_bytes()).map_or(text, |range| &text[range])
}

/// The part of a cell that the mark guards, if it has that mark.
fn without(cell: Cell, mark: u8) -> Option<Range<usize>> {
    let bytes = cell.bytes;
    let start = bytes.len() - bytes.trim_ascii_start().len();
    let end = start + bytes.trim_ascii().len();
    match &bytes[start..end] {
        _ if !cell.is_localized() => None,
        _ if mark == b'\t' => (bytes[..start].contains(&mark) || bytes[end..].contains(&mark)).then_some(start..end),
        // A mark at both ends is a pair of quotation marks.
        [first, rest @ ..] if *first == mark && rest.last() != Some(&mark) => Some(start + 1..bytes.len()),
        _ => None,
    }
}

/// The text in a formula such as `="007"`.
fn formula_text(bytes: &[u8]) -> Option<Range<usize>> {
    let [b'=', b'"', text @ .., b'"'] = bytes else { return None };
    (!text.contains(&b'"')).then(|| 2..bytes.len() - 1)
}
