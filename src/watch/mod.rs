//! Runs every job unattended. A schedule, an event or a request only ever prompts an import, which finds its own work.

pub mod events;
mod job;
pub mod notify;
mod sqs;
mod turns;

pub use job::Watched;

use crate::config::Job;
use crate::db::Database;
use crate::error::Result;
use crate::import::Importer;
use crate::ledger::jobs;
use crate::report::HEARTBEAT;
use crate::retry::Backoff;
use jiff::Timestamp;
use std::{sync::Arc, time::Duration};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use turns::Turns;

/// How soon the watcher tries again after a job, or its queue, has failed several times in a row.
const ERROR_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), 2.0, Duration::from_secs(256));

pub struct Watcher {
    pub jobs: Vec<Arc<Watched>>,
    pub database: Database,
    pub stop: CancellationToken,
}

impl Watcher {
    /// `parallel` is the most parts that all the jobs together load at once.
    pub fn new(
        mut jobs: Vec<Job>,
        parallel: Option<usize>,
        database: Database,
        command: impl Fn(&Job) -> String,
        stop: CancellationToken,
    ) -> Self {
        let turns = Arc::new(Turns::among(&mut jobs, parallel));
        let watch = |job: Job| {
            let command = command(&job);
            Arc::new(Watched::new(Importer::new(job, &database, command, stop.clone()), turns.clone()))
        };
        Watcher { jobs: jobs.into_iter().map(watch).collect(), database, stop }
    }

    pub fn job(&self, name: &str) -> Option<&Arc<Watched>> {
        self.jobs.iter().find(|watched| watched.importer.job.name == name)
    }

    /// Returns once it has been told to stop, and every job has.
    pub async fn run(self: Arc<Self>, queue: Option<String>) {
        let mut tasks = JoinSet::new();
        for watched in &self.jobs {
            tasks.spawn(watched.clone().run(self.stop.clone()));
        }
        let beat = async {
            loop {
                if let Err(error) = self.mark_watched(Some(Timestamp::now())).await {
                    tracing::warn!("{}", error.message);
                }
                tokio::time::sleep(HEARTBEAT.unsigned_abs()).await;
            }
        };
        let poll = futures::future::OptionFuture::from(queue.map(|queue| sqs::poll(&self, queue)));
        self.stop.run_until_cancelled(futures::future::join(beat, poll)).await;
        tasks.join_all().await;
        tokio::time::timeout(Duration::from_secs(3), self.mark_watched(None)).await.ok();
    }

    async fn mark_watched(&self, at: Option<Timestamp>) -> Result<()> {
        let names: Vec<_> = self.jobs.iter().map(|watched| watched.importer.job.name.as_str()).collect();
        let Some(first) = self.jobs.first() else { return Ok(()) };
        jobs::set_watched(&mut first.importer.connect().await?, &names, at).await
    }

    /// Prompts the jobs whose source holds one of the files, and returns how many those are.
    pub fn prompt(&self, files: &[events::File]) -> usize {
        self.jobs.iter().filter(|watched| files.iter().filter(|file| watched.prompt(file)).count() > 0).count()
    }
}

/// For calls to other services. It follows no redirect, since only the first address has been checked.
pub fn http_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().timeout(Duration::from_secs(10)).redirect(reqwest::redirect::Policy::none()).build()
}
