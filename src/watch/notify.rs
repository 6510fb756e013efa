//! Tells a job's `notify` URL of published, failed, held and late drops, once for each change of state.

use crate::config::Job;
use crate::error::{Kind, Result, with_causes};
use crate::import::Importer;
use crate::ledger::notices;
use crate::model::DropState;
use crate::report::{self, DropSelection, JobStatus};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use url::Url;

/// Older changes are not announced, so a job that gets a `notify` URL today does not send its whole history.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);
const DROPS_CONSIDERED: usize = 100;

/// Announces the changes that the ledger shows, including those that another process made or that a crash left
/// unannounced. Returns false if some could not be sent.
pub async fn announce_changes(importer: &Importer) -> bool {
    let Some(url) = &importer.job.notify else { return true };
    let announced = announce(importer, url).await;
    announced.inspect_err(|error| tracing::warn!(job = importer.job.name, "cannot notify: {}", error.message)).is_ok()
}

async fn announce(importer: &Importer, url: &Url) -> Result<()> {
    let (job, mut db) = (&importer.job, importer.connect().await?);
    let status = report::job_status(&mut db, &job.name, Some(job), DropSelection::Latest(DROPS_CONSIDERED)).await?;
    for change in changes(&status) {
        if let Some(before) = notices::claim(&mut db, &job.name, &change.subject, &change.version).await?
            && let Err(error) = send(url, job, change.date, &change.state, change.details.trim()).await
        {
            // Puts the earlier state back, so that this change is tried again.
            notices::claim(&mut db, &job.name, &change.subject, &before).await?;
            return Err(error);
        }
    }
    Ok(())
}

/// Something to announce, unless the ledger says that it has been.
struct Announcement<'a> {
    /// The id of a drop, or a date that is late.
    subject: String,
    /// What the ledger keeps for the subject. It includes the time of the last publish, so each publish is announced.
    version: String,
    date: Option<&'a str>,
    state: String,
    details: String,
}

fn changes(status: &JobStatus) -> Vec<Announcement<'_>> {
    let mut changes = Vec::new();
    for drop in status.drops.iter().rev().filter(|drop| Timestamp::now().duration_since(drop.updated_at) < MAX_AGE) {
        let details = match drop.state {
            DropState::Published => drop.rows.to_string(),
            DropState::Failed | DropState::Held => {
                format!("{} {}", drop.message, drop.command.as_deref().unwrap_or_default())
            }
            _ => continue,
        };
        changes.push(Announcement {
            subject: drop.id.to_string(),
            version: format!("{} {}", drop.state, drop.published_at.unwrap_or_default()),
            date: drop.date.as_deref(),
            state: drop.state.to_string(),
            details,
        });
    }
    changes.extend(status.late.iter().map(|date| Announcement {
        subject: date.clone(),
        version: "late".into(),
        date: Some(date),
        state: "late".into(),
        details: "it is past due and not published".into(),
    }));
    changes
}

/// Announces a failure without consulting the ledger, which may be what cannot be reached.
pub async fn announce_outage(job: &Job, error: &str) {
    if let Some(url) = &job.notify
        && let Err(error) = send(url, job, None, "failed", error).await
    {
        tracing::warn!(job = job.name, "cannot notify: {}", error.message);
    }
}

/// The message in the form that the service takes: DingTalk's and WeCom's, Feishu's, or else Slack's with extra fields.
/// The service is recognised by the URL's path, since a proxy changes the host.
fn body(url: &Url, job: &str, date: Option<&str>, state: &str, details: &str) -> Value {
    let text =
        format!("bucketload: {job}{} {state}: {details}", date.map(|date| format!(" {date}")).unwrap_or_default());
    // Slack and Feishu read <...> as a mention or a link, and the details quote users' files.
    match url.path() {
        path if path.ends_with("/robot/send") || path.ends_with("/cgi-bin/webhook/send") => {
            json!({"msgtype": "text", "text": {"content": text}})
        }
        path if path.contains("/open-apis/bot/") => {
            json!({"msg_type": "text", "content": {"text": text.replace('<', "‹")}})
        }
        _ => {
            json!({"text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "job": job, "date": date, "state": state, "message": details})
        }
    }
}

/// The URL is a secret, so no error names it.
async fn send(url: &Url, job: &Job, date: Option<&str>, state: &str, details: &str) -> Result<()> {
    let post = async {
        super::http_client()?
            .post(url.clone())
            .json(&body(url, &job.name, date, state, details))
            .send()
            .await?
            .error_for_status()?
            .text()
            .await
    };
    let answer = post.await.map_err(|error| Kind::Transient.error(with_causes(&error.without_url())))?;
    // DingTalk and Feishu report an error with HTTP status 200 and a code in the body.
    let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
    match (answer["errcode"].as_i64().or(answer["code"].as_i64()), answer["errmsg"].as_str().or(answer["msg"].as_str()))
    {
        (Some(code), Some(reason)) if code != 0 && code != 200 => {
            Err(Kind::Unavailable.error(format!("the service answered {code}: {reason}")))
        }
        _ => Ok(()),
    }
}
