//! Gives a part's bytes to code that reads them on a blocking thread: from the source, or from a copy on disk.

use super::progress::Progress;
use crate::error::Result;
use crate::format::FileInfo;
use crate::model::Batch;
use crate::source::{Download, Downloaded, Fetcher, Object, room_for_download};
use crate::spill::{Extent, SpillFile};
use bytes::{Buf, Bytes};
use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// For a part up to this size, the request and the commit take longer than the rows do.
const SMALL_PART: u64 = 256 << 10;
/// Most of a small part's time is spent waiting for the source, so this many are fetched at once.
pub const SMALL_AT_ONCE: usize = 128;

pub fn is_small(object: &Object) -> bool {
    object.size.is_some_and(|size| size <= SMALL_PART)
}

pub fn file_info(object: &Object) -> FileInfo<'_> {
    FileInfo {
        name: &object.name,
        declared_columns: object.declared_columns.as_deref(),
        is_from_redshift: object.expected_rows.is_some_and(|expected| expected.may_count_header),
        expected_rows: object.expected_rows.map(|expected| expected.rows),
    }
}

/// The digests of files that were read only to compare their contents, by URL, each with the version that was read.
#[derive(Default)]
pub struct DigestCache(Mutex<HashMap<String, (String, Option<String>)>>);

impl DigestCache {
    pub async fn digest(&self, fetcher: &Fetcher, object: &Object) -> Result<Option<String>> {
        let lock = || self.0.lock().expect("nothing panics under this lock");
        let known = lock().get(&object.url).filter(|(version, _)| version == object.recorded_version()).cloned();
        if let Some((_, digest)) = known {
            return Ok(digest);
        }
        let digest = fetcher.download(object, 0).finish().await.map_err(|error| error.at(&object.name))?.digest;
        lock().insert(object.url.clone(), (object.recorded_version().into(), digest.clone()));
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

    /// Downloads the part into the cache, unless it is there already or is a local file.
    pub async fn fetch(&self, fetcher: &Fetcher, object: &Object) -> Result<()> {
        if fetcher.source.is_local() || self.has(object) {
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

pub struct PartInput {
    state: InputState,
    chunk: Bytes,
    runtime: Handle,
    /// Cancelling this stops the read.
    abandoned: CancellationToken,
    progress: Option<Arc<Progress>>,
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
        PartInput { state, chunk: Bytes::new(), runtime: Handle::current(), abandoned, progress: None }
    }

    pub fn counted_in(self, progress: &Arc<Progress>) -> Self {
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
        if let Some(progress) = &self.progress {
            progress.bytes_done.add(chunk.len() as u64);
            progress.all_bytes.add(chunk.len() as u64);
        }
        self.chunk = chunk;
    }

    fn next(&mut self) -> Result<Option<Bytes>> {
        match &mut self.state {
            _ if self.abandoned.is_cancelled() => Err(crate::error::Error::stopped()),
            InputState::Download(download) => self
                .runtime
                .block_on(self.abandoned.run_until_cancelled(download.next()))
                .unwrap_or_else(|| Err(crate::error::Error::stopped())),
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
