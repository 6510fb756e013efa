//! Which drops are late.

use crate::config::Job;
use crate::db::Connection;
use crate::error::Result;
use crate::ledger::{DropRecord, JobRecord, drops, jobs};
use crate::model::{DropDate, Grain};
use jiff::Timestamp;

/// The latest dates whose `due` time has passed, the oldest first. `since` is when the job was first expected to run.
///
/// At most `lookback` dates are returned, so that a holiday with no drop does not stay late for ever. A job without
/// dates is due every day.
pub fn due_dates(job: &Job, since: Option<Timestamp>, now: Timestamp) -> Vec<DropDate> {
    let Some(due) = job.due else { return Vec::new() };
    let grain = job.grain().unwrap_or(Grain::Day);
    let first = DropDate::containing(job.first_date(since.unwrap_or(now)).start, grain);
    let latest = DropDate::containing(job.zone().to_datetime(now), grain);
    let dates = (0..10_000).map(|back| latest.step(-back)).take_while(|date| *date >= first);
    let most = if job.keeps_only_latest() || job.grain().is_none() { 1 } else { job.lookback.max(1) };
    let mut dates: Vec<_> = dates.filter(|date| due.of(*date, job.zone()) <= now).take(most).collect();
    dates.reverse();
    dates
}

/// The due dates that have no finished drop. `last` is the drop that the job published last.
pub async fn late_dates(
    db: &mut Connection,
    job: &Job,
    record: &JobRecord,
    last: Option<&DropRecord>,
    now: Timestamp,
) -> Result<Vec<String>> {
    let published_at = last.and_then(|last| last.published_at);
    // A job that no watcher has run counts as expected since its last publish.
    let mut dates = due_dates(job, record.first_watched_at.or(published_at), now);
    let Some(first) = dates.first() else { return Ok(Vec::new()) };
    if job.grain().is_none() {
        dates.retain(|date| published_at.is_none_or(|at| job.zone().to_datetime(at) < date.start));
    } else {
        let known = drops::dates_since(db, jobs::id(&job.name), &first.to_string()).await?;
        let covers = |other: &String, date: &String| other == date || (job.keeps_only_latest() && other > date);
        dates.retain(|date| !known.iter().any(|(other, is_finished)| *is_finished && covers(other, &date.to_string())));
    }
    Ok(dates.iter().map(ToString::to_string).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;

    #[test]
    fn a_drop_is_due_by_the_wall_clock_on_the_day_that_the_clocks_change() {
        let settings = Settings {
            source: Some("s3://drops/{date}/".into()),
            table: Some("t".into()),
            mode: Some(crate::model::Mode::Replace),
            timezone: jiff::tz::TimeZone::get("Europe/Berlin").ok(),
            due: "09:00".parse().ok(),
            start: "2027-03-01".parse().ok(),
            ..Settings::default()
        };
        let job = Job::new(None, settings, "".as_ref()).unwrap();
        let due_at = |now: &str| due_dates(&job, None, now.parse().unwrap())[0].to_string();
        assert_eq!(due_at("2027-03-28T06:59Z"), "2027-03-27");
        assert_eq!(due_at("2027-03-28T07:00Z"), "2027-03-28");
    }
}
