//! Ends a pass: decides the drop's state under the table's lock, and publishes it if it is ready.

use super::WORKER;
use super::gate::{Gate, QUIET_FOR_A_PERSON};
use super::plan::{Plan, Work};
use super::run::{Ending, Next, Run};
use super::snapshot::LedgerSnapshot;
use crate::db::{Connection, TableName};
use crate::error::{Error, Kind, Result, failpoint};
use crate::ledger::{DropRecord, Json, Part, drops, parts};
use crate::model::text::counted;
use crate::model::{Counts, DropState, Hold, Mode, Outcome, PartState};
use crate::retry::Backoff;
use crate::source::Listing;
use jiff::{SignedDuration, Timestamp};
use std::time::Duration;

/// Staging that nobody has touched for this long is deleted.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Attempts, rejects and upserted keys are kept for this long.
const PRUNED_AFTER: SignedDuration = SignedDuration::from_hours(90 * 24);

/// When a watcher tries again what has failed `failures` times: from seconds, doubling up to an hour.
pub fn retry_at(failures: u64) -> Timestamp {
    Timestamp::now() + Backoff::new(Duration::from_secs(2), 2.0, Duration::from_secs(3600)).delay(failures)
}

fn until(time: Option<Timestamp>) -> Option<Duration> {
    time.map(|time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}

impl Ending {
    fn state(&self, drop: &DropRecord) -> DropState {
        match self.outcome {
            Outcome::Withdrawn => DropState::Withdrawn,
            Outcome::Unchanged | Outcome::Superseded if drop.state == DropState::Withdrawn => DropState::Withdrawn,
            Outcome::Published | Outcome::Unchanged => DropState::Published,
            Outcome::Superseded if drop.published_fingerprint.is_some() => DropState::Published,
            Outcome::Superseded => DropState::Superseded,
            Outcome::Held => DropState::Held,
            Outcome::Failed => DropState::Failed,
            Outcome::Loaded if drop.parts_failed > 0 => DropState::Failed,
            _ => DropState::Incomplete,
        }
    }

    /// What the ledger keeps of the message.
    fn stored_message(&self, state: DropState) -> &str {
        if state.is_finished() { "" } else { &self.message }
    }
}

impl Run<'_> {
    /// How the pass ends if it takes no further step. None where the drop is ready to be published, or has parts to load.
    fn ending(&mut self, listing: &Listing, snapshot: &LedgerSnapshot, plan: &Plan) -> Option<Ending> {
        let (job, drop) = (&self.importer.job, &snapshot.drop);
        Some(match plan {
            Plan::Absent => Ending::new(Outcome::Absent, ""),
            Plan::Unchanged if self.found_work => {
                if job.mode.is_staged() {
                    self.summary.rows = drop.counts.0;
                }
                Ending::new(Outcome::Published, "")
            }
            Plan::Unchanged => {
                let settings = job.settings_mark(self.request.date);
                if listing
                    .parts
                    .iter()
                    .filter_map(|object| snapshot.parts.get(&snapshot.part_id(object)))
                    .any(|part| part.settings != settings)
                {
                    self.note("settings that shape the rows have changed since this drop was loaded: apply them with --reload".into());
                }
                Ending::new(
                    Outcome::Unchanged,
                    if listing.is_absent() { "its files are gone, and its rows stay" } else { "nothing is new" },
                )
            }
            Plan::Superseded(live) => Ending {
                holds: vec![Hold::Older],
                ..Ending::new(Outcome::Superseded, format!("the table holds the drop of {live}"))
            },
            Plan::Withdrawn(live) => Ending::withdrawn(live),
            Plan::Held(holds, reason) => Ending { holds: holds.clone(), ..Ending::new(Outcome::Held, reason) },
            Plan::AsBefore => {
                let outcome = if drop.state == DropState::Held { Outcome::Held } else { Outcome::Failed };
                Ending {
                    holds: drop.holds.0.clone(),
                    look_again_in: until(drop.retry_at),
                    ..Ending::new(outcome, &drop.message)
                }
            }
            Plan::Work(work) if !work.tasks.is_empty() => return None,
            Plan::Work(work) => return self.ending_of_work(listing, snapshot, work),
        })
    }

    fn ending_of_work(&self, listing: &Listing, snapshot: &LedgerSnapshot, work: &Work) -> Option<Ending> {
        let situation = self.situation(listing, snapshot);
        let failed: Vec<_> = work
            .unfinished
            .iter()
            .filter(|part| part.state == PartState::Failed && situation.is_in_shard(part))
            .collect();
        if let Some(first) = failed.first() {
            let others = if failed.len() > 1 { format!(" (and {} more)", failed.len() - 1) } else { String::new() };
            let message = format!("{}{others}: {}", first.name, first.error.as_deref().unwrap_or_default());
            return Some(Ending {
                look_again_in: until(failed.iter().filter_map(|part| part.retry_at).min()),
                ..Ending::new(Outcome::Failed, message)
            });
        }
        let incomplete =
            |reason: &str| Ending { holds: vec![Hold::Incomplete], ..Ending::new(Outcome::Incomplete, reason) };
        match &work.gate {
            _ if listing.is_absent() => Some(Ending::new(Outcome::Absent, work.gate.reason())),
            Gate::Closed(reason) => Some(incomplete(reason)),
            Gate::Quiet(left, reason) => Some(Ending { look_again_in: Some(*left), ..incomplete(reason) }),
            Gate::Open(_) if work.unfinished.is_empty() => None,
            Gate::Open(_) => Some(Ending::new(
                Outcome::Loaded,
                format!("{} left to other shards", counted(work.unfinished.len(), "part")),
            )),
        }
    }

    /// A person waits out a short quiet time.
    fn next(&self, ending: Ending) -> Next {
        match ending.look_again_in {
            Some(left)
                if ending.outcome == Outcome::Incomplete && !self.request.unattended && left <= QUIET_FOR_A_PERSON =>
            {
                Next::AwaitQuiet(left.min(Duration::from_secs(5)), ending)
            }
            _ => Next::End(ending),
        }
    }

    /// How the pass ends, if the ledger already says so and nothing need be locked or written.
    pub async fn foregone(&mut self, listing: &Listing, snapshot: &LedgerSnapshot, plan: &Plan) -> Option<Next> {
        let mut ending = self.ending(listing, snapshot, plan)?;
        match plan {
            Plan::Absent => ending.message = self.importer.describe_absence(&self.request, self.place()).await,
            Plan::Unchanged if !snapshot.is_recorded => {}
            _ if self.is_recorded(snapshot, &ending) => {}
            _ => return None,
        }
        Some(self.next(ending))
    }

    fn is_recorded(&self, snapshot: &LedgerSnapshot, ending: &Ending) -> bool {
        let (drop, state) = (&snapshot.drop, ending.state(&snapshot.drop));
        let is_same_version = state.is_finished() || drop.details.held_version == self.held_version(ending);
        snapshot.is_recorded
            && !snapshot.is_outdated
            && drop.state == state
            && drop.message == ending.stored_message(state)
            && is_same_version
    }

    fn held_version(&self, ending: &Ending) -> Option<String> {
        (!ending.holds.is_empty()).then(|| self.look.version())
    }

    /// Ends the pass before its plan is carried out.
    pub async fn stop_at(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
        ending: Ending,
    ) -> Result<Next> {
        if !self.is_recorded(snapshot, &ending) {
            drops::lock_table(db, &snapshot.name).await?;
            let snapshot = self.read_facts(db, listing).await?;
            self.save_ending(db, &snapshot, snapshot.drop.clone(), &ending).await?;
            db.commit().await?;
        }
        Ok(Next::End(ending))
    }

    /// A hold that the job's earlier settings met would otherwise stay an alarm for ever.
    pub async fn clear_obsolete_holds(&self, db: &mut Connection, snapshot: &LedgerSnapshot) -> Result<()> {
        let obsolete = drops::obsolete_holds(db, &snapshot.drop).await?;
        if obsolete.is_empty() {
            return Ok(());
        }
        drops::lock_table(db, &snapshot.name).await?;
        drops::forget_if_empty(db, obsolete.iter().map(|drop| drop.id).collect()).await?;
        db.commit().await
    }

    pub async fn conclude(&mut self, db: &mut Connection, listing: &Listing, name: &TableName) -> Result<Next> {
        self.prepare_change_log(db, name).await?;
        drops::lock_table(db, name).await?;
        let snapshot = self.read_facts(db, listing).await?;
        self.count_parts(listing, &snapshot);
        let plan = self.situation(listing, &snapshot).plan();
        let is_stale =
            matches!(&plan, Plan::Work(work) if !work.tasks.is_empty() || self.needs_recording(&snapshot, work));
        let ending = match self.ending(listing, &snapshot, &plan) {
            _ if is_stale => None,
            Some(ending) => {
                self.save_ending(db, &snapshot, snapshot.drop.clone(), &ending).await.map(|()| Some(ending))?
            }
            None if self.importer.job.mode.is_staged() => self.publish(db, listing, &snapshot).await?,
            None => Some(self.complete_append(db, listing, &snapshot).await?),
        };
        let Some(ending) = ending else {
            db.rollback().await;
            return Ok(Next::Again(Duration::from_millis(10), "the drop's files or parts keep changing".into()));
        };
        self.stamp_table(db, &snapshot).await?;
        self.keep_house(db, &snapshot.drop).await?;
        failpoint("before-publish-commit")?;
        db.commit().await?;
        failpoint("after-publish-commit")?;
        // Of several workers, only the one that published does this.
        if ending.outcome == Outcome::Published && !matches!(plan, Plan::Unchanged) {
            self.refresh_statistics(db, &snapshot).await;
        }
        Ok(self.next(ending))
    }

    /// Appended rows are already in the table. This only says that all of them are.
    async fn complete_append(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
    ) -> Result<Ending> {
        self.check_appended_drop(db, listing, snapshot).await?;
        let totals = parts::totals(db, snapshot.drop.id).await?;
        let loaded = totals.read - totals.rejected;
        let counts =
            Counts { read: totals.read, loaded, rejected: totals.rejected, added: loaded, ..Counts::default() };
        let ending = Ending::new(
            if self.found_work || !snapshot.drop.state.is_finished() { Outcome::Published } else { Outcome::Unchanged },
            "",
        );
        let mut drop = self.as_published(listing, snapshot, counts);
        let columns = snapshot.table.iter().flat_map(|table| &table.columns);
        drop.details.written_columns = columns.map(|column| column.name.clone()).collect();
        self.save_ending(db, snapshot, drop, &ending).await?;
        // Its parts may have taken the place of all that another sheet or scope had appended.
        let mut replaced = drops::overlapping(db, &snapshot.drop).await?;
        replaced.retain(|other| other.source == snapshot.drop.source && other.date == snapshot.drop.date);
        drops::forget_if_empty(db, replaced.iter().map(|other| other.id).collect()).await?;
        Ok(ending)
    }

    pub fn as_published(&self, listing: &Listing, snapshot: &LedgerSnapshot, counts: Counts) -> DropRecord {
        DropRecord {
            published_at: Some(Timestamp::now()),
            published_fingerprint: Some(listing.fingerprint()),
            published_parts: listing.parts.len() as u64,
            was_marked: listing.is_marked(),
            counts: Json(counts),
            rows_live: counts.added + counts.updated + counts.unchanged,
            failures: 0,
            ..snapshot.drop.clone()
        }
    }

    pub async fn save_ending(
        &self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        drop: DropRecord,
        ending: &Ending,
    ) -> Result<()> {
        let drop = self.ended(with_totals(db, drop).await?, ending);
        self.enter_drop(db, snapshot, drop).await
    }

    fn ended(&self, mut drop: DropRecord, ending: &Ending) -> DropRecord {
        let state = ending.state(&drop);
        let open = Some(ending).filter(|_| !state.is_finished());
        drop.details.held_version = open.and_then(|ending| self.held_version(ending));
        DropRecord {
            state,
            message: ending.stored_message(state).into(),
            holds: Json(open.map(|ending| ending.holds.clone()).unwrap_or_default()),
            command: open.and_then(|ending| self.command(ending)).unwrap_or_default(),
            retry_at: drop.retry_at.filter(|_| state == DropState::Failed),
            ..drop
        }
    }

    /// Staging never outlives its drop, and what only explains the past is pruned in time.
    async fn keep_house(&self, db: &mut Connection, drop: &DropRecord) -> Result<()> {
        for abandoned in drops::abandoned(db, drop.table_id, Timestamp::now() - ABANDONED_AFTER).await? {
            let staged = parts::of_drop(db, abandoned.id)
                .await?
                .into_iter()
                .filter(|part| part.chunks > 0)
                .map(|part| part.id)
                .collect();
            let staged = parts::try_lock(db, staged).await?;
            parts::unload(db, staged).await?;
        }
        failpoint("in-clean-up")?;
        drops::prune(db, drop.table_id, Timestamp::now() - PRUNED_AFTER).await
    }

    /// The rows are safe whatever becomes of this.
    async fn refresh_statistics(&self, db: &mut Connection, snapshot: &LedgerSnapshot) {
        let Counts { added, updated, removed, unchanged, .. } = self.summary.rows;
        let changed = added + updated + removed;
        // A server's own statistics keep up with appends, where a pass over a sample would cost a tenth of the load.
        if self.importer.job.mode == Mode::Append && !self.importer.database.has_one_writer() && !self.made_table {
            return;
        }
        let refresh = async {
            if changed >= 1000 && changed * 10 >= unchanged.max(drops::rows_expected(db, snapshot.drop.table_id).await?)
            {
                crate::table::refresh_statistics(db, &snapshot.name).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = refresh.await {
            tracing::warn!("cannot refresh the statistics of {}: {}", snapshot.name, error.message);
        }
    }

    /// Leaves word in the ledger of why the run ended, if the ledger can be reached.
    pub async fn end_in_error(&mut self, error: Error) -> Ending {
        self.summary.is_usage_error = error.kind == Kind::Usage;
        self.summary.is_data_error = error.kind == Kind::Data;
        let mut ending = match error.kind {
            Kind::Paused => Ending::new(
                Outcome::Paused,
                format!(
                    "the job is paused: go on with bucketload resume {}",
                    crate::model::text::shell_word(&self.summary.job)
                ),
            ),
            Kind::Stopped => Ending::new(Outcome::Stopped, error.to_string()),
            _ => Ending::new(Outcome::Failed, error.to_string()),
        };
        let (Some(name), Some(id), false) = (&self.table_name, self.drop_id, self.summary.is_unrecorded) else {
            return ending;
        };
        let record = async {
            let mut db = self.importer.connect().await?;
            drops::lock_table(&mut db, name).await?;
            let mine = parts::of_drop(&mut db, id)
                .await?
                .into_iter()
                .filter(|part| part.state == PartState::Loading && part.worker == *WORKER);
            let mine = parts::try_lock(&mut db, mine.map(|part| part.id).collect())
                .await?
                .into_iter()
                .filter(|part| part.state == PartState::Loading);
            parts::save(&mut db, &mine.map(|part| Part { state: PartState::Pending, ..part }).collect::<Vec<_>>())
                .await?;
            let mut retry = None;
            if let Some(drop) = drops::find(&mut db, id)
                .await?
                .filter(|drop| !drop.state.is_finished() && (drop.state != DropState::Held || self.found_work))
            {
                retry = (ending.outcome == Outcome::Failed).then(|| retry_at(drop.failures));
                let drop = DropRecord { failures: drop.failures + u64::from(retry.is_some()), retry_at: retry, ..drop };
                let drop = self.ended(with_totals(&mut db, drop).await?, &ending);
                drops::save(&mut db, &drop).await?;
            }
            db.commit().await.map(|()| retry)
        };
        if let Ok(Ok(retry)) = tokio::time::timeout(Duration::from_secs(3), record).await {
            ending.look_again_in = until(retry);
        }
        ending
    }
}

/// Stamps a drop with its parts' totals, this worker and the time.
pub async fn with_totals(db: &mut Connection, drop: DropRecord) -> Result<DropRecord> {
    let totals = parts::totals(db, drop.id).await?;
    Ok(DropRecord {
        parts: totals.parts,
        parts_finished: totals.finished,
        parts_failed: totals.failed,
        bytes: totals.bytes,
        attempts: totals.attempts,
        worker: WORKER.clone(),
        updated_at: Timestamp::now(),
        ..drop
    })
}
