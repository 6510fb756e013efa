//! The status of one job: its drops, and whatever is wrong with it.

use super::drop_status::{DropStatus, drop_status};
use super::lateness;
use crate::config::Job;
use crate::db::Connection;
use crate::error::Result;
use crate::ledger::{DropRecord, JobRecord, drops, jobs};
use crate::model::{DropDate, DropState, Mode};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

/// How often a watcher records a heartbeat in the ledger. One that has missed four is reported as silent.
pub const HEARTBEAT: SignedDuration = SignedDuration::from_secs(10);
#[derive(Debug, Serialize)]
pub struct JobStatus {
    pub name: String,
    /// The source, table and mode are known only for a job in the config file.
    pub source: Option<String>,
    pub table: Option<String>,
    pub mode: Option<Mode>,
    /// The date that a drop made now would have.
    pub current_date: Option<String>,
    pub paused: bool,
    /// The watcher's last heartbeat.
    pub watched_at: Option<Timestamp>,
    pub last_published_at: Option<Timestamp>,
    /// Dates that are past `due` and not published.
    pub late: Vec<String>,
    /// What makes `status --check` fail.
    pub problems: Vec<String>,
    /// The latest first.
    pub drops: Vec<DropStatus>,
}

/// Which of a job's drops to report.
#[derive(Debug, Clone, Copy)]
pub enum DropSelection {
    /// This many of the latest.
    Latest(usize),
    /// Those from the first date through the second.
    Dates(DropDate, DropDate),
}

pub async fn find_drops(db: &mut Connection, name: &str, selection: DropSelection) -> Result<Vec<DropRecord>> {
    match selection {
        DropSelection::Latest(most) => drops::of_job(db, jobs::id(name), None, most).await,
        // The range ends with Z, which sorts after the hours of the last day and the days of the last month.
        DropSelection::Dates(first, last) => {
            drops::of_job(db, jobs::id(name), Some((first.to_string(), format!("{last}Z"))), 10_000).await
        }
    }
}

/// Reads a job's status from the ledger. `job` is its settings, without which no drop is known to be late.
pub async fn job_status(
    db: &mut Connection,
    name: &str,
    job: Option<&Job>,
    selection: DropSelection,
) -> Result<JobStatus> {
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

fn problems(record: &JobRecord, late: &[String], failed_or_held: &[DropRecord], now: Timestamp) -> Vec<String> {
    let silent = record
        .watched_at
        .filter(|at| now.duration_since(*at) > HEARTBEAT * 4)
        .map(|at| format!("its watcher has been silent since {at:.0}"));
    let error =
        record.error.iter().filter(|_| record.watched_at.is_some()).map(|error| format!("its watcher fails: {error}"));
    let late = late.iter().filter(|date| failed_or_held.iter().all(|drop| drop.date != **date));
    let troubled = failed_or_held.iter().map(|drop| {
        let verb = if drop.state == DropState::Held { "is held" } else { "failed" };
        format!("{} {verb}: {}", if drop.date.is_empty() { &drop.source } else { &drop.date }, drop.message)
    });
    silent.into_iter().chain(error).chain(late.map(|date| format!("{date} is late"))).chain(troubled).collect()
}
