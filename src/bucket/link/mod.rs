//! A drop given as presigned links, by a sender who lets us list nothing.

use super::{Access, Body, Evidence, Fetcher, Listing, Object, Opener, Patience, content_range, rewritten, version_of};
use crate::config::{Job, Store};
use crate::error::{Error, Kind, Result, with_causes};
use crate::model::{DropDate, stable_id};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use reqwest::{Response, StatusCode, header, redirect};
use std::sync::Arc;
use url::Url;

#[derive(Clone)]
pub struct Links {
    urls: Vec<Url>,
    client: reqwest::Client,
}

impl Links {
    const MOST: usize = 100_000;

    /// Links from someone who can run commands here, and so may point anywhere.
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

    pub async fn discover(&self, job: &Job) -> Result<Listing> {
        let patience = Patience::of(job);
        let fence = &Fence::of(job, None);
        let probes = self.urls.iter().map(|url| async move {
            let object = patience.attempt(|| self.probe(url)).await.map_err(|error| error.at(unsigned(url)))?;
            // A file of the job's own bucket is the same part whether it is linked or listed.
            let listed = fence
                .key_in_bucket(url)
                .zip(fence.source.as_ref())
                .map(|((key, _), (bucket, _))| format!("s3://{bucket}/{key}"));
            Ok::<_, Error>(Object { url: listed.unwrap_or(object.url), ..object })
        });
        let mut parts: Vec<_> = futures::stream::iter(probes.collect::<Vec<_>>()).buffered(16).try_collect().await?;
        parts.sort_by(|a, b| (&a.name, &a.url).cmp(&(&b.name, &b.url)));
        refuse_lookalikes(&parts)?;
        parts.dedup_by(|a, b| a.url == b.url);
        let last_change = parts.iter().map(|part| part.modified).max().unwrap_or_default();
        let fetcher = Fetcher { opener: Arc::new(self.clone()), patience };
        Ok(Listing { parts, left_out: Default::default(), evidence: Evidence::Whole, last_change, fetcher })
    }

    /// A link is signed for GET alone, so its first byte stands in for HEAD.
    async fn probe(&self, url: &Url) -> Result<Object> {
        let answer =
            self.client.get(url.clone()).header(header::RANGE, "bytes=0-0").send().await.map_err(unreachable)?;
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
            url: identity(url),
            name: decoded(url.path().rsplit('/').next().unwrap_or_default()),
            version: version_of(etag.as_deref(), size, modified),
            size,
            modified,
            promised_rows: None,
            declared_columns: None,
            access: Access::Link { signed: url.as_str().into(), has_etag: etag.is_some() },
        })
    }
}

#[async_trait::async_trait]
impl Opener for Links {
    async fn open(&self, object: &Object, offset: u64) -> Result<(Body, u64)> {
        let Access::Link { signed, has_etag } = &object.access else {
            return Err(Kind::Bug.error("the part is not a link"));
        };
        let mut request = self.client.get(&**signed);
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        let answer = successful(request.send().await.map_err(unreachable)?).await?;
        let etag = header_of(&answer, header::ETAG);
        if *has_etag && version_of(etag.as_deref(), object.size, object.modified) != object.version {
            return Err(rewritten());
        }
        let start =
            header_of(&answer, header::CONTENT_RANGE).as_deref().and_then(content_range).map_or(0, |range| range.0);
        Ok((answer.bytes_stream().map_err(unreachable).boxed(), start))
    }
}

/// A parameter that names a file can be mistaken for part of a signature, and one of the files would then be left out.
fn refuse_lookalikes(sorted: &[Object]) -> Result<()> {
    match sorted.windows(2).find(|pair| pair[0].url == pair[1].url && pair[0].version != pair[1].version) {
        None => Ok(()),
        Some(pair) => Err(Kind::Data
            .error(format!(
                "two links to {} differ only in what looks like a signature, but give different files",
                pair[0].url
            ))
            .remedy("Ask the sender for links whose paths differ.")),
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
        408 | 429 | 500.. => Kind::Passing.error(format!("the server answered {status}")),
        300..400 => refusal("the link redirects outside the job's source and link_hosts, or too often"),
        _ if String::from_utf8_lossy(&body).to_lowercase().contains("expired") => refusal("the link has expired"),
        _ => refusal(&format!("the server answered {status}")),
    })
}

fn header_of(answer: &Response, name: header::HeaderName) -> Option<String> {
    answer.headers().get(name)?.to_str().ok().map(String::from)
}

fn unreachable(error: reqwest::Error) -> Error {
    Kind::Passing.error(with_causes(&error.without_url()))
}

fn decoded(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

fn unsigned(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), decoded(url.path()))
}

/// The same for every signature of one file. Other parameters, such as `?id=3`, tell files apart, and are kept as a hash.
fn identity(url: &Url) -> String {
    const SIGNING_WORDS: [&str; 12] = [
        "x-amz-",
        "x-oss-",
        "x-goog-",
        "q-",
        "sig",
        "token",
        "expire",
        "accesskey",
        "accessid",
        "auth",
        "policy",
        "response-",
    ];
    const SIGNING_NAMES: [&str; 18] = [
        "key-pair-id",
        "x-id",
        "nonce",
        "ts",
        "timestamp",
        "se",
        "st",
        "sp",
        "sv",
        "sr",
        "spr",
        "skoid",
        "sktid",
        "skt",
        "ske",
        "sks",
        "skv",
        "versionid",
    ];
    let signs = |name: &str| SIGNING_NAMES.contains(&name) || SIGNING_WORDS.iter().any(|word| name.contains(word));
    let naming = url.query_pairs().filter(|(name, _)| !signs(&name.to_lowercase()));
    let mut naming: Vec<_> = naming.map(|(name, value)| format!("{name}={value}")).collect();
    naming.sort();
    match naming.is_empty() {
        true => unsigned(url),
        false => format!("{}#{:x}", unsigned(url), stable_id(&[&naming.join("&")])),
    }
}

