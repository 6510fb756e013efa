//! Loads one part, or a group of small ones, in the transaction that also holds their ledger rows.
//!
//! The parts' rows are locked from before the first write until the commit, and the commit carries both the data and
//! the ledger's count of it. That is all there is to exactly once.

use super::feed::{PartDecoder, Start};
use super::input::DownloadCache;
use super::loading::PartAttempt;
use super::plan::Task;
use super::progress::RateLimiter;
use super::schedule::SMALL_AT_ONCE;
use super::staging_copy::StagingCopy;
use super::writer::PartWriter;
use super::{Progress, WORKER};
use crate::config::{Job, Limit};
use crate::db::{Connection, Database, Table};
use crate::decode::Target;
use crate::error::{Error, Kind, Result, failpoint};
use crate::ledger::{Part, jobs, parts};
use crate::model::text::counted;
use crate::model::{Mode, PartState};
use crate::source::Fetcher;
use crate::table;
use futures::StreamExt;
use std::{collections::HashMap, sync::Arc};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone)]
pub struct Loader {
    pub job: Arc<Job>,
    pub database: Database,
    pub fetcher: Fetcher,
    pub progress: Arc<Progress>,
    pub limiter: Option<Arc<RateLimiter>>,
    pub target: Arc<Target>,
    pub table: Option<Arc<Table>>,
    pub copies: Arc<DownloadCache>,
    pub staging_copy: Arc<StagingCopy>,
    /// What the survey already failed on, by URL.
    pub unreadable: Arc<HashMap<String, Error>>,
    /// Turns at decoding small parts.
    pub decoding: Arc<tokio::sync::Semaphore>,
}

type Fetching = AbortOnDropHandle<Result<Arc<DownloadCache>>>;

/// What one transaction loads.
#[derive(Clone)]
pub struct LoadUnit {
    pub tasks: Vec<Task>,
    /// Small parts, of which each may fail alone. Otherwise the tasks stand or fall together.
    pub is_group: bool,
    pub retire: Vec<Part>,
    /// Find and reject the rows that the database refuses, which is slower than failing.
    pub isolates_refused_rows: bool,
}

impl LoadUnit {
    pub fn of(tasks: Vec<Task>) -> Self {
        LoadUnit { tasks, is_group: false, retire: Vec::new(), isolates_refused_rows: false }
    }
}

pub enum Fate {
    Loaded {
        notes: Vec<String>,
        removed: u64,
    },
    Failed(Arc<Part>),
    /// Another process has it.
    Busy(Task),
    NeedsSurvey(Task),
    Again(LoadUnit),
    Interrupted(Error),
}

/// Why a transaction ends early.
pub enum Abort {
    /// The part is at fault.
    Part(Error),
    NeedsSurvey,
    /// Another process took the part up at a checkpoint.
    Overtaken,
    Database(Error),
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Abort::Database(error)
    }
}

