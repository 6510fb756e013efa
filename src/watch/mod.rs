//! Runs every job unattended. A schedule, an event or a request only starts an import. The import finds its own work by
//! comparing the source with the ledger, so a lost or repeated event does no harm.

pub mod events;
mod health;
mod job;
mod job_loop;
pub mod notify;
mod scan;
mod slots;
mod sqs;

pub use job::WatchedJob;

use crate::config::Job;
use crate::db::Database;
use crate::error::Result;
use crate::import::Importer;
use crate::ledger::jobs;
use crate::report::HEARTBEAT;
use crate::retry::Backoff;
use jiff::Timestamp;
use job_loop::JobLoop;
use slots::Slots;
use std::{sync::Arc, time::Duration};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// How soon the watcher tries again after a job, or its queue, has failed several times in a row.
const ERROR_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), 2.0, Duration::from_secs(256));

pub struct Watcher {
    pub jobs: Vec<Arc<WatchedJob>>,
    pub database: Database,
    pub stop: CancellationToken,
    slots: Arc<Slots>,
}

impl Watcher {
    /// `parallel` is the most parts that all the jobs together load at once. `command` gives the command line that
    /// imports a job, for messages.
    pub fn new(
        mut jobs: Vec<Job>,
        parallel: Option<usize>,
        database: Database,
        command: impl Fn(&Job) -> String,
        stop: CancellationToken,
    ) -> Self {
        let slots = Arc::new(Slots::share_among(&mut jobs, parallel));
        let watch = |job: Job| {
            let command = command(&job);
            Arc::new(WatchedJob::new(Importer::new(job, &database, command, stop.clone())))
        };
        Watcher { jobs: jobs.into_iter().map(watch).collect(), database, stop, slots }
    }

    pub fn job(&self, name: &str) -> Option<&Arc<WatchedJob>> {
        self.jobs.iter().find(|watched| watched.importer.job.name == name)
    }

    /// Runs the jobs, and polls the SQS `queue` if there is one. Returns once `stop` is cancelled and every job has
    /// stopped.
    pub async fn run(self: Arc<Self>, queue: Option<String>) {
        let mut tasks = JoinSet::new();
        for watched in &self.jobs {
            tasks.spawn(JobLoop::new(watched.clone(), self.slots.clone()).run(self.stop.clone()));
        }
        let heartbeat = async {
            loop {
                if let Err(error) = self.record_heartbeat(Some(Timestamp::now())).await {
                    tracing::warn!("{}", error.message);
                }
                tokio::time::sleep(HEARTBEAT.unsigned_abs()).await;
            }
        };
        let poll = futures::future::OptionFuture::from(queue.map(|queue| sqs::poll(&self, queue)));
        self.stop.run_until_cancelled(futures::future::join(heartbeat, poll)).await;
        tasks.join_all().await;
        tokio::time::timeout(Duration::from_secs(3), self.record_heartbeat(None)).await.ok();
    }

    async fn record_heartbeat(&self, at: Option<Timestamp>) -> Result<()> {
        let names: Vec<_> = self.jobs.iter().map(|watched| watched.importer.job.name.as_str()).collect();
        let Some(first) = self.jobs.first() else { return Ok(()) };
        jobs::set_watched(&mut first.importer.connect().await?, &names, at).await
    }

    /// Prompts the jobs whose source holds one of the files, and returns how many those are.
    pub fn prompt(&self, files: &[events::EventFile]) -> usize {
        // Every file has to be passed on, so this cannot stop at the first that matches.
        self.jobs.iter().filter(|watched| files.iter().filter(|file| watched.prompt(file)).count() > 0).count()
    }
}

/// A client for calls to other services. It follows no redirect, because only the first address has been checked.
pub fn http_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().timeout(Duration::from_secs(10)).redirect(reqwest::redirect::Policy::none()).build()
}
