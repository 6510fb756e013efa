//! The merged cells and the totals rows that a sheet declares.

use super::blocks::CellAddress;
use crate::error::{Kind, Result};
use crate::format::grid::{MergedRange, SheetOutline};
use crate::model::text::grouped;

/// The most merged ranges of several rows in a sheet, since they are held in memory.
const MOST_MERGES: usize = 2_000_000;

/// A rectangle of cells, by its top left and bottom right corners.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellRange {
    pub first: CellAddress,
    pub last: CellAddress,
}

#[derive(Default)]
pub struct SheetRanges {
    pub merges: Vec<CellRange>,
    /// The rows, from 0, that the sheet's tables declare to be their totals.
    pub totals_rows: Vec<u32>,
}

impl SheetRanges {
    /// A range within one row changes no value, and is not kept.
    pub fn add_merge(&mut self, range: CellRange) -> Result<()> {
        if range.last.0 > range.first.0 && range.last.1 >= range.first.1 {
            self.merges.push(range);
        }
        if self.merges.len() > MOST_MERGES {
            return Err(Kind::Data
                .error(format!("the sheet has more than {} merged ranges", grouped(MOST_MERGES as u64)))
                .remedy("Split it, or export it as CSV."));
        }
        Ok(())
    }

    pub fn into_outline(mut self) -> SheetOutline {
        self.merges.sort_unstable();
        self.totals_rows.sort_unstable();
        let number = |row: u32| u64::from(row) + 1;
        let merged = self.merges.into_iter().map(|CellRange { first, last }| MergedRange {
            rows: number(first.0)..=number(last.0),
            columns: first.1 as usize..=last.1 as usize,
        });
        SheetOutline { merged: merged.collect(), totals_rows: self.totals_rows.into_iter().map(number).collect() }
    }
}
