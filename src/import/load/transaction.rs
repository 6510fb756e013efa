//! Loads one part, or a group of small ones, in a transaction that also locks their rows in the ledger.
//!
//! Those rows are locked from before the first write until the commit, and the commit carries both the data and the
//! ledger's record of it. That is what makes each part load exactly once.

use super::attempt::PartAttempt;
use super::decoder::{DecodeRequest, PartDecoder};
use super::loader::Loader;
use super::sink::LoadUnit;
use super::writer::{Abort, PartWriter};
use crate::config::Limit;
use crate::db::Connection;
use crate::error::{Error, Kind, Result, failpoint};
use crate::import::importer::WORKER;
use crate::import::input::{DownloadCache, SMALL_AT_ONCE};
use crate::import::plan::{FailedParts, Task};
use crate::ledger::{Part, jobs, parts};
use crate::model::PartState;
use crate::model::text::counted;
use futures::StreamExt;
use std::{collections::HashMap, sync::Arc};
use tokio_util::task::AbortOnDropHandle;

/// What became of a unit's tasks. Any task that is not mentioned is finished.
#[derive(Default)]
pub struct UnitOutcome {
    pub notes: Vec<String>,
    /// Appended rows that were deleted to make way for the unit's.
    pub removed: u64,
    pub failed: FailedParts,
    /// Tasks whose parts another process has locked.
    pub locked: Vec<Task>,
    pub need_survey: Vec<Task>,
    /// Tasks that could not be loaded in this unit's company, regrouped into units of their own.
    pub remainder: Vec<LoadUnit>,
    /// An error that is not one part's own fault, and so ends the pass.
    pub error: Option<Error>,
}

impl UnitOutcome {
    fn give_up(&mut self, part: &Part) {
        self.failed.insert(part.id, part.version.clone());
    }

    fn interrupt(&mut self, error: Option<Error>) {
        self.error = self.error.take().or(error);
    }
}

/// How writing a unit ended.
enum WriteEnd {
    Committed,
    /// Nothing was committed, because these parts failed. Each is given by its index in the unit.
    PartsFailed(Vec<(usize, Error)>),
}

pub async fn load(mut loader: Loader, mut unit: LoadUnit) -> Result<UnitOutcome> {
    let mut outcome = UnitOutcome::default();
    let mut db = loader.database.connect().await?;
    let prefetch = prefetch(&loader, &mut db, &unit).await?;

    // The claim is committed first, so that `status` shows who is loading, and a crash counts as an attempt.
    lock(&loader, &mut db, &mut unit, &mut outcome).await?;
    let unclaimed = unit.tasks.iter().filter(|task| !task.is_claimed).map(|task| task.part.id).collect();
    parts::mark_loading(&mut db, unclaimed, &WORKER).await?;
    db.commit().await?;
    if unit.tasks.is_empty() {
        return Ok(outcome);
    }
    unit.tasks.iter_mut().for_each(|task| task.is_claimed = true);
    failpoint("after-claim")?;

    if let Some(prefetch) = prefetch {
        match prefetch.await? {
            Ok(cache) => loader.cache = cache,
            Err(error) => loader.unreadable = Arc::new([(unit.tasks[0].object.url.clone(), error)].into()),
        }
    }
    lock(&loader, &mut db, &mut unit, &mut outcome).await?;
    unit.isolates_refused_rows |= loader.job.max_rejects != Limit::Rows(0) && !unit.is_group;
    let start = |task| PartAttempt::new(task, loader.sink.tag(loader.table.as_deref(), task));
    let (mut attempts, mut current) = (unit.tasks.iter().map(start).collect::<Vec<_>>(), 0);
    let written = write(&loader, &mut db, &unit, &mut attempts, &mut current, &mut outcome).await;
    db.rollback().await;
    drop(db);

    let isolating = |unit| LoadUnit { isolates_refused_rows: true, ..unit };
    match written {
        Ok(WriteEnd::Committed) => {}
        Ok(WriteEnd::PartsFailed(failed)) => settle_failures(&loader, unit, &attempts, failed, &mut outcome).await?,
        Err(Abort::NeedsSurvey) => outcome.need_survey = unit.tasks,
        Err(Abort::Other(error)) if !error.kind.is_refusal() => outcome.interrupt(Some(error)),
        // The database refused a row without saying which, so the search is narrowed down to a part, and then to a row.
        Err(Abort::Other(_)) if unit.is_group => {
            outcome.remainder = unit.tasks.into_iter().map(|task| isolating(LoadUnit::of(vec![task]))).collect()
        }
        Err(Abort::Other(_)) if !unit.isolates_refused_rows => outcome.remainder = vec![isolating(unit)],
        Err(Abort::Part(error) | Abort::Other(error)) => {
            let failed = vec![(current.min(attempts.len() - 1), error)];
            settle_failures(&loader, unit, &attempts, failed, &mut outcome).await?
        }
    }
    Ok(outcome)
}

