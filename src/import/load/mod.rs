//! Loads a drop's parts into a sink.
//!
//! Parts are first loaded on the assumption that they fit the table. Only those that turn out not to, or all of them
//! if there is no table, are surveyed, and then loaded once the table has been changed to fit.

mod attempt;
mod decoder;
mod loader;
mod scheduler;
mod sink;
mod transaction;
mod writer;

pub use scheduler::LoadTally;
pub use sink::{Sink, sink_for};

use super::context::PassContext;
use super::evolve::{self, select_target, unused};
use super::plan::{Task, Work, is_in_shard};
use super::snapshot::LedgerSnapshot;
use super::survey::{self, UnreadableParts, findings, headers, spellings};
use crate::error::{Kind, Result};
use crate::ledger::Part;
use crate::model::text::counted;
use crate::schema::{DropFindings, Survey, Target};
use loader::Loader;
use std::{collections::HashSet, sync::Arc};

/// Adds to `tally` as it goes, so that the caller also knows what was done before an error.
pub async fn load(
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    work: Work,
    sink: &Arc<dyn Sink>,
    tally: &mut LoadTally,
) -> Result<()> {
    let (PassContext { importer, job, listing, .. }, Work { mut tasks, retire, unfinished, .. }) = (pass, work);
    tally.attempted.extend(tasks.iter().map(|task| task.part.id));
    pass.log.info(format!("loading {} from {}", counted(tasks.len(), "part"), pass.request.place(job)));
    importer.progress.begin(tasks.len() as u64, tasks.iter().filter_map(|task| task.object.size).sum());

    let mut db = importer.connect().await?;
    let has_loaded_parts = unfinished.len() < listing.parts.len();
    let earlier = match has_loaded_parts {
        true => findings::read(&mut db, listing, snapshot).await?,
        false => findings::initial(snapshot),
    };
    let is_fresh = !has_loaded_parts && unfinished.iter().all(|part| part.chunks == 0);
    // Rows for a select are not cast for the table, and an unused table that is to be made anew does not count.
    let ignores_table = job.select.is_some() || (is_fresh && unused::should_remake(&mut db, pass, snapshot).await?);
    let table = snapshot.table.as_ref().filter(|_| !ignores_table);
    let target = Target { earlier: earlier.into(), ..evolve::target_for(&mut db, pass, snapshot, table).await? };
    drop(db);
    let loader = Loader::new(importer, importer.fetcher(pass.request).await?, sink.clone(), table.cloned(), target);
    if table.is_some() {
        tasks = scheduler::run(&loader, tasks, &retire, pass.log, tally).await?;
        tasks.iter_mut().for_each(|task| task.restarts = true);
    }
    if tasks.is_empty() {
        return Ok(());
    }

    let loader = survey_and_fit(pass, snapshot, loader, &tasks, &unfinished).await?;
    match scheduler::run(&loader, tasks, &retire, pass.log, tally).await?.is_empty() {
        true => Ok(()),
        false => Err(Kind::Bug.error("a part still needs a survey after one")),
    }
}

/// Surveys the tasks' parts, and creates or changes the table for them. Returns a loader for the result.
async fn survey_and_fit(
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    loader: Loader,
    tasks: &[Task],
    unfinished: &[Arc<Part>],
) -> Result<Loader> {
    let job = pass.job;
    let earlier = findings::read(&mut pass.importer.connect().await?, pass.listing, snapshot).await?;
    let (survey, unreadable) = survey_parts(pass, &loader, tasks, unfinished, &earlier).await?;
    let is_new_table = snapshot.table.is_none() || (loader.table.is_none() && job.select.is_none());
    let spellings = spellings::record(pass, &survey, is_new_table).await?;
    let (table, target) = if job.select.is_some() {
        (None, select_target::target_for_select(pass, snapshot, &survey, &earlier).await?)
    } else if loader.table.is_none() && snapshot.table.is_some() && survey.columns.is_empty() && !unreadable.is_empty()
    {
        // No part could be read, so the unused table stays as it is, and each part fails with its own error.
        (None, (*loader.target).clone())
    } else {
        if loader.table.is_none() && !survey.columns.is_empty() {
            evolve::create_for_survey(pass, snapshot, &survey, &earlier).await?;
        }
        evolve::fit_table(pass, snapshot, &survey, &earlier).await?
    };
    let locales = earlier.locales(&survey.clues(&target.columns, false, &job.format), &job.format);
    loader.sink.check_loaded_parts(pass, &earlier, &locales).await?;
    Ok(Loader {
        table: table.map(Arc::new),
        target: Arc::new(Target { locales: Some(locales), spellings, ..target }),
        unreadable: Arc::new(unreadable.into_iter().map(|(object, error)| (object.url, error)).collect()),
        ..loader
    })
}

/// Surveys the tasks' parts and checks their headers. Other shards' parts are surveyed too if the table is new, or if
/// this shard's leave a question open.
async fn survey_parts(
    pass: PassContext<'_>,
    loader: &Loader,
    tasks: &[Task],
    unfinished: &[Arc<Part>],
    earlier: &DropFindings,
) -> Result<(Survey, UnreadableParts)> {
    let (Loader { job, fetcher, cache, target, .. }, listing) = (loader, pass.listing);
    let table = loader.table.as_deref();
    let is_strict = headers::is_strict(pass, target);
    let check = |part: &Survey| table.map_or(Ok(()), |table| headers::check_belongs(part, table, is_strict));
    let survey_of = |objects| survey::survey(fetcher, cache, job.parallel, (**target).clone(), objects, &check);

    let is_new_table = table.is_none() && job.select.is_none();
    let own = if is_new_table { listing.parts.clone() } else { tasks.iter().map(|task| task.object.clone()).collect() };
    let (mut survey, unreadable) = survey_of(own).await;
    let locales = earlier.locales(&survey.clues(&target.columns, true, &job.format), &job.format);
    let is_settled =
        headers::check_rules(&job.format, &survey, earlier).is_ok() && survey.doubts(&job.format, &locales).is_empty();
    if !is_new_table && !is_settled {
        let others = unfinished.iter().filter(|part| !is_in_shard(pass.request.shard, part));
        let urls: HashSet<_> = others.map(|part| &part.url).collect();
        let others = listing.parts.iter().filter(|object| urls.contains(&object.url)).cloned().collect();
        survey.merge(survey_of(others).await.0);
    }
    if table.is_none() {
        headers::check_one_table(&survey.groups)?;
    }
    headers::check_rules(&job.format, &survey, earlier)?;
    Ok((survey, unreadable))
}
