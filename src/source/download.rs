//! One version of a file, read to its exact length however often the connection is cut.

use super::{Body, Fetcher, Object, rewritten, room_for_download};
use crate::error::{Kind, Result};
use crate::retry::Delays;
use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use xxhash_rust::xxh3::Xxh3Default;

pub struct Download {
    fetcher: Fetcher,
    object: Object,
    body: Option<Body>,
    /// Where the open body stands. It lags behind `offset` when a server answers a range with the whole file.
    body_offset: u64,
    offset: u64,
    waits: Delays,
    digest: Option<Box<Xxh3Default>>,
}

impl Fetcher {
    pub fn download(&self, object: &Object, offset: u64) -> Download {
        Download {
            fetcher: self.clone(),
            object: object.clone(),
            body: None,
            body_offset: 0,
            offset,
            waits: self.retry_policy.delays(),
            digest: (offset == 0).then(Box::default),
        }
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
                    self.body = None;
                    return Ok(None);
                }
                // Every byte came and the end still failed: that is a wrong checksum, and the bytes are already handed on.
                Err(error) if self.offset == self.object.size => return Err(error),
                Err(error) => error,
            };
            self.body = None;
            match self.waits.next() {
                Some(wait) if error.kind == Kind::Passing => {
                    tracing::debug!("{}: resuming at byte {} after: {}", self.object.name, self.offset, error.message);
                    tokio::time::sleep(wait).await;
                }
                _ => return Err(retry_policy.exhausted(error).at("download")),
            }
        }
    }

    async fn read(&mut self) -> Result<Option<Bytes>> {
        let body = match &mut self.body {
            Some(body) => body,
            // OSS answers a range that starts at the end with the whole file.
            None if self.offset >= self.object.size => return Ok(None),
            None => {
                let (body, start) = self.fetcher.opener.open(&self.object, self.offset).await?;
                if start > self.offset {
                    return Err(Kind::Passing.error("the server answered with another range than was asked for"));
                }
                self.body_offset = start;
                self.body.insert(body)
            }
        };
        let Some(mut bytes) = body.try_next().await? else {
            return match self.object.size - self.offset {
                0 => Ok(None),
                missing => Err(Kind::Passing.error(format!("the connection closed {missing} bytes before the end"))),
            };
        };
        let seen = (self.offset - self.body_offset).min(bytes.len() as u64);
        self.body_offset += bytes.len() as u64;
        bytes.advance(seen as usize);
        if self.body_offset > self.object.size { Err(rewritten()) } else { Ok(Some(bytes)) }
    }

    /// Reads what is left, and returns the digest.
    pub async fn finish(mut self) -> Result<Option<String>> {
        while self.next().await?.is_some() {}
        Ok(self.digest())
    }

    /// A hash of what has been read, if that began at the file's start.
    pub fn digest(&self) -> Option<String> {
        self.digest.as_ref().map(|digest| format!("{:032x}", digest.digest128()))
    }

    pub async fn read_all(&mut self) -> Result<Vec<u8>> {
        let _room = room_for_download().await;
        let mut all = Vec::with_capacity(self.object.size as usize);
        while let Some(bytes) = self.next().await? {
            all.extend_from_slice(&bytes);
        }
        Ok(all)
    }
}