impl Loader {
    pub async fn load(mut self, mut unit: LoadUnit) -> Result<Vec<Fate>> {
        let mut fates = Vec::new();
        let mut db = self.database.connect().await?;
        let fetching = self.fetch_ahead(&mut db, &unit).await?;
        self.lock(&mut db, &mut unit, &mut fates).await?;
        let unclaimed = unit.tasks.iter().filter(|task| !task.is_claimed).map(|task| task.part.id).collect();
        parts::mark_loading(&mut db, unclaimed, &WORKER).await?;
        db.commit().await?;
        if unit.tasks.is_empty() {
            return Ok(fates);
        }
        unit.tasks.iter_mut().for_each(|task| task.is_claimed = true);
        failpoint("after-claim")?;

        if let Some(fetching) = fetching {
            match fetching.await? {
                Ok(copies) => self.copies = copies,
                Err(error) => self.unreadable = Arc::new([(unit.tasks[0].object.url.clone(), error)].into()),
            }
        }
        self.lock(&mut db, &mut unit, &mut fates).await?;
        unit.isolates_refused_rows |= self.job.max_rejects != Limit::Rows(0) && !unit.is_group;
        let mut attempts: Vec<_> = unit.tasks.iter().map(|task| PartAttempt::new(task, &self)).collect();
        let mut current = 0;
        let written = self.write(&mut db, &unit, &mut attempts, &mut current, &mut fates).await;
        db.rollback().await;
        drop(db);
        let halt = match written {
            Ok(failed) => return self.settle(unit, &attempts, failed, fates).await,
            Err(halt) => halt,
        };
        match halt {
            Abort::NeedsSurvey => fates.extend(unit.tasks.into_iter().map(Fate::NeedsSurvey)),
            Abort::Overtaken => fates.extend(unit.tasks.into_iter().map(Fate::Busy)),
            Abort::Database(error) if error.kind.is_refusal() && unit.is_group => {
                let alone = |task| Fate::Again(LoadUnit { isolates_refused_rows: true, ..LoadUnit::of(vec![task]) });
                fates.extend(unit.tasks.into_iter().rev().map(alone));
            }
            Abort::Database(error) if error.kind.is_refusal() && !unit.isolates_refused_rows => {
                fates.push(Fate::Again(LoadUnit { isolates_refused_rows: true, ..unit }))
            }
            Abort::Database(error) if !error.kind.is_refusal() => fates.push(Fate::Interrupted(error)),
            Abort::Part(error) | Abort::Database(error) => {
                let failed = vec![(current.min(attempts.len() - 1), error)];
                return self.settle(unit, &attempts, failed, fates).await;
            }
        }
        Ok(fates)
    }

    /// Records the parts, by their places in the unit, whose failure rolled it back. The others are tried again without
    /// them, unless old parts were to give way to all of them together.
    async fn settle(
        &self,
        unit: LoadUnit,
        attempts: &[PartAttempt],
        failed: Vec<(usize, Error)>,
        mut fates: Vec<Fate>,
    ) -> Result<Vec<Fate>> {
        if failed.is_empty() {
            return Ok(fates);
        }
        let mut db = self.database.connect().await?;
        let mut rest: Vec<_> = unit.tasks.into_iter().map(Some).collect();
        for (index, error) in failed {
            self.record_failure(&mut db, &attempts[index], error, &mut fates).await?;
            rest[index].take_if(|_| unit.retire.is_empty());
        }
        let rest: Vec<_> = rest.into_iter().flatten().collect();
        if unit.retire.is_empty() {
            fates.extend((!rest.is_empty()).then(|| Fate::Again(LoadUnit::of(rest))));
        } else {
            fates.extend(rest.into_iter().map(|task| Fate::Failed(task.part)));
        }
        Ok(fates)
    }

    /// Begins a transaction, and leaves in the unit the tasks whose parts it could lock and that still need loading.
    async fn lock(&self, db: &mut Connection, unit: &mut LoadUnit, fates: &mut Vec<Fate>) -> Result<()> {
        db.begin().await?;
        self.obey_pause(db).await?;
        let ids = unit.tasks.iter().map(|task| &*task.part).chain(&unit.retire).map(|part| part.id).collect();
        let mut locked: HashMap<_, _> =
            parts::try_lock(db, ids).await?.into_iter().map(|part| (part.id, part)).collect();
        let out_of_date = || Kind::StartOver.error("another process has changed the drop's parts");
        if !unit.retire.is_empty()
            && (locked.len() < unit.tasks.len() + unit.retire.len()
                || unit.retire.iter().any(|part| locked[&part.id] != *part))
        {
            return Err(out_of_date());
        }
        for task in std::mem::take(&mut unit.tasks) {
            let planned = &task.part;
            match locked.remove(&planned.id) {
                None if parts::find(db, vec![planned.id]).await?.is_empty() => return Err(out_of_date()),
                None => fates.push(Fate::Busy(task)),
                Some(part)
                    if (&part.version, part.drop_id, part.settings)
                        != (&planned.version, planned.drop_id, planned.settings) =>
                {
                    return Err(out_of_date());
                }
                Some(part) if part.state.is_finished() => self.progress.parts_done.add(1),
                Some(part) if (&part.live_version, part.tag) != (&planned.live_version, planned.tag) => {
                    return Err(out_of_date());
                }
                Some(part) if part.state == PartState::Failed && part.finished_at != planned.finished_at => {
                    fates.push(Fate::Failed(part.into()))
                }
                Some(part) => unit.tasks.push(Task { part: part.into(), ..task }),
            }
        }
        Ok(())
    }

