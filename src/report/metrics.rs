//! The status in Prometheus's text format. Every figure is read at the scrape, so there is no registry to keep.

use super::JobStatus;
use crate::import::Progress;
use jiff::Timestamp;

/// The labels of each sample besides `job`, and its value.
type Samples = Vec<(&'static str, f64)>;
type Measure = fn(&JobStatus, &Progress) -> Samples;

fn one(value: u64) -> Samples {
    vec![("", value as f64)]
}

/// Each metric's name, type and help text, and the function that gives its samples.
const METRICS: [(&str, &str, &str, Measure); 9] = [
    ("rows_total", "counter", "Rows that this process has loaded.", |_, progress| one(progress.all_rows.get())),
    ("rejected_rows_total", "counter", "Rows that this process has rejected.", |_, progress| {
        one(progress.all_rejects.get())
    }),
    ("bytes_total", "counter", "Bytes of parts that this process has read.", |_, progress| {
        one(progress.all_bytes.get())
    }),
    ("retries_total", "counter", "Steps and parts that this process has tried again.", |_, progress| {
        one(progress.all_retries.get())
    }),
    ("parts", "gauge", "Parts of the latest drops, by state.", |job, _| {
        let sum = |count: fn(&super::DropStatus) -> u64| job.drops.iter().map(count).sum::<u64>() as f64;
        let (finished, failed) = (sum(|drop| drop.parts_finished), sum(|drop| drop.parts_failed));
        vec![
            (r#",state="finished""#, finished),
            (r#",state="failed""#, failed),
            (r#",state="waiting""#, sum(|drop| drop.parts_total) - finished - failed),
        ]
    }),
    ("live_drop_age_seconds", "gauge", "Time since a drop was last published.", |job, _| {
        job.last_published_at.map(|at| ("", Timestamp::now().duration_since(at).as_secs_f64())).into_iter().collect()
    }),
    ("late_drops", "gauge", "Drops that are past due.", |job, _| one(job.late.len() as u64)),
    ("problems", "gauge", "Reasons for which status --check fails.", |job, _| one(job.problems.len() as u64)),
    ("paused", "gauge", "1 while the job is paused.", |job, _| one(job.paused.into())),
];

pub fn render(jobs: &[(JobStatus, &Progress)]) -> String {
    let mut text = String::new();
    for (name, kind, help, measure) in METRICS {
        text += &format!("# HELP bucketload_{name} {help}\n# TYPE bucketload_{name} {kind}\n");
        for (job, progress) in jobs {
            let label = job.name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            text.extend(
                measure(job, progress)
                    .iter()
                    .map(|(extra, value)| format!("bucketload_{name}{{job=\"{label}\"{extra}}} {value}\n")),
            );
        }
    }
    text
}
