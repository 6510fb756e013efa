//! An append-only temporary file.

use crate::error::{Error, Result};
use std::io::{Read, Seek, SeekFrom, Write};
use tempfile::SpooledTempFile;

/// Bytes that are written once and read back by their offset. Up to 1 MiB stays in memory. More goes to a file with
/// no name, which the system removes when the process ends.
pub struct SpillFile {
    file: SpooledTempFile,
    length: u64,
    /// The file's cursor is at `length`, so the next append needs no seek.
    is_at_end: bool,
}

impl Default for SpillFile {
    fn default() -> Self {
        SpillFile { file: SpooledTempFile::new(1 << 20), length: 0, is_at_end: true }
    }
}

/// Where the bytes of one `append` are in their file.
#[derive(Clone, Copy)]
pub struct Extent {
    pub offset: u64,
    pub size: usize,
}

impl SpillFile {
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
