//! A file's contents, which a reader takes either from start to end or by byte ranges.

use crate::error::{Error, Result};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;

/// Reads ranges of the listed version of a file from its source, for a format that needs only some of its bytes.
pub trait RangeSource: Send + Sync {
    fn size(&self) -> u64;

    /// Gives exactly these bytes. A failure shows when they are read.
    fn open(&self, range: Range<u64>) -> Box<dyn BufRead + '_>;

    /// Whether the source has answered a range with the whole file, so that further ranges would save nothing.
    fn ignores_ranges(&self) -> bool {
        false
    }

    /// The reader has had all that it needs by ranges, so the rest of the file is not downloaded. `digest` stands in
    /// for the digest of the whole file.
    fn finish_early(&self, _digest: Option<String>) {}
}

pub struct FileBytes<'a> {
    access: ByteAccess<'a>,
    is_unpacked: bool,
}

enum ByteAccess<'a> {
    Stream(&'a mut dyn BufRead),
    Ranges(ByteRanges),
}

impl<'a> FileBytes<'a> {
    pub(super) fn from_stream(stream: &'a mut dyn BufRead, is_unpacked: bool) -> Self {
        FileBytes { access: ByteAccess::Stream(stream), is_unpacked }
    }

    pub(super) fn from_ranges(mut ranges: ByteRanges, is_unpacked: bool) -> Result<Self> {
        ranges.rewind().map_err(Error::temporary_disk)?;
        Ok(FileBytes { access: ByteAccess::Ranges(ranges), is_unpacked })
    }

    /// Whether these bytes came out of a compressed file or a zip. If so, a download cannot start at an offset in them.
    pub fn is_unpacked(&self) -> bool {
        self.is_unpacked
    }

    /// Gives the bytes in order, as they arrive.
    pub fn into_stream(self) -> Box<dyn BufRead + 'a> {
        match self.access {
            ByteAccess::Stream(stream) => Box::new(stream),
            ByteAccess::Ranges(ranges) => Box::new(buffered(ranges)),
        }
    }

    /// Gives the bytes in any order, for a format that is read from its end or more than once.
    pub fn into_ranges(self) -> Result<ByteRanges> {
        match self.access {
            ByteAccess::Stream(stream) => ByteRanges::copy_of(stream),
            ByteAccess::Ranges(ranges) => Ok(ranges),
        }
    }
}

/// Reads any range of a file, without buffering. It is backed by a whole copy on the temporary disk.
pub struct ByteRanges {
    copy: File,
    size: u64,
}

impl ByteRanges {
    pub(super) fn copy_of(stream: &mut dyn BufRead) -> Result<Self> {
        let (mut copy, mut size) = (tempfile::tempfile().map_err(Error::temporary_disk)?, 0);
        while let bytes @ [_, ..] = stream.fill_buf().map_err(Error::from_reader)? {
            copy.write_all(bytes).map_err(Error::temporary_disk)?;
            let length = bytes.len();
            stream.consume(length);
            size += length as u64;
        }
        copy.rewind().map_err(Error::temporary_disk)?;
        Ok(ByteRanges { copy, size })
    }

    pub fn size(&self) -> u64 {
        self.size
    }
}

impl Read for ByteRanges {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.copy.read(buffer)
    }
}

impl Seek for ByteRanges {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.copy.seek(position)
    }
}

pub(super) fn buffered<R: Read>(reader: R) -> BufReader<R> {
    BufReader::with_capacity(128 << 10, reader)
}
