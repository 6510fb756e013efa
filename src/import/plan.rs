//! What a drop needs next: a pure function of its listing, the ledger and the clock.

use super::Request;
use super::facts::Facts;
use super::gate::{self, Gate, Look};
use crate::bucket::{Evidence, Listing, Object};
use crate::config::{Job, OnChange, Ready};
use crate::ledger::Part;
use crate::model::text::{counted, listed};
use crate::model::{DropState, Hold, Mode, PartState};
use jiff::{SignedDuration, Timestamp};
use std::collections::{HashMap, HashSet};

pub struct Situation<'a> {
    pub job: &'a Job,
    pub request: &'a Request,
    pub listing: &'a Listing,
    pub facts: &'a Facts,
    /// Stands for the settings that shape the rows.
    pub settings: i64,
    pub look: Look,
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
    /// With no holds, it is `on_change` that must decide.
    Held(Vec<Hold>, String),
    /// It was held or failed for a reason that only a person or time will lift.
    AsBefore,
    Work(Work),
}

pub struct Work {
    /// New parts, and parts that start over.
    pub enter: Vec<Part>,
    /// Parts that are gone and leave nothing behind.
    pub forget: Vec<Part>,
    /// Parts whose rows give way to those of the tasks, all in one transaction.
    pub retire: Vec<Part>,
    /// What this process should load now.
    pub tasks: Vec<Task>,
    /// Every listed part that is not finished, whoever is to load it.
    pub unfinished: Vec<Part>,
    pub gate: Gate,
}

#[derive(Clone)]
pub struct Task {
    pub part: Part,
    pub object: Object,
    /// The rows that the part appended before are deleted.
    pub replaces: bool,
    /// A survey has been made since its checkpoint, which may read the earlier rows otherwise.
    pub restarts: bool,
    /// This run has already counted its attempt.
    pub is_claimed: bool,
}

impl Task {
    fn new(part: Part, object: &Object, replaces: bool) -> Self {
        Task { part, object: object.clone(), replaces, restarts: false, is_claimed: false }
    }
}