/// On SQLite, which has one writer at a time, starts to download a part while other parts are being written. A part
/// that may have checkpoints is left to be streamed, so that it can be resumed.
async fn prefetch(
    loader: &Loader,
    db: &mut Connection,
    unit: &LoadUnit,
) -> Result<Option<AbortOnDropHandle<Result<Arc<DownloadCache>>>>> {
    let ([task], true) = (&unit.tasks[..], loader.database.has_one_writer()) else { return Ok(None) };
    let is_large = task.object.size.is_some_and(|size| size > loader.job.checkpoint);
    if (loader.sink.has_checkpoints() && (is_large || task.part.resume.0.is_some()))
        || loader.cache.has(&task.object)
        || loader.unreadable.contains_key(&task.object.url)
        || parts::find(db, vec![task.part.id]).await?.iter().all(|part| part.state.is_finished())
    {
        return Ok(None);
    }
    let (cache, fetcher, object) = (Arc::<DownloadCache>::default(), loader.fetcher.clone(), task.object.clone());
    Ok(Some(AbortOnDropHandle::new(tokio::spawn(async move { cache.fetch(&fetcher, &object).await.map(|()| cache) }))))
}

/// Begins a transaction and locks the unit's parts. Only the tasks that were locked and still need loading stay in it.
async fn lock(loader: &Loader, db: &mut Connection, unit: &mut LoadUnit, outcome: &mut UnitOutcome) -> Result<()> {
    db.begin().await?;
    jobs::fail_if_paused(db, &loader.job.name).await?;
    let ids = unit.tasks.iter().map(|task| &*task.part).chain(&unit.retire).map(|part| part.id).collect();
    let mut locked: HashMap<_, _> = parts::try_lock(db, ids).await?.into_iter().map(|part| (part.id, part)).collect();
    let out_of_date = || Kind::StartOver.error("another process has changed the drop's parts");
    let (is_indivisible, all) = (unit.is_indivisible(), unit.tasks.len());
    if is_indivisible
        && (locked.len() < unit.tasks.len() + unit.retire.len()
            || unit.retire.iter().any(|part| locked[&part.id] != *part))
    {
        return Err(out_of_date());
    }
    for task in std::mem::take(&mut unit.tasks) {
        let planned = &task.part;
        match locked.remove(&planned.id) {
            None if parts::find(db, vec![planned.id]).await?.is_empty() => return Err(out_of_date()),
            None => outcome.locked.push(task),
            Some(part)
                if (&part.version, part.drop_id, part.settings)
                    != (&planned.version, planned.drop_id, planned.settings) =>
            {
                return Err(out_of_date());
            }
            Some(part) if part.state.is_finished() => loader.progress.parts_done.add(1),
            Some(part) if (&part.live_version, part.tag) != (&planned.live_version, planned.tag) => {
                return Err(out_of_date());
            }
            // Another process has tried the part since the plan was made.
            Some(part) if part.state == PartState::Failed && part.finished_at != planned.finished_at => {
                outcome.give_up(&part)
            }
            Some(part) => unit.tasks.push(Task { part: part.into(), ..task }),
        }
    }
    if is_indivisible && unit.tasks.len() < all { Err(out_of_date()) } else { Ok(()) }
}

/// Writes the unit's rows and commits. If it aborts, `current` is the index of the part that was being written.
async fn write(
    loader: &Loader,
    db: &mut Connection,
    unit: &LoadUnit,
    attempts: &mut [PartAttempt],
    current: &mut usize,
    outcome: &mut UnitOutcome,
) -> Result<WriteEnd, Abort> {
    let removed = loader.sink.begin(db, loader.table.as_deref(), unit).await?;
    let has_leftovers = |attempt: &&PartAttempt| {
        (attempt.part.attempts > 1 || attempt.saved.chunks > 0) && attempt.part.resume.0.is_none()
    };
    parts::clear(db, attempts.iter().filter(has_leftovers).map(|attempt| attempt.part.id).collect()).await?;

    let requests: Vec<_> =
        attempts.iter().map(|attempt| DecodeRequest::new(loader, attempt, unit.isolates_refused_rows)).collect();
    let (is_group, at_once) =
        (unit.is_group, if unit.is_group { (SMALL_AT_ONCE / loader.job.parallel).max(4) } else { 1 });
    let open = move |request| async move {
        match is_group {
            true => AbortOnDropHandle::new(tokio::spawn(PartDecoder::buffered(request))).await,
            false => Ok(Some(PartDecoder::streaming(request))),
        }
    };
    let mut decoders = futures::stream::iter(requests).map(open).buffered(at_once);
    let mut writer = PartWriter::new(loader, db, unit.isolates_refused_rows);
    // What `committed` says becomes true only with the commit.
    let (mut ended, mut failed, mut committed) = (Vec::new(), Vec::new(), UnitOutcome::default());
    while let Some(decoder) = writer.db.while_alive(decoders.next()).await? {
        let (task, attempt) = (&unit.tasks[*current], &mut attempts[*current]);
        match decoder.map_err(Error::from)? {
            // The part is too large when unpacked to wait in memory.
            None => committed.remainder.push(LoadUnit::of(vec![task.clone()])),
            Some(decoder) => match writer.write_part(decoder, attempt).await {
                Ok(()) => ended.push(*current),
                // None of a grouped part's rows are written unless all are good, so the others can still commit.
                Err(Abort::Part(error)) if is_group => {
                    committed.interrupt(attempt.fail(&error));
                    committed.give_up(&attempt.part);
                    ended.push(*current);
                }
                // The other parts are still read, so that one pass finds all that fail.
                Err(Abort::Part(error)) => failed.push((*current, error)),
                Err(Abort::NeedsSurvey) if is_group => committed.need_survey.push(task.clone()),
                Err(abort) => return Err(abort),
            },
        }
        *current += 1;
    }
    if !failed.is_empty() {
        return Ok(WriteEnd::PartsFailed(failed));
    }
    writer.finish().await?;
    commit(loader, db, attempts, &ended).await?;

    outcome.notes = ended.iter().flat_map(|index| std::mem::take(&mut attempts[*index].notes)).collect();
    outcome.failed.extend(committed.failed);
    outcome.interrupt(committed.error);
    (outcome.removed, outcome.need_survey, outcome.remainder) = (removed, committed.need_survey, committed.remainder);
    Ok(WriteEnd::Committed)
}

