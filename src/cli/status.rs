//! `bucketload status`

use super::{CommandContext, output};
use crate::config::{DateRange, Job};
use crate::error::Result;
use crate::model::text::{grouped, listed};
use crate::report::{self, DropSelection, DropStatus, JobStatus, PartStatus};
use jiff::{Timestamp, tz::TimeZone};

const DROPS_SHOWN: usize = 10;
const PARTS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct StatusArgs {
    /// [default: every job]
    job: Option<String>,
    /// Show these drops with all their parts [default: the latest ten]
    #[arg(long, value_name = "WHEN")]
    date: Option<DateRange>,
    /// Exit with 1 if a drop is late, failed or held, or a watcher has gone silent
    #[arg(long)]
    check: bool,
}

/// The drops that `--date` selects, or without it the latest `otherwise` of them.
pub fn selection(when: Option<&DateRange>, job: Option<&Job>, otherwise: usize) -> DropSelection {
    let zone = job.map_or_else(TimeZone::system, |job| job.zone().clone());
    when.map(|when| when.bounds(&zone)).map_or(DropSelection::Latest(otherwise), |(first, last)| {
        // If the job is monthly and a day is asked for, show the month that contains it.
        let grain = job.and_then(Job::grain).map_or(first.grain, |grain| grain.max(first.grain));
        DropSelection::Dates(crate::model::DropDate::containing(first.start, grain), last)
    })
}

pub async fn run(context: &CommandContext, arguments: StatusArgs) -> Result<u8> {
    let database = context.database()?;
    let mut ledger = context.ledger(&database).await?;
    let mut jobs = Vec::new();
    for name in context.job_names(ledger.as_mut(), arguments.job.as_deref()).await? {
        let job = context.configured(&name)?;
        let Some(db) = &mut ledger else {
            jobs.push(JobStatus::unseen(&name, job.as_ref()));
            continue;
        };
        let mut status =
            report::job_status(db, &name, job.as_ref(), selection(arguments.date.as_ref(), job.as_ref(), DROPS_SHOWN))
                .await?;
        for (index, drop) in status.drops.iter_mut().enumerate() {
            if !drop.state.is_finished() || arguments.date.is_some() || (index == 0 && arguments.job.is_some()) {
                drop.fill_parts(db).await?;
            }
        }
        jobs.push(status);
    }

    let is_ok = jobs.iter().all(|job| job.problems.is_empty());
    if context.global.json {
        output::print_json(&serde_json::json!({"database": database.url().to_string(), "ok": is_ok, "jobs": jobs}));
    } else if !context.global.quiet {
        output::print(&format!("{}{}", database.url(), if jobs.is_empty() { " has no jobs yet" } else { "" }));
        jobs.iter().for_each(|job| print_job(job, if arguments.date.is_some() { usize::MAX } else { PARTS_SHOWN }));
    }
    if arguments.check {
        jobs.iter().for_each(|job| {
            job.problems.iter().for_each(|problem| output::print_error(&format!("{}: {problem}", job.name)))
        });
    }
    Ok(u8::from(arguments.check && !is_ok))
}

fn local(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn header(titles: &[&str]) -> [Vec<String>; 1] {
    [titles.iter().map(ToString::to_string).collect()]
}

fn print_job(job: &JobStatus, most_parts: usize) {
    let watched = job.watched_at.map(|at| format!(", watcher last heard at {}", local(at))).unwrap_or_default();
    let late = if job.late.is_empty() { String::new() } else { format!(", late: {}", listed(&job.late)) };
    output::print(&format!("\n{}{}{watched}{late}", job.name, if job.paused { " (paused)" } else { "" }));
    if job.drops.is_empty() {
        return output::print("  no drops");
    }
    let label = |drop: &DropStatus| drop.date.clone().unwrap_or_else(|| drop.source.clone());
    let drop_row = |drop: &DropStatus| {
        let state = format!("{}{}", drop.state, if drop.is_live { ", live" } else { "" });
        let counts =
            [drop.rows.loaded, drop.rows.rejected, drop.rows.added, drop.rows.updated, drop.rows.removed].map(grouped);
        [
            &[label(drop), state, format!("{}/{}", drop.parts_finished, drop.parts_total)][..],
            &counts,
            &[local(drop.updated_at), drop.worker.clone()],
        ]
        .concat()
    };
    let titles =
        header(&["DROP", "STATE", "PARTS", "ROWS", "REJECTED", "ADDED", "UPDATED", "REMOVED", "TIME", "WORKER"]);
    output::print_table(&titles.into_iter().chain(job.drops.iter().map(drop_row)).collect::<Vec<_>>());

    for drop in job.drops.iter().filter(|drop| !drop.parts.is_empty() || !drop.message.is_empty()) {
        output::print(format!("\n  {} {}: {}", label(drop), drop.state, drop.message).trim_end_matches([':', ' ']));
        drop.command.iter().for_each(|command| output::print(&format!("  to publish it anyway: {command}")));
        if !drop.missing_shards.is_empty() {
            output::print(&format!("  missing shards: {}", drop.missing_shards.join(", ")));
        }
        let part_row = |part: &PartStatus| {
            let seconds = part.seconds.map(|seconds| format!("{seconds:.2}")).unwrap_or_default();
            let error = part.error.clone().unwrap_or_default();
            vec![
                part.name.clone(),
                part.state.to_string(),
                grouped(part.rows_loaded),
                grouped(part.rows_rejected),
                seconds,
                part.attempts.to_string(),
                part.worker.clone(),
                error,
            ]
        };
        let titles = header(&["PART", "STATE", "ROWS", "REJECTED", "SECONDS", "ATTEMPTS", "WORKER", "LAST ERROR"]);
        let shown = drop.parts.len().min(most_parts);
        output::print_table(&titles.into_iter().chain(drop.parts[..shown].iter().map(part_row)).collect::<Vec<_>>());
        if drop.parts_total > shown as u64 {
            output::print(&format!("  and {} more", drop.parts_total - shown as u64));
        }
    }
}
