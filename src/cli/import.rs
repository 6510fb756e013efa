//! `bucketload import`

use super::{CommandContext, job, output, signals::stop_on_signal};
use crate::config::{Shard, parse_duration};
use crate::error::{Kind, Result};
use crate::import::{Importer, Request, Summary};
use crate::model::text::counted;
use crate::model::{Counts, Outcome};
use crate::source::Links;
use clap::ArgMatches;
use std::{collections::BTreeMap, path::PathBuf, time::Duration};

const MAX_FAILURES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct ImportArgs {
    /// Load finished parts afresh, never doubling rows
    #[arg(long)]
    reload: bool,
    /// Apply --allow only if the drop's files are still at this version, as a hold prints it
    #[arg(long, value_name = "VERSION")]
    if_version: Option<String>,
    /// The table's old name. The record of what it was given then counts for the new one
    #[arg(long, value_name = "TABLE")]
    renamed_from: Option<String>,
    /// Wait this long for the drop to be published, by this process or another
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    wait: Option<Duration>,
    /// Load only share I of N, counting from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Take a file of links, one a line, as one complete drop
    #[arg(long, value_name = "FILE")]
    links: Option<PathBuf>,
    #[command(flatten)]
    job: job::JobArgs,
}

pub async fn run(context: &CommandContext, arguments: ImportArgs, flags: &ArgMatches) -> Result<u8> {
    let mut job = arguments.job.job(context, flags, |_| {})?;
    // Only the config file's `allow` stays in the job. The flag's goes into the request, where --if-version can limit
    // it.
    job.allow.retain(|_| job.is_named);
    let read_links = |path: &PathBuf| {
        let text = std::fs::read_to_string(path).map_err(|error| Kind::Usage.error(error));
        text.and_then(|text| Links::trusted(&text)).map_err(|error| error.at(path.display()))
    };
    let links = arguments.links.as_ref().map(read_links).transpose()?;
    let dates = job.dates(arguments.job.date.as_ref())?;
    if links.is_some() && dates.len() > 1 {
        return Err(Kind::Usage.error("--links is one drop, so --date must be one date"));
    }
    let database = context.database()?;
    let command = job::import_command(flags, None);
    let importer = Importer::new(job, &database, command, context.stop.clone());
    stop_on_signal(&context.stop);
    tracing::info!("importing into {} in {}", importer.job.table, database.url());

    let started = std::time::Instant::now();
    let (allow, ImportArgs { reload, shard, wait, if_version, renamed_from, .. }) =
        (arguments.job.settings.allow.clone(), arguments);
    let mut summaries = Vec::new();
    for date in dates {
        let wait = wait.map(|wait| wait.saturating_sub(started.elapsed()));
        let request = Request {
            date,
            allow: allow.clone(),
            if_version: if_version.clone(),
            renamed_from: renamed_from.clone(),
            reload,
            shard,
            wait,
            links: links.clone(),
            unattended: false,
        };
        let summary = tokio::select! {
            summary = importer.import(request) => summary,
            never = output::show_progress(&importer.progress), if !context.global.quiet => never,
        };
        report(context, &summary);
        let ends_all = summary.is_usage_error || matches!(summary.outcome, Outcome::Stopped | Outcome::Paused);
        summaries.push(summary);
        if ends_all {
            break;
        }
    }
    if let Some(failed) = summaries.iter().find(|summary| summary.outcome == Outcome::Failed && summary.is_unrecorded) {
        crate::watch::notify::announce_outage(&importer.job, &failed.message).await;
    }
    crate::watch::notify::announce_changes(&importer).await;

    // The outcome of the whole range is the worst one that is not a success. If all succeeded, it is the best.
    let outcomes = summaries.iter().map(|summary| summary.outcome);
    let overall = outcomes
        .clone()
        .filter(|outcome| outcome.exit_code() > 0)
        .max()
        .or(outcomes.min())
        .unwrap_or(Outcome::Unchanged);
    let rows: Counts = summaries.iter().map(|summary| summary.rows).sum();
    if context.global.json {
        output::print_json(
            &serde_json::json!({"database": database.url().to_string(), "outcome": overall, "rows": rows, "drops": summaries}),
        );
    } else if summaries.len() > 1 && !context.global.quiet {
        let mut outcomes = BTreeMap::<_, u64>::new();
        summaries.iter().for_each(|summary| *outcomes.entry(summary.outcome).or_default() += 1);
        let outcomes: Vec<_> = outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
        output::print(&format!("{}: {}; {rows}", counted(summaries.len(), "drop"), outcomes.join(", ")));
    }
    Ok(if summaries.iter().any(|summary| summary.is_usage_error) { 2 } else { overall.exit_code() })
}

fn report(context: &CommandContext, summary: &Summary) {
    let subject = summary.date.iter().fold(summary.job.clone(), |job, date| format!("{job} {date}"));
    let mut lines = vec![format!("{subject} {}", summary.headline())];
    lines.extend(
        summary
            .failures
            .iter()
            .skip(1)
            .take(MAX_FAILURES_SHOWN)
            .map(|failure| format!("  {}: {}", failure.part, failure.error)),
    );
    let parts = summary.parts;
    if parts.failed + parts.waiting > 0 && !matches!(summary.outcome, Outcome::Superseded | Outcome::Withdrawn) {
        lines.push(format!(
            "  parts: {} loaded, {} loaded before, {} failed, {} waiting",
            parts.loaded, parts.skipped, parts.failed, parts.waiting
        ));
    }
    lines.extend(summary.notes.iter().map(|note| format!("  note: {note}")));
    lines.extend(summary.command.iter().map(|command| format!("  to publish it anyway: {command}")));
    if summary.outcome.exit_code() > 0 {
        output::print_error(&lines.join("\n"));
    } else if !context.global.quiet && !context.global.json {
        output::print(&lines.join("\n"));
    }
}
