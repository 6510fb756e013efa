//! Jobs: whether each is paused, and its watcher's last heartbeat and error.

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
        /// The watcher's last heartbeat. None after it has stopped cleanly.
        watched_at: Option<Timestamp>,
        /// A failure of the watcher that no drop records, such as a source that cannot be listed.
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
pub async fn fail_if_paused(db: &mut Connection, name: &str) -> Result<()> {
    let is_paused = db.exists(&format!("SELECT 1 FROM bucketload_jobs WHERE id = {} AND paused = 1", id(name))).await?;
    if is_paused { Err(Kind::Paused.error("the job is paused")) } else { Ok(()) }
}

/// Inserts `template` under each name that is new. For the jobs that exist, it overwrites only `columns`.
async fn upsert(db: &mut Connection, names: &[&str], template: JobRecord, columns: &[&str]) -> Result<()> {
    let mut jobs: Vec<_> =
        names.iter().map(|name| JobRecord { id: id(name), name: name.to_string(), ..template.clone() }).collect();
    jobs.sort_by_key(|job| job.id);
    db.begin().await?;
    record::upsert(db, &jobs, columns).await?;
    db.commit().await
}

pub async fn register(db: &mut Connection, name: &str) -> Result<()> {
    upsert(db, &[name], JobRecord::default(), &["name"]).await
}

pub async fn set_paused(db: &mut Connection, name: &str, paused: bool) -> Result<()> {
    upsert(db, &[name], JobRecord { paused, ..JobRecord::default() }, &["paused"]).await
}

pub async fn set_error(db: &mut Connection, name: &str, error: Option<String>) -> Result<()> {
    upsert(db, &[name], JobRecord { error, ..JobRecord::default() }, &["error"]).await
}

/// Records a heartbeat for the jobs, or with None that their watcher has stopped.
pub async fn set_watched(db: &mut Connection, names: &[&str], at: Option<Timestamp>) -> Result<()> {
    upsert(db, names, JobRecord { watched_at: at, ..JobRecord::default() }, &["watched_at"]).await
}

/// When a watcher first ran the job. If none has, this records the present time and returns that.
pub async fn first_watched_at(db: &mut Connection, name: &str) -> Result<Timestamp> {
    if let Some(first) = find(db, name).await?.and_then(|job| job.first_watched_at) {
        return Ok(first);
    }
    let now = Timestamp::now();
    upsert(db, &[name], JobRecord { first_watched_at: Some(now), ..JobRecord::default() }, &["first_watched_at"])
        .await?;
    Ok(now)
}
