//! The task that runs one job: it imports what its inbox and schedule call for, reports what changed, and sleeps.

use super::health::{Condition, Health};
use super::job::{Inbox, WatchedJob};
use super::slots::Slots;
use super::{ERROR_BACKOFF, notify, scan};
use crate::error::{Kind, Result};
use crate::import::{Request, Summary};
use crate::ledger::{drops, jobs};
use crate::model::{DropDate, Grain, Outcome};
use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet};
use std::{sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;

/// How long the loop waits after it is woken, so that a burst of events leads to one listing.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// How often a scan also looks at the dates that have no drop and are older than the `lookback`.
const OLD_GAPS_INTERVAL: SignedDuration = SignedDuration::from_hours(1);
/// The wall clock is read again at least this often, in case it has been set or the machine has slept.
const LONGEST_SLEEP: SignedDuration = SignedDuration::from_mins(1);

pub struct JobLoop {
    watched: Arc<WatchedJob>,
    slots: Arc<Slots>,
    health: Health,
    /// The time of an extra scan, for a retry or a drop that falls due, if one is needed.
    wake_at: Option<Timestamp>,
    old_gaps_checked_at: Timestamp,
    /// The message that was last logged for each unfinished drop, so that it is not repeated at every scan.
    logged: BTreeMap<Option<DropDate>, String>,
}

impl JobLoop {
    pub fn new(watched: Arc<WatchedJob>, slots: Arc<Slots>) -> Self {
        JobLoop {
            watched,
            slots,
            health: Health::default(),
            wake_at: None,
            old_gaps_checked_at: Timestamp::UNIX_EPOCH,
            logged: BTreeMap::new(),
        }
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let job = self.watched.importer.job.clone();
        let mut next_scan = Timestamp::now();
        while !stop.is_cancelled() {
            let is_scheduled = next_scan <= Timestamp::now();
            if is_scheduled {
                let now = Timestamp::now().to_zoned_datetime(job.zone().clone());
                next_scan = job.schedule.next_after(&now).unwrap_or(Timestamp::MAX);
            }
            let mut inbox = self.watched.take_inbox();
            inbox.wants_scan |= is_scheduled || self.wake_at.is_some_and(|at| at <= Timestamp::now());
            let served = std::panic::AssertUnwindSafe(self.serve(inbox, &stop)).catch_unwind().await;
            if let Err(error) = served.unwrap_or_else(|_| Err(Kind::Bug.error("the job panicked"))) {
                self.health.outage = Some(error.to_string());
            }
            stop.run_until_cancelled(self.report()).await;
            stop.run_until_cancelled(self.sleep_until(self.wake_at.unwrap_or(Timestamp::MAX).min(next_scan))).await;
        }
    }

    /// Returns early if something is put in the inbox.
    async fn sleep_until(&self, time: Timestamp) {
        loop {
            let left = time.duration_since(Timestamp::now());
            let nap = left.min(LONGEST_SLEEP).try_into().unwrap_or_default();
            if tokio::time::timeout(nap, self.watched.woken()).await.is_ok() {
                return tokio::time::sleep(DEBOUNCE).await;
            } else if left <= LONGEST_SLEEP {
                return;
            }
        }
    }

    /// Asks for a scan at this time or sooner.
    fn wake_by(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |sooner| sooner.min(time)));
    }

    /// Runs the imports that people have asked for, and then those of the dates that may have work.
    async fn serve(&mut self, inbox: Inbox, stop: &CancellationToken) -> Result<()> {
        for (request, answer) in inbox.requests {
            self.logged.remove(&request.date);
            answer.send(self.import(request).await).ok();
        }
        if inbox.wants_scan {
            (self.wake_at, self.health.outage) = (None, None);
        }
        let Some(dates) = stop.run_until_cancelled(self.dates(inbox.wants_scan, inbox.dates)).await else {
            return Ok(());
        };
        for date in dates? {
            let summary = self.import(Request { date, unattended: true, ..Request::default() }).await;
            // An outage would fail the later dates too. If it ended midway, they would be published before this one.
            if summary.outcome == Outcome::Failed && summary.is_unrecorded && !summary.is_data_error {
                self.health.outage = Some(summary.message);
                break;
            } else if matches!(summary.outcome, Outcome::Paused | Outcome::Stopped) {
                break;
            }
        }
        Ok(())
    }

    async fn import(&mut self, request: Request) -> Summary {
        let (importer, date) = (&self.watched.importer, request.date);
        let slots = self.slots.acquire(importer.job.parallel).await;
        let summary = importer.import(request).await;
        drop(slots);
        self.health.note_import(date, &summary);
        if let Some(wait) = summary.look_again_in {
            self.wake_by(Timestamp::now() + wait.max(Duration::from_millis(200)));
        }
        self.log(date, &summary);
        summary
    }

    fn log(&mut self, date: Option<DropDate>, summary: &Summary) {
        let line = summary.headline();
        match summary.outcome {
            Outcome::Unchanged | Outcome::Absent | Outcome::Superseded | Outcome::Withdrawn => {
                drop(self.logged.remove(&date))
            }
            Outcome::Published => tracing::info!(job = summary.job, date = summary.date, "{line}"),
            _ if self.logged.insert(date, summary.message.clone()).as_ref() == Some(&summary.message) => {}
            Outcome::Failed | Outcome::Held => tracing::warn!(job = summary.job, date = summary.date, "{line}"),
            _ => tracing::info!(job = summary.job, date = summary.date, "{line}"),
        }
    }

    /// The dates to import, the oldest first: those that events named and, in a scan, any others that may have work.
    async fn dates(&mut self, is_scan: bool, prompted: BTreeSet<DropDate>) -> Result<Vec<Option<DropDate>>> {
        if !is_scan && prompted.is_empty() {
            return Ok(Vec::new());
        }
        let (job, slots) = (self.watched.importer.job.clone(), self.slots.clone());
        let _slot = slots.acquire(1).await;
        let mut db = self.watched.importer.connect().await?;
        let first = job.first_date(jobs::first_watched_at(&mut db, &job.name).await?);
        let now = Timestamp::now();
        // Wake when the next drop falls due, to report it if it is late. With a long `due` that is an old date's drop.
        if let Some(due) = job.due {
            let today = DropDate::current(job.zone(), job.grain().unwrap_or(Grain::Day));
            if let Some(next) = (-400..=1).map(|step| due.of(today.step(step), job.zone())).find(|due| *due > now) {
                self.wake_by(next);
            }
        }
        let (Some(grain), Some(source)) = (job.grain(), &job.source) else {
            // A job without dates has one drop, and a job without a source has none to look for.
            return Ok(job.source.iter().map(|_| None).collect());
        };
        let current = DropDate::current(job.zone(), grain);
        // Where only the scope has a date, the source holds today's files and no earlier day's.
        let first = if source.path.grain().is_some() { DropDate::containing(first.start, grain) } else { current };
        let mut dates: BTreeSet<_> = prompted.into_iter().filter(|date| (first..=current).contains(date)).collect();
        self.health.unlistable.retain(|date, _| date.is_some_and(|date| date >= first));
        if is_scan {
            dates.extend(self.health.unlistable.keys().flatten());
            let known =
                drops::dates_since(&mut db, jobs::id(&job.name), &first.to_string()).await?.into_iter().collect();
            let with_old_gaps = now.duration_since(self.old_gaps_checked_at) > OLD_GAPS_INTERVAL;
            if with_old_gaps {
                self.old_gaps_checked_at = now;
            }
            dates.extend(scan::dates(first.through(current, grain), &known, job.lookback, with_old_gaps));
        }
        Ok(dates.into_iter().map(Some).collect())
    }

    /// Reports a change of the job's health to the log, the `notify` URL and the ledger, and announces changed drops.
    /// It asks for another scan if there is an outage, or if something could not be announced.
    async fn report(&mut self) {
        if self.health.outage.is_some() {
            self.health.outages_in_a_row += 1;
            self.wake_by(Timestamp::now() + ERROR_BACKOFF.delay(self.health.outages_in_a_row.into()));
        } else {
            self.health.outages_in_a_row = 0;
        }
        let (importer, job) = (&self.watched.importer, &self.watched.importer.job);
        let (condition, error) = self.health.condition();
        let has_changed = self.health.reported.as_ref() != Some(&condition);
        if !has_changed && job.notify.is_none() {
            return;
        }
        let slot = self.slots.acquire(1).await;
        if has_changed {
            if let Some(error) = &error {
                tracing::error!(job = job.name, "{error}");
                notify::announce_outage(job, error).await;
            }
            let record = async { jobs::set_error(&mut importer.connect().await?, &job.name, error).await };
            // A failure is reported once even if the ledger is out of reach. A recovery has to clear the ledger's error.
            if record.await.is_ok() || condition != Condition::Healthy {
                self.health.reported = Some(condition);
            }
        }
        let is_all_announced = notify::announce_changes(importer).await;
        drop(slot);
        if !is_all_announced {
            self.wake_by(Timestamp::now() + SignedDuration::from_secs(30));
        }
    }
}
