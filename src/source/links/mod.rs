//! The source for a drop that is given as presigned links, by a sender whose bucket we may not list.

mod fence;
mod identity;

use super::http::{content_range, range_header, version_of};
use super::{ByteStream, Evidence, Listing, Object, Source, download::rewritten};
use crate::config::Job;
use crate::error::{Error, Kind, Result, with_causes};
use crate::model::DropDate;
use crate::retry::RetryPolicy;
use fence::Fence;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use reqwest::{Response, StatusCode, header, redirect};
use std::collections::HashSet;
use std::sync::Arc;
use url::Url;

#[derive(Clone)]
pub struct Links {
    urls: Arc<[Url]>,
    client: reqwest::Client,
}

/// What it takes to download one link. This is the part's `handle`.
struct SignedLink {
    signed: Box<str>,
    has_etag: bool,
    /// The server unpacks the file unless the request asks for gzip.
    is_stored_gzipped: bool,
}

impl Links {
    const MOST: usize = 100_000;

    /// Reads links from someone who can run commands on this machine. They may point anywhere.
    pub fn trusted(text: &str) -> Result<Self> {
        Self::new(text, |_| true)
    }

    /// Links that came over HTTP. They, and their redirects, must lie in the job's source or on its `link_hosts`.
    pub fn confined(text: &str, job: &Job, date: Option<DropDate>) -> Result<Self> {
        let fence = Fence::of(job, date);
        Self::new(text, move |url| fence.admits(url))
    }

    /// Reads one link a line, a JSON list, or `{"links": [...]}`.
    fn new(text: &str, admits: impl Fn(&Url) -> bool + Send + Sync + 'static) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let document = serde_json::from_str::<serde_json::Value>(text).unwrap_or_default();
        let lines: Vec<_> = match document["links"].as_array().or(document.as_array()) {
            Some(list) => list.iter().map(|link| link.as_str().unwrap_or_default()).collect(),
            None => text
                .split(['\r', '\n'])
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .collect(),
        };
        if lines.is_empty() || lines.len() > Self::MOST {
            return Err(Kind::Usage.error(format!("expected from 1 to {} links, one a line", Self::MOST)));
        }
        let checked = lines.iter().zip(1..).map(|(line, number)| match Url::parse(line) {
            Ok(url) if matches!(url.scheme(), "http" | "https") && admits(&url) => Ok(url),
            Ok(url) if url.has_host() => Err(Kind::Usage
                .error(format!("{} is not an http(s) link in the job's source or link_hosts", unsigned(&url)))),
            _ => Err(Kind::Usage.error(format!("link {number} is not an http:// or https:// URL"))),
        });
        let urls = checked.collect::<Result<_>>()?;
        let redirects = redirect::Policy::custom(move |step| match step.previous().len() {
            ..5 if admits(step.url()) => step.follow(),
            _ => step.stop(),
        });
        let client = reqwest::Client::builder().redirect(redirects).referer(false).build().map_err(unreachable)?;
        Ok(Links { urls, client })
    }

    fn get(&self, link: &str, gzip: bool) -> reqwest::RequestBuilder {
        if gzip { self.client.get(link).header(header::ACCEPT_ENCODING, "gzip") } else { self.client.get(link) }
    }

    /// Learns a link's size and version. A link is signed only for GET, so this asks for the first byte in place of
    /// HEAD.
    async fn probe(&self, url: &Url) -> Result<Object> {
        let first_byte = |gzip| self.get(url.as_str(), gzip).header(header::RANGE, "bytes=0-0").send();
        let mut answer = first_byte(false).await.map_err(unreachable)?;
        // GCS and R2 unpack a file that is stored with `Content-Encoding: gzip`, and then cannot say how long it is.
        let is_stored_gzipped = answer.status() == StatusCode::OK && answer.content_length().is_none();
        if is_stored_gzipped {
            answer = first_byte(true).await.map_err(unreachable)?;
        }
        let modified = header_of(&answer, header::LAST_MODIFIED).and_then(|time| jiff::fmt::rfc2822::parse(&time).ok());
        let modified = modified.map_or(Timestamp::UNIX_EPOCH, |time| time.timestamp());
        let etag = header_of(&answer, header::ETAG);
        let size = match header_of(&answer, header::CONTENT_RANGE).as_deref().and_then(content_range) {
            _ if answer.status() == StatusCode::RANGE_NOT_SATISFIABLE => Some(0),
            Some((_, size)) => Some(size),
            None => successful(answer).await?.content_length(),
        };
        let size = size.ok_or_else(|| {
            Kind::Unavailable.error(
                "the server does not say how long the file is, so a cut download could not be told from a whole one",
            )
        })?;
        Ok(Object {
            version: Some(version_of(etag.as_deref(), size, modified)),
            size: Some(size),
            modified,
            handle: Arc::new(SignedLink { signed: url.as_str().into(), has_etag: etag.is_some(), is_stored_gzipped }),
            ..Object::new(identity::of(url), decoded(url.path().rsplit('/').next().unwrap_or_default()))
        })
    }

