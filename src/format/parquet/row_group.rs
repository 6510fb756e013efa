//! Says which bytes of each row group are needed, and holds those of one group while it is decoded.

use super::fetch::ChunkFetcher;
use super::footer::Footer;
use super::library::damaged;
use super::thrift;
use crate::error::{Error, Kind, Result};
use crate::format::MOST_ROW_BYTES;
use crate::format::limits::row_too_long;
use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// The most uncompressed bytes in the columns that are read of one row group.
const MOST_GROUP_BYTES: u64 = 2 << 30;
/// The most uncompressed bytes in a page. One page of each column is in memory at a time.
const MOST_PAGE_BYTES: i64 = 256 << 20;
/// A larger row group waits on the temporary disk.
const MOST_BYTES_IN_MEMORY: u64 = 16 << 20;
/// About what a value takes once it is decoded, however small its encoding.
const VALUE_BYTES: u64 = 8;

pub struct RowGroup {
    pub index: usize,
    /// The numbers of its rows, from 1.
    pub rows: Range<u64>,
    /// Where the columns that are read lie, in the file's order.
    pub chunks: Vec<Range<u64>>,
    /// About how many bytes those take when decoded, for each row.
    row_bytes: u64,
}

impl RowGroup {
    /// How many rows of `width` cells make a block of about `block_bytes`.
    pub fn rows_in(&self, block_bytes: usize, width: usize) -> usize {
        (block_bytes / (self.row_bytes as usize + width * VALUE_BYTES as usize + 1)).max(1)
    }
}

/// The row groups that have rows, with the chunks of the top-level columns in `roots`. All are checked against the
/// limits before any is fetched.
pub fn plan(footer: &Footer, roots: &[bool]) -> Result<Vec<RowGroup>> {
    let (mut groups, mut next_row) = (Vec::new(), 1u64);
    let count = |number: i64| u64::try_from(number).map_err(|_| damaged("its footer has a negative size"));
    for (index, group) in footer.parquet().row_groups().iter().enumerate().filter(|(_, group)| group.num_rows() != 0) {
        let (rows, mut chunks, mut bytes) = (count(group.num_rows())?, Vec::new(), 0u64);
        let is_read = |leaf: usize| roots.get(footer.stated.get_column_root_idx(leaf)) == Some(&true);
        for (_, column) in group.columns().iter().enumerate().filter(|(leaf, _)| is_read(*leaf)) {
            let start = count(column.dictionary_page_offset().unwrap_or(column.data_page_offset()))?;
            let end = start + count(column.compressed_size())?;
            if start == end || end > footer.pages.end || column.file_path().is_some_and(|path| !path.is_empty()) {
                return Err(damaged(format!("the column {} lies outside it", column.column_path())));
            }
            let items = count(column.num_values())?.saturating_sub(rows).saturating_mul(VALUE_BYTES);
            bytes = bytes.saturating_add(count(column.uncompressed_size())?.max(end - start)).saturating_add(items);
            chunks.push(start..end);
        }
        if bytes > MOST_GROUP_BYTES {
            return Err(Kind::Data
                .error(format!("row group {} is larger than the limit of {} GiB", index + 1, MOST_GROUP_BYTES >> 30))
                .remedy("Write the file with smaller row groups."));
        }
        if bytes / rows > 2 * MOST_ROW_BYTES as u64 {
            return Err(row_too_long().at(format!("row group {}", index + 1)));
        }
        chunks.sort_by_key(|chunk| chunk.start);
        let end = next_row.checked_add(rows).ok_or_else(|| damaged("its footer has too many rows"))?;
        groups.push(RowGroup { index, rows: next_row..end, chunks, row_bytes: bytes / rows });
        next_row = end;
    }
    if count(footer.parquet().file_metadata().num_rows())? >= next_row {
        return Err(damaged("its row groups have fewer rows than its footer states"));
    }
    Ok(groups)
}

/// The chunks of one row group, which the crate reads by their offsets in the file.
#[derive(Clone)]
pub struct RowGroupBytes(Arc<HeldChunks>);

