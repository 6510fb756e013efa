//! Fetches the column chunks that are read, in few requests.

use super::footer::Footer;
use super::row_group::RowGroup;
use crate::error::{Error, Kind, Result};
use crate::format::bytes::buffered;
use crate::format::{ByteRanges, FileBytes, RangeSource};
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use xxhash_rust::xxh3::Xxh3Default;

/// Downloading a gap of this size takes less time than another request.
const LARGEST_GAP: u64 = 128 << 10;

pub struct ChunkFetcher<'a> {
    source: &'a dyn RangeSource,
    /// The ranges that are asked for, in the file's order. Each covers one or more chunks.
    requests: Vec<Range<u64>>,
    /// The open download, and the range that it has yet to give.
    open: Option<(Box<dyn BufRead + 'a>, Range<u64>)>,
    /// A hash of the footer and of the chunks so far, unless the whole file is downloaded and so has its usual digest.
    hash: Option<Xxh3Default>,
}

impl<'a> ChunkFetcher<'a> {
    /// `whole` is a download of the whole file, which is used if nearly all of that is needed.
    pub fn new(
        source: &'a dyn RangeSource,
        whole: Option<Box<dyn BufRead + 'a>>,
        footer: &Footer,
        groups: &[RowGroup],
    ) -> Self {
        let mut requests: Vec<_> = groups.iter().flat_map(|group| group.chunks.iter().cloned()).collect();
        requests.sort_by_key(|chunk| chunk.start);
        requests.dedup_by(|next, joined| {
            let is_near = next.start <= joined.end + LARGEST_GAP;
            joined.end = if is_near { joined.end.max(next.end) } else { joined.end };
            is_near
        });
        let needed: u64 = requests.iter().map(|range| range.end - range.start).sum();
        let whole = whole.filter(|_| needed >= footer.pages.end / 10 * 9 || source.ignores_ranges());
        let mut hash = whole.is_none().then(Xxh3Default::new);
        hash.iter_mut().for_each(|hash| hash.update(&footer.hash.to_le_bytes()));
        ChunkFetcher { source, requests, open: whole.map(|whole| (whole, 0..source.size())), hash }
    }

    /// Gives a chunk's bytes to `take`, a piece at a time.
    pub fn fetch(&mut self, chunk: Range<u64>, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.open.take_if(|(_, left)| chunk.start < left.start || chunk.end > left.end);
        let (input, left) = self.open.get_or_insert_with(|| {
            let request = &self.requests[self.requests.partition_point(|request| request.end < chunk.end)];
            (self.source.open(chunk.start..request.end), chunk.start..request.end)
        });
        while left.start < chunk.end {
            let bytes = input.fill_buf().map_err(Error::from_reader)?;
            let length = (bytes.len() as u64).min(chunk.end - left.start) as usize;
            if length == 0 {
                return Err(Kind::Data.error("the Parquet file is cut short"));
            }
            let wanted = &bytes[chunk.start.saturating_sub(left.start).min(length as u64) as usize..length];
            self.hash.iter_mut().for_each(|hash| hash.update(wanted));
            take(wanted)?;
            input.consume(length);
            left.start += length as u64;
        }
        Ok(())
    }

    /// The hash of what was fetched, if that was not the whole file.
    pub fn partial_hash(self) -> Option<u128> {
        self.hash.map(|hash| hash.digest128())
    }
}

/// A copy of a file that its source cannot give by ranges, as when it is packed.
pub struct WholeCopy(Mutex<ByteRanges>, u64);

impl WholeCopy {
    pub fn of(bytes: FileBytes) -> Result<Self> {
        let ranges = bytes.into_ranges()?;
        let size = ranges.size();
        Ok(WholeCopy(Mutex::new(ranges), size))
    }
}

impl RangeSource for WholeCopy {
    fn size(&self) -> u64 {
        self.1
    }

    fn open(&self, range: Range<u64>) -> Box<dyn BufRead + '_> {
        Box::new(buffered(CopyReader(self, range.start).take(range.end - range.start)))
    }
}

/// Reads a copy from an offset on.
struct CopyReader<'a>(&'a WholeCopy, u64);

impl Read for CopyReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut copy = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        copy.seek(SeekFrom::Start(self.1))?;
        copy.read(buffer).inspect(|length| self.1 += *length as u64)
    }
}
