//! Divides a drop's parts among transactions, and runs `parallel` of those at a time.

use super::loader::Loader;
use super::sink::LoadUnit;
use super::transaction::{self, UnitOutcome};
use crate::error::{Error, Result};
use crate::import::input::is_small;
use crate::import::log::RunLog;
use crate::import::plan::{FailedParts, Task};
use crate::ledger::Part;
use crate::retry::{Backoff, Wait};
use std::collections::{HashSet, VecDeque};
use std::time::Duration;
use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;

const MOST_IN_A_GROUP: usize = 250;
/// How often parts that another process has locked are tried again.
const LOCKED_BACKOFF: Backoff = Backoff::new(Duration::from_millis(20), 1.25, Duration::from_millis(500));

/// What a run's loads have done so far.
#[derive(Default)]
pub struct LoadTally {
    /// The ids of the parts that the run set out to load.
    pub attempted: HashSet<i64>,
    pub failed: FailedParts,
    /// Appended rows that were deleted to make way for corrected ones.
    pub removed: u64,
    transactions: TaskTracker,
}

impl LoadTally {
    /// Waits until the tasks of a load that was cancelled have ended. Until then, one of them may still claim a part.
    pub async fn await_transactions(&self) {
        self.transactions.close();
        self.transactions.wait().await;
    }
}

/// Loads the tasks. As soon as one needs a survey, it starts no others, and returns all that are left.
pub async fn run(
    loader: &Loader,
    tasks: Vec<Task>,
    retire: &[Part],
    log: &RunLog,
    tally: &mut LoadTally,
) -> Result<Vec<Task>> {
    let mut queue = units(tasks, retire, loader.job.parallel);
    let (mut running, mut locked, mut deferred) = (JoinSet::new(), Vec::new(), Vec::new());
    let (mut wait, mut waits, mut fewest_locked) = (Wait::new(loader.job.timeout), 0, usize::MAX);
    let mut first_error = None;
    loop {
        while running.len() < loader.job.parallel
            && first_error.is_none()
            && deferred.is_empty()
            && let Some(unit) = queue.pop_front()
        {
            running.spawn(tally.transactions.track_future(transaction::load(loader.clone(), unit)));
        }
        if let Some(ended) = running.join_next().await {
            let outcome = ended.map_err(Error::from).flatten();
            let outcome = outcome.unwrap_or_else(|error| UnitOutcome { error: Some(error), ..UnitOutcome::default() });
            outcome.notes.into_iter().for_each(|note| log.note(note));
            tally.removed += outcome.removed;
            tally.failed.extend(outcome.failed);
            locked.extend(outcome.locked);
            deferred.extend(outcome.need_survey);
            outcome.remainder.into_iter().rev().for_each(|unit| queue.push_front(unit));
            first_error = first_error.or(outcome.error);
            continue;
        }
        if let Some(error) = first_error {
            return Err(error);
        }
        if !deferred.is_empty() || locked.is_empty() {
            deferred.extend(locked.into_iter().chain(queue.into_iter().flat_map(|unit| unit.tasks)));
            deferred.sort_by(|one: &Task, other| one.part.name.cmp(&other.part.name));
            return Ok(deferred);
        }
        // Another process is loading all that is left. If it dies or freezes, it loses its locks, and this one takes over.
        loader.database.connect().await?.evict_frozen().await;
        if locked.len() < fewest_locked {
            fewest_locked = locked.len();
            wait.reset();
        }
        wait.sleep(LOCKED_BACKOFF.delay(waits), "another process is loading the parts that are left").await?;
        waits += 1;
        queue = units(std::mem::take(&mut locked), retire, 1);
    }
}

/// A large part gets a transaction of its own. Small ones share one, because a commit takes longer than their rows do.
fn units(tasks: Vec<Task>, retire: &[Part], parallel: usize) -> VecDeque<LoadUnit> {
    if !retire.is_empty() {
        return [LoadUnit { retire: retire.to_vec(), ..LoadUnit::of(tasks) }].into();
    }
    let can_be_grouped = |task: &Task| is_small(&task.object) && !task.replaces && task.part.resume.0.is_none();
    // There are at least four groups for each connection, so that a slow part holds up few others.
    let size = (tasks.iter().filter(|task| can_be_grouped(task)).count() / (parallel * 4)).clamp(1, MOST_IN_A_GROUP);
    let (mut units, mut groups, mut corrected) = (Vec::new(), Vec::<Vec<Task>>::new(), Vec::new());
    for task in tasks {
        match groups.last_mut() {
            _ if task.replaces || task.is_correction => corrected.push(task),
            _ if !can_be_grouped(&task) => units.push(LoadUnit::of(vec![task])),
            Some(group) if group.len() < size => group.push(task),
            _ => groups.push(vec![task]),
        }
    }
    units.extend(groups.into_iter().map(|group| LoadUnit { is_group: group.len() > 1, ..LoadUnit::of(group) }));
    // A correction must commit as a whole. Reloaded parts need not, but share the scan that finds their earlier rows.
    units.extend((!corrected.is_empty()).then(|| LoadUnit::of(corrected)));
    units.sort_by(|one, other| one.tasks[0].part.name.cmp(&other.tasks[0].part.name));
    units.into()
}
