//! A sequence of rows on the temporary disk.

use super::file::{Extent, SpillFile};
use super::row_set::RowSet;
use crate::error::Result;
use crate::model::Batch;

/// Batches of rows. They may arrive in any order, each with a rank, and are read back in the order of their ranks.
/// For a drop's rows the rank is the number of the part and of the chunk, which gives the order of the files.
#[derive(Default)]
pub struct Spool {
    disk: SpillFile,
    entries: Vec<SpooledBatch>,
    /// Rows from `push_row` that do not fill a batch yet.
    open: Batch,
    compresses: bool,
    rows: u64,
}

/// Where one batch of a spool is, and which rows it has.
#[derive(Clone, Copy)]
pub struct SpooledBatch {
    rank: (u64, u64),
    pub extent: Extent,
    first: RowPosition,
    pub rows: u64,
}

/// A row's two numbers in its spool. Both count from 0.
#[derive(Clone, Copy)]
pub struct RowPosition {
    /// In the order of arrival. This is the number that a `RowSet` holds.
    pub ordinal: u64,
    /// In the order of the ranks.
    pub sequence: u64,
}

impl Spool {
    /// A spool whose file may already hold batches, which it can then `adopt`.
    pub fn on(disk: SpillFile) -> Self {
        Spool { disk, ..Spool::default() }
    }

    pub fn compressed() -> Self {
        Spool { compresses: true, ..Spool::default() }
    }

    pub fn rows(&self) -> u64 {
        self.rows + self.open.len() as u64
    }

    pub fn push_packed(&mut self, rank: (u64, u64), packed: &[u8], rows: usize) -> Result<()> {
        self.disk.append(packed).map(|extent| self.adopt(rank, extent, rows))
    }

    /// Adds a packed batch that is already in the spool's file.
    pub fn adopt(&mut self, rank: (u64, u64), extent: Extent, rows: usize) {
        self.entries.push(SpooledBatch {
            rank,
            extent,
            first: RowPosition { ordinal: self.rows, sequence: 0 },
            rows: rows as u64,
        });
        self.rows += rows as u64;
    }

    /// Adds a batch that ranks after all that came before it.
    pub fn push_batch(&mut self, batch: &Batch) -> Result<()> {
        if batch.is_empty() {
            Ok(())
        } else {
            self.push_packed((u64::MAX, self.rows), &batch.pack(self.compresses), batch.len())
        }
    }

    /// Adds a row that ranks after all that came before it.
    #[inline]
    pub fn push_row(&mut self, row: &[u8]) -> Result<()> {
        self.open.push(row);
        if self.open.is_full() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let mut open = std::mem::take(&mut self.open);
        self.push_batch(&open)?;
        open.clear();
        self.open = open;
        Ok(())
    }

    /// The batches, in the order of their ranks.
    pub fn entries(&mut self) -> Result<Vec<SpooledBatch>> {
        self.flush()?;
        self.entries.sort_by_key(|entry| entry.rank);
        let mut sequence = 0;
        for entry in &mut self.entries {
            entry.first.sequence = sequence;
            sequence += entry.rows;
        }
        Ok(self.entries.clone())
    }

    /// Calls `take` for each row, in the order of the ranks. With `only`, it skips the rows that are not in that set.
    pub fn each(
        &mut self,
        only: Option<&RowSet>,
        mut take: impl FnMut(RowPosition, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.entries()?.into_iter().try_for_each(|entry| self.each_of(entry, only, &mut take))
    }

    /// Calls `take` for the rows of one batch that are in `only`, or for all. The batch is not read if none is wanted.
    #[inline]
    pub fn each_of(
        &mut self,
        entry: SpooledBatch,
        only: Option<&RowSet>,
        mut take: impl FnMut(RowPosition, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let is_wanted = |index: &u64| only.is_none_or(|only| only.contains(entry.first.ordinal + index));
        let mut wanted = (0..entry.rows).filter(is_wanted).peekable();
        if wanted.peek().is_none() {
            return Ok(());
        }
        let batch = self.read(entry.extent)?;
        wanted.try_for_each(|index| {
            let place = RowPosition { ordinal: entry.first.ordinal + index, sequence: entry.first.sequence + index };
            take(place, batch.row(index as usize))
        })
    }

    pub fn read(&mut self, extent: Extent) -> Result<Batch> {
        Batch::unpack(&self.fetch(extent)?)
    }

    /// Reads a batch without unpacking it.
    pub fn fetch(&mut self, extent: Extent) -> Result<Vec<u8>> {
        self.disk.fetch(extent)
    }
}