    async fn download(&self, object: &Object, range: Option<String>) -> Result<(ByteStream, u64)> {
        let Some(SignedLink { signed, has_etag, is_stored_gzipped }) = object.handle.downcast_ref() else {
            return Err(Kind::Bug.error("the part is not a link"));
        };
        let mut request = self.get(signed, *is_stored_gzipped);
        if let Some(range) = range {
            request = request.header(header::RANGE, range);
        }
        let answer = successful(request.send().await.map_err(unreachable)?).await?;
        let etag = header_of(&answer, header::ETAG);
        if *has_etag
            && version_of(etag.as_deref(), object.size.unwrap_or_default(), object.modified)
                != object.recorded_version()
        {
            return Err(rewritten());
        }
        let start =
            header_of(&answer, header::CONTENT_RANGE).as_deref().and_then(content_range).map_or(0, |range| range.0);
        Ok((answer.bytes_stream().map_err(unreachable).boxed(), start))
    }
}

#[async_trait::async_trait]
impl Source for Links {
    async fn list(&self, job: &Job, _date: Option<DropDate>) -> Result<Listing> {
        let retry_policy = RetryPolicy::of(job);
        let fence = &Fence::of(job, None);
        // A file of the job's own bucket is the same part whether it is linked or listed, and under whichever host.
        let mut seen = HashSet::new();
        let is_first = |url: &&Url| {
            let certain = identity::certain(url);
            let parameters = certain[unsigned(url).len()..].to_string();
            seen.insert(fence.listed_url(url).map_or(certain, |listed| listed + &parameters))
        };
        let probes = self.urls.iter().filter(is_first).map(|url| async move {
            let _room = super::room_for_download().await;
            let object = retry_policy.attempt(|| self.probe(url)).await.map_err(|error| error.at(unsigned(url)))?;
            Ok::<_, Error>(Object { url: fence.listed_url(url).unwrap_or(object.url), ..object })
        });
        let mut parts: Vec<_> = futures::stream::iter(probes.collect::<Vec<_>>()).buffered(16).try_collect().await?;
        number_lookalikes(&mut parts);
        Ok(Listing::new(parts, Evidence::Whole))
    }

    async fn open(&self, object: &Object, offset: u64) -> Result<(ByteStream, u64)> {
        self.download(object, range_header(offset, None)).await
    }

    async fn open_range(&self, object: &Object, range: std::ops::Range<u64>) -> Result<(ByteStream, u64)> {
        self.download(object, range_header(range.start, Some(range.end))).await
    }

    fn former_url(&self, object: &Object) -> Option<String> {
        let SignedLink { signed, .. } = object.handle.downcast_ref()?;
        Some(identity::in_format_1(&Url::parse(signed).ok()?)).filter(|former| *former != object.url)
    }
}

/// Links of one list that differ only in what may be a signature are different parts, and get a number. They are
/// numbered from the oldest file, so that a list that grows or changes its order keeps its numbers.
fn number_lookalikes(parts: &mut [Object]) {
    parts.sort_by(|a, b| (&a.name, &a.url, a.modified, &a.version).cmp(&(&b.name, &b.url, b.modified, &b.version)));
    for lookalikes in parts.chunk_by_mut(|a, b| a.url == b.url) {
        for (part, number) in lookalikes[1..].iter_mut().zip(2..) {
            part.url += &format!(" ({number})");
        }
    }
}

async fn successful(mut answer: Response) -> Result<Response> {
    let status = answer.status();
    if status.is_success() {
        return Ok(answer);
    }
    // The body is searched but never shown: it repeats the signature.
    let body = answer.chunk().await.ok().flatten().unwrap_or_default();
    let refusal = |problem: &str| Kind::Unavailable.error(problem).remedy("Ask the sender for fresh links.");
    Err(match status.as_u16() {
        408 | 429 | 500.. => Kind::Transient.error(format!("the server answered {status}")),
        300..400 => refusal("the link redirects outside the job's source and link_hosts, or too often"),
        _ if String::from_utf8_lossy(&body).to_lowercase().contains("expired") => refusal("the link has expired"),
        _ => refusal(&format!("the server answered {status}")),
    })
}

fn header_of(answer: &Response, name: header::HeaderName) -> Option<String> {
    answer.headers().get(name)?.to_str().ok().map(String::from)
}

fn unreachable(error: reqwest::Error) -> Error {
    Kind::Transient.error(with_causes(&error.without_url()))
}

fn decoded(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

fn unsigned(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), decoded(url.path()))
}
