//! One job's connections and caches, which last from one import to the next.

use super::input::DigestCache;
use super::plan::ChangeTracker;
use super::progress::{Progress, RateLimiter};
use super::request::Request;
use crate::config::Job;
use crate::db::{Connection, Database};
use crate::error::{Error, Kind, Result};
use crate::ledger::{self, jobs};
use crate::model::DropDate;
use crate::retry::RetryPolicy;
use crate::source::{self, Fetcher, Listing, Source};
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

/// The name of this process in the ledger and in `status`.
pub(super) static WORKER: LazyLock<String> =
    LazyLock::new(|| format!("{}:{}", gethostname::gethostname().to_string_lossy(), std::process::id()));

pub struct Importer {
    pub job: Arc<Job>,
    pub progress: Arc<Progress>,
    pub(super) database: Database,
    pub(super) stop: CancellationToken,
    /// The command line that imports this job, without a date and without secrets.
    pub(super) command: String,
    pub(super) limiter: Option<Arc<RateLimiter>>,
    pub(super) changes: ChangeTracker,
    pub(super) digests: DigestCache,
    source: OnceCell<Arc<dyn Source>>,
    source_dates: OnceCell<BTreeSet<DropDate>>,
    ledger_is_open: OnceCell<()>,
}

impl Importer {
    /// `command` is shown to the user as the start of the command that lifts a hold, so it must hold no secret.
    pub fn new(job: Job, database: &Database, command: String, stop: CancellationToken) -> Self {
        Importer {
            database: database.with_timeout(job.timeout),
            command,
            limiter: job.max_rate.map(|rate| Arc::new(RateLimiter::new(rate))),
            job: Arc::new(job),
            progress: Arc::default(),
            stop,
            changes: ChangeTracker::default(),
            digests: DigestCache::default(),
            source: OnceCell::new(),
            source_dates: OnceCell::new(),
            ledger_is_open: OnceCell::new(),
        }
    }

    /// Reads from `source` in place of the one that the job's settings name.
    pub fn with_source(self, source: Arc<dyn Source>) -> Self {
        Importer { source: OnceCell::from(source), ..self }
    }

    /// Connects to the database. The first call also creates or migrates the ledger, and registers the job in it.
    pub async fn connect(&self) -> Result<Connection> {
        let open = || async {
            let mut db = self.database.connect().await?;
            ledger::open(&mut db).await?;
            if jobs::find(&mut db, &self.job.name).await?.is_none() {
                jobs::register(&mut db, &self.job.name).await?;
            }
            Ok::<_, Error>(())
        };
        self.ledger_is_open.get_or_try_init(open).await?;
        self.database.connect().await
    }

    /// Reads from the request's links if it has any, and otherwise from the job's source.
    pub(super) async fn fetcher(&self, request: &Request) -> Result<Fetcher> {
        let connect = || async {
            let missing = || Kind::Usage.error("name a SOURCE, or give the files with --links");
            source::connect(self.job.source.as_ref().ok_or_else(missing)?, &self.job).await
        };
        let source = match &request.links {
            Some(links) => Arc::new(links.clone()),
            None => self.source.get_or_try_init(connect).await?.clone(),
        };
        Ok(Fetcher::new(source, RetryPolicy::of(&self.job)))
    }

    pub(super) async fn list(&self, request: &Request) -> Result<Listing> {
        self.fetcher(request).await?.source.list(&self.job, request.date).await
    }

    /// The message for a drop that has no files. For a person, it names the nearest dates that have some.
    pub(super) async fn describe_absence(&self, request: &Request) -> String {
        let mut message = format!("there are no files at {}", request.place(&self.job));
        if let (Some(date), false, Ok(fetcher)) = (request.date, request.unattended, self.fetcher(request).await)
            && let Ok(dates) = self.source_dates.get_or_try_init(|| fetcher.source.dates()).await
        {
            let (before, after) = (dates.range(..date).next_back(), dates.range(date.step(1)..).next());
            let nearest: Vec<_> = before.into_iter().chain(after).map(ToString::to_string).collect();
            if !nearest.is_empty() {
                message += &format!(". The nearest with files: {}", nearest.join(" and "));
            }
        }
        message
    }
}
