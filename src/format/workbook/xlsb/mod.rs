//! Reads XLSB, which is laid out as XLSX is, but has binary records in place of XML. They are specified in [MS-XLSB].
//! calamine reads it too, but does not tell a cell's number format.

mod records;

use super::blocks::{BlockBuilder, CellAddress, OnBlock};
use super::fields::RecordFields;
use super::limits::{MOST_HELD_BYTES, MOST_SHEET_BYTES, unreadable};
use super::ranges::{CellRange, SheetRanges};
use super::relationships::{Relationships, SheetPaths};
use super::shared_strings::SharedStrings;
use super::sheets::{SheetInfo, Workbook};
use super::styles::Styles;
use super::xml::Package;
use crate::cast::CellKind;
use crate::error::Result;
use records::{each_record, read_text};
use std::collections::HashMap;

const ROW: u32 = 0;
const BLANK: u32 = 1;
const RK: u32 = 2;
const ERROR: u32 = 3;
const BOOL: u32 = 4;
const REAL: u32 = 5;
const TEXT: u32 = 6;
const SHARED_TEXT: u32 = 7;
const FORMULA_TEXT: u32 = 8;
const FORMULA_REAL: u32 = 9;
const FORMULA_BOOL: u32 = 10;
const FORMULA_ERROR: u32 = 11;
/// These repeat the types from `BLANK` to `SHARED_TEXT`, for a cell that follows the last and so omits its column.
const SHORT_BLANK: u32 = 12;
const SHORT_SHARED_TEXT: u32 = 18;
const SHARED_STRING: u32 = 19;
const FORMAT: u32 = 44;
const XF: u32 = 47;
const RICH_TEXT: u32 = 62;
const END_SHEET_DATA: u32 = 146;
const WORKBOOK_PROPERTIES: u32 = 153;
const SHEET: u32 = 156;
const MERGE: u32 = 176;
const BEGIN_TABLE: u32 = 343;
const BEGIN_CELL_XFS: u32 = 617;
const END_CELL_XFS: u32 = 618;

pub struct Xlsb {
    package: Package,
    sheets: SheetPaths,
    strings: SharedStrings,
    styles: Styles,
}

impl Xlsb {
    /// `main` is the path of the document that lists the sheets.
    pub fn open(mut package: Package, main: &str) -> Result<Self> {
        let related = Relationships::of(&mut package, main)?;
        let (mut sheets, mut from_1904, mut strings) = (SheetPaths::default(), false, SharedStrings::default());
        read_held(&mut package, main, |kind, mut fields| match kind {
            WORKBOOK_PROPERTIES => fields.u8().map(|flags| from_1904 = flags & 1 == 1),
            SHEET => {
                let (state, _tab, id) = (fields.u32()?, fields.u32()?, read_text(&mut fields)?);
                sheets.add(read_text(&mut fields)?, state == 0, related.get(&id))
            }
            _ => Ok(()),
        })?;
        let [strings_path, styles_path] =
            ["sharedStrings", "styles"].map(|kind| related.path_or(&package, kind, &format!("{kind}.bin")));
        read_held(&mut package, &strings_path, |kind, mut fields| {
            if kind == SHARED_STRING {
                fields.u8()?;
                strings.push(&read_text(&mut fields)?);
            }
            Ok(())
        })?;
        let mut styles = read_styles(&mut package, &styles_path)?;
        styles.from_1904 = from_1904;
        Ok(Xlsb { package, sheets, strings, styles })
    }
}

/// Reads all the records of a document that is held in memory, if it exists.
fn read_held(package: &mut Package, path: &str, mut take: impl FnMut(u32, RecordFields) -> Result<()>) -> Result<()> {
    if !package.has(path) {
        return Ok(());
    }
    each_record(package.binary(path, MOST_HELD_BYTES)?, |kind, fields| take(kind, fields).map(|()| true))
}

fn read_styles(package: &mut Package, path: &str) -> Result<Styles> {
    let (mut codes, mut format_ids, mut is_for_cells) = (HashMap::new(), Vec::new(), false);
    read_held(package, path, |kind, mut fields| {
        match kind {
            FORMAT => _ = codes.insert(fields.u16()?.into(), read_text(&mut fields)?),
            BEGIN_CELL_XFS | END_CELL_XFS => is_for_cells = kind == BEGIN_CELL_XFS,
            XF if is_for_cells => format_ids.push(fields.u32()? >> 16),
            _ => {}
        }
        Ok(())
    })?;
    Ok(Styles::new(&codes, format_ids))
}

