//! Decides what a drop needs next. Everything here is a pure function of the listing, the ledger and the clock.

mod alterations;
mod append;
mod changes;
mod ending;
pub mod gate;
pub mod holds;
mod staged;
#[cfg(test)]
mod tests;

pub use alterations::definitions;
pub use changes::{ChangeTracker, Observation};

use super::snapshot::LedgerSnapshot;
use crate::config::{Job, Ready, Shard};
use crate::ledger::Part;
use crate::model::{Hold, PartState};
use crate::source::{Evidence, Listing, Object};
use gate::Gate;
use jiff::Timestamp;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The parts that have failed in this run, by id, each with the version that failed. The run does not try those again.
pub type FailedParts = HashMap<i64, String>;

pub struct PlanInput<'a> {
    pub job: &'a Job,
    pub listing: &'a Listing,
    pub snapshot: &'a LedgerSnapshot,
    /// A hash of the settings that shape the rows.
    pub settings: i64,
    /// The holds that the job or the request lifts.
    pub allowed: Vec<Hold>,
    pub reload: bool,
    pub unattended: bool,
    pub shard: Option<Shard>,
    pub observation: Observation,
    pub now: Timestamp,
    pub failed: &'a FailedParts,
}

pub enum Plan {
    /// There are no files.
    Absent,
    /// The table already reflects the files, some of which may have expired since.
    Unchanged,
    /// The table holds a later drop, which has this date.
    Superseded(String),
    /// A person went back from this drop to an earlier one, which has this date.
    Withdrawn(String),
    /// The holds, and the message. If there is no hold to lift, the message asks for `on_change`.
    Held(Vec<Hold>, String),
    /// The drop is held or has failed, and a watcher has no reason yet to try it again.
    StillHeldOrFailed,
    Work(Work),
}

impl Plan {
    pub fn has_tasks(&self) -> bool {
        matches!(self, Plan::Work(work) if !work.tasks.is_empty())
    }
}

pub struct Work {
    /// Parts to save in the ledger: new ones, and those that must be loaded from the start again.
    pub to_save: Vec<Arc<Part>>,
    /// Parts to delete from the ledger, because their files are gone and the table has no rows of theirs to account for.
    pub to_delete: Vec<Part>,
    /// Appended parts whose rows are deleted in the one transaction that loads all the tasks.
    pub retire: Vec<Part>,
    /// The parts that this process should load now.
    pub tasks: Vec<Task>,
    /// Every listed part that is not finished, whoever is to load it.
    pub unfinished: Vec<Arc<Part>>,
    /// The ledger has to record the table's new definition, even if no part was staged for the old one.
    pub is_table_altered: bool,
    pub gate: Gate,
}

#[derive(Clone)]
pub struct Task {
    pub part: Arc<Part>,
    pub object: Object,
    /// The rows that an earlier version of the part appended are to be deleted.
    pub replaces: bool,
    /// The task belongs to a correction of appended rows. All such tasks commit together or not at all.
    pub is_correction: bool,
    /// The part's checkpoint is ignored, because a survey may have changed how its earlier rows are read.
    pub restarts: bool,
    /// This run has already marked the part as loading, which counts as an attempt.
    pub is_claimed: bool,
}

impl Task {
    fn new(part: Arc<Part>, object: &Object, replaces: bool) -> Self {
        Task { part, object: object.clone(), replaces, is_correction: false, restarts: false, is_claimed: false }
    }
}

