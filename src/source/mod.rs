//! Where a drop's parts come from. A [`Source`] lists them and opens one; everything else here builds on those two.

mod download;
mod http;
mod links;
mod listing;
mod open_files;
mod store;

pub use download::{Download, Downloaded, Fetcher};
pub use links::Links;
pub use listing::{Evidence, ExpectedRows, Listing, Object};
pub use open_files::room_for_download;
pub use store::{aws_settings, folder_of, manifest};

use crate::config::{Job, SourceUrl};
use crate::error::Result;
use crate::model::DropDate;
use bytes::Bytes;
use futures::stream::BoxStream;
use std::{collections::BTreeSet, ops::Range, sync::Arc};

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

#[async_trait::async_trait]
pub trait Source: Send + Sync {
    /// Lists the parts of the drop for `date`. An import calls this on every pass, and again before it publishes.
    /// A source that finds further parts by reading the first ones answers [`Evidence::Partial`] until it has them all.
    async fn list(&self, job: &Job, date: Option<DropDate>) -> Result<Listing>;

    /// Opens one of the listed parts at `offset`. Returns its bytes and the offset at which they really start, which
    /// is 0 if the source cannot skip. Fails with `Kind::Changed` if the listed version is gone.
    async fn open(&self, object: &Object, offset: u64) -> Result<(ByteStream, u64)>;

    /// As [`Source::open`], for a caller that stops at the range's end. The bytes may go on past it.
    async fn open_range(&self, object: &Object, range: Range<u64>) -> Result<(ByteStream, u64)> {
        self.open(object, range.start).await
    }

    /// The dates that have parts. They only serve a hint in a message, so some or all may be left out.
    async fn dates(&self) -> Result<BTreeSet<DropDate>> {
        Ok(BTreeSet::new())
    }

    /// Whether the parts are on this machine, so that reading one twice is cheaper than keeping a copy.
    fn is_local(&self) -> bool {
        false
    }

    /// The URL under which a ledger of format 1 recorded the part, if that differs from its URL now.
    fn former_url(&self, _object: &Object) -> Option<String> {
        None
    }
}

/// Chooses the source for a job's `source` setting.
pub async fn connect(url: &SourceUrl, job: &Job) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(store::FileStore::connect(url, job).await?))
}
