//! Gathers a sheet's cells into blocks, whatever the workbook's format.

use crate::cast::CellKind;
use crate::cast::parse::moment::{self, DateOrder, Moment};
use crate::cast::parse::number::write_plain_float;
use crate::error::{Kind, Result};
use crate::format::number_format::NumberFormat;
use crate::format::{Block, MOST_COLUMNS, MOST_ROW_BYTES};
use crate::model::{Batch, calendar};
use std::{ops::ControlFlow, sync::Arc};

/// A row and a column, from 0.
pub type CellAddress = (u32, u32);

/// Takes each block of a sheet, and returns `Break` when it needs no more.
pub type OnBlock<'a> = &'a mut dyn FnMut(&mut Block) -> Result<ControlFlow<()>>;

pub struct BlockBuilder<'a> {
    block: Block,
    open_row: u32,
    take: OnBlock<'a>,
    /// `take` has returned `Break`, so the rest of the sheet need not be read.
    pub is_done: bool,
}

impl<'a> BlockBuilder<'a> {
    pub fn new(formats: Arc<[NumberFormat]>, take: OnBlock<'a>) -> Self {
        let mut block = Block::default();
        block.formats = formats;
        BlockBuilder { block, open_row: 0, take, is_done: false }
    }

    #[inline(always)]
    pub fn put(&mut self, (row, column): CellAddress, kind: CellKind, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        if row != self.open_row {
            self.close_row(false)?;
            self.open_row = row;
        }
        if column as usize >= MOST_COLUMNS || self.block.size() > MOST_ROW_BYTES + Batch::FULL {
            let limits = format!("more than {MOST_COLUMNS} columns or {} MiB", MOST_ROW_BYTES >> 20);
            return Err(Kind::Data.error(format!("row {}: it has {limits}", u64::from(row) + 1)));
        }
        self.block.put(column as usize, kind, write);
        Ok(())
    }

    #[inline(always)]
    pub fn put_text(&mut self, position: CellAddress, kind: CellKind, text: &[u8]) -> Result<()> {
        self.put(position, kind, |out| out.extend_from_slice(text))
    }

    pub fn put_bool(&mut self, position: CellAddress, truth: bool) -> Result<()> {
        self.put_text(position, CellKind::Text, if truth { b"TRUE" } else { b"FALSE" })
    }

    pub fn put_serial(&mut self, position: CellAddress, serial: f64, is_duration: bool, from_1904: bool) -> Result<()> {
        self.put(position, CellKind::Plain, |out| write_serial(serial, is_duration, from_1904, out))
    }

    /// Adds a date, a time or a duration that is spelled as in ISO 8601. Anything else is added as text.
    pub fn put_iso_moment(&mut self, position: CellAddress, text: &str) -> Result<()> {
        let mut plain = Vec::new();
        match write_iso_moment(text, &mut plain) {
            Some(()) => self.put_text(position, CellKind::Plain, &plain),
            None => self.put_text(position, CellKind::Text, text.as_bytes()),
        }
    }

    /// Adds a formula that has no result. One that only quotes a text, as `="007"` does, needs no calculation.
    pub fn put_uncalculated(&mut self, position: CellAddress, formula: &str) -> Result<()> {
        let formula = formula.trim_start_matches('=');
        let quoted = formula.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        match quoted.filter(|text| !text.replace("\"\"", "").contains('"')) {
            Some(text) => self.put_text(position, CellKind::Text, text.replace("\"\"", "\"").as_bytes()),
            None => self.put_text(position, CellKind::Uncalculated, format!("={formula}").as_bytes()),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.close_row(true)
    }

    fn close_row(&mut self, last: bool) -> Result<()> {
        self.block.end_row(u64::from(self.open_row) + 1);
        if last || self.block.size() >= Batch::FULL {
            let formats = self.block.formats.clone();
            self.is_done = self.is_done || (self.take)(&mut self.block)?.is_break();
            self.block.clear();
            self.block.formats = formats;
        }
        Ok(())
    }
}

/// Writes a date, a time or a duration in its plain spelling. A time with an offset is not written.
pub fn write_iso_moment(text: &str, out: &mut Vec<u8>) -> Option<()> {
    // These come from doubles too, so digits past the microseconds are noise, and so is a microsecond's distance from
    // a whole millisecond.
    let micros = |nanos: i128| {
        let millis = (nanos + 500_000).div_euclid(1_000_000);
        let is_noise = (nanos - millis * 1_000_000).abs() <= 1000;
        (if is_noise { millis * 1000 } else { (nanos + 500).div_euclid(1000) }) as i64
    };
    if text.starts_with(['P', '-']) {
        calendar::write_time(text.parse::<jiff::SignedDuration>().map(|length| micros(length.as_nanos())).ok()?, out);
        return Some(());
    }
    match moment::parse(text.trim_start_matches('T'), DateOrder::DayFirst)? {
        Moment { offset: Some(_), .. } => return None,
        Moment { days: None, nanos, .. } => calendar::write_time(micros(nanos?.into()), out),
        Moment { days: Some(days), nanos: None, .. } => calendar::write_date(days, out),
        Moment { days: Some(days), nanos: Some(nanos), .. } => {
            calendar::write_timestamp(i64::from(days) * calendar::DAY + micros(nanos.into()), out)
        }
    }
    Some(())
}

/// Writes a spreadsheet's serial number as a date or time. One that is out of range stays a number, since clamping it
/// would be a guess.
fn write_serial(serial: f64, is_duration: bool, from_1904: bool, out: &mut Vec<u8>) {
    // A double holds a date to within a microsecond or so, and spreadsheets show milliseconds at most.
    let micros = ((serial * 86_400_000.0).round() as i64).saturating_mul(1000);
    // Spreadsheets count a 29 February 1900, which never was, as day 60.
    let days_before_1970 = match micros.div_euclid(calendar::DAY) {
        _ if is_duration && serial.abs() < 1e6 => return calendar::write_time(micros, out),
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
