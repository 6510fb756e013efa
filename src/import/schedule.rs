//! Shares a drop's parts out among transactions, and runs `parallel` of them at a time.

use super::plan::Task;
use super::run::Run;
use super::transaction::{Fate, LoadUnit, Loader};
use crate::error::{Error, Result};
use crate::ledger::Part;
use crate::retry::{Backoff, Wait};
use std::{collections::VecDeque, time::Duration};
use tokio::task::JoinSet;

/// A commit costs more than loading a part this small, so such parts are committed in groups.
const SMALL_PART: u64 = 256 << 10;
/// Their time goes in waiting for the bucket, so many are fetched at once.
pub const SMALL_AT_ONCE: usize = 128;
const MOST_IN_A_GROUP: usize = 250;
const LOCKED_BACKOFF: Backoff = Backoff::new(Duration::from_millis(20), 1.25, Duration::from_millis(500));

pub fn is_small(object: &crate::source::Object) -> bool {
    object.size.is_some_and(|size| size <= SMALL_PART)
}

impl Run<'_> {
    /// Returns the tasks that need a survey first.
    pub async fn run_units(&mut self, loader: &Loader, tasks: Vec<Task>, retire: &[Part]) -> Result<Vec<Task>> {
        let mut queue = units(tasks, retire, loader.job.parallel);
        let (mut running, mut busy, mut deferred) = (JoinSet::new(), Vec::new(), Vec::new());
        let (mut first_error, mut waits) = (None::<Error>, 0);
        let mut wait = Wait::new(loader.job.timeout);
        let mut fewest_busy = usize::MAX;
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
                if busy.len() < fewest_busy {
                    fewest_busy = busy.len();
                    wait.reset();
                }
                wait.sleep(LOCKED_BACKOFF.delay(waits), "another process is loading the parts that are left").await?;
                waits += 1;
                queue = units(std::mem::take(&mut busy), retire, 1);
                continue;
            };
            for fate in ended.map_err(Error::from).flatten().unwrap_or_else(|error| vec![Fate::Interrupted(error)]) {
                match fate {
                    Fate::Loaded { notes, removed } => {
                        notes.into_iter().for_each(|note| self.note(note));
                        self.removed += removed;
                    }
                    Fate::Failed(part) => self.given_up.extend([(part.id, part.version.clone())]),
                    Fate::Busy(task) => busy.push(task),
                    Fate::NeedsSurvey(task) => deferred.push(task),
                    Fate::Again(unit) => queue.push_front(unit),
                    Fate::Interrupted(error) => first_error = first_error.or(Some(error)),
                }
            }
        }
    }
}

fn units(tasks: Vec<Task>, retire: &[Part], parallel: usize) -> VecDeque<LoadUnit> {
    if !retire.is_empty() {
        return [LoadUnit { retire: retire.to_vec(), ..LoadUnit::of(tasks) }].into();
    }
    let is_small = |task: &Task| is_small(&task.object) && !task.replaces && task.part.resume.0.is_none();
    // Few parts go one to a transaction, so that a slow one holds up no other.
    let size = (tasks.iter().filter(|task| is_small(task)).count() / (parallel * 4)).clamp(1, MOST_IN_A_GROUP);
    let (mut units, mut groups, mut corrected) = (Vec::new(), Vec::<Vec<Task>>::new(), Vec::new());
    for task in tasks {
        match groups.last_mut() {
            _ if task.replaces => corrected.push(task),
            _ if !is_small(&task) => units.push(LoadUnit::of(vec![task])),
            Some(group) if group.len() < size => group.push(task),
            _ => groups.push(vec![task]),
        }
    }
    units.extend(groups.into_iter().map(|group| LoadUnit { is_group: group.len() > 1, ..LoadUnit::of(group) }));
    // To find the rows that corrected parts replace may take a scan of the table, so they share one.
    units.extend((!corrected.is_empty()).then(|| LoadUnit::of(corrected)));
    units.sort_by(|one, other| one.tasks[0].part.name.cmp(&other.tasks[0].part.name));
    units.into()
}
