//! One job's loop. Each job has its own, and takes a turn for each drop that it looks at.

use super::{events, notify, turns::Turns};
use crate::config::Store;
use crate::error::{Kind, Result};
use crate::import::{Importer, Request, Summary};
use crate::ledger::{drops, jobs};
use crate::model::{DropDate, Outcome};
use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

/// Events that come within this time of each other lead to one listing.
const BURST: Duration = Duration::from_millis(100);
/// How often dates that were never filled, and lie behind the `lookback`, are looked for again.
const OLD_GAPS: SignedDuration = SignedDuration::from_hours(1);
const MAX_WAITING: usize = 100;

pub struct Watched {
    pub importer: Importer,
    turns: Arc<Turns>,
    inbox: Mutex<Inbox>,
    wake: Notify,
}

#[derive(Default)]
struct Inbox {
    requests: VecDeque<(Request, oneshot::Sender<Summary>)>,
    /// Dates that events have named.
    dates: BTreeSet<DropDate>,
    wants_round: bool,
}

#[derive(Default)]
struct Memory {
    gaps_checked_at: Timestamp,
    /// What kept the job from reaching its bucket or database this time.
    error: Option<String>,
    /// Drops whose own files, such as a manifest, keep them from being listed and entered in the ledger.
    unlistable: BTreeMap<Option<DropDate>, String>,
    /// The trouble that was last told. None until something has been.
    told: Option<Trouble>,
    errors_in_a_row: u32,
    /// The soonest reason to look again.
    wake_at: Option<Timestamp>,
    /// What was last logged of each unfinished drop.
    logged: BTreeMap<Option<DropDate>, String>,
}

/// What is wrong with a job and is not in the ledger as a drop's failure. Each change of it is told once.
#[derive(PartialEq)]
enum Trouble {
    None,
    Outage,
    Unlistable(Vec<Option<DropDate>>),
}

impl Memory {
    fn trouble(&self) -> (Trouble, Option<String>) {
        match (&self.error, self.unlistable.values().next_back()) {
            (Some(error), _) => (Trouble::Outage, Some(error.clone())),
            (None, Some(latest)) => {
                (Trouble::Unlistable(self.unlistable.keys().copied().collect()), Some(latest.clone()))
            }
            (None, None) => (Trouble::None, None),
        }
    }

    fn wake_by(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |sooner| sooner.min(time)));
    }
}

impl Watched {
    pub fn new(importer: Importer, turns: Arc<Turns>) -> Self {
        Watched {
            importer,
            turns,
            inbox: Mutex::new(Inbox { wants_round: true, ..Inbox::default() }),
            wake: Notify::new(),
        }
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().expect("nothing panics under this lock")
    }

    /// Queues a person's request. It runs whether or not the answer is waited for.
    pub fn request(&self, request: Request) -> Result<oneshot::Receiver<Summary>> {
        let (mut inbox, (sender, answer)) = (self.inbox(), oneshot::channel());
        if inbox.requests.len() >= MAX_WAITING {
            return Err(Kind::Busy.error("the job has too many requests waiting").remedy("Ask again later."));
        }
        inbox.requests.push_back((request, sender));
        self.wake.notify_one();
        Ok(answer)
    }

    pub fn look_now(&self) {
        self.inbox().wants_round = true;
        self.wake.notify_one();
    }

