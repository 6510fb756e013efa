//! One model of what the ledger says, for the terminal, JSON, the page, metrics and notices.

mod lateness;
pub mod metrics;
pub mod rejects;

use crate::config::Job;
use crate::db::Connection;
use crate::error::Result;
use crate::ledger::{DropRecord, JobRecord, Part, drops, jobs, parts};
use crate::model::{Counts, DropDate, DropState, Hold, Mode, PartState};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

/// Watchers speak this often, and one that has missed four turns is taken for dead.
pub const HEARTBEAT: SignedDuration = SignedDuration::from_secs(10);
const MOST_PARTS_SHOWN: usize = 1000;

#[derive(Debug, Serialize)]
pub struct JobStatus {
    pub name: String,
    /// These are known only for a job in the config file.
    pub source: Option<String>,
    pub table: Option<String>,
    pub mode: Option<Mode>,
    /// The date that a drop made now would have.
    pub current_date: Option<String>,
    pub paused: bool,
    pub watched_at: Option<Timestamp>,
    pub last_published_at: Option<Timestamp>,
    /// Dates that are past `due` and not published.
    pub late: Vec<String>,
    /// What makes `status --check` fail.
    pub problems: Vec<String>,
    /// The latest first.
    pub drops: Vec<DropStatus>,
}

#[derive(Debug, Serialize)]
pub struct DropStatus {
    #[serde(skip)]
    pub id: i64,
    pub date: Option<String>,
    pub source: String,
    pub state: DropState,
    pub is_live: bool,
    pub message: String,
    pub holds: Vec<Hold>,
    /// The version of its files that the holds were found in.
    pub version: Option<String>,
    pub command: Option<String>,
    pub rows: Counts,
    pub bytes: u64,
    pub parts_total: u64,
    pub parts_finished: u64,
    pub parts_failed: u64,
    pub missing_shards: Vec<String>,
    pub attempts: u64,
    pub worker: String,
    pub updated_at: Timestamp,
    pub published_at: Option<Timestamp>,
    /// Empty unless asked for. Failed parts come first.
    pub parts: Vec<PartStatus>,
}

#[derive(Debug, Serialize)]
pub struct PartStatus {
    pub name: String,
    pub state: PartState,
    pub version: String,
    pub bytes: u64,
    pub rows_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    pub worker: String,
    pub started_at: Option<Timestamp>,
    pub seconds: Option<f64>,
    pub attempts: u64,
    pub error: Option<String>,
    pub history: Vec<AttemptStatus>,
}

#[derive(Debug, Serialize)]
pub struct AttemptStatus {
    pub worker: String,
    pub started_at: Timestamp,
    pub seconds: f64,
    pub error: Option<String>,
}

/// Which of a job's drops to report.
#[derive(Debug, Clone, Copy)]
pub enum Selection {
    Latest(usize),
    Dates(DropDate, DropDate),
}

pub async fn find_drops(db: &mut Connection, name: &str, selection: Selection) -> Result<Vec<DropRecord>> {
    match selection {
        Selection::Latest(most) => drops::of_job(db, jobs::id(name), None, most).await,
        // Z sorts after the hours of a day and the days of a month.
        Selection::Dates(first, last) => {
            drops::of_job(db, jobs::id(name), Some((first.to_string(), format!("{last}Z"))), 10_000).await
        }
    }
}

/// `job` is the job's settings, where they are at hand.
pub async fn job_status(db: &mut Connection, name: &str, job: Option<&Job>, selection: Selection) -> Result<JobStatus> {
    let now = Timestamp::now();
    let record = jobs::find(db, name).await?.unwrap_or_default();
    let last = drops::last_published(db, jobs::id(name)).await?;
    let mut status = JobStatus::unseen(name, job);
    (status.paused, status.watched_at) = (record.paused, record.watched_at);
    status.last_published_at = last.as_ref().and_then(|last| last.published_at);
    if let Some(job) = job {
        status.late = lateness::late_dates(db, job, &record, last.as_ref(), now).await?;
    }
    status.problems = problems(&record, &status.late, &drops::failed_or_held(db, jobs::id(name)).await?, now);
    for drop in find_drops(db, name, selection).await? {
        status.drops.push(drop_status(db, drop).await?);
    }
    Ok(status)
}

