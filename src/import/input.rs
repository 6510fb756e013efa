//! Gives a part's bytes to code that reads them on a blocking thread: from the source, or from a copy on disk.

use super::progress::Progress;
use crate::error::{Error, Result};
use crate::format::{self, FileInfo, RangeSource};
use crate::model::Batch;
use crate::source::{Download, Downloaded, Fetcher, Object, room_for_download};
use crate::spill::{Extent, SpillFile};
use bytes::{Buf, Bytes};
use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// For a part up to this size, the request and the commit take longer than the rows do.
const SMALL_PART: u64 = 256 << 10;
/// Most of a small part's time is spent waiting for the source, so this many are fetched at once.
pub const SMALL_AT_ONCE: usize = 128;
/// This many bytes are enough to recognize any format.
const START_BYTES: u64 = 16 << 10;

pub fn is_small(object: &Object) -> bool {
    object.size.is_some_and(|size| size <= SMALL_PART)
}

/// Whether the part's name and size suggest that only some ranges of it may be needed.
fn is_read_by_ranges(object: &Object) -> bool {
    object.name.ends_with(".parquet") && !is_small(object) && object.size.is_some() && object.is_resumable()
}

pub fn file_info(object: &Object) -> FileInfo<'_> {
    FileInfo {
        name: &object.name,
        url: &object.url,
        declared_columns: object.declared_columns.as_deref(),
        is_from_redshift: object.expected_rows.is_some_and(|expected| expected.may_count_header),
        expected_rows: object.expected_rows.map(|expected| expected.rows),
        ranges: None,
    }
}

/// A file's URL, and the mask of the columns that a digest covers, if it is not one of the whole file.
type DigestKey = (String, Option<String>);

/// The digests of files that were read only to compare their contents, each with the version that was read.
#[derive(Default)]
pub struct DigestCache(Mutex<HashMap<DigestKey, (String, Option<String>)>>);

impl DigestCache {
    /// The digest of the whole file, or with a `mask`, of those columns of a Parquet file.
    pub async fn digest(&self, fetcher: &Fetcher, object: &Object, mask: Option<&str>) -> Result<Option<String>> {
        let lock = || self.0.lock().expect("nothing panics under this lock");
        let key = (object.url.clone(), mask.map(String::from));
        let known = lock().get(&key).filter(|(version, _)| version == object.recorded_version()).cloned();
        if let Some((_, digest)) = known {
            return Ok(digest);
        }
        let abandoned = CancellationToken::new();
        let _abandon_on_return = abandoned.clone().drop_guard();
        let digest = match (key.1.clone(), PartRanges::new(fetcher, object, abandoned)) {
            (Some(mask), Some(ranges)) => {
                tokio::task::spawn_blocking(move || format::partial_digest(&ranges, &mask)).await?
            }
            _ => fetcher.download(object, 0).finish().await.map(|downloaded| downloaded.digest),
        };
        let digest = digest.map_err(|error| error.at(&object.name))?;
        lock().insert(key, (object.recorded_version().into(), digest.clone()));
        Ok(digest)
    }
}

/// Downloads that are kept on the temporary disk, to be read twice or read later.
#[derive(Default)]
pub struct DownloadCache(Mutex<(SpillFile, HashMap<String, CachedDownload>)>);

#[derive(Clone)]
struct CachedDownload {
    extents: Vec<Extent>,
    downloaded: Downloaded,
}

impl DownloadCache {
    fn lock(&self) -> MutexGuard<'_, (SpillFile, HashMap<String, CachedDownload>)> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub fn has(&self, object: &Object) -> bool {
        self.lock().1.contains_key(&object.url)
    }

    /// Downloads the part into the cache, unless it is there already, is a local file, or is read by ranges.
    pub async fn fetch(&self, fetcher: &Fetcher, object: &Object) -> Result<()> {
        if fetcher.source.is_local() || is_read_by_ranges(object) || self.has(object) {
            return Ok(());
        }
        let _room = room_for_download().await;
        let (mut download, mut extents, mut gathered) = (fetcher.download(object, 0), Vec::new(), Vec::new());
        loop {
            let bytes = download.next().await?;
            gathered.extend_from_slice(bytes.as_deref().unwrap_or_default());
            if gathered.len() >= Batch::FULL || (bytes.is_none() && !gathered.is_empty()) {
                extents.push(self.lock().0.append(&gathered)?);
                gathered.clear();
            }
            if bytes.is_none() {
                let downloaded = download.finish().await?;
                self.lock().1.insert(object.url.clone(), CachedDownload { extents, downloaded });
                return Ok(());
            }
        }
    }
}

