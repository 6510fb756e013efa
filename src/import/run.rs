//! One run of one drop: passes over it until one comes to an end.

use super::gate::Observation;
use super::identity::Finding;
use super::plan::{Plan, PlanInput};
use super::snapshot::LedgerSnapshot;
use super::staging_copy::StagingCopy;
use super::{Failure, Importer, PartCounts, Request, Summary, WORKER};
use crate::db::TableName;
use crate::error::{Error, Kind, Result, Retry};
use crate::ledger::jobs;
use crate::model::{Counts, Hold, Outcome, PartState};
use crate::retry::{RetryPolicy, Wait};
use crate::source::Listing;
use jiff::Timestamp;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The place of a drop that is given as links.
pub const LINKS: &str = "links";
const MOST_NOTES: usize = 20;
/// How long a person waits for files that never stop changing.
const MOST_QUIET_WAIT: Duration = Duration::from_secs(600);

pub struct Run<'a> {
    pub importer: &'a Importer,
    pub request: Request,
    pub table_name: Option<TableName>,
    pub drop_id: Option<i64>,
    pub look: Observation,
    pub given_up: HashMap<i64, String>,
    /// Parts that this run set out to load.
    pub attempted: HashSet<i64>,
    /// The drop was not yet published when this run looked.
    pub found_work: bool,
    pub made_table: bool,
    /// Under `append`: rows that gave way to corrected ones.
    pub removed: u64,
    pub staging_copy: Arc<StagingCopy>,
    pub summary: Summary,
    said: HashSet<String>,
    started: Instant,
}

/// How a pass ends.
pub enum Next {
    End(Ending),
    /// Another pass, after this long and for this reason.
    Again(Duration, String),
    /// Another pass, once the drop may have been quiet for long enough. Otherwise it ends so.
    AwaitQuiet(Duration, Ending),
}

#[derive(Clone)]
pub struct Ending {
    pub outcome: Outcome,
    pub message: String,
    pub holds: Vec<Hold>,
    /// The flags that get it published, where those are not `--allow` and its holds.
    pub flags: Option<String>,
    pub look_again_in: Option<Duration>,
}

impl Ending {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Ending { outcome, message: message.into(), holds: Vec::new(), flags: None, look_again_in: None }
    }

    pub fn held(hold: Hold, message: String) -> Self {
        Ending { holds: vec![hold], ..Ending::new(Outcome::Held, message) }
    }

    pub fn withdrawn(live_date: &str) -> Self {
        let message =
            format!("a person went back from it to the drop of {live_date}, and its files have not changed since");
        Ending { holds: vec![Hold::Withdrawn], ..Ending::new(Outcome::Withdrawn, message) }
    }
}

impl<'a> Run<'a> {
    pub fn new(importer: &'a Importer, request: Request) -> Self {
        let job = &importer.job;
        let source = job.source.as_ref().filter(|_| request.links.is_none());
        let place = source.map_or_else(|| LINKS.into(), |source| source.on(request.date).to_string());
        let summary = Summary {
            job: job.name.clone(),
            date: request.date.map(|date| date.to_string()),
            source: place,
            table: job.table.clone(),
            outcome: Outcome::Failed,
            message: String::new(),
            holds: Vec::new(),
            command: None,
            parts: PartCounts::default(),
            rows: Counts::default(),
            seconds: 0.0,
            failures: Vec::new(),
            notes: Vec::new(),
            is_usage_error: false,
            is_data_error: false,
            is_unrecorded: true,
            look_again_in: None,
        };
        Run {
            importer,
            request,
            table_name: None,
            drop_id: None,
            look: Observation { unchanged_for: Duration::ZERO, is_new: false, fingerprint: 0 },
            given_up: HashMap::new(),
            attempted: HashSet::new(),
            found_work: false,
            made_table: false,
            removed: 0,
            staging_copy: Arc::default(),
            summary,
            said: HashSet::new(),
            started: Instant::now(),
        }
    }

