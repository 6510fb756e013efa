//! A batch of encoded rows in one buffer.

use super::{Value, Values, value::write_varint};
use crate::error::{Kind, Result};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    /// The rows, one after another. A writer encodes values onto the end of this and then calls `end_row`.
    pub bytes: Vec<u8>,
    /// The offset in `bytes` at which each row ends.
    ends: Vec<u32>,
}

impl Batch {
    /// The size in bytes at which a batch is passed on. It is large enough to make round trips cheap, and small enough
    /// to stay in the processor's cache.
    pub const FULL: usize = 512 << 10;

    pub fn with_capacity(bytes: usize, rows: usize) -> Self {
        Batch { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(rows) }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() + self.ends.len() >= Self::FULL
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.ends.push(self.bytes.len() as u32);
    }

    /// Removes the values that have been encoded since the last `end_row`.
    pub fn discard_open_row(&mut self) {
        self.bytes.truncate(self.ends.last().map_or(0, |end| *end as usize));
    }

    #[inline]
    pub fn push(&mut self, row: &[u8]) {
        self.bytes.extend_from_slice(row);
        self.end_row();
    }

    pub fn push_values<'a>(&mut self, values: impl IntoIterator<Item = Value<'a>>) {
        values.into_iter().for_each(|value| value.encode(&mut self.bytes));
        self.end_row();
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start as usize..self.ends[index] as usize]
    }

    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.row(index))
    }

    pub fn slice(&self, range: std::ops::Range<usize>) -> Batch {
        let mut slice = Batch::default();
        range.for_each(|index| slice.push(self.row(index)));
        slice
    }

    /// The form in which staging stores a batch: the number of rows, each row's length, a byte that says whether the
    /// rest is compressed, and the rows.
    pub fn pack(&self, compress: bool) -> Vec<u8> {
        let mut packed = Vec::with_capacity(self.bytes.len() + 2 * self.len() + 16);
        write_varint(self.len() as u64, &mut packed);
        self.rows().for_each(|row| write_varint(row.len() as u64, &mut packed));
        packed.push(compress.into());
        if compress {
            packed.extend_from_slice(&lz4_flex::block::compress(&self.bytes));
        } else {
            packed.extend_from_slice(&self.bytes);
        }
        packed
    }

    pub fn unpack(packed: &[u8]) -> Result<Batch> {
        let read = || {
            let mut cursor = Values(packed);
            let mut end = 0;
            let lengths = (0..cursor.varint()?).map(|_| {
                end += cursor.varint()? as u32;
                Some(end)
            });
            let ends = lengths.collect::<Option<Vec<_>>>()?;
            let bytes = match cursor.0.split_first()? {
                (0, plain) => plain.to_vec(),
                (_, compressed) => lz4_flex::block::decompress(compressed, end as usize).ok()?,
            };
            (bytes.len() == end as usize).then_some(Batch { bytes, ends })
        };
        read().ok_or_else(|| Kind::Data.error("staged rows are damaged").remedy("Load them again with --reload."))
    }
}
