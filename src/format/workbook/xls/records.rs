//! Reads from an XLS file's records what calamine does not tell: number formats, formulas that were never calculated,
//! and totals rows. The records are specified in [MS-XLS].

use crate::error::Result;
use crate::format::workbook::blocks::CellAddress;
use crate::format::workbook::fields::RecordFields;
use crate::format::workbook::formulas::{FormulaResults, Vouching};
use crate::format::workbook::limits::unreadable;
use crate::format::workbook::styles::Styles;
use std::collections::HashMap;
use std::io::{BufReader, Read, Seek};

const FORMULA: u16 = 0x0006;
const EOF: u16 = 0x000a;
const BOUND_SHEET: u16 = 0x0085;
const MUL_RK: u16 = 0x00bd;
const XF: u16 = 0x00e0;
const RECALC_ID: u16 = 0x01c1;
const NUMBER: u16 = 0x0203;
const RK: u16 = 0x027e;
const FORMAT: u16 = 0x041e;
const BOF: u16 = 0x0809;
const FEATURE_11: u16 = 0x0872;
const FEATURE_12: u16 = 0x0878;

/// The version in the first record since Excel 97, which is when text became Unicode.
const BIFF_8: u16 = 0x0600;

#[derive(Default)]
pub struct SheetRecords {
    /// The style of each number, in the order of the cells.
    styles: Vec<(CellAddress, u16)>,
    /// The formulas that have no result, in order.
    uncalculated: Vec<CellAddress>,
    pub totals_rows: Vec<u32>,
}

/// Returns the styles, and each sheet's records in the workbook's order.
pub fn read(file: impl Read + Seek) -> Result<(Styles, Vec<SheetRecords>)> {
    let mut container = cfb::CompoundFile::open(file).map_err(unreadable)?;
    let stream = container.open_stream("Workbook").or_else(|_| container.open_stream("Book")).map_err(unreadable)?;
    let mut stream = BiffStream { input: BufReader::new(stream), position: 0, record: Vec::new() };
    let (mut codes, mut format_ids, mut starts) = (HashMap::new(), Vec::new(), Vec::new());
    let (mut is_unicode, mut vouching) = (true, Vouching::BySheet);
    while let Some((kind, mut fields)) = stream.next() {
        match kind {
            BOF => is_unicode = fields.u16()? == BIFF_8,
            FORMAT => codes.extend(read_format(fields, is_unicode).ok()),
            XF => format_ids.push(fields.u32()? >> 16),
            BOUND_SHEET => starts.push((u64::from(fields.u32()?), starts.len())),
            // It names the version of the spreadsheet that last calculated the workbook.
            RECALC_ID => vouching = Vouching::Needless,
            EOF => break,
            _ => {}
        }
    }
    let mut sheets: Vec<_> = starts.iter().map(|_| SheetRecords::default()).collect();
    starts.sort_unstable();
    for (start, index) in starts {
        if stream.skip_to(start) {
            sheets[index] = SheetRecords::read(&mut stream, if is_unicode { vouching } else { Vouching::Needless })?;
        }
    }
    Ok((Styles::new(&codes, format_ids), sheets))
}

/// A number format's id and code.
fn read_format(mut fields: RecordFields, is_unicode: bool) -> Result<(u32, String)> {
    let id = fields.u16()?.into();
    let length = if is_unicode { fields.u16()?.into() } else { fields.u8()?.into() };
    if is_unicode && fields.u8()? & 1 == 1 {
        return Ok((id, fields.utf16(length)?));
    }
    Ok((id, encoding_rs::mem::decode_latin1(fields.bytes(length)?).into_owned()))
}

impl SheetRecords {
    fn read(stream: &mut BiffStream<impl Read>, vouching: Vouching) -> Result<Self> {
        let (mut sheet, mut results, mut depth) = (SheetRecords::default(), FormulaResults::new(vouching), 0);
        while let Some((kind, mut fields)) = stream.next() {
            match kind {
                BOF => depth += 1,
                EOF if depth <= 1 => break,
                EOF => depth -= 1,
                // A chart inside the sheet has cells of its own.
                _ if depth > 1 => {}
                NUMBER | RK | FORMULA => {
                    let at = (fields.u16()?.into(), fields.u16()?.into());
                    sheet.styles.push((at, fields.u16()?));
                    if kind == FORMULA {
                        match fields.array()? {
                            // These are the number 0 and the empty text.
                            [0, 0, 0, 0, 0, 0, 0, 0] | [3, _, _, _, _, _, 0xff, 0xff] => sheet.uncalculated.push(at),
                            _ => results.add_calculated(at.1),
                        }
                    }
                }
                MUL_RK => {
                    let (row, first_column) = (u32::from(fields.u16()?), u32::from(fields.u16()?));
                    for (column, cell) in (first_column..).zip(fields.0.chunks_exact(6)) {
                        sheet.styles.push(((row, column), RecordFields(cell).u16()?));
                    }
                }
                FEATURE_11 | FEATURE_12 => sheet.totals_rows.extend(read_totals_row(fields).ok().flatten()),
                _ => {}
            }
        }
        sheet.uncalculated.retain(|(_, column)| !results.believes(*column));
        sheet.uncalculated.sort_unstable();
        sheet.styles.sort_unstable();
        Ok(sheet)
    }

    pub fn style(&self, at: CellAddress) -> Option<usize> {
        let index = self.styles.binary_search_by_key(&at, |(at, _)| *at).ok()?;
        Some(self.styles[index].1.into())
    }

    pub fn is_uncalculated(&self, at: CellAddress) -> bool {
        self.uncalculated.binary_search(&at).is_ok()
    }
}

/// The last row of a table, if that holds its totals.
fn read_totals_row(mut fields: RecordFields) -> Result<Option<u32>> {
    fields.bytes(6)?;
    let last_row = fields.u16()?;
    fields.bytes(11)?;
    let ranges = usize::from(fields.u16()?);
    fields.bytes(6 + 8 * ranges + 12)?;
    Ok((fields.u32()? == 1).then_some(last_row.into()))
}

struct BiffStream<R> {
    input: R,
    position: u64,
    record: Vec<u8>,
}

impl<R: Read> BiffStream<R> {
    /// The next record's type and fields. A stream that is cut short just ends, since calamine reports that.
    fn next(&mut self) -> Option<(u16, RecordFields<'_>)> {
        let mut header = [0; 4];
        self.input.read_exact(&mut header).ok()?;
        self.record.resize(u16::from_le_bytes([header[2], header[3]]).into(), 0);
        self.input.read_exact(&mut self.record).ok()?;
        self.position += 4 + self.record.len() as u64;
        Some((u16::from_le_bytes([header[0], header[1]]), RecordFields(&self.record)))
    }

    /// It never goes back, so sheets that claim the same records cannot multiply the work.
    fn skip_to(&mut self, position: u64) -> bool {
        let Some(gap) = position.checked_sub(self.position) else { return false };
        self.position = position;
        std::io::copy(&mut self.input.by_ref().take(gap), &mut std::io::sink()).is_ok()
    }
}