    pub async fn obey_pause(&self, db: &mut Connection) -> Result<()> {
        jobs::obey_pause(db, &self.job.name).await
    }

    /// SQLite has one writer, so a part is downloaded while others have their turns, unless it is to resume in its middle.
    async fn fetch_ahead(&self, db: &mut Connection, unit: &LoadUnit) -> Result<Option<Fetching>> {
        let ([task], true) = (&unit.tasks[..], self.database.has_one_writer()) else { return Ok(None) };
        let has_checkpoints = self.job.mode.is_staged()
            && (task.object.size.is_some_and(|size| size > self.job.checkpoint) || task.part.resume.0.is_some());
        if has_checkpoints
            || self.copies.has(&task.object)
            || self.unreadable.contains_key(&task.object.url)
            || parts::find(db, vec![task.part.id]).await?.iter().all(|part| part.state.is_finished())
        {
            return Ok(None);
        }
        let (copies, fetcher, object) = (Arc::<DownloadCache>::default(), self.fetcher.clone(), task.object.clone());
        let fetching = async move { copies.fetch(&fetcher, &object).await.map(|()| copies) };
        Ok(Some(AbortOnDropHandle::new(tokio::spawn(fetching))))
    }

    /// Writes the unit's rows and commits. `current` is left at the part that was being written.
    /// If parts that are not a group fail, it commits nothing, and returns their places and errors.
    async fn write(
        &self,
        db: &mut Connection,
        unit: &LoadUnit,
        attempts: &mut [PartAttempt],
        current: &mut usize,
        fates: &mut Vec<Fate>,
    ) -> Result<Vec<(usize, Error)>, Abort> {
        let (mut removed, mut failed) = (0, Vec::new());
        if let (Mode::Append, Some(table)) = (self.job.mode, &self.table) {
            table::hold_shape(db, table).await?;
            let replaced = unit.tasks.iter().filter(|task| task.replaces).map(|task| &*task.part).chain(&unit.retire);
            let tags: Vec<_> = replaced.filter_map(|part| part.tag).collect();
            if !tags.is_empty() {
                removed = table::delete_tagged(db, &table.name, &tags).await?;
                parts::forget(db, unit.retire.iter().map(|part| part.id).collect()).await?;
            }
            db.execute_any(db.dialect().check_at_once().filter(|_| unit.isolates_refused_rows)).await?;
        }
        let restarted = attempts.iter().filter(|loading| loading.part.attempts > 1 || loading.saved.chunks > 0);
        parts::clear(
            db,
            restarted.filter(|loading| loading.part.resume.0.is_none()).map(|loading| loading.part.id).collect(),
        )
        .await?;

        let starts: Vec<_> =
            attempts.iter().map(|loading| Start::new(self, loading, unit.isolates_refused_rows)).collect();
        let (is_group, at_once) =
            (unit.is_group, if unit.is_group { (SMALL_AT_ONCE / self.job.parallel).max(4) } else { 1 });
        let open = move |start| async move {
            if is_group {
                AbortOnDropHandle::new(tokio::spawn(PartDecoder::gather(start))).await
            } else {
                Ok(PartDecoder::open(start))
            }
        };
        let mut feeds = futures::stream::iter(starts).map(open).buffered(at_once);
        let (mut writer, mut ended, mut set_aside) = (PartWriter::new(self, db), Vec::new(), Vec::new());
        while let Some(feed) = writer.db.while_alive(feeds.next()).await? {
            let (feed, task, loading) = (feed.map_err(Error::from)?, &unit.tasks[*current], &mut attempts[*current]);
            let written = match (is_group, feed.is_whole()) {
                (true, false) => Err(Abort::Overtaken),
                _ => writer.write_part(feed, loading, unit.isolates_refused_rows).await,
            };
            match written {
                Ok(()) => ended.push(*current),
                // Nothing of a small part is written before all of it is known to be good.
                Err(Abort::Part(error)) if is_group => {
                    set_aside.extend(
                        loading
                            .fail(&error)
                            .map(Fate::Interrupted)
                            .into_iter()
                            .chain([Fate::Failed(loading.part.clone().into())]),
                    );
                    ended.push(*current);
                }
                // The rest are still read, so that one pass finds all that fail.
                Err(Abort::Part(error)) => failed.push((*current, error)),
                Err(Abort::NeedsSurvey) if is_group => set_aside.push(Fate::NeedsSurvey(task.clone())),
                Err(Abort::Overtaken) if is_group => set_aside.push(Fate::Again(LoadUnit::of(vec![task.clone()]))),
                Err(halt) => return Err(halt),
            }
            *current += 1;
        }
        if !failed.is_empty() {
            return Ok(failed);
        }
        writer.flush().await?;
        let supplied = writer.supplied();
        if let (Mode::Append, Some(table)) = (self.job.mode, &self.table) {
            table::advance_sequences(db, table, &supplied).await?;
        }
        for index in &ended {
            attempts[*index].save_rejects(db).await?;
        }
        let ended_parts: Vec<_> = ended.iter().map(|index| attempts[*index].part.clone()).collect();
        self.obey_pause(db).await?;
        // This comes last, because it fails loudly in a transaction that has failed, where COMMIT would not.
        parts::end_attempts(db, &ended_parts).await?;
        failpoint("before-commit")?;
        db.commit().await?;
        failpoint("after-commit")?;

        self.report(&ended_parts);
        let mut notes = Vec::new();
        for index in ended {
            let loading = &mut attempts[index];
            notes.append(&mut loading.notes);
            if loading.part.state == PartState::Staged {
                self.staging_copy.confirm(&loading.part, std::mem::take(&mut loading.copied));
            }
        }
        fates.push(Fate::Loaded { notes, removed });
        fates.append(&mut set_aside);
        Ok(Vec::new())
    }

