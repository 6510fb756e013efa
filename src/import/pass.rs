//! One pass over a drop: the steps in their order. Only this file keeps anything from one step or pass to the next.

use super::context::PassContext;
use super::ending::{Ending, time_until};
use super::importer::Importer;
use super::load::{self, LoadTally, Sink};
use super::log::RunLog;
use super::plan::{Observation, Plan};
use super::request::Request;
use super::snapshot::LedgerSnapshot;
use super::summary::{PartReport, Summary};
use super::{finish, reconcile, record};
use crate::db::{Connection, TableName};
use crate::error::{Kind, Result};
use crate::ledger::jobs;
use crate::model::Outcome;
use crate::source::{Evidence, Listing};
use crate::table;
use jiff::Timestamp;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A run that has failed or been stopped spends no longer than this on saying so in the ledger.
const SAVE_ERROR_WITHIN: Duration = Duration::from_secs(3);

pub struct RunState<'a> {
    importer: &'a Importer,
    /// What remains of the request. An option is cleared once it has had its effect.
    request: Request,
    sink: Arc<dyn Sink>,
    log: Arc<RunLog>,
    table_name: Option<TableName>,
    /// The drop's files and parts as they were last seen.
    observation: Observation,
    report: PartReport,
    loads: LoadTally,
    /// This run has seen the drop unfinished, so it reports "published" even if another process gets there first.
    found_work: bool,
    started: Instant,
}

impl<'a> RunState<'a> {
    pub fn new(importer: &'a Importer, request: Request) -> Self {
        RunState {
            importer,
            sink: load::sink_for(&importer.job),
            log: Arc::new(RunLog::new(importer.job.name.clone(), request.date.map(|date| date.to_string()))),
            request,
            table_name: None,
            observation: Observation::default(),
            report: PartReport::default(),
            loads: LoadTally::default(),
            found_work: false,
            started: Instant::now(),
        }
    }

    pub async fn pass(&mut self) -> Result<Ending> {
        let (importer, job, request, log) =
            (self.importer, &*self.importer.job, self.request.clone(), self.log.clone());

        // List.
        let check_pause = async { jobs::fail_if_paused(&mut importer.connect().await?, &job.name).await };
        let ((), listing) = tokio::try_join!(check_pause, importer.list(&request))?;
        let mut db = importer.connect().await?;
        let table_name = self.resolve_table_name(&mut db).await?;
        let mut snapshot = LedgerSnapshot::read(&mut db, job, &request, &table_name, &listing).await?;
        let observation = self.observe(&listing, &snapshot);
        let (listing, table_name) = (&listing, &table_name);
        let pass = PassContext { importer, job, request: &request, table_name, listing, observation, log: &log };

        // Plan, and reconcile.
        let mut plan = pass.plan_input(&snapshot, &self.loads.failed).plan();
        if let Some(old_name) = &request.renamed_from {
            reconcile::take_over_record(&mut db, pass, &snapshot, old_name).await?;
            self.request.renamed_from = None;
            return Err(Kind::StartOver.error("the table has taken over the record of its old name"));
        }
        if let Some(held) = reconcile::reconcile(&mut db, pass, &snapshot, &plan).await? {
            record::save_hold(&mut db, pass, &snapshot, &held).await?;
            return Ok(held);
        }

        // Record.
        if record::is_needed(&request, &snapshot, &plan) {
            // A drop may have so many parts that two snapshots of them would take too much memory.
            drop((snapshot, plan));
            (snapshot, plan) = record::save_plan(&mut db, pass, &self.loads.failed).await?;
            self.report.recorded_drop = Some(snapshot.drop.id);
        }
        // Once the parts are reset for a reload, a later plan must not reset them again.
        if let Plan::Work(_) = plan {
            self.request.reload = false;
        }
        let request = self.request.clone();
        let pass = PassContext { request: &request, ..pass };

        // Load.
        match plan {
            Plan::Work(work) if !work.tasks.is_empty() => {
                drop(db);
                self.found_work = true;
                load::load(pass, &snapshot, work, &self.sink, &mut self.loads).await?;
                if listing.evidence == Evidence::Partial {
                    return Err(Kind::StartOver.error("the source is still listing the drop's parts"));
                }
                db = importer.connect().await?;
            }
            plan => {
                let ending = pass.plan_input(&snapshot, &self.loads.failed).ending(&plan, self.found_work);
                if let Some(ending) = finish::ending_if_nothing_to_save(pass, &snapshot, &plan, ending).await {
                    return Ok(ending);
                }
            }
        }
        drop(snapshot);

        // Finish.
        let finished = self.finish(&mut db, pass).await;
        if finished.as_ref().is_err_and(|error| error.kind == Kind::StartOver) {
            db.rollback().await;
        }
        finished
    }

