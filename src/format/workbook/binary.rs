//! Reads XLSB and XLS, the binary workbooks, through calamine.

use super::blocks::{BlockBuilder, CellAddress, OnBlock};
use super::limits::{MOST_HELD_BYTES, too_large, unreadable};
use super::sheets::{SheetInfo, Workbook};
use crate::cast::{CellKind, parse::number::write_plain_float};
use crate::error::{Error, Kind, Result};
use crate::format::ByteRanges;
use crate::model::{Value, text::grouped};
use calamine::{Data, Reader as _, SheetType, SheetVisible, Sheets, Xls, XlsError, XlsOptions, Xlsb};
use std::io::{BufReader, Seek};
use std::ops::RangeInclusive;

/// The limit on the cells that an XLS file spans, since calamine holds the empty ones between the used ones too. Within
/// this range, a file may span a cell for every two of its bytes, which is more than it can fill.
const XLS_CELLS: RangeInclusive<u64> = 4_000_000..=16_000_000;

type BinaryWorkbook = Sheets<BufReader<ByteRanges>>;

pub fn open_xlsb(mut file: BufReader<ByteRanges>) -> Result<BinaryWorkbook> {
    file.rewind().map_err(Error::temporary_disk)?;
    Xlsb::new(file).map(Sheets::Xlsb).map_err(unreadable)
}

pub fn open_xls(file: ByteRanges) -> Result<BinaryWorkbook> {
    if file.size() > MOST_HELD_BYTES {
        return Err(too_large("file", MOST_HELD_BYTES));
    }
    let mut options = XlsOptions::default();
    options.max_cells = (file.size() / 2).clamp(*XLS_CELLS.start(), *XLS_CELLS.end()) as usize;
    Xls::new_with_options(BufReader::new(file), options).map(Sheets::Xls).map_err(|error| match error {
        XlsError::CellLimitExceeded { max, .. } => Kind::Data
            .error(format!("the workbook's sheets span more than {} cells, counting empty ones", grouped(max as u64)))
            .remedy("Clear any stray cell far from the table, or save it as XLSX or CSV."),
        error => unreadable(error),
    })
}

impl Workbook for BinaryWorkbook {
    fn sheets(&self) -> Vec<SheetInfo> {
        let sheet = |sheet: &calamine::Sheet| SheetInfo {
            name: sheet.name.clone(),
            is_shown: sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
        };
        self.sheets_metadata().iter().map(sheet).collect()
    }

    fn read_sheet(&mut self, name: &str, take: OnBlock) -> Result<()> {
        let mut rows = BlockBuilder::new(Default::default(), take);
        if let Sheets::Xlsb(book) = self {
            let from_1904 = book.has_1904_epoch();
            let mut cells = book.worksheet_cells_reader(name).map_err(unreadable)?;
            while !rows.is_done
                && let Some(cell) = cells.next_cell().map_err(unreadable)?
            {
                put(&mut rows, cell.get_position(), &cell.get_value().clone().into(), from_1904)?;
            }
        } else {
            // calamine can read an XLS sheet only as a whole.
            let from_1904 = matches!(self, Sheets::Xls(book) if book.has_1904_epoch());
            let range = self.worksheet_range(name).map_err(unreadable)?;
            let (top, left) = range.start().unwrap_or_default();
            let mut cells = range.used_cells();
            while !rows.is_done
                && let Some((row, column, value)) = cells.next()
            {
                put(&mut rows, (top + row as u32, left + column as u32), value, from_1904)?;
            }
        }
        rows.finish()
    }
}

fn put(rows: &mut BlockBuilder, position: CellAddress, value: &Data, from_1904: bool) -> Result<()> {
    match value {
        Data::Empty => Ok(()),
        Data::Int(number) => rows.put(position, CellKind::Number(0), |out| Value::Int(*number).write_text(out)),
        Data::Float(number) => rows.put(position, CellKind::Number(0), |out| write_plain_float(*number, out)),
        Data::Bool(truth) => rows.put_bool(position, *truth),
        Data::DateTime(moment) => rows.put_serial(position, moment.as_f64(), moment.is_duration(), from_1904),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
            rows.put_text(position, CellKind::Text, text.as_bytes())
        }
        Data::Error(error) => rows.put_text(position, CellKind::Error, error.to_string().as_bytes()),
    }
}
