//! One sheet's cells, from any of the workbook formats, as blocks.

use super::{Flavor, NumberFormat};
use crate::decode::block::{Block, CellKind};
use crate::decode::{MOST_COLUMNS, MOST_ROW_BYTES, number::write_plain_float};
use crate::error::{Error, Kind, Result};
use crate::model::{Batch, Value, calendar};
use calamine::{Data, DataRef, ExcelDateTime, Ods, Reader, Sheets, Xls, Xlsb, Xlsx};
use std::{fs::File, io::BufReader, ops::ControlFlow};

pub struct Workbook {
    pub sheets: Sheets<BufReader<File>>,
    from_1904: bool,
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Kind::Data.error(format!("the workbook is damaged or protected by a password: {error}"))
}

impl Workbook {
    pub fn open(flavor: Flavor, file: File) -> Result<Self> {
        let file = BufReader::with_capacity(64 << 10, file);
        let sheets = match flavor {
            Flavor::Xlsx => Sheets::Xlsx(Xlsx::new(file).map_err(unreadable)?),
            Flavor::Xlsb => Sheets::Xlsb(Xlsb::new(file).map_err(unreadable)?),
            Flavor::Xls => Sheets::Xls(Xls::new(file).map_err(unreadable)?),
            Flavor::Ods => Sheets::Ods(Ods::new(file).map_err(unreadable)?),
        };
        let from_1904 = match &sheets {
            Sheets::Xlsx(book) => book.has_1904_epoch(),
            Sheets::Xlsb(book) => book.has_1904_epoch(),
            Sheets::Xls(book) => book.has_1904_epoch(),
            Sheets::Ods(_) => false,
        };
        Ok(Workbook { sheets, from_1904 })
    }

    /// Hands over the sheet's rows a block at a time, until `take` has seen enough.
    pub fn read_sheet(
        &mut self,
        name: &str,
        take: &mut dyn FnMut(&mut Block) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut rows = Rows { block: Block::default(), open_row: 0, from_1904: self.from_1904, take, done: false };
        match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(name).map_err(unreadable)?;
                let codes = cells
                    .styles()
                    .iter()
                    .map(|style| style.number_format.as_ref().map_or("", |format| &format.format_code));
                rows.block.formats = codes.map(NumberFormat::parse).collect();
                while !rows.done
                    && let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)?
                {
                    rows.add(cell.get_position(), cell.get_value(), style.try_into().unwrap_or(u16::MAX))?;
                }
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(name).map_err(unreadable)?;
                while !rows.done
                    && let Some(cell) = cells.next_cell().map_err(unreadable)?
                {
                    rows.add(cell.get_position(), cell.get_value(), 0)?;
                }
            }
            // These two formats are only ever read whole.
            book => {
                let range = book.worksheet_range(name).map_err(unreadable)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    if !rows.done {
                        rows.add((top + row as u32, left + column as u32), &borrowed(value), 0)?;
                    }
                }
            }
        }
        if rows.done { Ok(()) } else { rows.close_row(true) }
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) | Data::DateTimeIso(text) => DataRef::SharedString(text),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}

struct Rows<'a> {
    block: Block,
    open_row: u32,
    from_1904: bool,
    take: &'a mut dyn FnMut(&mut Block) -> Result<ControlFlow<()>>,
    done: bool,
}

impl Rows<'_> {
    fn add(&mut self, (row, column): (u32, u32), value: &DataRef, style: u16) -> Result<()> {
        if row != self.open_row {
            self.close_row(false)?;
            self.open_row = row;
        }
        let (column, from_1904) = (column as usize, self.from_1904);
        if column >= MOST_COLUMNS || self.block.size() > MOST_ROW_BYTES + Batch::FULL {
            let limits = format!("more than {MOST_COLUMNS} columns or {} MiB", MOST_ROW_BYTES >> 20);
            return Err(Kind::Data.error(format!("row {}: it has {limits}", u64::from(row) + 1)));
        }
        let kind = match value {
            DataRef::Empty => return Ok(()),
            DataRef::Int(_) | DataRef::Float(_) => CellKind::Number(style),
            DataRef::Error(_) => CellKind::Error,
            _ => CellKind::Text,
        };
        self.block.put(column, kind, |out| match value {
            DataRef::Int(number) => Value::Int(*number).write_text(out),
            DataRef::Float(number) => write_plain_float(*number, out),
            DataRef::Bool(truth) => out.extend_from_slice(if *truth { b"TRUE" } else { b"FALSE" }),
            DataRef::SharedString(text) => out.extend_from_slice(text.as_bytes()),
            DataRef::String(text) | DataRef::DateTimeIso(text) => out.extend_from_slice(text.as_bytes()),
            DataRef::DateTime(moment) => write_serial(moment, from_1904, out),
            DataRef::DurationIso(text) => match text.parse::<jiff::SignedDuration>() {
                Ok(length) => calendar::write_time(length.as_micros() as i64, out),
                Err(_) => out.extend_from_slice(text.as_bytes()),
            },
            DataRef::Error(error) => out.extend_from_slice(error.to_string().as_bytes()),
            DataRef::Empty => {}
        });
        Ok(())
    }

    fn close_row(&mut self, last: bool) -> Result<()> {
        self.block.end_row(u64::from(self.open_row) + 1);
        if last || self.block.size() >= Batch::FULL {
            let formats = self.block.formats.clone();
            self.done = (self.take)(&mut self.block)?.is_break();
            self.block.clear();
            self.block.formats = formats;
        }
        Ok(())
    }
}

/// Spells a date's serial number. The library's own conversion clamps what is out of range, which would be a guess.
fn write_serial(moment: &ExcelDateTime, from_1904: bool, out: &mut Vec<u8>) {
    let serial = moment.as_f64();
    // A double holds a date to within a microsecond or so, and spreadsheets show milliseconds at most.
    let micros = ((serial * 86_400_000.0).round() as i64).saturating_mul(1000);
    // 1900 has a 29 February in spreadsheets only.
    let days_before_1970 = match micros.div_euclid(calendar::DAY) {
        _ if moment.is_duration() && serial.abs() < 1e6 => return calendar::write_time(micros, out),
        0 => return calendar::write_time(micros, out),
        1..=2_957_003 if from_1904 => 24_107,
        1..=59 => 25_568,
        61..=2_958_465 if !from_1904 => 25_569,
        _ => return write_plain_float(serial, out),
    };
    match micros - days_before_1970 * calendar::DAY {
        micros if micros % calendar::DAY == 0 => calendar::write_date((micros / calendar::DAY) as i32, out),
        micros => calendar::write_timestamp(micros, out),
    }
}
