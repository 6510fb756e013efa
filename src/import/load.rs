//! Shares a drop's parts out among transactions, and runs `parallel` of them at a time.

use super::facts::Facts;
use super::input::Copies;
use super::plan::{Task, Work};
use super::run::Run;
use super::shape;
use super::transaction::{Fate, Loader, Unit};
use crate::bucket::Listing;
use crate::error::{Error, Kind, Result};
use crate::ledger::{Json, Part};
use crate::model::text::counted;
use std::collections::{HashMap, VecDeque};
use std::{sync::Arc, time::Duration};
use tokio::{sync::Semaphore, task::JoinSet};

/// A commit costs more than loading a part this small, so such parts are committed in groups.
pub const SMALL_PART: u64 = 256 << 10;
/// Their time goes in waiting for the bucket, so many are fetched at once.
pub const SMALL_AT_ONCE: usize = 128;
const MOST_IN_A_GROUP: usize = 250;

impl Run<'_> {
    pub async fn load(&mut self, listing: &Listing, facts: &Facts, work: Work) -> Result<()> {
        let importer = self.importer;
        let (job, Work { mut tasks, retire, .. }) = (&importer.job, work);
        self.attempted.extend(tasks.iter().map(|task| task.part.id));
        self.say_once(format!("loading {} from {}", counted(tasks.len(), "part"), self.place()));
        importer.progress.begin(tasks.len() as u64, tasks.iter().map(|task| task.object.size).sum());

        let mut loader = Loader {
            job: job.clone(),
            database: importer.database.clone(),
            fetcher: listing.fetcher.clone(),
            progress: importer.progress.clone(),
            pace: importer.pace.clone(),
            target: Arc::new(self.target(&mut importer.connect().await?, facts.table.as_ref(), None).await?),
            table: facts.table.clone().map(Arc::new),
            copies: Arc::<Copies>::default(),
            staging_copy: self.staging_copy.clone(),
            unreadable: Arc::default(),
            replacing: Arc::default(),
            decoding: Arc::new(Semaphore::new(job.parallel)),
        };
        if facts.table.is_some() && job.select.is_none() {
            tasks = self.run_units(&loader, tasks, &retire).await?;
            tasks.iter_mut().for_each(|task| task.restarts = true);
        }
        if tasks.is_empty() {
            return Ok(());
        }

        // A new table has to fit the other shards' parts too.
        let is_new = facts.table.is_none() && job.select.is_none();
        let objects =
            if is_new { listing.parts.clone() } else { tasks.iter().map(|task| task.object.clone()).collect() };
        let (survey, unreadable) =
            shape::survey(job, &loader.fetcher, &loader.copies, (*loader.target).clone(), objects).await;
        let (table, target) = self.fit_table(facts, &survey).await?;
        loader.unreadable =
            Arc::new(unreadable.into_iter().map(|(object, error)| (object.url, error)).collect::<HashMap<_, _>>());
        (loader.table, loader.target) = (table.map(Arc::new), Arc::new(target));
        match self.run_units(&loader, tasks, &retire).await?.is_empty() {
            true => Ok(()),
            false => Err(Kind::Bug.error("a part still needs a survey after one")),
        }
    }

    /// Returns the tasks that need a survey first.
    async fn run_units(&mut self, loader: &Loader, tasks: Vec<Task>, retire: &[Part]) -> Result<Vec<Task>> {
        let mut queue = units(tasks, retire, loader.job.parallel);
        let (mut running, mut busy, mut deferred) = (JoinSet::new(), Vec::new(), Vec::new());
        let (mut first_error, mut pause) = (None::<Error>, Duration::from_millis(20));
        loop {
            while running.len() < loader.job.parallel
                && first_error.is_none()
                && deferred.is_empty()
                && let Some(unit) = queue.pop_front()
            {
                running.spawn(loader.clone().load(unit));
            }
            let Some(ended) = running.join_next().await else {
                if let Some(error) = first_error {
                    return Err(error);
                }
                if !deferred.is_empty() || busy.is_empty() {
                    deferred.extend(busy.into_iter().chain(queue.into_iter().flat_map(|unit| unit.tasks)));
                    deferred.sort_by(|one: &Task, other| one.part.name.cmp(&other.part.name));
                    return Ok(deferred);
                }
                // Another process has these. If it dies or freezes, its locks go and they become ours.
                self.importer.connect().await?.evict_frozen().await;
                tokio::time::sleep(pause).await;
                pause = (pause * 5 / 4).min(Duration::from_millis(500));
                queue = units(std::mem::take(&mut busy), retire, 1);
                continue;
            };
            for fate in ended.map_err(Error::from).flatten().unwrap_or_else(|error| vec![Fate::Interrupted(error)]) {
                match fate {
                    Fate::Loaded { notes, removed } => {
                        notes.into_iter().for_each(|note| self.note(note));
                        self.removed += removed;
                    }
                    Fate::Failed(part) => self.given_up.extend([(part.id, part.version)]),
                    Fate::Busy(task) => busy.push(task),
                    Fate::NeedsSurvey(task) => deferred.push(task),
                    Fate::Again(unit) => queue.push_front(unit),
                    Fate::Interrupted(error) => first_error = first_error.or(Some(error)),
                }
            }
        }
    }
}

fn units(tasks: Vec<Task>, retire: &[Part], parallel: usize) -> VecDeque<Unit> {
    if !retire.is_empty() {
        return [Unit { retire: retire.to_vec(), ..Unit::of(tasks) }].into();
    }
    let is_small = |task: &Task| task.object.size <= SMALL_PART && !task.replaces && task.part.resume == Json(None);
    let (small, large): (Vec<_>, Vec<_>) = tasks.into_iter().partition(is_small);
    // Few parts go one to a transaction, so that a slow one holds up no other.
    let size = (small.len() / (parallel * 4)).clamp(1, MOST_IN_A_GROUP);
    let groups = small.chunks(size).map(|group| Unit { is_group: group.len() > 1, ..Unit::of(group.to_vec()) });
    let mut units: Vec<_> = large.into_iter().map(|task| Unit::of(vec![task])).chain(groups).collect();
    units.sort_by(|one, other| one.tasks[0].part.name.cmp(&other.tasks[0].part.name));
    units.into()
}