    /// The source, with its date filled in.
    pub fn place(&self) -> &str {
        &self.summary.source
    }

    pub fn date(&self) -> Option<String> {
        self.summary.date.clone()
    }

    pub fn note(&mut self, note: String) {
        if !self.summary.notes.contains(&note) && self.summary.notes.len() < MOST_NOTES {
            self.summary.notes.push(note);
        }
    }

    pub fn say_once(&mut self, line: String) {
        if self.said.insert(line.clone()) {
            tracing::info!(job = self.summary.job, date = self.summary.date, "{line}");
        }
    }

    pub fn allows(&self, hold: Hold) -> bool {
        self.request.allows(&self.importer.job, self.look, hold)
    }

    pub fn situation<'s>(&'s self, listing: &'s Listing, snapshot: &'s LedgerSnapshot) -> PlanInput<'s> {
        PlanInput {
            job: &self.importer.job,
            request: &self.request,
            listing,
            snapshot,
            settings: self.importer.job.settings_mark(self.request.date),
            look: self.look,
            now: Timestamp::now(),
            given_up: &self.given_up,
        }
    }

    pub async fn until_it_ends(&mut self) -> Summary {
        let importer = self.importer;
        let ended =
            importer.stop.run_until_cancelled(Box::pin(self.passes())).await.unwrap_or_else(|| Err(Error::stopped()));
        importer.progress.begin(0, 0);
        let ending = match ended {
            Ok(ending) => ending,
            Err(error) => self.end_in_error(error).await,
        };
        let command = self.command(&ending);
        let Ending { outcome, message, holds, look_again_in, .. } = ending;
        Summary {
            outcome,
            message,
            holds,
            command,
            look_again_in,
            seconds: self.started.elapsed().as_secs_f64(),
            ..self.summary.clone()
        }
    }

    /// The command that gets a held or incomplete drop published.
    pub fn command(&self, ending: &Ending) -> Option<String> {
        let allowed: BTreeSet<_> = self.request.allow.iter().chain(&ending.holds).collect();
        let allowed = allowed.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let date = self.date().map(|date| format!(" --date {date}")).unwrap_or_default();
        let flags =
            ending.flags.clone().unwrap_or_else(|| format!("--allow {allowed} --if-version {}", self.look.version()));
        (!ending.holds.is_empty()).then(|| format!("{}{date} {flags}", self.importer.command))
    }

    async fn passes(&mut self) -> Result<Ending> {
        let importer = self.importer;
        let policy = RetryPolicy::of(&importer.job);
        let (mut waits, mut wait) = (policy.delays(), Wait::new(importer.job.timeout));
        let (started, mut most_finished) = (Instant::now(), 0);
        loop {
            let rows_before = importer.progress.all_rows.get();
            let next = self.pass().await;
            // A file that is rewritten and loaded over and over is no progress.
            let finished = self.summary.parts.loaded + self.summary.parts.skipped;
            if finished > most_finished {
                most_finished = finished;
                wait.reset();
            }
            match next {
                Ok(Next::End(ending)) => return Ok(ending),
                Ok(Next::AwaitQuiet(_, ending)) if started.elapsed() > MOST_QUIET_WAIT => return Ok(ending),
                Ok(Next::AwaitQuiet(pause, ending)) => {
                    self.say_once(format!("waiting: {}", ending.message));
                    tokio::time::sleep(pause).await;
                    wait.reset();
                }
                Ok(Next::Again(pause, reason)) => wait.sleep(pause, &reason).await?,
                Err(error) if error.kind == Kind::StartOver => {
                    wait.sleep(Duration::from_millis(100), &error.message).await?
                }
                Err(error) if error.kind.retry() == Retry::Now => {
                    if importer.progress.all_rows.get() > rows_before {
                        waits = policy.delays();
                    }
                    let pause = waits.next().ok_or_else(|| error.clone())?;
                    importer.progress.all_retries.add(1);
                    tracing::warn!(
                        job = self.summary.job,
                        date = self.summary.date,
                        "trying again after: {}",
                        error.message
                    );
                    tokio::time::sleep(pause).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn pass(&mut self) -> Result<Next> {
        let importer = self.importer;
        let open = async { jobs::obey_pause(&mut importer.connect().await?, &importer.job.name).await };
        let ((), listing) = tokio::try_join!(open, importer.list(&self.request))?;
        let mut db = importer.connect().await?;
        let mut snapshot = self.read_facts(&mut db, &listing).await?;
        let name = snapshot.name.clone();
        let look = importer.memory().sightings.look(snapshot.drop.id, &listing, Timestamp::now());
        self.look = Observation { is_new: look.is_new || self.look.is_new, ..look };
        self.count_parts(&listing, &snapshot);
        listing.notes.iter().for_each(|note| self.note(note.clone()));

        let mut plan = self.situation(&listing, &snapshot).plan();
        if self.request.is_for_other_files(self.look) {
            self.note("its files have changed since the version that was allowed, so the holds apply again".into());
        }
        match self.reconcile(&mut db, &listing, &snapshot, &plan).await? {
            Finding::Agrees => self.clear_obsolete_holds(&mut db, &snapshot).await?,
            Finding::Corrected => return Ok(Next::Again(Duration::ZERO, "the ledger keeps changing".into())),
            Finding::Stop(ending) => return self.stop_at(&mut db, &listing, &snapshot, ending).await,
        }
        if matches!(&plan, Plan::Work(work) if self.needs_recording(&snapshot, work)) {
            // A drop may have so many parts that two copies of them would fill the memory.
            drop((snapshot, plan));
            (snapshot, plan) = self.record(&mut db, &listing, &name).await?;
            self.summary.is_unrecorded = false;
        }
        // The parts have been reset, and must not be again.
        self.request.reload &= !matches!(plan, Plan::Work(_));
        match plan {
            Plan::Work(work) if !work.tasks.is_empty() => {
                drop(db);
                self.found_work = true;
                self.load(&listing, &snapshot, work).await?;
                if listing.evidence == crate::source::Evidence::Partial {
                    return Err(Kind::StartOver.error("the source is still listing the drop's parts"));
                }
                db = importer.connect().await?;
            }
            plan => {
                if let Some(next) = self.foregone(&listing, &snapshot, &plan).await {
                    return Ok(next);
                }
            }
        }
        drop(snapshot);
        self.conclude(&mut db, &listing, &name).await
    }

    /// Brings the summary up to date with the ledger.
    pub fn count_parts(&mut self, listing: &Listing, snapshot: &LedgerSnapshot) {
        let (mut counts, mut rows) =
            (PartCounts { total: listing.parts.len() as u64, ..PartCounts::default() }, Counts::default());
        self.summary.failures.clear();
        for object in &listing.parts {
            match snapshot.parts.get(&snapshot.part_id(object)).filter(|part| part.version == object.recorded_version())
            {
                Some(part)
                    if part.state.is_finished() && self.attempted.contains(&part.id) && part.worker == *WORKER =>
                {
                    counts.loaded += 1;
                    rows.read += part.rows_read;
                    rows.rejected += part.rows_rejected;
                }
                Some(part) if part.state.is_finished() => counts.skipped += 1,
                Some(part) if part.state == PartState::Failed => {
                    counts.failed += 1;
                    self.summary
                        .failures
                        .push(Failure { part: part.name.clone(), error: part.error.clone().unwrap_or_default() });
                }
                _ => counts.waiting += 1,
            }
        }
        rows.loaded = rows.read - rows.rejected;
        if !self.importer.job.mode.is_staged() {
            (rows.added, rows.removed) = (rows.loaded, self.removed);
        }
        (self.summary.parts, self.summary.rows, self.summary.is_unrecorded) = (counts, rows, !snapshot.is_recorded);
        self.drop_id = Some(snapshot.drop.id);
    }
}
