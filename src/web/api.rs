//! The HTTP API. It reads the same report as `status`, and asks for the same imports as `import`.

use super::error_response;
use crate::config::{DateRange, parse_word};
use crate::error::{Kind, Result};
use crate::import::Request;
use crate::ledger::jobs;
use crate::model::{DropDate, DropState, Hold};
use crate::report::{self, DropSelection, DropStatus, JobStatus};
use crate::source::Links;
use crate::watch::{WatchedJob, Watcher, events, http_client};
use axum::Json;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::{StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{collections::HashMap, sync::Arc, time::Duration};

/// Enough for the page's calendar: three months of days, or a week of hours.
const DROPS_SHOWN: usize = 170;
const REJECTS_SHOWN: usize = 200;
/// How long a request for an import waits for its end, before it answers that the import goes on.
const DEFAULT_WAIT_SECONDS: u64 = 25;

type WatcherState = State<Arc<Watcher>>;

/// The job that the path names.
pub struct NamedJob(Arc<WatchedJob>);

impl FromRequestParts<Arc<Watcher>> for NamedJob {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, watcher: &Arc<Watcher>) -> Result<Self, Response> {
        let Path(path) = Path::<HashMap<String, String>>::from_request_parts(parts, watcher)
            .await
            .map_err(IntoResponse::into_response)?;
        let job = path.get("name").and_then(|name| watcher.job(name));
        job.cloned().map(NamedJob).ok_or_else(|| error_response(StatusCode::NOT_FOUND, "there is no such job"))
    }
}

async fn job_status(watched: &WatchedJob, selection: DropSelection) -> Result<JobStatus> {
    let job = &watched.importer.job;
    report::job_status(&mut watched.importer.connect().await?, &job.name, Some(job), selection).await
}

/// A job's status as JSON, with the progress of what this process is loading right now.
fn with_progress(watched: &WatchedJob, status: &JobStatus) -> Value {
    let (progress, mut status) = (&watched.importer.progress, json!(status));
    status["progress"] = match progress.parts.get() {
        0 => Value::Null,
        parts => json!({
            "parts": parts, "parts_done": progress.parts_done.get(), "bytes": progress.bytes.get(),
            "bytes_done": progress.bytes_done.get(), "rows": progress.rows_done.get(),
        }),
    };
    status
}

pub async fn status(State(watcher): WatcherState, Query(query): Query<HashMap<String, String>>) -> Result<Response> {
    let (mut jobs, mut is_ok) = (Vec::new(), true);
    for watched in &watcher.jobs {
        let status = job_status(watched, DropSelection::Latest(DROPS_SHOWN)).await?;
        is_ok &= status.problems.is_empty();
        jobs.push(with_progress(watched, &status));
    }
    let code = if query.contains_key("check") && !is_ok { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
    Ok((code, Json(json!({"database": watcher.database.url().to_string(), "ok": is_ok, "jobs": jobs}))).into_response())
}

pub async fn job(NamedJob(watched): NamedJob) -> Result<Json<Value>> {
    Ok(Json(with_progress(&watched, &job_status(&watched, DropSelection::Latest(DROPS_SHOWN)).await?)))
}

pub async fn metrics(State(watcher): WatcherState) -> Result<Response> {
    let mut jobs = Vec::new();
    for watched in &watcher.jobs {
        let job = &watched.importer.job;
        jobs.push((job_status(watched, DropSelection::Latest(job.lookback + 1)).await?, &*watched.importer.progress));
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], report::metrics::render(&jobs)).into_response())
}

pub async fn events(State(watcher): WatcherState, body: String) -> Result<Json<Value>> {
    if let Some(subscription) = events::subscription_in(&body) {
        let confirmed = async { http_client()?.get(subscription).send().await?.error_for_status() };
        confirmed.await.map_err(|error| {
            Kind::Unavailable.error(format!("cannot confirm the subscription: {}", error.without_url()))
        })?;
    }
    // MinIO tests a webhook by sending an empty body.
    let files = events::files_in(&body).or(body.is_empty().then(Vec::new));
    let files = files.ok_or_else(|| Kind::Usage.error("the body is not a bucket event"))?;
    Ok(Json(json!({"jobs_prompted": watcher.prompt(&files)})))
}

