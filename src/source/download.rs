//! Reads one version of a part to its end, resuming wherever the connection is cut.

use super::{ByteStream, Object, Source, room_for_download};
use crate::error::{Error, Kind, Result};
use crate::retry::{Delays, RetryPolicy};
use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use std::{ops::Range, sync::Arc};
use xxhash_rust::xxh3::Xxh3Default;

/// Starts downloads from one source, under a job's retry policy.
#[derive(Clone)]
pub struct Fetcher {
    pub source: Arc<dyn Source>,
    retry_policy: RetryPolicy,
}

/// What reading a part to its end has shown.
#[derive(Clone)]
pub struct Downloaded {
    pub size: u64,
    /// A hash of the part's bytes. A download that began in the middle has none.
    pub digest: Option<String>,
}

pub struct Download {
    fetcher: Fetcher,
    object: Object,
    body: Option<ByteStream>,
    /// The offset of the open stream. It lags behind `offset` when a server answers a range with the whole file.
    body_offset: u64,
    offset: u64,
    /// The first byte that is not wanted, if only a range of the part is.
    end: Option<u64>,
    /// The source has sent the part from its start when it was asked for less.
    pub was_range_ignored: bool,
    is_done: bool,
    waits: Delays,
    digest: Option<Box<Xxh3Default>>,
}

impl Fetcher {
    pub fn new(source: Arc<dyn Source>, retry_policy: RetryPolicy) -> Self {
        Fetcher { source, retry_policy }
    }

    pub fn download(&self, object: &Object, offset: u64) -> Download {
        Download {
            fetcher: self.clone(),
            object: object.clone(),
            body: None,
            body_offset: 0,
            offset,
            end: None,
            was_range_ignored: false,
            is_done: false,
            waits: self.retry_policy.delays(),
            digest: (offset == 0).then(Box::default),
        }
    }

    pub fn download_range(&self, object: &Object, range: Range<u64>) -> Download {
        Download { end: Some(range.end), digest: None, ..self.download(object, range.start) }
    }
}

impl Download {
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let retry_policy = self.fetcher.retry_policy;
        loop {
            let error = match retry_policy.within(self.read()).await {
                Ok(Some(bytes)) if bytes.is_empty() => continue,
                Ok(Some(bytes)) => {
                    self.waits = retry_policy.delays();
                    self.offset += bytes.len() as u64;
                    self.digest.iter_mut().for_each(|digest| digest.update(&bytes));
                    return Ok(Some(bytes));
                }
                Ok(None) => {
                    // This closes a local file.
                    (self.body, self.is_done) = (None, true);
                    return Ok(None);
                }
                // An error after the last byte is a wrong checksum. The caller has the bad bytes, so no retry can help.
                Err(error) if Some(self.offset) == self.object.size => return Err(error),
                // The caller has to drop what it has read, and start the part again.
                Err(error) if self.offset > 0 && !self.object.is_resumable() => return Err(error.at("download")),
                Err(error) => error,
            };
            self.body = None;
            match self.waits.next() {
                Some(wait) if error.kind == Kind::Transient => {
                    tracing::debug!("{}: resuming at byte {} after: {}", self.object.name, self.offset, error.message);
                    tokio::time::sleep(wait).await;
                }
                _ => return Err(retry_policy.exhausted(error).at("download")),
            }
        }
    }

    async fn read(&mut self) -> Result<Option<Bytes>> {
        let end = self.end.or(self.object.size);
        let body = match &mut self.body {
            // An answer that ends with the range is read to its end, which lets its connection be used again.
            Some(_) if self.end.is_some_and(|end| self.body_offset > end) => return Ok(None),
            Some(body) => body,
            // OSS answers a range that starts at the end with the whole file.
            None if self.is_done || end.is_some_and(|end| self.offset >= end) => return Ok(None),
            None => {
                let (body, start) = match self.end {
                    Some(end) => self.fetcher.source.open_range(&self.object, self.offset..end).await?,
                    None => self.fetcher.source.open(&self.object, self.offset).await?,
                };
                self.was_range_ignored |= start < self.offset;
                if start > self.offset {
                    return Err(Kind::Transient.error("the server answered with another range than was asked for"));
                }
                self.body_offset = start;
                self.body.insert(body)
            }
        };
        let Some(mut bytes) = body.try_next().await? else {
            return match end.map_or(0, |end| end - self.offset) {
                0 => Ok(None),
                missing => Err(Kind::Transient.error(format!("the connection closed {missing} bytes before the end"))),
            };
        };
        let seen = (self.offset - self.body_offset).min(bytes.len() as u64);
        self.body_offset += bytes.len() as u64;
        bytes.advance(seen as usize);
        if let Some(end) = self.end {
            bytes.truncate((end - self.offset) as usize);
        }
        if self.object.size.is_some_and(|size| self.body_offset > size) { Err(rewritten()) } else { Ok(Some(bytes)) }
    }

    /// Reads and discards what is left, since a wrong checksum shows only at the end.
    pub async fn finish(&mut self) -> Result<Downloaded> {
        while self.next().await?.is_some() {}
        let digest = self.digest.as_ref().map(|digest| format!("{:032x}", digest.digest128()));
        Ok(Downloaded { size: self.offset, digest })
    }

    pub async fn read_all(&mut self) -> Result<Vec<u8>> {
        let _room = room_for_download().await;
        let mut all = Vec::with_capacity(self.object.size.unwrap_or_default() as usize);
        while let Some(bytes) = self.next().await? {
            all.extend_from_slice(&bytes);
        }
        Ok(all)
    }
}

pub(super) fn rewritten() -> Error {
    Kind::Changed.error("the file was rewritten or removed while it was being read")
}