impl PlanInput<'_> {
    pub fn plan(&self) -> Plan {
        let LedgerSnapshot { drop, .. } = self.snapshot;
        if self.listing.is_absent() {
            // Rows in the table stay when their files expire. Rows that are only staged are deleted.
            let to_delete: Vec<_> =
                self.snapshot.own_parts().filter(|part| part.live_version.is_none()).cloned().collect();
            return match drop.published_fingerprint {
                Some(_) => Plan::Unchanged,
                None if to_delete.is_empty() => Plan::Absent,
                None => {
                    Plan::Work(Work { to_delete, ..self.work(Vec::new(), Gate::Closed("its files are gone".into())) })
                }
            };
        }
        if self.job.mode.is_staged() { self.plan_staged() } else { self.plan_append() }
    }

    fn allows(&self, hold: Hold) -> bool {
        self.allowed.contains(&hold)
    }

    fn gate(&self, ready: &Ready) -> Gate {
        let last_was_marked = self.snapshot.last.as_ref().is_some_and(|last| last.was_marked);
        let quiet = if self.unattended { gate::QUIET_FOR_A_WATCHER } else { gate::QUIET_FOR_A_PERSON };
        match gate::judge(self.listing, ready, last_was_marked, self.observation.unchanged_for, quiet) {
            Gate::Quiet(..) | Gate::Closed(_)
                if self.allows(Hold::Incomplete) && self.listing.evidence != Evidence::Partial =>
            {
                Gate::Open("incomplete drops are allowed")
            }
            gate => gate,
        }
    }

    fn known(&self, object: &Object) -> Option<&Arc<Part>> {
        self.snapshot.parts.get(&self.snapshot.part_id(object))
    }

    /// The drop's parts whose files are no longer listed.
    fn vanished(&self) -> Vec<&Part> {
        if self.listing.evidence == Evidence::Partial {
            return Vec::new();
        }
        let listed: HashSet<_> = self.listing.parts.iter().map(|object| &object.url).collect();
        let mut vanished: Vec<_> = self.snapshot.own_parts().filter(|part| !listed.contains(&part.url)).collect();
        vanished.sort_by_key(|part| part.ordinal);
        vanished
    }

    /// The record of a part that is to be loaded from its start.
    fn fresh_part(&self, object: &Object) -> Arc<Part> {
        Arc::new(Part {
            id: self.known(object).map_or(self.snapshot.part_id(object), |part| part.id),
            drop_id: self.snapshot.drop.id,
            url: object.url.clone(),
            name: object.name.clone(),
            version: object.recorded_version().to_string(),
            size: object.size.unwrap_or_default(),
            modified_at: object.modified,
            settings: self.settings,
            ..self.snapshot.part_at(&object.url).cloned().unwrap_or_default().reset()
        })
    }

    /// Whether the part's record is about this version, drop and settings, so that its progress or failure still counts.
    fn is_current(&self, part: &Part, object: &Object) -> bool {
        part.version == object.recorded_version()
            && part.drop_id == self.snapshot.drop.id
            && part.settings == self.settings
    }

    /// `wanted` has the listed parts as the ledger should record them. It may leave out finished parts that do not change.
    /// The tasks of the result are still those of all shards.
    fn work(&self, mut wanted: Vec<Task>, gate: Gate) -> Work {
        let mut ordinals = self.snapshot.own_parts().map(|part| part.ordinal + 1).max().unwrap_or(0)..;
        for task in &mut wanted {
            if task.part.drop_id == self.snapshot.drop.id
                && self.known(&task.object).is_none_or(|known| known.drop_id != task.part.drop_id)
            {
                Arc::make_mut(&mut task.part).ordinal = ordinals.next().unwrap_or_default();
            }
        }
        let to_save = wanted
            .iter()
            .filter(|task| self.known(&task.object) != Some(&task.part))
            .map(|task| task.part.clone())
            .collect();
        wanted.retain(|task| !task.part.state.is_finished());
        let unfinished = wanted.iter().map(|task| task.part.clone()).collect();
        wanted.retain(|Task { part, .. }| {
            let is_due =
                part.state != PartState::Failed || !self.unattended || part.retry_at.is_some_and(|at| at <= self.now);
            is_due && self.failed.get(&part.id) != Some(&part.version)
        });
        Work {
            to_save,
            to_delete: Vec::new(),
            retire: Vec::new(),
            tasks: wanted,
            unfinished,
            is_table_altered: false,
            gate,
        }
    }

    fn is_in_shard(&self, part: &Part) -> bool {
        is_in_shard(self.shard, part)
    }
}

pub fn is_in_shard(shard: Option<Shard>, part: &Part) -> bool {
    shard.is_none_or(|shard| part.ordinal % shard.count == shard.index)
}
