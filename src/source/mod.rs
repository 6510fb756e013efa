//! Lists a drop's files, and reads one version of a file.

mod download;
mod link;
mod listing;
mod local;
pub mod manifest;
mod open_files;
mod route;
mod s3;
mod selection;

pub use download::Download;
pub use link::Links;
pub use listing::{Evidence, Listing};
pub use open_files::room_for_download;
pub use s3::aws_settings;
pub use selection::folder_of;

use crate::config::{Job, Location, SourceUrl, Store};
use crate::error::{Error, Kind, Result};
use crate::model::DropDate;
use crate::retry::RetryPolicy;
use bytes::Bytes;
use futures::stream::BoxStream;
use jiff::Timestamp;
use std::{collections::BTreeSet, sync::Arc};

/// One version of one file.
#[derive(Clone)]
pub struct Object {
    /// What the ledger knows the file by. Never holds a secret.
    pub url: String,
    /// Its path below the drop's folder.
    pub name: String,
    pub version: String,
    pub size: u64,
    pub modified: Timestamp,
    /// How many rows a manifest says it has.
    pub promised_rows: Option<Promise>,
    /// The names of its columns, in order, where a manifest gives them.
    pub declared_columns: Option<Arc<[String]>>,
    access: Access,
}

/// What it takes to fetch an object, besides its URL.
#[derive(Clone)]
enum Access {
    /// The URL holds the bucket and the key.
    Key {
        /// The ETag exactly as the server spelled it.
        etag: Option<Box<str>>,
    },
    File {
        /// The path by which the source reaches the file, which may lead through symbolic links.
        path: Box<str>,
        /// The real path, if the file itself is a symbolic link.
        target: Option<Box<str>>,
        /// When the file was last touched. A copy can keep its original's `modified`, but not this.
        changed: Timestamp,
        /// Its device and number, if hard links give it several names.
        inode: Option<(u64, u64)>,
        /// It is a symbolic link to nothing.
        is_dangling: bool,
    },
    Link {
        signed: Box<str>,
        has_etag: bool,
        /// The server unpacks the file unless it is asked for gzip.
        is_stored_gzipped: bool,
    },
}

impl Object {
    pub fn is_local(&self) -> bool {
        matches!(self.access, Access::File { .. })
    }

    fn bucket_and_key(&self) -> (&str, &str) {
        self.url.strip_prefix("s3://").and_then(|rest| rest.split_once('/')).unwrap_or(("", &self.url))
    }

    /// The object's key, or its path on disk.
    fn path(&self) -> &str {
        match &self.access {
            Access::File { path, .. } => path,
            _ => self.bucket_and_key().1,
        }
    }

    /// A URL that is the same for a file and for every symbolic link to it.
    fn real_url(&self) -> &str {
        match &self.access {
            Access::File { target: Some(target), .. } => target,
            _ => &self.url,
        }
    }

    fn inode(&self) -> Option<(u64, u64)> {
        if let Access::File { inode, .. } = self.access { inode } else { None }
    }

    fn is_dangling(&self) -> bool {
        matches!(self.access, Access::File { is_dangling: true, .. })
    }

    fn last_change(&self) -> Timestamp {
        match self.access {
            Access::File { changed, .. } => changed.max(self.modified),
            _ => self.modified,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Promise {
    pub rows: u64,
    /// Redshift's counts may take in the header.
    pub may_count_header: bool,
}

type Body = BoxStream<'static, Result<Bytes>>;

#[derive(Default)]
struct Page {
    objects: Vec<Object>,
    folders: Vec<String>,
    next: Option<String>,
}

#[async_trait::async_trait]
trait Lister: Send + Sync {
    /// What starts with a prefix. A shallow page names folders in place of their files.
    async fn page(&self, prefix: &Location, shallow: bool, token: Option<&str>) -> Result<Page>;
}

#[async_trait::async_trait]
trait Opener: Send + Sync {
    /// The object's bytes, and the offset at which they start, which is 0 if the server ignored the range.
    /// Fails with `Changed` if that version is gone.
    async fn open(&self, object: &Object, offset: u64) -> Result<(Body, u64)>;
}

/// Reads objects, wherever they were found.
#[derive(Clone)]
pub struct Fetcher {
    opener: Arc<dyn Opener>,
    retry_policy: RetryPolicy,
}

#[derive(Clone)]
pub struct Bucket {
    lister: Arc<dyn Lister>,
    fetcher: Fetcher,
    manifests: Arc<manifest::Cache>,
}

impl Bucket {
    pub async fn open(source: &SourceUrl, job: &Job) -> Result<Self> {
        fn of(backend: impl Lister + Opener + 'static, job: &Job) -> Bucket {
            let backend = Arc::new(backend);
            let fetcher = Fetcher { opener: backend.clone(), retry_policy: RetryPolicy::of(job) };
            Bucket { lister: backend, fetcher, manifests: Arc::default() }
        }
        Ok(match source.store {
            Store::Local => of(local::Local, job),
            Store::Bucket { oss, .. } => of(s3::S3::connect(job, oss).await?, job),
        })
    }

    async fn list(&self, prefix: &Location, shallow: bool, most_pages: usize) -> Result<Page> {
        let mut all = Page::default();
        for _ in 0..most_pages {
            let page =
                self.fetcher.retry_policy.attempt(|| self.lister.page(prefix, shallow, all.next.as_deref())).await;
            let page = page.map_err(|error| error.at(format!("listing {prefix}")))?;
            all.objects.extend(page.objects);
            all.folders.extend(page.folders);
            all.next = page.next;
            if all.next.is_none() {
                break;
            }
        }
        Ok(all)
    }

    /// Dates that the source has files for. It serves a hint, so in a very large bucket it gives up early.
    pub async fn dates(&self, source: &SourceUrl) -> Result<BTreeSet<DropDate>> {
        let prefix = Location { store: source.store.clone(), path: source.path.fixed_prefix().into() };
        let mut dates = BTreeSet::new();
        for shallow in [true, false] {
            if dates.is_empty() {
                let page = self.list(&prefix, shallow, 20).await?;
                let paths = page.folders.iter().map(String::as_str).chain(page.objects.iter().map(Object::path));
                dates.extend(paths.filter_map(|path| source.path.date_of(path)));
            }
        }
        Ok(dates)
    }
}

/// OSS spells ETags in upper case, and quotes come and go.
fn version_of(etag: Option<&str>, size: u64, modified: Timestamp) -> String {
    match etag {
        Some(etag) => etag.trim_start_matches("W/").trim_matches('"').to_lowercase(),
        None => format!("{size}-{}", modified.as_second()),
    }
}

/// The first byte and the whole size in `bytes 5-9/10`.
fn content_range(header: &str) -> Option<(u64, u64)> {
    let (start, rest) = header.strip_prefix("bytes ")?.split_once('-')?;
    Some((start.parse().ok()?, rest.split_once('/')?.1.parse().ok()?))
}

fn rewritten() -> Error {
    Kind::Changed.error("the file was rewritten or removed while it was being read")
}