enum InputState {
    Download(Box<Download>),
    /// A small local file. Many are read at once, so each is read whole and closed.
    SmallFile(Box<Download>),
    Cached(Arc<DownloadCache>, std::vec::IntoIter<Extent>, Downloaded),
    /// The download has ended with this result.
    Ended(Result<Downloaded>),
}

/// Gives ranges of a large part that has a size and a version.
struct PartRanges {
    fetcher: Fetcher,
    object: Object,
    size: u64,
    runtime: Handle,
    abandoned: CancellationToken,
    ignores_ranges: AtomicBool,
    progress: OnceLock<Arc<Progress>>,
    /// This is set, to the digest, once the reader has had all that it needs.
    finished: OnceLock<Option<String>>,
}

impl PartRanges {
    fn new(fetcher: &Fetcher, object: &Object, abandoned: CancellationToken) -> Option<Self> {
        Some(PartRanges {
            size: object.size.filter(|_| object.is_resumable())?,
            fetcher: fetcher.clone(),
            object: object.clone(),
            runtime: Handle::current(),
            abandoned,
            ignores_ranges: AtomicBool::new(false),
            progress: OnceLock::new(),
            finished: OnceLock::new(),
        })
    }
}

impl RangeSource for PartRanges {
    fn size(&self) -> u64 {
        self.size
    }

    fn open(&self, range: Range<u64>) -> Box<dyn BufRead + '_> {
        let mut download = self.fetcher.download_range(&self.object, range.clone());
        let mut left = range.end - range.start;
        let next = move || {
            let bytes = next_chunk(&self.runtime, &self.abandoned, &mut download)?.unwrap_or_default();
            left -= bytes.len() as u64;
            if left == 0 {
                // The reader will not ask again, and an answer that is left unfinished costs its connection.
                next_chunk(&self.runtime, &self.abandoned, &mut download)?;
            }
            self.ignores_ranges.fetch_or(download.was_range_ignored, Relaxed);
            count(self.progress.get(), &bytes);
            Ok(bytes)
        };
        Box::new(Chunks { next, chunk: Bytes::new() })
    }

    fn ignores_ranges(&self) -> bool {
        self.ignores_ranges.load(Relaxed)
    }

    fn finish_early(&self, digest: Option<String>) {
        self.finished.get_or_init(|| digest);
    }
}

/// Reads the chunks that `next` gives, up to an empty one.
struct Chunks<F> {
    next: F,
    chunk: Bytes,
}

impl<F: FnMut() -> Result<Bytes>> BufRead for Chunks<F> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.is_empty() {
            self.chunk = (self.next)()?;
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, length: usize) {
        self.chunk.advance(length);
    }
}

impl<F: FnMut() -> Result<Bytes>> Read for Chunks<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

fn next_chunk(runtime: &Handle, abandoned: &CancellationToken, download: &mut Download) -> Result<Option<Bytes>> {
    runtime.block_on(abandoned.run_until_cancelled(download.next())).unwrap_or_else(|| Err(Error::stopped()))
}

fn count(progress: Option<&Arc<Progress>>, chunk: &Bytes) {
    if let Some(progress) = progress {
        progress.bytes_done.add(chunk.len() as u64);
        progress.all_bytes.add(chunk.len() as u64);
    }
}

pub struct PartInput {
    state: InputState,
    chunk: Bytes,
    runtime: Handle,
    /// Cancelling this stops the read.
    abandoned: CancellationToken,
    progress: Option<Arc<Progress>>,
    ranges: Option<Arc<PartRanges>>,
    /// The part's name suggests that it will be read by ranges, so its first bytes are fetched as one too.
    starts_with_range: bool,
    /// How many of the download's first bytes that range has already given.
    given: usize,
}