fn read_range(fields: &mut RecordFields) -> Result<CellRange> {
    let (top, bottom, left, right) = (fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?);
    Ok(CellRange { first: (top, left), last: (bottom, right) })
}

impl Workbook for Xlsb {
    fn sheets(&self) -> Vec<SheetInfo> {
        self.sheets.infos()
    }

    fn ranges(&mut self, name: &str) -> Result<SheetRanges> {
        let (path, mut ranges) = (self.sheets.path(name)?, SheetRanges::default());
        for table in Relationships::of(&mut self.package, path)?.paths("table") {
            read_held(&mut self.package, table, |kind, mut fields| {
                if kind == BEGIN_TABLE {
                    let range = read_range(&mut fields)?;
                    let (_source, _id, _header_rows) = (fields.u32()?, fields.u32()?, fields.u32()?);
                    ranges.totals_rows.extend((fields.u32()? > 0).then_some(range.last.0));
                }
                Ok(())
            })?;
        }
        // The merges come after the cells. Reading to the end also verifies the sheet's checksum.
        each_record(self.package.binary(path, MOST_SHEET_BYTES)?, |kind, mut fields| {
            if kind == MERGE {
                ranges.add_merge(read_range(&mut fields)?)?;
            }
            Ok(true)
        })?;
        Ok(ranges)
    }

    fn read_sheet(&mut self, name: &str, take: OnBlock) -> Result<()> {
        let input = self.package.binary(self.sheets.path(name)?, MOST_SHEET_BYTES)?;
        let (mut rows, mut next, mut is_whole) = (BlockBuilder::new(self.styles.formats.clone(), take), (0, 0), false);
        each_record(input, |kind, mut fields| {
            let cell = match kind {
                ROW => fields.u32().map(|row| next = (row, 0)).map(|()| None)?,
                BLANK..=FORMULA_ERROR | RICH_TEXT => Some((kind, fields.u32()?)),
                SHORT_BLANK..=SHORT_SHARED_TEXT => Some((kind - SHORT_BLANK + BLANK, next.1)),
                _ => None,
            };
            if let Some((kind, column)) = cell {
                put_cell(&mut rows, (next.0, column), kind, fields, &self.strings, &self.styles)?;
                next.1 = column.saturating_add(1);
            }
            is_whole = kind == END_SHEET_DATA;
            Ok(!is_whole && !rows.is_done)
        })?;
        if is_whole || rows.is_done {
            rows.finish()
        } else {
            Err(unreadable(format!("the sheet {name} ends too early")))
        }
    }
}

fn put_cell(
    rows: &mut BlockBuilder,
    at: CellAddress,
    kind: u32,
    mut fields: RecordFields,
    strings: &SharedStrings,
    styles: &Styles,
) -> Result<()> {
    let style = Some(fields.u32()? as usize & 0xff_ffff);
    match kind {
        RK => styles.put_number(rows, at, style, unpack_number(fields.u32()?)),
        REAL | FORMULA_REAL => styles.put_number(rows, at, style, f64::from_le_bytes(fields.array()?)),
        BOOL | FORMULA_BOOL => rows.put_bool(at, fields.u8()? != 0),
        ERROR | FORMULA_ERROR => rows.put_text(at, CellKind::Error, error_name(fields.u8()?).as_bytes()),
        TEXT | FORMULA_TEXT | RICH_TEXT => {
            fields.bytes(usize::from(kind == RICH_TEXT))?;
            rows.put_text(at, CellKind::Text, read_text(&mut fields)?.as_bytes())
        }
        SHARED_TEXT => {
            let text = strings.get(fields.u32()? as usize).ok_or_else(|| unreadable("a shared string is missing"))?;
            rows.put_text(at, CellKind::Text, text)
        }
        _ => Ok(()),
    }
}

/// An RK number has 30 bits of an integer or of a double, and two bits that say which and whether it counts hundredths.
fn unpack_number(packed: u32) -> f64 {
    let number =
        if packed & 2 == 2 { f64::from(packed as i32 >> 2) } else { f64::from_bits(u64::from(packed & !3) << 32) };
    if packed & 1 == 1 { number / 100.0 } else { number }
}

fn error_name(code: u8) -> &'static str {
    match code {
        0x00 => "#NULL!",
        0x07 => "#DIV/0!",
        0x0f => "#VALUE!",
        0x17 => "#REF!",
        0x1d => "#NAME?",
        0x24 => "#NUM!",
        _ => "#N/A",
    }
}