    fn report(&self, ended: &[Part]) {
        let loaded: Vec<_> = ended.iter().filter(|part| part.state.is_finished()).collect();
        let rows: u64 = loaded.iter().map(|part| part.rows_loaded()).sum();
        self.progress.parts_done.add(ended.len() as u64);
        self.progress.all_rows.add(rows);
        self.progress.all_rejects.add(loaded.iter().map(|part| part.rows_rejected).sum());
        self.progress.all_retries.add(ended.iter().filter(|part| part.attempts > 1).count() as u64);
        match loaded[..] {
            [] => {}
            [part] => tracing::info!(job = self.job.name, "loaded {}: {}", part.name, counted(rows, "row")),
            _ => tracing::info!(
                job = self.job.name,
                "loaded {}: {}",
                counted(loaded.len(), "part"),
                counted(rows, "row")
            ),
        }
    }

    async fn record_failure(
        &self,
        db: &mut Connection,
        loading: &PartAttempt,
        error: Error,
        fates: &mut Vec<Fate>,
    ) -> Result<()> {
        let mut loading = loading.clone();
        let interruption = loading.fail(&error);
        db.begin().await?;
        // If another process has taken the part up since, the word is theirs.
        if parts::try_lock(db, vec![loading.part.id]).await? == [loading.saved.clone()] {
            if loading.part.resume.0.is_none() {
                parts::clear(db, vec![loading.part.id]).await?;
            }
            loading.save_rejects(db).await?;
            parts::end_attempts(db, std::slice::from_ref(&loading.part)).await?;
            self.report(std::slice::from_ref(&loading.part));
            fates.extend(interruption.is_none().then(|| Fate::Failed(loading.part.into())));
        }
        fates.extend(interruption.map(Fate::Interrupted));
        db.commit().await
    }
}
