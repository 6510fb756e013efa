//! Reads the little-endian fields of a record in a binary workbook.

use super::limits::unreadable;
use crate::error::Result;

/// The bytes of a record that have not been read yet.
pub struct RecordFields<'a>(pub &'a [u8]);

impl<'a> RecordFields<'a> {
    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| unreadable("a record is cut short"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N)?.try_into().unwrap_or([0; N]))
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn utf16(&mut self, units: usize) -> Result<String> {
        Ok(encoding_rs::UTF_16LE.decode_without_bom_handling(self.bytes(units.saturating_mul(2))?).0.into_owned())
    }
}
