//! Splits a document of an XLSB workbook into its records.

use crate::error::Result;
use crate::format::MOST_ROW_BYTES;
use crate::format::workbook::fields::RecordFields;
use crate::format::workbook::limits::{cell_too_large, unreadable};
use std::io::BufRead;

/// Calls `take` with each record's type and fields, until it returns false or the document ends.
pub fn each_record(mut input: impl BufRead, mut take: impl FnMut(u32, RecordFields) -> Result<bool>) -> Result<()> {
    let mut record = Vec::new();
    while !input.fill_buf().map_err(unreadable)?.is_empty() {
        let (kind, length) = (read_varint(&mut input)?, read_varint(&mut input)? as usize);
        if length > MOST_ROW_BYTES {
            return Err(cell_too_large());
        }
        record.resize(length, 0);
        input.read_exact(&mut record).map_err(unreadable)?;
        if !take(kind, RecordFields(&record))? {
            break;
        }
    }
    Ok(())
}

/// A number of up to four bytes, each of which gives seven bits and says whether another follows.
#[inline]
fn read_varint(input: &mut impl BufRead) -> Result<u32> {
    let (mut number, mut byte) = (0, [0]);
    for shift in [0, 7, 14, 21] {
        input.read_exact(&mut byte).map_err(unreadable)?;
        number |= u32::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(number)
}

/// A text after its length. The largest length stands for no text.
pub fn read_text(fields: &mut RecordFields) -> Result<String> {
    match fields.u32()? {
        u32::MAX => Ok(String::new()),
        units => fields.utf16(units as usize),
    }
}
