//! Rows on the temporary disk, so that memory does not grow with a drop.

use super::hashes::Marks;
use crate::error::{Error, Result};
use crate::model::Batch;
use std::io::{Read, Seek, SeekFrom, Write};
use tempfile::SpooledTempFile;

/// Bytes that are written once and read back by their place. A little stays in memory; more goes to a file with no name.
pub struct Disk {
    file: SpooledTempFile,
    length: u64,
    is_at_end: bool,
}

impl Default for Disk {
    fn default() -> Self {
        Disk { file: SpooledTempFile::new(1 << 20), length: 0, is_at_end: true }
    }
}

#[derive(Clone, Copy)]
pub struct Extent {
    pub offset: u64,
    pub size: usize,
}

impl Disk {
    /// After an error, what was written before can still be read, and more can be written.
    pub fn append(&mut self, bytes: &[u8]) -> Result<Extent> {
        let extent = Extent { offset: self.length, size: bytes.len() };
        if !std::mem::take(&mut self.is_at_end) {
            self.file.seek(SeekFrom::Start(self.length)).map_err(Error::temporary_disk)?;
        }
        self.file.write_all(bytes).map_err(Error::temporary_disk)?;
        (self.length, self.is_at_end) = (self.length + bytes.len() as u64, true);
        Ok(extent)
    }

    pub fn fetch(&mut self, extent: Extent) -> Result<Vec<u8>> {
        let mut bytes = vec![0; extent.size];
        self.read(extent.offset, &mut bytes).map(|()| bytes)
    }

    pub fn read(&mut self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.is_at_end = false;
        self.file.seek(SeekFrom::Start(offset)).and_then(|_| self.file.read_exact(bytes)).map_err(Error::temporary_disk)
    }
}

/// Batches, read back in the order of their ranks. A row's ordinal is its place in the order of arrival.
#[derive(Default)]
pub struct Spool {
    disk: Disk,
    entries: Vec<Entry>,
    open: Batch,
    compresses: bool,
    rows: u64,
}

#[derive(Clone, Copy)]
pub struct Entry {
    rank: (u64, u64),
    pub extent: Extent,
    first: Place,
    pub rows: u64,
}

/// Where a spooled row stands: in the order of arrival, and in the order of parts and rows.
#[derive(Clone, Copy)]
pub struct Place {
    pub ordinal: u64,
    pub sequence: u64,
}

impl Spool {
    pub fn on(disk: Disk) -> Self {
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

    /// Takes a packed batch that already lies on the disk.
    pub fn adopt(&mut self, rank: (u64, u64), extent: Extent, rows: usize) {
        self.entries.push(Entry { rank, extent, first: Place { ordinal: self.rows, sequence: 0 }, rows: rows as u64 });
        self.rows += rows as u64;
    }

    /// For batches that arrive in their order.
    pub fn push_batch(&mut self, batch: &Batch) -> Result<()> {
        if batch.is_empty() {
            Ok(())
        } else {
            self.push_packed((u64::MAX, self.rows), &batch.pack(self.compresses), batch.len())
        }
    }

    /// For rows that arrive in their order.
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

    pub fn entries(&mut self) -> Result<Vec<Entry>> {
        self.flush()?;
        self.entries.sort_by_key(|entry| entry.rank);
        let mut sequence = 0;
        for entry in &mut self.entries {
            entry.first.sequence = sequence;
            sequence += entry.rows;
        }
        Ok(self.entries.clone())
    }

    /// Hands over the rows in `only`, or all, in the order of their ranks.
    pub fn each(&mut self, only: Option<&Marks>, mut take: impl FnMut(Place, &[u8]) -> Result<()>) -> Result<()> {
        self.entries()?.into_iter().try_for_each(|entry| self.each_of(entry, only, &mut take))
    }

    /// The same for one batch, which is not read if none of its rows is wanted.
    #[inline]
    pub fn each_of(
        &mut self,
        entry: Entry,
        only: Option<&Marks>,
        mut take: impl FnMut(Place, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let is_wanted = |index: &u64| only.is_none_or(|only| only.contains(entry.first.ordinal + index));
        let mut wanted = (0..entry.rows).filter(is_wanted).peekable();
        if wanted.peek().is_none() {
            return Ok(());
        }
        let batch = self.read(entry.extent)?;
        wanted.try_for_each(|index| {
            let place = Place { ordinal: entry.first.ordinal + index, sequence: entry.first.sequence + index };
            take(place, batch.row(index as usize))
        })
    }

    pub fn read(&mut self, extent: Extent) -> Result<Batch> {
        Batch::unpack(&self.fetch(extent)?)
    }

    /// A batch as it is packed.
    pub fn fetch(&mut self, extent: Extent) -> Result<Vec<u8>> {
        self.disk.fetch(extent)
    }
}
