//! What the transactions of one load share. Each takes a clone to its own task.

use super::sink::Sink;
use crate::config::Job;
use crate::db::{Database, Table};
use crate::error::Error;
use crate::import::importer::Importer;
use crate::import::input::DownloadCache;
use crate::import::progress::{Progress, RateLimiter};
use crate::schema::Target;
use crate::source::Fetcher;
use std::{collections::HashMap, sync::Arc};
use tokio::sync::Semaphore;

#[derive(Clone)]
pub struct Loader {
    pub job: Arc<Job>,
    pub database: Database,
    pub fetcher: Fetcher,
    pub sink: Arc<dyn Sink>,
    pub progress: Arc<Progress>,
    pub limiter: Option<Arc<RateLimiter>>,
    /// The table that the rows are cast for, if there is one.
    pub table: Option<Arc<Table>>,
    pub target: Arc<Target>,
    pub cache: Arc<DownloadCache>,
    /// The errors of parts that have already failed to download or to be surveyed, by URL.
    pub unreadable: Arc<HashMap<String, Error>>,
    /// Limits how many small parts are decoded at once.
    pub decoding: Arc<Semaphore>,
}

impl Loader {
    pub fn new(
        importer: &Importer,
        fetcher: Fetcher,
        sink: Arc<dyn Sink>,
        table: Option<Table>,
        target: Target,
    ) -> Self {
        Loader {
            job: importer.job.clone(),
            database: importer.database.clone(),
            fetcher,
            sink,
            progress: importer.progress.clone(),
            limiter: importer.limiter.clone(),
            table: table.map(Arc::new),
            target: Arc::new(target),
            cache: Arc::default(),
            unreadable: Arc::default(),
            decoding: Arc::new(Semaphore::new(importer.job.parallel)),
        }
    }
}