async fn set_paused(watched: &WatchedJob, paused: bool) -> Result<Json<Value>> {
    let name = &watched.importer.job.name;
    jobs::set_paused(&mut watched.importer.connect().await?, name, paused).await?;
    watched.request_scan();
    Ok(Json(json!({"job": name, "paused": paused})))
}

pub async fn pause(NamedJob(watched): NamedJob) -> Result<Json<Value>> {
    set_paused(&watched, true).await
}

pub async fn resume(NamedJob(watched): NamedJob) -> Result<Json<Value>> {
    set_paused(&watched, false).await
}

/// Parses the date in a request's path. A job without dates has one drop, which any word names.
fn one_date(watched: &WatchedJob, text: &str) -> Result<Option<DropDate>> {
    let job = &watched.importer.job;
    let when =
        job.grain().map(|_| text.parse::<DateRange>()).transpose().map_err(|problem| Kind::Usage.error(problem))?;
    match job.dates(when.as_ref())?[..] {
        [date] => Ok(date),
        _ => Err(Kind::Usage.error(format!("{text} is more than one drop"))),
    }
}

fn one_drop(date: Option<DropDate>) -> DropSelection {
    date.map_or(DropSelection::Latest(1), |date| DropSelection::Dates(date, date))
}

pub async fn drop(NamedJob(watched): NamedJob, Path((_, date)): Path<(String, String)>) -> Result<Response> {
    let selection = one_drop(one_date(&watched, &date)?);
    let Some(mut drop) = job_status(&watched, selection).await?.drops.into_iter().next() else {
        return Ok(error_response(StatusCode::NOT_FOUND, "no files have been seen for that date"));
    };
    let mut db = watched.importer.connect().await?;
    drop.fill_parts(&mut db).await?;
    let mut rejects = report::rejects::of_drop(&mut db, drop.id, REJECTS_SHOWN).await?;
    rejects.truncate(REJECTS_SHOWN);
    let mut answer = json!(drop);
    answer["rejects"] = json!(rejects);
    Ok(Json(answer).into_response())
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ImportBody {
    allow: Vec<Hold>,
    version: Option<String>,
    reload: bool,
    links: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct ImportQuery {
    wait: Option<u64>,
    allow: Option<String>,
}

/// Asks for an import and waits a while for its summary. The body is empty, an `ImportBody` in JSON, or links, one a
/// line.
pub async fn import(
    NamedJob(watched): NamedJob,
    Path((_, date)): Path<(String, String)>,
    Query(query): Query<ImportQuery>,
    body: String,
) -> Result<Response> {
    let date = one_date(&watched, &date)?;
    let is_json = body.trim_start().starts_with('{');
    // The parser's own message could quote a link, which may hold a signature.
    let wrong = |_| {
        Kind::Usage.error(r#"expected {"allow": ["shrink"], "version": "...", "reload": true, "links": ["https://..."]}, each optional"#)
    };
    let ImportBody { mut allow, mut version, reload, links } =
        if is_json { serde_json::from_str(&body).map_err(wrong)? } else { ImportBody::default() };
    for hold in query.allow.iter().flat_map(|holds| holds.split(',')) {
        allow.push(parse_word(hold).map_err(|problem| Kind::Usage.error(format!("allow: {problem}")))?);
    }
    let has_links = links.is_some() || !(is_json || body.trim().is_empty());
    let links = has_links.then(|| Links::confined(&body, &watched.importer.job, date)).transpose()?;
    // The caller means to allow the files that were held, not any that have replaced them since.
    if version.is_none() && !allow.is_empty() && links.is_none() {
        let shown = job_status(&watched, one_drop(date)).await?.drops.into_iter().next();
        let is_lifted =
            |drop: &DropStatus| drop.state == DropState::Held && drop.holds.iter().any(|hold| allow.contains(hold));
        version = shown.filter(is_lifted).and_then(|drop| drop.version);
    }
    let answer = watched.request(Request { date, allow, if_version: version, reload, links, ..Request::default() })?;
    Ok(match tokio::time::timeout(Duration::from_secs(query.wait.unwrap_or(DEFAULT_WAIT_SECONDS)), answer).await {
        Ok(Ok(summary)) => Json(summary).into_response(),
        Ok(Err(_)) => error_response(StatusCode::SERVICE_UNAVAILABLE, "the watcher is stopping"),
        Err(_) => (StatusCode::ACCEPTED, Json(json!({"outcome": "running"}))).into_response(),
    })
}
