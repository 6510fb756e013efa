//! Jobs: whether they are paused, when a watcher last spoke for them, and what it last told their owners.

use super::record::{self, stored};
use crate::db::Connection;
use crate::error::{Kind, Result};
use crate::model::stable_id;
use jiff::Timestamp;

stored! {
    pub struct JobRecord in "bucketload_jobs" {
        id: i64,
        name: String,
        paused: bool,
        first_watched_at: Option<Timestamp>,
        /// None after a watcher has stopped cleanly.
        watched_at: Option<Timestamp>,
        /// What keeps the watcher from even listing the source.
        error: Option<String>,
    }
    primary key (id)
}

pub fn id(name: &str) -> i64 {
    stable_id(&[name])
}

pub async fn all(db: &mut Connection) -> Result<Vec<JobRecord>> {
    record::select(db, "1 = 1 ORDER BY name").await
}

pub async fn find(db: &mut Connection, name: &str) -> Result<Option<JobRecord>> {
    Ok(record::select(db, &format!("id = {}", id(name))).await?.pop())
}

/// Fails if the job is paused.
pub async fn obey_pause(db: &mut Connection, name: &str) -> Result<()> {
    let is_paused = db.number(&format!("SELECT paused FROM bucketload_jobs WHERE id = {}", id(name))).await? == 1;
    if is_paused { Err(Kind::Paused.error("the job is paused")) } else { Ok(()) }
}

/// Adds the jobs that are new, and sets `columns` of the others.
async fn put(db: &mut Connection, names: &[&str], template: JobRecord, columns: &[&str]) -> Result<()> {
    let mut jobs: Vec<_> =
        names.iter().map(|name| JobRecord { id: id(name), name: name.to_string(), ..template.clone() }).collect();
    jobs.sort_by_key(|job| job.id);
    db.begin().await?;
    record::upsert(db, &jobs, columns).await?;
    db.commit().await
}

pub async fn register(db: &mut Connection, name: &str) -> Result<()> {
    put(db, &[name], JobRecord::default(), &["name"]).await
}

pub async fn set_paused(db: &mut Connection, name: &str, paused: bool) -> Result<()> {
    put(db, &[name], JobRecord { paused, ..JobRecord::default() }, &["paused"]).await
}

pub async fn set_error(db: &mut Connection, name: &str, error: Option<String>) -> Result<()> {
    put(db, &[name], JobRecord { error, ..JobRecord::default() }, &["error"]).await
}

pub async fn set_watched(db: &mut Connection, names: &[&str], at: Option<Timestamp>) -> Result<()> {
    put(db, names, JobRecord { watched_at: at, ..JobRecord::default() }, &["watched_at"]).await
}

/// When a watcher first ran the job, which may be now.
pub async fn first_watched_at(db: &mut Connection, name: &str) -> Result<Timestamp> {
    if let Some(first) = find(db, name).await?.and_then(|job| job.first_watched_at) {
        return Ok(first);
    }
    let now = Timestamp::now();
    put(db, &[name], JobRecord { first_watched_at: Some(now), ..JobRecord::default() }, &["first_watched_at"]).await?;
    Ok(now)
}
