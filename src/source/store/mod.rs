//! The source for files that can be listed: in an S3-compatible bucket, or in a local folder.

mod discover;
mod file;
mod local;
pub mod manifest;
pub(super) mod route;
mod s3;
mod selection;

pub use s3::aws_settings;
pub use selection::folder_of;

use super::{ByteStream, Fetcher, Listing, Object, Source};
use crate::config::{Job, Location, SourceUrl, Store};
use crate::error::Result;
use crate::model::DropDate;
use crate::retry::RetryPolicy;
use file::{Access, StoredFile};
use std::{collections::BTreeSet, ops::Range, sync::Arc};

/// `dates` gives up after this many pages of a listing.
const MOST_PAGES_FOR_DATES: usize = 20;

#[derive(Default)]
struct ListPage {
    objects: Vec<StoredFile>,
    folders: Vec<String>,
    /// The token that asks for the next page.
    next: Option<String>,
}

/// The two requests that a bucket and a local folder both answer.
#[async_trait::async_trait]
trait StoreClient: Send + Sync {
    /// Lists what starts with a prefix. A shallow listing names folders in place of their files.
    async fn page(&self, prefix: &Location, shallow: bool, token: Option<&str>) -> Result<ListPage>;

    /// Does the work of [`Source::open`], or with an `end`, of [`Source::open_range`].
    async fn open(&self, object: &Object, offset: u64, end: Option<u64>) -> Result<(ByteStream, u64)>;
}

#[derive(Clone)]
pub struct FileStore {
    url: SourceUrl,
    client: Arc<dyn StoreClient>,
    retry_policy: RetryPolicy,
    manifests: Arc<manifest::ManifestCache>,
}

impl FileStore {
    pub async fn connect(url: &SourceUrl, job: &Job) -> Result<Self> {
        let client: Arc<dyn StoreClient> = match url.store {
            Store::Local => Arc::new(local::Local),
            Store::Bucket { oss, .. } => Arc::new(s3::S3::connect(job, oss).await?),
        };
        Ok(FileStore { url: url.clone(), client, retry_policy: RetryPolicy::of(job), manifests: Arc::default() })
    }

    async fn list_pages(&self, prefix: &Location, shallow: bool, most_pages: usize) -> Result<ListPage> {
        let mut all = ListPage::default();
        for _ in 0..most_pages {
            let page = self.retry_policy.attempt(|| self.client.page(prefix, shallow, all.next.as_deref())).await;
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

    async fn read_all(&self, file: &StoredFile) -> Result<Vec<u8>> {
        let fetcher = Fetcher::new(Arc::new(self.clone()), self.retry_policy);
        fetcher.download(&file.clone().into_object(), 0).read_all().await
    }
}

#[async_trait::async_trait]
impl Source for FileStore {
    async fn list(&self, job: &Job, date: Option<DropDate>) -> Result<Listing> {
        self.discover(&self.url.on(date), date, job).await
    }

    async fn open(&self, object: &Object, offset: u64) -> Result<(ByteStream, u64)> {
        self.client.open(object, offset, None).await
    }

    async fn open_range(&self, object: &Object, range: Range<u64>) -> Result<(ByteStream, u64)> {
        self.client.open(object, range.start, Some(range.end)).await
    }

    async fn dates(&self) -> Result<BTreeSet<DropDate>> {
        let template = &self.url.path;
        let prefix = Location { store: self.url.store.clone(), path: template.fixed_prefix().into() };
        let mut dates = BTreeSet::new();
        for shallow in [true, false] {
            if dates.is_empty() {
                let page = self.list_pages(&prefix, shallow, MOST_PAGES_FOR_DATES).await?;
                let paths = page.folders.iter().map(String::as_str).chain(page.objects.iter().map(StoredFile::path));
                dates.extend(paths.filter_map(|path| template.date_of(path)));
            }
        }
        Ok(dates)
    }

    fn is_local(&self) -> bool {
        self.url.store == Store::Local
    }
}
