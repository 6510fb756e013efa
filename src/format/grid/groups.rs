//! Reads a header of several rows, in which the upper rows name groups of columns and the lower ones their members.

use super::outline::MergedCells;
use super::search::{heads_values, is_all_words};
use crate::cast::CellKind;
use crate::config::Format;
use crate::error::{Kind, Result};
use crate::format::names::ExpectedNames;
use crate::format::{Block, Row};
use crate::model::text::shorten;
use std::{collections::HashSet, ops::Range};

/// The most rows that are found to be one header.
const TALLEST: usize = 4;

/// The indexes of all the header's rows, of which the one at `found` is known.
pub fn header_rows(rows: &[Row], found: usize, merged: &MergedCells, format: &Format) -> Result<Range<usize>> {
    let are_pair = |upper: usize| {
        let (top, bottom) = (rows[upper], rows[upper + 1]);
        // A title fills only the first cell, and a row that names every column by itself needs no other.
        bottom.number == top.number + 1
            && is_all_words(top, format)
            && groups(top, bottom).next().is_some()
            && (top.filled().count() > 1 || first_filled(top) > first_filled(bottom))
            && (top.filled().any(|(column, _)| bottom.cell(column).is_blank())
                || (has_repeats(bottom) && groups(top, bottom).count() > 1))
    };
    let mut range = found..found + 1;
    while range.start > 0 && range.len() < TALLEST && are_pair(range.start - 1) {
        range.start -= 1;
    }
    while range.end < rows.len() && range.len() < TALLEST && are_pair(range.end - 1) {
        let (lower, below) = (rows[range.end], &rows[range.end + 1..]);
        if !(range.start..range.end).any(|upper| merged.last_row_from(rows[upper].number) >= lower.number)
            && !heads_values(lower, below, format)
        {
            // Only its empty cells set the row apart from the data.
            let is_lone_gap =
                |column| lower.cell(column).is_blank() && below.iter().take(20).all(|row| !row.cell(column).is_blank());
            if range.len() > 1 || below.is_empty() || !rows[found].filled().any(|(column, _)| is_lone_gap(column)) {
                break;
            }
            let (first, last) = (rows[found].number, lower.number);
            return Err(Kind::Data
                .error(format!("row {last} looks like more of the header: {:?}", shorten(&lower.joined(), 80)))
                .remedy(format!("Pass --header {first}..{last} if it is, or --header {first} if it is data.")));
        }
        range.end += 1;
    }
    Ok(range)
}

/// Each column's header, if the rows name groups. A member's header is its group's and its own, such as `Size Height`,
/// unless the table or the job knows it by its own alone.
pub fn names(rows: &[Row], expected: &ExpectedNames) -> Option<Vec<String>> {
    let [top, second, ..] = *rows else { return None };
    let first_group = groups(top, second).next()?;
    let text = |row: Row, column: usize| row.shown(row.cell(column)).trim().to_string();
    let width = rows.iter().map(|row| row.width()).max()?;
    let mut paths: Vec<Vec<String>> = (0..width).map(|column| vec![text(top, column)]).collect();
    for pair in rows.windows(2) {
        let members: Vec<_> = groups(pair[0], pair[1]).collect();
        for group in &members {
            let group_path = paths[group.start].clone();
            paths[group.clone()].fill(group_path);
        }
        // Under a column that has its own name, a lower row has only a unit or the like.
        for (column, path) in paths.iter_mut().enumerate() {
            if members.iter().any(|group| group.contains(&column))
                || path.concat().is_empty()
                || (!members.is_empty() && path.len() > 1)
            {
                path.push(text(pair[1], column));
            }
        }
    }
    paths.iter_mut().for_each(|path| path.retain(|name| !name.is_empty()));
    // A table that was made from the first row alone goes on being filled that way.
    let has_member = |path: &Vec<String>| {
        is_expected(&path.join(" "), expected) || path.last().is_some_and(|own| is_expected(own, expected))
    };
    if is_expected(&text(top, first_group.start), expected) && !paths[first_group].iter().any(has_member) {
        return None;
    }
    let name = |path: &Vec<String>| {
        let is_unique = |own: &String| paths.iter().filter(|other| other.last() == Some(own)).count() == 1;
        let own = path
            .last()
            .filter(|own| is_unique(own) && is_expected(own, expected) && !is_expected(&path.join(" "), expected));
        own.cloned().unwrap_or_else(|| path.join(" "))
    };
    Some(paths.iter().map(name).collect())
}

/// The runs of two or more named columns in `bottom` that lie under one name in `top`, given once or repeated.
fn groups(top: Row, bottom: Row) -> impl Iterator<Item = Range<usize>> {
    top.filled().filter_map(move |(start, name)| {
        let is_member = |column: &usize| {
            let above = top.cell(*column);
            // A number is no name, unless it is a year.
            let own = bottom.cell(*column);
            let is_amount = own.text().trim().parse().is_ok_and(|number: f64| !(1900.0..2100.0).contains(&number));
            !own.is_blank() && !is_amount && (above.is_blank() || above.bytes == name.bytes)
        };
        let is_start = start == 0 || top.cell(start - 1).bytes != name.bytes;
        let members = if is_start { (start..bottom.width()).take_while(is_member).count() } else { 0 };
        (members > 1).then_some(start..start + members)
    })
}

fn first_filled(row: Row) -> Option<usize> {
    row.filled().next().map(|(column, _)| column)
}

fn has_repeats(row: Row) -> bool {
    let mut seen = HashSet::new();
    row.filled().any(|(_, cell)| !seen.insert(cell.bytes))
}

fn is_expected(name: &str, expected: &ExpectedNames) -> bool {
    let mut block = Block::default();
    block.put(0, CellKind::Text, |out| out.extend(name.as_bytes()));
    block.end_record(1);
    expected.matches(block.row(0)) > 0
}
