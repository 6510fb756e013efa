//! Checks each row below the header on its way out of the grid.

use super::header::HEAD_ROWS;
use super::layout::GridLayout;
use super::null_word::NullWords;
use super::shape::TableShape;
use super::totals::{self, TableTop, TotalsFinder};
use crate::config::{Delimiter, Format, Totals};
use crate::error::Result;
use crate::format::{Block, Row};
use serde::{Deserialize, Serialize};

/// So many of a table's last rows are examined closely, whatever their values.
const CLOSING_ROWS: usize = 20;

/// A resume token holds this, so that a total is found even if earlier runs read the rows that it adds up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowChecks {
    shape: TableShape,
    top: Option<TableTop>,
    totals: TotalsFinder,
    null_words: NullWords,
}

/// How many rows were left out of a block, by cause.
#[derive(Default)]
pub struct LeftOut {
    pub repeated_headers: usize,
    pub totals: usize,
}

impl RowChecks {
    /// `block` has the first rows of data, and is not empty.
    pub fn new(block: &Block, layout: &GridLayout, format: &Format) -> Self {
        let head: Vec<_> = block.rows().filter(|row| !repeats_header(*row, layout)).take(HEAD_ROWS).collect();
        let shape = TableShape::of(&head, layout.headers.len(), layout.widths.map_or(0, |(least, _)| least), format);
        let top = TableTop { header: layout.header_start, first_row: block.row(0).number };
        RowChecks {
            totals: TotalsFinder::new(&head, &shape, layout.delimiter == Some(Delimiter::SEMICOLON), format),
            top: Some(top).filter(|top| top.header > 0),
            null_words: NullWords::default(),
            shape,
        }
    }

    /// Removes the rows that are known not to be data, and fails if others may not be. `totals_rows` are declared.
    pub fn apply(
        &mut self,
        block: &mut Block,
        layout: &GridLayout,
        totals_rows: &[u64],
        at_end: bool,
        format: &Format,
    ) -> Result<LeftOut> {
        let seeks_totals = format.totals != Some(Totals::Load);
        let totals_rows = if seeks_totals && format.footer != Some(0) { totals_rows } else { &[] };
        let closing =
            block.rows().rev().take(CLOSING_ROWS).filter(|_| at_end).last().map_or(u64::MAX, |row| row.number);
        let mut left_out = LeftOut::default();
        block.retain_rows(|row| {
            let (is_repeat, is_total) = (repeats_header(row, layout), totals_rows.binary_search(&row.number).is_ok());
            if is_repeat || is_total {
                *if is_repeat { &mut left_out.repeated_headers } else { &mut left_out.totals } += 1;
                self.totals.pass_over(row);
            } else if seeks_totals {
                self.totals.observe(row, row.number >= closing, &self.shape, format);
            }
            !is_repeat && !is_total
        });
        left_out.totals += totals::settle(&mut self.totals, block, at_end, self.top, format)?;
        if format.nulls.is_empty() {
            self.null_words.check(block, &self.shape)?;
        }
        Ok(left_out)
    }

    pub fn may_be_in_footer(&self) -> bool {
        self.totals.tail.as_ref().is_some_and(|tail| tail.is_evident)
    }
}

/// Files that were joined end to end repeat their header, and at times its byte-order mark.
#[inline]
fn repeats_header(row: Row, layout: &GridLayout) -> bool {
    layout.headers.len() > 1
        && layout.header_row > 0
        && row.width() == layout.headers.len()
        && row.cells().zip(&layout.headers).all(|(cell, header)| {
            cell.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell.bytes).trim_ascii() == header.as_bytes()
        })
}