/// Where links that came over HTTP may point.
struct Fence {
    hosts: Vec<String>,
    /// The job's bucket and the drop's key prefix.
    source: Option<(String, String)>,
    endpoint: Option<Url>,
}

impl Fence {
    fn of(job: &Job, date: Option<DropDate>) -> Self {
        let source = job.source.as_ref().map(|source| source.on(date)).and_then(|location| match location.store {
            Store::Bucket { name, .. } => Some((name, location.path)),
            Store::Local => None,
        });
        let variable = || ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"].iter().find_map(|name| std::env::var(name).ok());
        let endpoint = job.endpoint.clone().or_else(variable).and_then(|endpoint| Url::parse(&endpoint).ok());
        Fence { hosts: job.link_hosts.iter().map(|host| host.to_lowercase()).collect(), source, endpoint }
    }

    fn admits(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let authority = url.port().map_or(host.to_string(), |port| format!("{host}:{port}"));
        self.hosts.contains(&authority)
            || self.key_in_bucket(url).is_some_and(|(key, prefix)| {
                let inside = match prefix.split_once(['*', '?']) {
                    Some((start, _)) => key.starts_with(start),
                    None => {
                        key == prefix
                            || prefix.is_empty()
                            || key.starts_with(&format!("{}/", prefix.trim_end_matches('/')))
                    }
                };
                inside && !key.split(['/', '\\']).any(|segment| segment == "..")
            })
    }

    fn key_in_bucket(&self, url: &Url) -> Option<(String, &str)> {
        let (bucket, prefix) = self.source.as_ref()?;
        let is_service = |host: &str| match &self.endpoint {
            Some(endpoint) => {
                endpoint.host_str() == Some(host) && endpoint.port_or_known_default() == url.port_or_known_default()
            }
            None => url.scheme() == "https" && url.port().is_none() && is_public_store(host),
        };
        let (host, path) = (url.host_str()?, decoded(url.path()));
        let key = match host.strip_prefix(&format!("{bucket}.")) {
            Some(service) if is_service(service) => path.strip_prefix('/'),
            _ => path.strip_prefix(&format!("/{bucket}/")).filter(|_| is_service(host)),
        };
        Some((key?.to_string(), prefix))
    }
}

/// The service's own hosts, and not those of someone's bucket or load balancer below the same domain.
fn is_public_store(host: &str) -> bool {
    let is_region =
        |label: &str| label.contains('-') && label.ends_with(|c: char| c.is_ascii_digit()) && !label.starts_with("s3");
    match host.split('.').collect::<Vec<_>>()[..] {
        ["s3", "amazonaws", "com"] => true,
        ["s3", region, "amazonaws", "com"] => is_region(region),
        ["s3", region, "aliyuncs", "com"] | [region, "aliyuncs", "com"] => region.starts_with("oss-"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fresh_signature_is_the_same_file_and_another_id_is_not() {
        let of = |link: &str| identity(&Url::parse(link).unwrap());
        assert_eq!(of("https://h.example/a%20b.csv?X-Amz-Signature=1&X-Amz-Date=2"), "https://h.example/a b.csv");
        assert_eq!(
            of("https://h.example/get?id=3&Signature=1&Expires=5"),
            of("https://h.example/get?Signature=2&id=3")
        );
        assert_ne!(of("https://h.example/get?id=3"), of("https://h.example/get?id=4"));
    }

    #[test]
    fn two_files_behind_one_identity_are_refused() {
        let file = |link: &str, version: &str| Object {
            url: identity(&Url::parse(link).unwrap()),
            name: "get".into(),
            version: version.into(),
            size: 1,
            modified: Timestamp::UNIX_EPOCH,
            promised_rows: None,
            declared_columns: None,
            access: Access::Link { signed: link.into(), has_etag: false },
        };
        let (one, other) = ("https://h.example/get?token=1", "https://h.example/get?token=2");
        assert!(refuse_lookalikes(&[file(one, "a"), file(other, "a")]).is_ok());
        assert!(refuse_lookalikes(&[file(one, "a"), file(other, "b")]).is_err());
    }

    #[test]
    fn the_fence_admits_only_the_source_and_named_hosts() {
        let source = Some(("drops".into(), "orders/2027-01-01".into()));
        let fence = Fence { hosts: vec!["files.example".into()], source, endpoint: None };
        for (link, admitted) in [
            ("https://drops.s3.eu-west-1.amazonaws.com/orders/2027-01-01/a.csv", true),
            ("https://s3.amazonaws.com/drops/orders/2027-01-01/a.csv", true),
            ("https://drops.oss-cn-hangzhou.aliyuncs.com/orders/2027-01-01/a.csv", true),
            ("https://files.example/a.csv", true),
            ("https://files.example:8443/a.csv", false),
            ("https://files.example@other.example/a.csv", false),
            ("https://drops.s3.amazonaws.com/orders/2027-01-01-old/a.csv", false),
            ("https://drops.s3.amazonaws.com/orders/2027-01-01/..%2F..%2Fa.csv", false),
            ("https://drops.other.s3.amazonaws.com/orders/2027-01-01/a.csv", false),
            ("https://other.s3.amazonaws.com/drops/orders/2027-01-01/a.csv", false),
        ] {
            assert_eq!(fence.admits(&Url::parse(link).unwrap()), admitted, "{link}");
        }
    }
}
