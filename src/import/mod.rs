//! Imports one drop: plan, record, load, conclude. Every commit of rows is made here.
//!
//! The steps meet only in the ledger, so one run, a watcher and a fleet are all this code.

mod apply;
mod conclude;
mod feed;
mod gate;
mod holds;
mod identity;
mod input;
pub mod inspect;
mod load;
mod loading;
mod newer;
mod plan;
mod progress;
mod publish;
mod record;
mod run;
mod schedule;
mod select;
mod shape;
mod snapshot;
mod staged;
mod staging_copy;
mod summary;
mod transaction;
mod writer;

pub use progress::Progress;
pub use summary::{Failure, PartCounts, Summary};

use crate::config::{Job, Shard};
use crate::db::Database;
use crate::error::{Kind, Result};
use crate::model::{DropDate, Hold, Outcome};
use crate::retry::{Backoff, RetryPolicy};
use crate::source::{self, Fetcher, Links, Listing, Source};
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

/// This process, as `status` shows it.
static WORKER: LazyLock<String> =
    LazyLock::new(|| format!("{}:{}", gethostname::gethostname().to_string_lossy(), std::process::id()));

/// How often `--wait` looks for a drop that is not ready.
const WAIT_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), 1.5, Duration::from_secs(10));

pub struct Importer {
    pub job: Arc<Job>,
    pub progress: Arc<Progress>,
    database: Database,
    stop: CancellationToken,
    command: String,
    source: OnceCell<Arc<dyn Source>>,
    ledger_is_open: OnceCell<()>,
    source_dates: OnceCell<BTreeSet<DropDate>>,
    memory: Mutex<Memory>,
    limiter: Option<Arc<progress::RateLimiter>>,
}

/// What this process has learned that is not worth a place in the ledger.
#[derive(Default)]
struct Memory {
    sightings: gate::ChangeTracker,
    digests: identity::Digests,
}

#[derive(Clone, Default)]
pub struct Request {
    pub date: Option<DropDate>,
    /// Holds to lift, besides the job's own.
    pub allow: Vec<Hold>,
    /// The version of the drop's files that `allow` is meant for, if it is not meant for any.
    pub if_version: Option<String>,
    /// The name that the ledger knows the table by.
    pub renamed_from: Option<String>,
    pub reload: bool,
    pub shard: Option<Shard>,
    pub links: Option<Links>,
    /// A watcher asks, not a person: what needs a person is left alone, and nothing is waited for.
    pub unattended: bool,
    /// How long to keep trying for a drop that is not there yet.
    pub wait: Option<Duration>,
}

impl Request {
    fn is_for_other_files(&self, look: gate::Observation) -> bool {
        self.if_version.as_ref().is_some_and(|version| *version != look.version())
    }

    fn allows(&self, job: &Job, look: gate::Observation, hold: Hold) -> bool {
        job.allow.contains(&hold) || (self.allow.contains(&hold) && !self.is_for_other_files(look))
    }
}

impl Importer {
    /// `command` imports this job when a date is added to it, and holds no secret.
    pub fn new(job: Job, database: &Database, command: String, stop: CancellationToken) -> Self {
        Importer {
            database: database.with_timeout(job.timeout),
            command,
            limiter: job.max_rate.map(|rate| Arc::new(progress::RateLimiter::new(rate))),
            job: Arc::new(job),
            progress: Arc::default(),
            stop,
            source: OnceCell::new(),
            ledger_is_open: OnceCell::new(),
            source_dates: OnceCell::new(),
            memory: Mutex::default(),
        }
    }

    /// Never fails: what went wrong is in the summary.
    pub async fn import(&self, request: Request) -> Summary {
        let deadline = request.wait.map(|wait| Instant::now() + wait);
        let mut run = run::Run::new(self, request);
        let mut waits = 0;
        loop {
            let summary = run.until_it_ends().await;
            let is_early =
                matches!(summary.outcome, Outcome::Loaded | Outcome::Absent | Outcome::Incomplete | Outcome::Paused);
            let left = deadline.map_or(Duration::ZERO, |deadline| deadline.saturating_duration_since(Instant::now()));
            if deadline.is_some() && summary.outcome == Outcome::Loaded && left.is_zero() {
                return Summary { outcome: Outcome::Incomplete, ..summary };
            }
            if !is_early || left.is_zero() {
                return summary;
            }
            run.say_once(format!("waiting: {}", summary.message));
            self.stop.run_until_cancelled(tokio::time::sleep(WAIT_BACKOFF.delay(waits).min(left))).await;
            waits += 1;
        }
    }

    /// Opens the ledger, and enters the job in it.
    pub async fn connect(&self) -> Result<crate::db::Connection> {
        let open = || async {
            let mut db = self.database.connect().await?;
            crate::ledger::open(&mut db).await?;
            if crate::ledger::jobs::find(&mut db, &self.job.name).await?.is_none() {
                crate::ledger::jobs::register(&mut db, &self.job.name).await?;
            }
            Ok::<_, crate::error::Error>(())
        };
        self.ledger_is_open.get_or_try_init(open).await?;
        self.database.connect().await
    }

    fn memory(&self) -> std::sync::MutexGuard<'_, Memory> {
        self.memory.lock().expect("nothing panics under this lock")
    }

    /// Reads from the request's links if it has any, and otherwise from the job's source.
    async fn fetcher(&self, request: &Request) -> Result<Fetcher> {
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

    async fn list(&self, request: &Request) -> Result<Listing> {
        self.fetcher(request).await?.source.list(&self.job, request.date).await
    }

    /// Says that a drop has no files, and which dates near it have.
    async fn describe_absence(&self, request: &Request, place: &str) -> String {
        let mut message = format!("there are no files at {place}");
        if let (Some(date), false, Ok(fetcher)) = (request.date, request.unattended, self.fetcher(request).await)
            && let Ok(dates) = self.source_dates.get_or_try_init(|| fetcher.source.dates()).await
        {
            let nearest: Vec<_> = dates
                .range(..date)
                .next_back()
                .into_iter()
                .chain(dates.range(date.step(1)..).next())
                .map(ToString::to_string)
                .collect();
            if !nearest.is_empty() {
                message += &format!(". The nearest with files: {}", nearest.join(" and "));
            }
        }
        message
    }
}
