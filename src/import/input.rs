//! A part's bytes for a decoder, which reads on a thread of its own.

use super::{Progress, schedule::is_small};
use crate::error::Result;
use crate::model::Batch;
use crate::source::{Download, Downloaded, Fetcher, Object, room_for_download};
use crate::spill::{Disk, Extent};
use bytes::{Buf, Bytes};
use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// Downloads that are kept on the temporary disk, to be read twice or read later.
#[derive(Default)]
pub struct DownloadCache(Mutex<(Disk, HashMap<String, CachedDownload>)>);

#[derive(Clone)]
struct CachedDownload {
    extents: Vec<Extent>,
    downloaded: Downloaded,
}

impl DownloadCache {
    fn lock(&self) -> MutexGuard<'_, (Disk, HashMap<String, CachedDownload>)> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub fn has(&self, object: &Object) -> bool {
        self.lock().1.contains_key(&object.url)
    }

    /// A local file is its own copy.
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

enum Origin {
    Download(Box<Download>),
    /// Many of these are read at once, so each is read whole and closed.
    SmallFile(Box<Download>),
    CachedDownload(Arc<DownloadCache>, std::vec::IntoIter<Extent>, Downloaded),
    /// All of it has been downloaded, and this is how that ended.
    Ended(Result<Downloaded>),
}

pub struct PartInput {
    origin: Origin,
    chunk: Bytes,
    runtime: Handle,
    /// Set once nobody wants the result.
    abandoned: CancellationToken,
    progress: Option<Arc<Progress>>,
}

impl PartInput {
    pub fn open(
        fetcher: &Fetcher,
        copies: &Arc<DownloadCache>,
        object: &Object,
        offset: u64,
        abandoned: CancellationToken,
    ) -> Self {
        let origin = match copies.lock().1.get(&object.url).filter(|_| offset == 0).cloned() {
            Some(copy) => Origin::CachedDownload(copies.clone(), copy.extents.into_iter(), copy.downloaded),
            None if fetcher.source.is_local() && is_small(object) => {
                Origin::SmallFile(Box::new(fetcher.download(object, offset)))
            }
            None => Origin::Download(Box::new(fetcher.download(object, offset))),
        };
        PartInput { origin, chunk: Bytes::new(), runtime: Handle::current(), abandoned, progress: None }
    }

    pub fn counted_in(self, progress: &Arc<Progress>) -> Self {
        PartInput { progress: Some(progress.clone()), ..self }
    }

    /// Downloads a small file whole, so that no thread has to wait for it. A failure shows when it is read.
    pub async fn fetch_whole(&mut self) {
        let (Origin::Download(download) | Origin::SmallFile(download)) = &mut self.origin else { return };
        let ended = match download.read_all().await {
            Ok(bytes) => {
                let downloaded = download.finish().await;
                self.take_chunk(bytes.into());
                downloaded
            }
            Err(error) => Err(error),
        };
        self.origin = Origin::Ended(ended);
    }

    fn take_chunk(&mut self, chunk: Bytes) {
        if let Some(progress) = &self.progress {
            progress.bytes_done.add(chunk.len() as u64);
            progress.all_bytes.add(chunk.len() as u64);
        }
        self.chunk = chunk;
    }

    fn next(&mut self) -> Result<Option<Bytes>> {
        match &mut self.origin {
            _ if self.abandoned.is_cancelled() => Err(crate::error::Error::stopped()),
            Origin::Download(download) => self
                .runtime
                .block_on(self.abandoned.run_until_cancelled(download.next()))
                .unwrap_or_else(|| Err(crate::error::Error::stopped())),
            Origin::SmallFile(download) => {
                let bytes = self.runtime.block_on(download.read_all())?;
                self.origin = Origin::Ended(self.runtime.block_on(download.finish()));
                Ok(Some(bytes.into()))
            }
            Origin::Ended(ended) => ended.clone().map(|_| None),
            Origin::CachedDownload(copies, extents, _) => {
                extents.next().map(|extent| Ok(copies.lock().0.fetch(extent)?.into())).transpose()
            }
        }
    }

    /// Reads to the end, where a wrong checksum shows, and returns the file's digest.
    pub fn finish(self) -> Result<Downloaded> {
        match self.origin {
            Origin::Download(mut download) | Origin::SmallFile(mut download) => {
                self.runtime.block_on(download.finish())
            }
            Origin::CachedDownload(_, _, downloaded) => Ok(downloaded),
            Origin::Ended(ended) => ended,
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
