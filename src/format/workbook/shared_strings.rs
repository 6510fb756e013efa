//! The table of texts that the cells of an XLSX or XLSB workbook refer to by index.

/// All the shared strings in one buffer, with the offset at which each ends.
#[derive(Default)]
pub struct SharedStrings {
    text: String,
    ends: Vec<u32>,
}

impl SharedStrings {
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.text += text;
        self.ends.push(self.text.len() as u32);
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let (end, start) = (*self.ends.get(index)?, index.checked_sub(1).map_or(0, |before| self.ends[before]));
        Some(&self.text.as_bytes()[start as usize..end as usize])
    }
}
