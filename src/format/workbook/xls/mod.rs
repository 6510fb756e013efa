//! Reads XLS through calamine, which holds all of its cells in memory.

mod records;

use super::blocks::{BlockBuilder, OnBlock};
use super::limits::{MOST_HELD_BYTES, too_large, unreadable};
use super::ranges::{CellRange, SheetRanges};
use super::sheets::{SheetInfo, Workbook};
use super::styles::Styles;
use crate::cast::CellKind;
use crate::error::{Error, Kind, Result};
use crate::format::ByteRanges;
use crate::model::text::grouped;
use calamine::{Data, Reader as _, SheetType, SheetVisible, XlsError, XlsOptions};
use records::SheetRecords;
use std::collections::HashMap;
use std::io::{BufReader, Seek};
use std::ops::RangeInclusive;

/// The limit on the cells that an XLS file spans, since calamine holds the empty ones between the used ones too. Within
/// this range, a file may span a cell for every two of its bytes, which is more than it can fill.
const XLS_CELLS: RangeInclusive<u64> = 4_000_000..=16_000_000;

pub struct Xls {
    book: calamine::Xls<BufReader<ByteRanges>>,
    styles: Styles,
    records: HashMap<String, SheetRecords>,
}

impl Xls {
    pub fn open(file: ByteRanges) -> Result<Self> {
        if file.size() > MOST_HELD_BYTES {
            return Err(too_large("file", MOST_HELD_BYTES));
        }
        let mut options = XlsOptions::default();
        options.max_cells = (file.size() / 2).clamp(*XLS_CELLS.start(), *XLS_CELLS.end()) as usize;
        let mut file = BufReader::new(file);
        // If the file is damaged or encrypted, calamine's error says more than this one.
        let records = records::read(&mut file);
        file.rewind().map_err(Error::temporary_disk)?;
        let book = calamine::Xls::new_with_options(file, options).map_err(|error| match error {
            XlsError::CellLimitExceeded { max, .. } => Kind::Data
                .error(format!(
                    "the workbook's sheets span more than {} cells, counting empty ones",
                    grouped(max as u64)
                ))
                .remedy("Clear any stray cell far from the table, or save it as XLSX or CSV."),
            error => unreadable(error),
        })?;
        let (mut styles, records) = records?;
        styles.from_1904 = book.has_1904_epoch();
        let records = book.sheet_names().into_iter().zip(records).collect();
        Ok(Xls { book, styles, records })
    }
}

impl Workbook for Xls {
    fn sheets(&self) -> Vec<SheetInfo> {
        let sheet = |sheet: &calamine::Sheet| SheetInfo {
            name: sheet.name.clone(),
            is_shown: sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
        };
        self.book.sheets_metadata().iter().map(sheet).collect()
    }

    fn ranges(&mut self, name: &str) -> Result<SheetRanges> {
        let totals_rows = self.records.get(name).map(|records| records.totals_rows.clone()).unwrap_or_default();
        let mut ranges = SheetRanges { totals_rows, ..SheetRanges::default() };
        for range in self.book.merge_cells_by_sheet_name(name).map_err(unreadable)? {
            ranges.add_merge(CellRange { first: range.start, last: range.end })?;
        }
        Ok(ranges)
    }

    fn read_sheet(&mut self, name: &str, take: OnBlock) -> Result<()> {
        let records = self.records.get(name).ok_or_else(|| unreadable(format!("the sheet {name} is missing")))?;
        let range = self.book.worksheet_range(name).map_err(unreadable)?;
        let (top, left) = range.start().unwrap_or_default();
        let (mut cells, mut rows) = (range.used_cells(), BlockBuilder::new(self.styles.formats.clone(), take));
        while !rows.is_done
            && let Some((row, column, value)) = cells.next()
        {
            let at = (top + row as u32, left + column as u32);
            let mut put_number = |number| self.styles.put_number(&mut rows, at, records.style(at), number);
            match value {
                _ if records.is_uncalculated(at) => rows.put_uncalculated(at, ""),
                Data::Empty => Ok(()),
                Data::Int(number) => put_number(*number as f64),
                Data::Float(number) => put_number(*number),
                Data::DateTime(moment) => put_number(moment.as_f64()),
                Data::Bool(truth) => rows.put_bool(at, *truth),
                Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
                    rows.put_text(at, CellKind::Text, text.as_bytes())
                }
                Data::Error(error) => rows.put_text(at, CellKind::Error, error.to_string().as_bytes()),
            }?;
        }
        rows.finish()
    }
}