/// Saves the attempts that have `ended`, which are given by index, and commits them with their rows.
async fn commit(loader: &Loader, db: &mut Connection, attempts: &mut [PartAttempt], ended: &[usize]) -> Result<()> {
    for index in ended {
        attempts[*index].save_rejects(db).await?;
    }
    let ended_parts: Vec<_> = ended.iter().map(|index| attempts[*index].part.clone()).collect();
    jobs::fail_if_paused(db, &loader.job.name).await?;
    // This comes last: in a transaction that has already failed, it returns an error, where COMMIT would silently roll back.
    parts::end_attempts(db, &ended_parts).await?;
    failpoint("before-commit")?;
    db.commit().await?;
    failpoint("after-commit")?;
    report(loader, &ended_parts);
    ended.iter().for_each(|index| loader.sink.after_commit(&mut attempts[*index]));
    Ok(())
}

/// Records the failures that rolled the unit back. Its other parts are loaded without the failed ones, unless they
/// form one correction.
async fn settle_failures(
    loader: &Loader,
    unit: LoadUnit,
    attempts: &[PartAttempt],
    failed: Vec<(usize, Error)>,
    outcome: &mut UnitOutcome,
) -> Result<()> {
    let mut db = loader.database.connect().await?;
    for (index, error) in &failed {
        record_failure(loader, &mut db, attempts[*index].clone(), error, outcome).await?;
    }
    if unit.is_indivisible() {
        unit.tasks.iter().for_each(|task| outcome.give_up(&task.part));
        return Ok(());
    }
    let rest = unit.tasks.into_iter().enumerate().filter(|(index, _)| failed.iter().all(|(other, _)| other != index));
    let rest: Vec<_> = rest.map(|(_, task)| task).collect();
    outcome.remainder.extend((!rest.is_empty()).then(|| LoadUnit::of(rest)));
    Ok(())
}

async fn record_failure(
    loader: &Loader,
    db: &mut Connection,
    mut attempt: PartAttempt,
    error: &Error,
    outcome: &mut UnitOutcome,
) -> Result<()> {
    let interruption = attempt.fail(error);
    db.begin().await?;
    // If another process has taken the part over since the rollback, its record must not be overwritten.
    if parts::try_lock(db, vec![attempt.part.id]).await? == [attempt.saved.clone()] {
        if attempt.part.resume.0.is_none() {
            parts::clear(db, vec![attempt.part.id]).await?;
        }
        attempt.save_rejects(db).await?;
        parts::end_attempts(db, std::slice::from_ref(&attempt.part)).await?;
        report(loader, std::slice::from_ref(&attempt.part));
        if interruption.is_none() {
            outcome.give_up(&attempt.part);
        }
    }
    outcome.interrupt(interruption);
    db.commit().await
}

/// Counts the parts whose attempts have ended, and logs those that are loaded.
fn report(loader: &Loader, ended: &[Part]) {
    let Loader { job, progress, .. } = loader;
    let loaded: Vec<_> = ended.iter().filter(|part| part.state.is_finished()).collect();
    let rows: u64 = loaded.iter().map(|part| part.rows_loaded()).sum();
    progress.parts_done.add(ended.len() as u64);
    progress.all_rows.add(rows);
    progress.all_rejects.add(loaded.iter().map(|part| part.rows_rejected).sum());
    progress.all_retries.add(ended.iter().filter(|part| part.attempts > 1).count() as u64);
    match loaded[..] {
        [] => {}
        [part] => tracing::info!(job = job.name, "loaded {}: {}", part.name, counted(rows, "row")),
        _ => tracing::info!(job = job.name, "loaded {}: {}", counted(loaded.len(), "part"), counted(rows, "row")),
    }
}