impl PartInput {
    pub fn open(
        fetcher: &Fetcher,
        cache: &Arc<DownloadCache>,
        object: &Object,
        offset: u64,
        abandoned: CancellationToken,
    ) -> Self {
        let state = match cache.lock().1.get(&object.url).filter(|_| offset == 0).cloned() {
            Some(copy) => InputState::Cached(cache.clone(), copy.extents.into_iter(), copy.downloaded),
            None if fetcher.source.is_local() && is_small(object) => {
                InputState::SmallFile(Box::new(fetcher.download(object, offset)))
            }
            None => InputState::Download(Box::new(fetcher.download(object, offset))),
        };
        let has_ranges = matches!(state, InputState::Download(_)) && offset == 0 && !is_small(object);
        let ranges = has_ranges.then(|| PartRanges::new(fetcher, object, abandoned.clone())).flatten().map(Arc::new);
        PartInput {
            state,
            chunk: Bytes::new(),
            runtime: Handle::current(),
            abandoned,
            progress: None,
            starts_with_range: is_read_by_ranges(object),
            ranges,
            given: 0,
        }
    }

    /// The part's ranges, for [`FileInfo::with_ranges`].
    pub fn ranges(&self) -> Option<Arc<dyn RangeSource>> {
        self.ranges.clone().map(|ranges| ranges as _)
    }

    pub fn counted_in(self, progress: &Arc<Progress>) -> Self {
        self.ranges.iter().for_each(|ranges| _ = ranges.progress.set(progress.clone()));
        PartInput { progress: Some(progress.clone()), ..self }
    }

    /// Downloads a small file whole, so that no thread has to wait for it. A failure shows when it is read.
    pub async fn fetch_whole(&mut self) {
        let (InputState::Download(download) | InputState::SmallFile(download)) = &mut self.state else { return };
        let ended = match download.read_all().await {
            Ok(bytes) => {
                let downloaded = download.finish().await;
                self.take_chunk(bytes.into());
                downloaded
            }
            Err(error) => Err(error),
        };
        self.state = InputState::Ended(ended);
    }

    fn take_chunk(&mut self, chunk: Bytes) {
        count(self.progress.as_ref(), &chunk);
        self.chunk = chunk;
    }

    fn next(&mut self) -> Result<Option<Bytes>> {
        match &mut self.state {
            _ if self.abandoned.is_cancelled() => Err(Error::stopped()),
            InputState::Download(download) => {
                if let (true, Some(ranges)) = (std::mem::take(&mut self.starts_with_range), &self.ranges) {
                    let mut start = ranges.fetcher.download_range(&ranges.object, 0..START_BYTES);
                    let mut bytes = Vec::new();
                    while let Some(chunk) = next_chunk(&self.runtime, &self.abandoned, &mut start)? {
                        bytes.extend_from_slice(&chunk);
                    }
                    self.given = bytes.len();
                    return Ok(Some(bytes.into()));
                }
                loop {
                    match next_chunk(&self.runtime, &self.abandoned, download)? {
                        Some(chunk) if chunk.len() <= self.given => self.given -= chunk.len(),
                        chunk => return Ok(chunk.map(|chunk| chunk.slice(std::mem::take(&mut self.given)..))),
                    }
                }
            }
            InputState::SmallFile(download) => {
                let bytes = self.runtime.block_on(download.read_all())?;
                self.state = InputState::Ended(self.runtime.block_on(download.finish()));
                Ok(Some(bytes.into()))
            }
            InputState::Ended(ended) => ended.clone().map(|_| None),
            InputState::Cached(cache, extents, _) => {
                extents.next().map(|extent| Ok(cache.lock().0.fetch(extent)?.into())).transpose()
            }
        }
    }

    /// Reads to the end, where a wrong checksum shows, and returns the part's size and digest.
    pub fn finish(self) -> Result<Downloaded> {
        if let Some(ranges) = &self.ranges
            && let Some(digest) = ranges.finished.get()
        {
            return Ok(Downloaded { size: ranges.size, digest: digest.clone() });
        }
        match self.state {
            InputState::Download(mut download) | InputState::SmallFile(mut download) => {
                self.runtime.block_on(download.finish())
            }
            InputState::Cached(_, _, downloaded) => Ok(downloaded),
            InputState::Ended(ended) => ended,
        }
    }
}

impl BufRead for PartInput {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.is_empty() {
            let chunk = self.next()?.unwrap_or_default();
            self.take_chunk(chunk);
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, length: usize) {
        self.chunk.advance(length);
    }
}

impl Read for PartInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