    /// Plans once more, now under the table's lock, and ends the drop accordingly.
    async fn finish(&mut self, db: &mut Connection, pass: PassContext<'_>) -> Result<Ending> {
        let snapshot = finish::lock(db, pass).await?;
        self.count_parts(pass.listing, &snapshot);
        let input = pass.plan_input(&snapshot, &self.loads.failed);
        let plan = input.plan();
        if plan.has_tasks() || record::is_needed(pass.request, &snapshot, &plan) {
            return Err(Kind::StartOver.error("the drop's files or parts keep changing"));
        }
        let ending = match input.ending(&plan, self.found_work) {
            Some(ending) => record::save_ending(db, pass, &snapshot, snapshot.drop.clone(), ending).await?,
            None => {
                // Every shard has loaded its share and may have exited, so this run loads whatever has to be read again.
                self.request.shard = None;
                self.found_work |= !snapshot.drop.state.is_finished();
                self.sink.complete(db, pass, &snapshot, self.found_work).await?
            }
        };
        finish::commit(db, &snapshot, self.found_work).await?;
        // Of several workers, only the one that published refreshes the statistics.
        if ending.outcome == Outcome::Published
            && !matches!(plan, Plan::Unchanged)
            && self.sink.outdates_statistics(&self.importer.database, &snapshot)
        {
            finish::refresh_statistics(db, &snapshot, ending.rows.unwrap_or(self.report.rows)).await;
        }
        Ok(ending)
    }

    /// Resolves the name once, so that all passes mean the same table.
    async fn resolve_table_name(&mut self, db: &mut Connection) -> Result<TableName> {
        if let Some(name) = &self.table_name {
            return Ok(name.clone());
        }
        let name = db.resolve(&table::parse_name(&self.importer.job.table)?).await?;
        Ok(self.table_name.insert(name).clone())
    }

    fn observe(&mut self, listing: &Listing, snapshot: &LedgerSnapshot) -> Observation {
        let seen = self.importer.changes.observe(snapshot.drop.id, listing, Timestamp::now());
        self.observation = Observation { is_new: seen.is_new || self.observation.is_new, ..seen };
        self.count_parts(listing, snapshot);
        listing.notes.iter().for_each(|note| self.log.note(note));
        if self.request.is_for_other_version(&seen.version()) {
            self.log.note("its files have changed since the version that was allowed, so the holds apply again");
        }
        self.observation
    }

    fn count_parts(&mut self, listing: &Listing, snapshot: &LedgerSnapshot) {
        self.report = PartReport::of(listing, snapshot, &self.loads.attempted);
        self.report.rows = self.sink.table_counts(self.report.rows, self.loads.removed);
    }

    /// Makes the summary. An error is also saved in the ledger, if the drop is there and the ledger can be reached.
    pub async fn summarize(&self, ended: Result<Ending>) -> Summary {
        let (importer, job) = (self.importer, &self.importer.job);
        let error_kind = ended.as_ref().err().map(|error| error.kind);
        let mut ending = ended.unwrap_or_else(|error| Ending::of_error(&error, &job.name));
        if let (Some(_), Some(table), Some(drop_id)) = (error_kind, &self.table_name, self.report.recorded_drop) {
            let save = async {
                self.loads.await_transactions().await;
                let save = || record::save_error(importer, table, drop_id, &ending, self.found_work);
                match save().await {
                    // A signal interrupts every open SQLite transaction once, and may have caught this one.
                    Err(error) if error.kind == Kind::Stopped => save().await,
                    saved => saved,
                }
            };
            if let Ok(Ok(Some(retry_at))) = tokio::time::timeout(SAVE_ERROR_WITHIN, save).await {
                ending.look_again_in = Some(time_until(retry_at, Timestamp::now()));
            }
        }
        ending.note.iter().for_each(|note| self.log.note(note));
        Summary {
            job: job.name.clone(),
            date: self.request.date.map(|date| date.to_string()),
            source: self.request.place(job),
            table: job.table.clone(),
            command: ending.command(&importer.command, &self.request, &self.observation.version()),
            outcome: ending.outcome,
            message: ending.message,
            holds: ending.holds,
            parts: self.report.parts,
            rows: ending.rows.unwrap_or(self.report.rows),
            seconds: self.started.elapsed().as_secs_f64(),
            failures: self.report.failures.clone(),
            notes: self.log.notes(),
            is_usage_error: error_kind == Some(Kind::Usage),
            is_data_error: error_kind == Some(Kind::Data),
            is_unrecorded: self.report.recorded_drop.is_none(),
            look_again_in: ending.look_again_in,
        }
    }

    pub fn finished_parts(&self) -> u64 {
        self.report.parts.loaded + self.report.parts.skipped
    }

    pub fn is_unattended(&self) -> bool {
        self.request.unattended
    }

    pub fn log(&self) -> &RunLog {
        &self.log
    }
}
