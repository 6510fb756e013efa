//! What a workbook declares about a sheet, apart from its cells.

use crate::cast::CellKind;
use crate::format::Block;
use std::{collections::VecDeque, ops::RangeInclusive};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SheetOutline {
    pub merged: Vec<MergedRange>,
    /// The numbers, from 1, of the totals rows of the sheet's tables.
    pub totals_rows: Vec<u64>,
}

/// Cells that are shown as one. The first of them holds the value.
#[derive(Debug, Clone, PartialEq)]
pub struct MergedRange {
    /// Rows are numbered from 1.
    pub rows: RangeInclusive<u64>,
    /// Columns are numbered from 0.
    pub columns: RangeInclusive<usize>,
}

/// Gives the value of a merged range to each of its rows, in the range's first column.
#[derive(Default)]
pub struct MergedCells {
    /// The ranges of several rows that have not begun yet, in the order of their first rows.
    ahead: VecDeque<MergedRange>,
    open: Vec<MergedValue>,
}

struct MergedValue {
    last_row: u64,
    column: usize,
    kind: CellKind,
    bytes: Vec<u8>,
}

impl MergedCells {
    pub fn add(&mut self, mut ranges: Vec<MergedRange>) {
        ranges.retain(|range| range.rows.start() < range.rows.end());
        ranges.sort_by_key(|range| *range.rows.start());
        self.ahead.extend(ranges);
    }

    /// The last row that a range which begins in `row` reaches.
    pub fn last_row_from(&self, row: u64) -> u64 {
        let begun = self.ahead.iter().take_while(|range| *range.rows.start() <= row);
        begun.filter(|range| *range.rows.start() == row).map(|range| *range.rows.end()).max().unwrap_or(row)
    }

    /// Whether any row up to `last_row` may need a value.
    pub fn reach(&self, last_row: u64) -> bool {
        !self.open.is_empty() || self.ahead.front().is_some_and(|range| *range.rows.start() <= last_row)
    }

    /// Copies the rows of `block` from `first` on into `filled`, until that has `most_bytes`. Returns the index of the
    /// next row to copy. The limit is needed because one long value may be merged over very many rows.
    pub fn fill(&mut self, block: &Block, first: usize, filled: &mut Block, most_bytes: usize) -> usize {
        filled.formats = block.formats.clone();
        for index in first..block.len() {
            if filled.size() > most_bytes {
                return index;
            }
            let row = block.row(index);
            for (column, cell) in row.cells().enumerate() {
                filled.put(column, cell.kind, |out| out.extend(cell.bytes));
            }
            self.open.retain(|value| value.last_row >= row.number);
            for value in &self.open {
                filled.put(value.column, value.kind, |out| out.extend(&value.bytes));
            }
            filled.end_record(row.number);
            while self.ahead.front().is_some_and(|range| *range.rows.start() <= row.number) {
                let Some(range) = self.ahead.pop_front().filter(|range| *range.rows.start() == row.number) else {
                    continue;
                };
                let (last_row, column) = (*range.rows.end(), *range.columns.start());
                let cell = row.cell(column);
                if !cell.is_blank() && self.open.iter().all(|value| value.column != column) {
                    self.open.push(MergedValue { last_row, column, kind: cell.kind, bytes: cell.bytes.to_vec() });
                }
            }
        }
        block.len()
    }
}
