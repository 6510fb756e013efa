//! XLSB and XLS, through calamine.

use super::rows::{Position, Rows, Take};
use super::{Sheet, Workbook, unreadable};
use crate::decode::{block::CellKind, number::write_plain_float};
use crate::error::Result;
use crate::model::Value;
use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};
use std::{fs::File, io::BufReader};

impl Workbook for Sheets<BufReader<File>> {
    fn sheets(&self) -> Vec<Sheet> {
        let sheet = |sheet: &calamine::Sheet| Sheet {
            name: sheet.name.clone(),
            is_shown: sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet,
        };
        self.sheets_metadata().iter().map(sheet).collect()
    }

    fn read_sheet(&mut self, name: &str, take: Take) -> Result<()> {
        let mut rows = Rows::new(Default::default(), take);
        if let Sheets::Xlsb(book) = self {
            let from_1904 = book.has_1904_epoch();
            let mut cells = book.worksheet_cells_reader(name).map_err(unreadable)?;
            while !rows.is_done
                && let Some(cell) = cells.next_cell().map_err(unreadable)?
            {
                put(&mut rows, cell.get_position(), &cell.get_value().clone().into(), from_1904)?;
            }
        } else {
            // An xls is only ever read whole.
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

fn put(rows: &mut Rows, position: Position, value: &Data, from_1904: bool) -> Result<()> {
    match value {
        Data::Empty => Ok(()),
        Data::Int(number) => rows.put(position, CellKind::Number(0), |out| Value::Int(*number).write_text(out)),
        Data::Float(number) => rows.put(position, CellKind::Number(0), |out| write_plain_float(*number, out)),
        Data::Bool(truth) => rows.put_truth(position, *truth),
        Data::DateTime(moment) => rows.put_serial(position, moment.as_f64(), moment.is_duration(), from_1904),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
            rows.put_text(position, CellKind::Text, text.as_bytes())
        }
        Data::Error(error) => rows.put_text(position, CellKind::Error, error.to_string().as_bytes()),
    }
}