impl Situation<'_> {
    pub fn plan(&self) -> Plan {
        let Facts { drop, .. } = self.facts;
        if self.listing.is_absent() {
            // Files that expire never delete rows, but staging does not outlive its files.
            let forget: Vec<_> = self.facts.own_parts().filter(|part| part.live_version.is_none()).cloned().collect();
            return match drop.published_fingerprint {
                Some(_) => Plan::Unchanged,
                None if forget.is_empty() => Plan::Absent,
                None => Plan::Work(Work { forget, ..self.work(Vec::new(), Gate::Shut("its files are gone".into())) }),
            };
        }
        if self.job.mode.is_staged() { self.plan_staged() } else { self.plan_append() }
    }

    pub fn allows(&self, hold: Hold) -> bool {
        self.job.allow.contains(&hold) || self.request.allow.contains(&hold)
    }

    fn gate(&self, ready: &Ready) -> Gate {
        let last_was_marked = self.facts.last.as_ref().is_some_and(|last| last.was_marked);
        let quiet = if self.request.unattended { gate::QUIET_FOR_A_WATCHER } else { gate::QUIET_FOR_A_PERSON };
        match gate::judge(self.listing, ready, last_was_marked, self.look.unchanged_for, quiet) {
            Gate::Quiet(..) | Gate::Shut(_) if self.allows(Hold::Incomplete) => {
                Gate::Open("incomplete drops are allowed")
            }
            gate => gate,
        }
    }

    fn known(&self, object: &Object) -> Option<&Part> {
        self.facts.parts.get(&self.facts.part_id(object))
    }

    /// The drop's parts whose files are no longer listed.
    fn vanished(&self) -> Vec<&Part> {
        let listed: HashSet<_> = self.listing.parts.iter().map(|object| &object.url).collect();
        let mut vanished: Vec<_> = self.facts.own_parts().filter(|part| !listed.contains(&part.url)).collect();
        vanished.sort_by_key(|part| part.ordinal);
        vanished
    }

    /// A part, as it is entered to be loaded from its start.
    fn afresh(&self, object: &Object) -> Part {
        Part {
            id: self.facts.part_id(object),
            drop_id: self.facts.drop.id,
            url: object.url.clone(),
            name: object.name.clone(),
            version: object.version.clone(),
            size: object.size,
            modified_at: object.modified,
            settings: self.settings,
            ..self.known(object).cloned().unwrap_or_default().reset()
        }
    }

    /// Whether what was loaded of a part so far, or its failure, still counts.
    fn is_current(&self, part: &Part, object: &Object) -> bool {
        part.version == object.version && part.drop_id == self.facts.drop.id && part.settings == self.settings
    }

    /// `wanted` has each listed part as it should be in the ledger.
    fn work(&self, mut wanted: Vec<Task>, gate: Gate) -> Work {
        let mut ordinals = self.facts.own_parts().map(|part| part.ordinal + 1).max().unwrap_or(0)..;
        for task in &mut wanted {
            if task.part.drop_id == self.facts.drop.id
                && self.known(&task.object).is_none_or(|known| known.drop_id != task.part.drop_id)
            {
                task.part.ordinal = ordinals.next().unwrap_or_default();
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

    fn plan_staged(&self) -> Plan {
        let (Facts { drop, table, .. }, Request { reload, unattended, .. }) = (self.facts, self.request);
        let replaces = self.job.mode == Mode::Replace;
        let is_published = |object: &Object| {
            self.known(object).is_some_and(|part| {
                part.drop_id == drop.id && part.state == PartState::Published && part.version == object.version
            })
        };
        let (vanished, none_is_new) = (self.vanished(), self.listing.parts.iter().all(is_published));
        let was_published = drop.published_fingerprint.is_some() && !reload;
        let is_same = was_published
            && (drop.published_fingerprint == Some(self.listing.fingerprint()) || (none_is_new && vanished.is_empty()));

        // A watcher leaves in place the drop that a person went back to.
        if *unattended && is_same {
            return Plan::Unchanged;
        }
        let is_older = self.facts.newer_live().is_some() && !self.allows(Hold::Older);
        if replaces && (is_older || (*unattended && drop.state == DropState::Superseded)) {
            return Plan::Superseded(self.facts.live.as_ref().map(|live| live.date.clone()).unwrap_or_default());
        }
        if is_same && (drop.is_live || !replaces) {
            return Plan::Unchanged;
        }
        if was_published && !is_same && none_is_new && !(replaces && self.allows(Hold::Parts)) {
            let reason = format!(
                "{} removed since it was published, and none added: {}",
                counted(vanished.len(), "part"),
                listed(vanished.iter().map(|part| &part.name))
            );
            return if replaces { Plan::Held(vec![Hold::Parts], reason) } else { Plan::Unchanged };
        }

        let is_in_table = |name: &String| {
            self.job.select.is_some()
                || table.iter().flat_map(|table| &table.columns).any(|column| column.name == *name)
        };
        let wanted = |object: &Object| {
            let kept = self.known(object).filter(|part| {
                let fits = part.staged_columns.0.iter().all(|column| is_in_table(&column.name));
                !reload && part.state <= PartState::Staged && fits && self.is_current(part, object)
            });
            Task::new(kept.cloned().unwrap_or_else(|| self.afresh(object)), object, false)
        };
        let gate = self.gate(self.job.ready.as_ref().unwrap_or(&Ready::Auto));
        let work = Work {
            forget: vanished.into_iter().cloned().collect(),
            ..self.work(self.listing.parts.iter().map(wanted).collect(), gate)
        };
        let is_waiting = match drop.state {
            DropState::Held => true,
            _ => drop.retry_at.is_some_and(|at| at > self.now),
        };
        let is_untouched = work.enter.is_empty() && work.forget.is_empty() && work.unfinished.is_empty();
        if *unattended && is_waiting && is_untouched && !self.look.is_news { Plan::AsBefore } else { Plan::Work(work) }
    }

    fn plan_append(&self) -> Plan {
        let drop = &self.facts.drop;
        let (mut wanted, mut undecided, mut untagged) = (Vec::new(), Vec::new(), Vec::new());
        for object in &self.listing.parts {
            let known = self.known(object);
            let is_live = known.is_some_and(|part| part.live_version.as_ref() == Some(&object.version));
            let has_rows = known.is_some_and(|part| part.rows_live > 0);
            let reloads = self.request.reload && known.is_some_and(|part| self.is_in_shard(part));
            let part = match known {
                Some(part) if is_live && !reloads && (part.state.is_finished() || part.version != object.version) => {
                    Part {
                        state: PartState::Published,
                        version: object.version.clone(),
                        size: object.size,
                        error: None,
                        ..part.clone()
                    }
                }
                Some(part) if part.state < PartState::Staged && !reloads && self.is_current(part, object) => {
                    part.clone()
                }
                _ => self.afresh(object),
            };
            let is_dated = self.job.grain().is_some() && known.is_some_and(|part| part.drop_id == drop.id);
            let policy = match self.job.on_change {
                _ if is_live || reloads => OnChange::Replace,
                Some(policy) => policy,
                None if is_dated => OnChange::Replace,
                None => OnChange::Hold,
            };
            let conflicts = has_rows && !part.state.is_finished();
            match policy {
                OnChange::Replace if conflicts && !self.can_delete_rows_of(&part) => untagged.push(&object.name),
                OnChange::Hold if conflicts => undecided.push(&object.name),
                _ => {}
            }
            wanted.push(Task::new(part, object, conflicts && policy == OnChange::Replace));
        }
        if !untagged.is_empty() {
            let why = if self.request.reload { "cannot be loaded again" } else { "changed after being appended" };
            return Plan::Held(
                Vec::new(),
                format!(
                    "{} {why}, and without a _part_id column the earlier rows cannot be told from others. Empty the table, or keep both with --on-change add",
                    listed(untagged)
                ),
            );
        }
        if !undecided.is_empty() {
            return Plan::Held(
                Vec::new(),
                format!(
                    "{} changed after being appended. Say whether the new rows replace the old or add to them, with --on-change replace or --on-change add",
                    listed(undecided)
                ),
            );
        }

        let gate = match (&self.job.ready, &self.listing.evidence) {
            (None, Evidence::None | Evidence::Marker { .. }) => Gate::Open("append waits for no gate"),
            (ready, _) => self.gate(ready.as_ref().unwrap_or(&Ready::Auto)),
        };
        let appeared: Vec<_> =
            wanted.iter().filter(|task| task.part.live_version.is_none()).map(|task| task.part.name.clone()).collect();
        let mut work = self.work(wanted, gate);
        if self.job.ready.is_some() && !work.gate.is_open() {
            work.tasks.clear();
        }
        let vanished = self
            .vanished()
            .into_iter()
            .filter(|part| !self.listing.left_out.contains(&part.url) && part.state != PartState::Expired);
        let (gone, forget): (Vec<_>, Vec<_>) = vanished.cloned().partition(|part| part.rows_live > 0);
        work.forget =
            forget.into_iter().filter(|part| !part.state.is_finished() || part.live_version.is_none()).collect();
        if !gone.is_empty() && !appeared.is_empty() {
            let (expired, replaced): (Vec<_>, Vec<_>) =
                gone.into_iter().partition(|part| self.job.on_change == Some(OnChange::Add) || self.has_aged_out(part));
            let can_replace = self.job.on_change == Some(OnChange::Replace)
                && replaced.iter().all(|part| self.can_delete_rows_of(part));
            if !replaced.is_empty() && !can_replace {
                let (gone, appeared) = (listed(replaced.iter().map(|part| &part.name)), listed(appeared));
                return Plan::Held(
                    Vec::new(),
                    format!(
                        "{gone} vanished and {appeared} appeared, as when an export is run again. Pass --on-change replace (it needs a _part_id column) or --on-change add"
                    ),
                );
            }
            work.enter.extend(expired.into_iter().map(|part| Part { state: PartState::Expired, ..part }));
            // The old rows go only when all the new ones can come.
            if !replaced.is_empty()
                && work.tasks.len() < work.unfinished.iter().filter(|part| self.is_in_shard(part)).count()
            {
                work.tasks.clear();
            }
            work.retire = replaced;
        }
        let is_done =
            work.unfinished.is_empty() && work.enter.is_empty() && work.forget.is_empty() && work.gate.is_open();
        let is_settled = drop.published_fingerprint.is_some()
            || self.facts.own_parts().next().is_none() && !self.listing.parts.is_empty();
        if is_done && is_settled { Plan::Unchanged } else { Plan::Work(work) }
    }

    fn can_delete_rows_of(&self, part: &Part) -> bool {
        part.tag.is_some() && self.facts.table.as_ref().is_some_and(crate::table::has_part_id)
    }

    /// In a folder that keeps growing, a lifecycle rule removes the oldest files, a day after their upload at the soonest.
    fn has_aged_out(&self, part: &Part) -> bool {
        let mut staying = self
            .listing
            .parts
            .iter()
            .filter(|object| self.known(object).is_some_and(|known| known.state.is_finished()))
            .peekable();
        self.job.grain().is_none()
            && self.now.duration_since(part.modified_at) >= SignedDuration::from_hours(24)
            && staying.peek().is_some()
            && staying.all(|object| object.modified > part.modified_at)
    }
}