impl JobStatus {
    /// The status of a job in a database that has no ledger.
    pub fn unseen(name: &str, job: Option<&Job>) -> Self {
        let late = job.map(|job| lateness::due_dates(job, None, Timestamp::now())).unwrap_or_default();
        let late: Vec<_> = late.iter().map(ToString::to_string).collect();
        JobStatus {
            name: name.into(),
            source: job.and_then(|job| Some(job.source.as_ref()?.to_string())),
            table: job.map(|job| job.table.clone()),
            mode: job.map(|job| job.mode),
            current_date: job.and_then(|job| Some(DropDate::current(job.zone(), job.grain()?).to_string())),
            paused: false,
            watched_at: None,
            last_published_at: None,
            problems: problems(&JobRecord::default(), &late, &[], Timestamp::now()),
            late,
            drops: Vec::new(),
        }
    }
}

fn problems(record: &JobRecord, late: &[String], in_trouble: &[DropRecord], now: Timestamp) -> Vec<String> {
    let silent = record
        .watched_at
        .filter(|at| now.duration_since(*at) > HEARTBEAT * 4)
        .map(|at| format!("its watcher has been silent since {at:.0}"));
    let error =
        record.error.iter().filter(|_| record.watched_at.is_some()).map(|error| format!("its watcher fails: {error}"));
    let late = late.iter().filter(|date| in_trouble.iter().all(|drop| drop.date != **date));
    let troubled = in_trouble.iter().map(|drop| {
        let verb = if drop.state == DropState::Held { "is held" } else { "failed" };
        format!("{} {verb}: {}", if drop.date.is_empty() { &drop.source } else { &drop.date }, drop.message)
    });
    silent.into_iter().chain(error).chain(late.map(|date| format!("{date} is late"))).chain(troubled).collect()
}

async fn drop_status(db: &mut Connection, drop: DropRecord) -> Result<DropStatus> {
    let mut status = DropStatus {
        id: drop.id,
        date: Some(drop.date).filter(|date| !date.is_empty()),
        source: drop.source,
        state: drop.state,
        is_live: drop.is_live,
        message: drop.message,
        holds: drop.holds.0,
        version: drop.details.held_version,
        command: Some(drop.command).filter(|command| !command.is_empty()),
        rows: drop.counts.0,
        bytes: drop.bytes,
        parts_total: drop.parts,
        parts_finished: drop.parts_finished,
        parts_failed: drop.parts_failed,
        missing_shards: Vec::new(),
        attempts: drop.attempts,
        worker: drop.worker,
        updated_at: drop.updated_at,
        published_at: drop.published_at,
        parts: Vec::new(),
    };
    // The drop's own totals are as old as the end of its last run.
    if !drop.state.is_finished() {
        let totals = parts::totals(db, drop.id).await?;
        (status.parts_finished, status.parts_failed, status.attempts) =
            (totals.finished, totals.failed, totals.attempts);
        status.rows = Counts {
            read: totals.read,
            loaded: totals.read - totals.rejected,
            rejected: totals.rejected,
            ..Counts::default()
        };
        if drop.shards > 0 {
            status.missing_shards = parts::missing_shards(db, drop.id, drop.shards)
                .await?
                .iter()
                .map(|index| format!("{index}/{}", drop.shards))
                .collect();
        }
    }
    Ok(status)
}

impl DropStatus {
    pub async fn fill_parts(&mut self, db: &mut Connection) -> Result<()> {
        let parts = parts::failed_first(db, self.id, MOST_PARTS_SHOWN).await?;
        let attempts = parts::attempts(db, parts.iter().map(|part| part.id).collect()).await?;
        let status = |part: Part| PartStatus {
            history: attempts
                .iter()
                .filter(|attempt| attempt.part_id == part.id)
                .map(|attempt| AttemptStatus {
                    worker: attempt.worker.clone(),
                    started_at: attempt.started_at,
                    seconds: attempt.finished_at.duration_since(attempt.started_at).as_secs_f64(),
                    error: attempt.error.clone(),
                })
                .collect(),
            rows_loaded: part.rows_loaded(),
            seconds: part.finished_at.zip(part.started_at).map(|(end, start)| end.duration_since(start).as_secs_f64()),
            name: part.name,
            state: part.state,
            version: part.version,
            bytes: part.size,
            rows_read: part.rows_read,
            rows_rejected: part.rows_rejected,
            worker: part.worker,
            started_at: part.started_at,
            attempts: part.attempts,
            error: part.error,
        };
        self.parts = parts.into_iter().map(status).collect();
        Ok(())
    }
}
