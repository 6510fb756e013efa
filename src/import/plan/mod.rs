//! What a drop needs next: a pure function of its listing, the ledger and the clock.

mod append;
mod staged;

use super::Request;
use super::gate::{self, Gate, Observation};
use super::snapshot::LedgerSnapshot;
use crate::config::{Job, Ready};
use crate::ledger::Part;
use crate::model::{Hold, PartState};
use crate::source::{Evidence, Listing, Object};
use jiff::Timestamp;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub struct PlanInput<'a> {
    pub job: &'a Job,
    pub request: &'a Request,
    pub listing: &'a Listing,
    pub snapshot: &'a LedgerSnapshot,
    /// Stands for the settings that shape the rows.
    pub settings: i64,
    pub look: Observation,
    pub now: Timestamp,
    /// Parts that have failed in this run, with the version that did.
    pub given_up: &'a HashMap<i64, String>,
}

pub enum Plan {
    Absent,
    /// The table already reflects the files. Some may have expired since.
    Unchanged,
    /// With the live drop's date.
    Superseded(String),
    /// A person went back from it to an earlier drop, which has this date.
    Withdrawn(String),
    /// With no holds, it is `on_change` that must decide.
    Held(Vec<Hold>, String),
    /// It was held or failed for a reason that only a person or time will lift.
    AsBefore,
    Work(Work),
}

pub struct Work {
    /// New parts, and parts that start over.
    pub enter: Vec<Arc<Part>>,
    /// Parts that are gone and leave nothing behind.
    pub forget: Vec<Part>,
    /// Parts whose rows give way to those of the tasks, all in one transaction.
    pub retire: Vec<Part>,
    /// What this process should load now.
    pub tasks: Vec<Task>,
    /// Every listed part that is not finished, whoever is to load it.
    pub unfinished: Vec<Arc<Part>>,
    pub gate: Gate,
}

#[derive(Clone)]
pub struct Task {
    pub part: Arc<Part>,
    pub object: Object,
    /// The rows that the part appended before are deleted.
    pub replaces: bool,
    /// A survey has been made since its checkpoint, which may read the earlier rows otherwise.
    pub restarts: bool,
    /// This run has already counted its attempt.
    pub is_claimed: bool,
}

impl Task {
    fn new(part: Arc<Part>, object: &Object, replaces: bool) -> Self {
        Task { part, object: object.clone(), replaces, restarts: false, is_claimed: false }
    }
}

impl PlanInput<'_> {
    pub fn plan(&self) -> Plan {
        let LedgerSnapshot { drop, .. } = self.snapshot;
        if self.listing.is_absent() {
            // Files that expire never delete rows, but staging does not outlive its files.
            let forget: Vec<_> =
                self.snapshot.own_parts().filter(|part| part.live_version.is_none()).cloned().collect();
            return match drop.published_fingerprint {
                Some(_) => Plan::Unchanged,
                None if forget.is_empty() => Plan::Absent,
                None => Plan::Work(Work { forget, ..self.work(Vec::new(), Gate::Closed("its files are gone".into())) }),
            };
        }
        if self.job.mode.is_staged() { self.plan_staged() } else { self.plan_append() }
    }

    pub fn allows(&self, hold: Hold) -> bool {
        self.request.allows(self.job, self.look, hold)
    }

    fn gate(&self, ready: &Ready) -> Gate {
        let last_was_marked = self.snapshot.last.as_ref().is_some_and(|last| last.was_marked);
        let quiet = if self.request.unattended { gate::QUIET_FOR_A_WATCHER } else { gate::QUIET_FOR_A_PERSON };
        match gate::judge(self.listing, ready, last_was_marked, self.look.unchanged_for, quiet) {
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

    /// A part, as it is entered to be loaded from its start.
    fn afresh(&self, object: &Object) -> Arc<Part> {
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

    /// Whether what was loaded of a part so far, or its failure, still counts.
    fn is_current(&self, part: &Part, object: &Object) -> bool {
        part.version == object.recorded_version()
            && part.drop_id == self.snapshot.drop.id
            && part.settings == self.settings
    }

    /// `wanted` has listed parts as they should be in the ledger. It may leave out those that are finished and stay so.
    fn work(&self, mut wanted: Vec<Task>, gate: Gate) -> Work {
        let mut ordinals = self.snapshot.own_parts().map(|part| part.ordinal + 1).max().unwrap_or(0)..;
        for task in &mut wanted {
            if task.part.drop_id == self.snapshot.drop.id
                && self.known(&task.object).is_none_or(|known| known.drop_id != task.part.drop_id)
            {
                Arc::make_mut(&mut task.part).ordinal = ordinals.next().unwrap_or_default();
            }
        }
        let enter = wanted
            .iter()
            .filter(|task| self.known(&task.object) != Some(&task.part))
            .map(|task| task.part.clone())
            .collect();
        wanted.retain(|task| !task.part.state.is_finished());
        let unfinished = wanted.iter().map(|task| task.part.clone()).collect();
        wanted.retain(|Task { part, .. }| {
            let is_due = part.state != PartState::Failed
                || !self.request.unattended
                || part.retry_at.is_some_and(|at| at <= self.now);
            is_due && self.is_in_shard(part) && self.given_up.get(&part.id) != Some(&part.version)
        });
        Work { enter, forget: Vec::new(), retire: Vec::new(), tasks: wanted, unfinished, gate }
    }

    pub fn is_in_shard(&self, part: &Part) -> bool {
        self.request.shard.is_none_or(|shard| part.ordinal % shard.count == shard.index)
    }
}
