//! Finds the delimiters, line breaks, quotes and backslashes in CSV, 64 bytes at a time.
//!
//! Most fields are only a few bytes long, so a new search for each field would spend most of its time on setting up.

use wide::u8x16;

const STRIDE: usize = 64;

pub struct SpecialBytes<'a> {
    text: &'a [u8],
    special: [u8; 5],
    /// A bit for each special byte that has not been returned yet, in the 64 bytes from `base` on.
    found: u64,
    base: usize,
}

impl<'a> SpecialBytes<'a> {
    pub fn new(text: &'a [u8], delimiter: u8) -> Self {
        let special = [delimiter, b'\n', b'\r', b'"', b'\\'];
        SpecialBytes { text, special, found: find(text, special), base: 0 }
    }

    /// The index of the next special byte, or the text's length if there is none.
    #[inline(always)]
    pub fn next(&mut self) -> usize {
        while self.found == 0 {
            self.base += STRIDE;
            let Some(rest) = self.text.get(self.base..) else { return self.text.len() };
            self.found = find(rest, self.special);
        }
        let place = self.base + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        place
    }

    /// Skips an escaped byte, which follows the last one returned, if it is special itself.
    #[inline(always)]
    pub fn pass(&mut self, byte: u8) {
        if self.special.contains(&byte) {
            self.next();
        }
    }
}

#[inline]
fn find(text: &[u8], special: [u8; 5]) -> u64 {
    let Some(stride) = text.first_chunk::<STRIDE>() else {
        return text.iter().rev().fold(0, |found, byte| found << 1 | u64::from(special.contains(byte)));
    };
    stride.as_chunks().0.iter().rev().fold(0, |found, lane| {
        let lane = u8x16::from_array(*lane);
        let equal = special.iter().fold(u8x16::ZERO, |equal, mark| equal | lane.simd_eq(u8x16::splat(*mark)));
        found << 16 | u64::from(equal.to_bitmask())
    })
}
