//! Keeps totals, subtotals and notes from loading as data.
//!
//! `finder` picks them out by arithmetic (`sums`) and by shape (`evidence`). It may be wrong, so no row is left out on
//! its word alone: this module fails with the setting that leaves them out, and the one that loads them.

mod evidence;
mod finder;
mod sums;

pub use finder::TotalsFinder;

use crate::config::{Format, Totals};
use crate::error::{Error, Kind, Result};
use crate::format::Block;
use finder::{NonData, OddRow, Tail};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// The numbers of the header's first row and of the first row below the header, which advice on `header` needs.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TableTop {
    pub header: u64,
    pub first_row: u64,
}

/// Deals with what the finder has found, once it has seen the rows of `block`. Returns how many it left out.
pub fn settle(
    finder: &mut TotalsFinder,
    block: &mut Block,
    at_end: bool,
    top: Option<TableTop>,
    format: &Format,
) -> Result<usize> {
    if at_end {
        finder.end_table()
    } else {
        finder.end_block()
    }
    let tail_start = finder.tail.as_ref().map_or(u64::MAX, |tail| tail.first.number);
    let footer = finder.tail.clone().filter(|tail| at_end && tail.is_evident && format.footer != Some(0));
    finder.found.extend(footer.iter().flat_map(|tail| tail.implied.clone()));
    finder.found.sort_by_key(|row| row.number);
    finder.found.dedup_by_key(|row| row.number);
    if format.totals != Some(Totals::Skip) {
        let mut among_rows = finder.found.iter().filter(|row| row.number < tail_start);
        return match (among_rows.next(), among_rows.next(), &footer) {
            (Some(row), None, _) => Err(ask_about_row(row, top, false)),
            (Some(row), Some(_), _) => Err(ask_about_row(row, None, false)),
            (None, _, Some(tail)) => Err(ask_for_footer(tail, format)),
            (None, _, None) => Ok(0),
        };
    }

    let first_held = block.rows().next().map_or(u64::MAX, |row| row.number);
    // Another table's rows are left to `footer`, and rows that have been passed on cannot be taken back.
    let is_other_table = |tail: &Tail| tail.first.kind == NonData::Header;
    if let Some(tail) = &footer
        && (tail.has_unexplained_rows || is_other_table(tail) || tail.has_doubtful_rows_before(first_held))
    {
        return Err(ask_for_footer(tail, format));
    }
    if finder.tail.as_ref().is_some_and(is_other_table) {
        finder.found.retain(|row| row.number < tail_start);
    }
    if let Some(row) = finder.found.iter().find(|row| row.number < first_held || row.kind == NonData::Header) {
        return Err(ask_about_row(row, top, true));
    }
    let found = finder.found.drain(..).map(|row| row.number);
    let skipped: HashSet<_> = found.chain(footer.into_iter().flat_map(|tail| tail.numbers)).collect();
    let rows = block.len();
    if !skipped.is_empty() {
        block.retain_rows(|row| !skipped.contains(&row.number));
    }
    Ok(rows - block.len())
}

fn describe(row: &OddRow) -> Error {
    let kind = match row.kind {
        NonData::Total => "a total",
        NonData::Note => "a note",
        NonData::Header => "the start of another table",
    };
    Kind::Data.error(format!("row {} looks like {kind} and not like data: {:?}", row.number, row.text))
}

fn ask_for_footer(tail: &Tail, format: &Format) -> Error {
    let rows = tail.numbers.len() + usize::from(format.footer.unwrap_or(0));
    let them = if rows == 1 { "" } else { " with the rows below it" };
    let otherwise = if format.footer.is_some() { "--totals load" } else { "--footer 0" };
    describe(&tail.first).remedy(format!("Pass --footer {rows} to leave it out{them}, or {otherwise} if it is data."))
}

/// `cannot_skip` says that `totals = "skip"` is set, and came too late for this row.
fn ask_about_row(row: &OddRow, top: Option<TableTop>, cannot_skip: bool) -> Error {
    let way_out = match top.filter(|top| top.first_row == row.number) {
        Some(top) => format!("Pass --header {}..{} to leave it out", top.header, row.number),
        None if cannot_skip || row.kind == NonData::Header => "Export the table without such rows".into(),
        None => "Pass --totals skip to leave out the subtotals and notes among the rows".into(),
    };
    describe(row).remedy(format!("{way_out}, or pass --totals load if it is data."))
}