struct HeldChunks {
    /// Each chunk's range in the file, and where it starts in the store.
    chunks: Vec<(Range<u64>, u64)>,
    store: ChunkStore,
    /// Our own reason for failing a read. The crate keeps only an error's text.
    refusal: OnceLock<Error>,
}

enum ChunkStore {
    Memory(Bytes),
    Disk(Mutex<File>),
}

impl RowGroupBytes {
    pub fn fetch(group: &RowGroup, fetcher: &mut ChunkFetcher) -> Result<Self> {
        let mut size = 0;
        let place = |chunk: &Range<u64>| {
            let start = size;
            size += chunk.end - chunk.start;
            (chunk.clone(), start)
        };
        let chunks = group.chunks.iter().map(place).collect();
        let mut copy_to = |out: &mut dyn Write| {
            let mut write = |bytes: &[u8]| out.write_all(bytes).map_err(Error::temporary_disk);
            group.chunks.iter().try_for_each(|chunk| fetcher.fetch(chunk.clone(), &mut write))
        };
        let store = if size <= MOST_BYTES_IN_MEMORY {
            let mut bytes = Vec::with_capacity(size as usize);
            copy_to(&mut bytes)?;
            ChunkStore::Memory(bytes.into())
        } else {
            let mut file = tempfile::tempfile().map_err(Error::temporary_disk)?;
            copy_to(&mut file)?;
            ChunkStore::Disk(file.into())
        };
        Ok(RowGroupBytes(Arc::new(HeldChunks { chunks, store, refusal: OnceLock::new() })))
    }

    /// The real cause of an error that the crate has given.
    pub fn explain(&self, error: Error) -> Error {
        self.0.refusal.get().cloned().unwrap_or(error)
    }

    fn refuse(&self, error: Error) -> io::Error {
        self.0.refusal.get_or_init(|| error).clone().into()
    }

    /// Up to `length` bytes from the file's offset `start`, as far as their chunk goes.
    fn read(&self, start: u64, length: usize) -> io::Result<Bytes> {
        let HeldChunks { chunks, store, .. } = &*self.0;
        let before = &chunks[..chunks.partition_point(|(chunk, _)| chunk.start <= start)];
        let Some((chunk, place)) = before.last().filter(|(chunk, _)| start < chunk.end) else {
            return Ok(Bytes::new());
        };
        let (place, length) = (place + start - chunk.start, length.min((chunk.end - start) as usize));
        match store {
            ChunkStore::Memory(bytes) => Ok(bytes.slice(place as usize..place as usize + length)),
            ChunkStore::Disk(file) => {
                let (mut file, mut bytes) = (file.lock().unwrap_or_else(PoisonError::into_inner), vec![0; length]);
                let read = file.seek(SeekFrom::Start(place)).and_then(|_| file.read_exact(&mut bytes));
                read.map(|()| bytes.into()).map_err(|error| self.refuse(Error::temporary_disk(error)))
            }
        }
    }
}

impl Length for RowGroupBytes {
    fn len(&self) -> u64 {
        self.0.chunks.last().map_or(0, |(chunk, _)| chunk.end)
    }
}

impl ChunkReader for RowGroupBytes {
    type T = BufReader<PageHeaderReader>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(512, PageHeaderReader { bytes: self.clone(), start, offset: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let bytes = self.read(start, length)?;
        if bytes.len() == length { Ok(bytes) } else { Err(ParquetError::EOF("a page is cut short".into())) }
    }
}

/// Reads a page's header, and refuses the page if it is too large.
pub struct PageHeaderReader {
    bytes: RowGroupBytes,
    start: u64,
    offset: u64,
}

impl Read for PageHeaderReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.bytes.read(self.offset, buffer.len())?;
        if self.offset == self.start && thrift::page_size(&bytes) > MOST_PAGE_BYTES {
            let error = Kind::Data.error(format!("a page is larger than the limit of {} MiB", MOST_PAGE_BYTES >> 20));
            return Err(self.bytes.refuse(error.remedy("Write the file with smaller pages or row groups.")));
        }
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }
}