    /// Says whether the file is the job's.
    pub fn prompt(&self, file: &events::File) -> bool {
        let Some(source) = &self.importer.job.source else { return false };
        let prefix = source.path.fixed_prefix().split(['*', '?']).next().unwrap_or_default();
        // A marker may lie beside the files that the source names.
        let folder = crate::source::folder_of(prefix);
        let keys: Vec<_> = file.spellings().into_iter().filter(|key| key.starts_with(folder)).collect();
        if keys.is_empty() || !matches!(&source.store, Store::Bucket { name, .. } if *name == file.bucket) {
            return false;
        }
        let mut inbox = self.inbox();
        match keys.iter().find_map(|key| source.path.date_of(key)) {
            Some(date) if inbox.dates.len() < MAX_WAITING => inbox.dates.extend([date]),
            _ => inbox.wants_round = true,
        }
        self.wake.notify_one();
        true
    }

    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let (job, mut memory) = (&self.importer.job, Memory::default());
        let mut next_round = Timestamp::now();
        while !stop.is_cancelled() {
            let is_scheduled = next_round <= Timestamp::now();
            if is_scheduled {
                next_round = job
                    .schedule
                    .next_after(&Timestamp::now().to_zoned_datetime(job.zone().clone()))
                    .unwrap_or(Timestamp::MAX);
            }
            let is_time = is_scheduled || memory.wake_at.is_some_and(|at| at <= Timestamp::now());
            let served = std::panic::AssertUnwindSafe(self.serve(is_time, &mut memory, &stop)).catch_unwind().await;
            if let Err(error) = served.unwrap_or_else(|_| Err(Kind::Bug.error("the job panicked"))) {
                memory.error = Some(error.to_string());
            }
            stop.run_until_cancelled(self.tell(&mut memory)).await;

            // The wall clock is read anew each minute at least, in case it is set or the machine sleeps.
            while !stop.is_cancelled() {
                let left = memory.wake_at.unwrap_or(Timestamp::MAX).min(next_round).duration_since(Timestamp::now());
                let nap = left.min(SignedDuration::from_mins(1)).try_into().unwrap_or_default();
                if stop
                    .run_until_cancelled(tokio::time::timeout(nap, self.wake.notified()))
                    .await
                    .is_some_and(|woken| woken.is_ok())
                {
                    tokio::time::sleep(BURST).await;
                    break;
                } else if left <= SignedDuration::from_mins(1) {
                    break;
                }
            }
        }
    }

    async fn serve(&self, is_time: bool, memory: &mut Memory, stop: &CancellationToken) -> Result<()> {
        let Inbox { requests, dates: prompted, wants_round } = std::mem::take(&mut *self.inbox());
        for (request, answer) in requests {
            memory.logged.remove(&request.date);
            answer.send(self.import(request, memory).await).ok();
        }
        if is_time || wants_round {
            (memory.wake_at, memory.error) = (None, None);
        }
        let Some(dates) = stop.run_until_cancelled(self.dates(is_time || wants_round, prompted, memory)).await else {
            return Ok(());
        };
        for date in dates? {
            let summary = self.import(Request { date, unattended: true, ..Request::default() }, memory).await;
            // An outage would keep the later dates from being listed too, and they are to go in order.
            if summary.outcome == Outcome::Failed && summary.is_unrecorded && !summary.is_data_error {
                memory.error = Some(summary.message);
                break;
            } else if matches!(summary.outcome, Outcome::Paused | Outcome::Stopped) {
                break;
            }
        }
        Ok(())
    }

    async fn import(&self, request: Request, memory: &mut Memory) -> Summary {
        let date = request.date;
        let turn = self.turns.wait(self.importer.job.parallel).await;
        let summary = self.importer.import(request).await;
        drop(turn);
        if summary.outcome == Outcome::Failed && summary.is_unrecorded && summary.is_data_error {
            let place = date.map(|date| format!("{date}: ")).unwrap_or_default();
            memory.unlistable.insert(date, place + &summary.message);
        } else if !matches!(summary.outcome, Outcome::Failed | Outcome::Paused | Outcome::Stopped)
            || !summary.is_unrecorded
        {
            memory.unlistable.remove(&date);
        }
        if let Some(wait) = summary.look_again_in {
            memory.wake_by(Timestamp::now() + wait.max(Duration::from_millis(200)));
        }
        let line = summary.headline();
        match summary.outcome {
            Outcome::Unchanged | Outcome::Absent | Outcome::Superseded | Outcome::Withdrawn => {
                drop(memory.logged.remove(&date))
            }
            Outcome::Published => tracing::info!(job = summary.job, date = summary.date, "{line}"),
            _ if memory.logged.insert(date, summary.message.clone()).as_ref() == Some(&summary.message) => {}
            Outcome::Failed | Outcome::Held => tracing::warn!(job = summary.job, date = summary.date, "{line}"),
            _ => tracing::info!(job = summary.job, date = summary.date, "{line}"),
        }
        summary
    }

    /// The dates to look at, in order: in a round, every unfinished one since the start and the latest finished ones.
    async fn dates(
        &self,
        is_round: bool,
        prompted: BTreeSet<DropDate>,
        memory: &mut Memory,
    ) -> Result<Vec<Option<DropDate>>> {
        let job = &self.importer.job;
        if !is_round && prompted.is_empty() {
            return Ok(Vec::new());
        }
        let _turn = self.turns.wait(1).await;
        let mut db = self.importer.connect().await?;
        let first = job.first_date(jobs::first_watched_at(&mut db, &job.name).await?);
        let now = Timestamp::now();
        if let Some(due) = job.due {
            let today = DropDate::current(job.zone(), job.grain().unwrap_or(crate::model::Grain::Day));
            (-400..=1)
                .map(|step| due.of(today.step(step), job.zone()))
                .find(|due| *due > now)
                .into_iter()
                .for_each(|due| memory.wake_by(due));
        }
        let (Some(grain), Some(source)) = (job.grain(), &job.source) else {
            return Ok(job.source.iter().map(|_| None).collect());
        };
        let current = DropDate::current(job.zone(), grain);
        // A source with no date of its own has only today's files, whatever date the scope gives them.
        let first = if source.path.grain().is_some() { DropDate::containing(first.start, grain) } else { current };
        let mut dates: BTreeSet<_> = prompted.into_iter().filter(|date| (first..=current).contains(date)).collect();
        memory.unlistable.retain(|date, _| date.is_some_and(|date| date >= first));
        if is_round {
            dates.extend(memory.unlistable.keys().flatten());
            let known: BTreeMap<_, _> =
                drops::dates_since(&mut db, jobs::id(&job.name), &first.to_string()).await?.into_iter().collect();
            let finished: Vec<_> =
                known.iter().filter(|(_, is_finished)| **is_finished).map(|(date, _)| date).collect();
            let recent =
                finished.iter().rev().take(job.lookback.max(1)).next_back().copied().cloned().unwrap_or_default();
            let checks_gaps = now.duration_since(memory.gaps_checked_at) > OLD_GAPS;
            if checks_gaps {
                memory.gaps_checked_at = now;
            }
            dates.extend(first.through(current, grain).filter(|date| {
                let date = date.to_string();
                match known.get(&date) {
                    Some(true) => date >= recent && job.lookback > 0,
                    Some(false) => true,
                    None => date >= recent || checks_gaps,
                }
            }));
        }
        Ok(dates.into_iter().map(Some).collect())
    }

    /// Tells the ledger, the log and the job's owners what has changed.
    async fn tell(&self, memory: &mut Memory) {
        let job = &self.importer.job;
        memory.errors_in_a_row = if memory.error.is_some() { memory.errors_in_a_row + 1 } else { 0 };
        if memory.error.is_some() {
            memory.wake_by(Timestamp::now() + super::ERROR_BACKOFF.delay(memory.errors_in_a_row.into()));
        }
        let (trouble, error) = memory.trouble();
        let is_news = memory.told.as_ref() != Some(&trouble);
        if !is_news && job.notify.is_none() {
            return;
        }
        let _turn = self.turns.wait(1).await;
        if is_news {
            if let Some(error) = &error {
                tracing::error!(job = job.name, "{error}");
                notify::tell_of_outage(job, error).await;
            }
            let record = async { jobs::set_error(&mut self.importer.connect().await?, &job.name, error).await };
            if record.await.is_ok() || trouble != Trouble::None {
                memory.told = Some(trouble);
            }
        }
        if !notify::tell_of_changes(&self.importer).await {
            memory.wake_by(Timestamp::now() + SignedDuration::from_secs(30));
        }
    }
}
