//! Refuses a header that was only guessed if another row fits as well, since the wrong choice loses a row of data or
//! makes every column text. A header that names the table's columns needs none of this.

use super::class::{ValueClass, classify};
use super::search::{heads_values, is_all_words};
use crate::config::Format;
use crate::error::{Kind, Result};
use crate::format::Row;

/// The most rows of details that are looked for between a false header and the true one.
const MOST_DETAILS: usize = 30;
/// How many rows have to agree to show what a column holds.
const LEAST_BODY: usize = 3;

/// Fails if the file's first row may be the header, and the row that was taken for it the first row of data.
pub fn refuse_rival_above(above: &[Row], header: Row, below: &[Row], format: &Format) -> Result<()> {
    let [first] = above else { return Ok(()) };
    // A title has several words, or is padded to the table's width.
    let is_one_name = first.width() == 1 && !first.cell(0).text().trim().contains(' ');
    let could_be_header = is_all_words(*first, format) && (is_one_name || first.filled().count() > 1);
    if !could_be_header || header.number > first.number + 1 || below.is_empty() || heads_values(header, below, format) {
        return Ok(());
    }
    let (upper, lower) = (first.number, header.number);
    let one_column = if is_one_name { " --delimiter tab" } else { "" };
    Err(Kind::Data.error(format!("rows {upper} and {lower} each look like the header")).remedy(format!(
        "Pass --header {lower} if row {upper} is a title, or --header {upper}{one_column} if it names the columns."
    )))
}

/// Fails if a later row may be the header, and the rows above it details that happen to be as wide as the table.
pub fn refuse_rival_below(header: Row, below: &[Row], format: &Format) -> Result<()> {
    let reach = |row: &Row| row.filled().last().map(|(column, _)| column);
    let is_rival = |index: &usize| {
        let (between, row, body) = (&below[..*index], below[*index], &below[*index + 1..]);
        let body = &body[..body.len().min(20)];
        let class_of = |row: &Row, column| classify(row.cell(column), format);
        let begins_values = |column: usize| {
            let class = class_of(&body[0], column);
            matches!(class, ValueClass::Number | ValueClass::Moment)
                && body.iter().all(|row| class_of(row, column) == class)
                && between.iter().all(|row| class_of(row, column) != class)
        };
        let begins_column = || {
            !between.is_empty()
                && between.iter().chain([&header]).all(|earlier| reach(earlier) < reach(&row))
                && body.iter().all(|later| reach(later) == reach(&row))
        };
        let has_only_words = row
            .cells()
            .take(reach(&row).map_or(0, |last| last + 1))
            .all(|cell| classify(cell, format) == ValueClass::Word);
        (has_only_words && row.filled().count() >= header.filled().count().max(2))
            && ((body.len() >= LEAST_BODY && row.filled().any(|(column, _)| begins_values(column)))
                || (body.len() > 1 && begins_column()))
    };
    let Some(index) = (0..below.len().min(MOST_DETAILS)).find(is_rival) else { return Ok(()) };
    let (upper, lower) = (header.number, below[index].number);
    let units =
        if index == 0 { format!("--header {upper}..{lower} if row {lower} has units, ") } else { String::new() };
    Err(Kind::Data.error(format!("rows {upper} and {lower} each look like the header")).remedy(format!(
        "Pass --header {lower} if the rows above it are details, {units}or --header {upper} if it is data."
    )))
}
