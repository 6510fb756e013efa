//! Tells a job's `notify` URL of published, failed, held and late drops, once for each change of state.

use crate::config::Job;
use crate::error::{Kind, Result, with_causes};
use crate::import::Importer;
use crate::ledger::notices;
use crate::model::DropState;
use crate::report::{self, DropSelection};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use url::Url;

/// A job that is given a URL today is not told of last month.
const NEWS_FOR: SignedDuration = SignedDuration::from_hours(24);
const DROPS_CONSIDERED: usize = 100;

/// Goes by the ledger, so a change that another process made, or that a crash hid, is told too.
/// Returns false if something is left to tell.
pub async fn tell_of_changes(importer: &Importer) -> bool {
    let Some(url) = &importer.job.notify else { return true };
    let told = tell(importer, url).await;
    told.inspect_err(|error| tracing::warn!(job = importer.job.name, "cannot notify: {}", error.message)).is_ok()
}

async fn tell(importer: &Importer, url: &Url) -> Result<()> {
    let (job, mut db) = (&importer.job, importer.connect().await?);
    let status = report::job_status(&mut db, &job.name, Some(job), DropSelection::Latest(DROPS_CONSIDERED)).await?;
    // The subject, the state with whatever makes it news, the date, and the details.
    let mut news = Vec::new();
    for drop in status.drops.iter().rev().filter(|drop| Timestamp::now().duration_since(drop.updated_at) < NEWS_FOR) {
        let (mark, details) = match drop.state {
            DropState::Published => {
                (format!("published {}", drop.published_at.unwrap_or_default()), drop.rows.to_string())
            }
            DropState::Failed | DropState::Held => (
                format!("{} {}", drop.state, drop.published_at.unwrap_or_default()),
                format!("{} {}", drop.message, drop.command.as_deref().unwrap_or_default()),
            ),
            _ => continue,
        };
        news.push((drop.id.to_string(), mark, drop.date.as_deref(), details));
    }
    news.extend(
        status
            .late
            .iter()
            .map(|date| (date.clone(), "late".into(), Some(date.as_str()), "it is past due and not published".into())),
    );
    for (subject, mark, date, details) in news {
        if let Some(before) = notices::claim(&mut db, &job.name, &subject, &mark).await?
            && let Err(error) = send(url, job, date, mark.split(' ').next().unwrap_or_default(), details.trim()).await
        {
            notices::claim(&mut db, &job.name, &subject, &before).await?;
            return Err(error);
        }
    }
    Ok(())
}

/// For a fault that the ledger may not know of, such as that it cannot be reached.
pub async fn tell_of_outage(job: &Job, error: &str) {
    if let Some(url) = &job.notify
        && let Err(error) = send(url, job, None, "failed", error).await
    {
        tracing::warn!(job = job.name, "cannot notify: {}", error.message);
    }
}

/// The service is known by its path, which also holds behind a proxy.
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
    let answer = post.await.map_err(|error| Kind::Passing.error(with_causes(&error.without_url())))?;
    // DingTalk and Feishu refuse with 200 and a code.
    let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
    match (answer["errcode"].as_i64().or(answer["code"].as_i64()), answer["errmsg"].as_str().or(answer["msg"].as_str()))
    {
        (Some(code), Some(reason)) if code != 0 && code != 200 => {
            Err(Kind::Unavailable.error(format!("the service answered {code}: {reason}")))
        }
        _ => Ok(()),
    }
}
