//! The plan under `append`, where a file that changes already has rows in the table.

use super::{Plan, PlanInput, Task, Work};
use crate::config::{OnChange, Ready};
use crate::import::plan::gate::Gate;
use crate::ledger::Part;
use crate::model::PartState;
use crate::model::text::listed;
use crate::source::{Evidence, Object};
use jiff::SignedDuration;
use std::{collections::HashSet, sync::Arc};

/// A lifecycle rule removes a file a day after its upload at the soonest.
const SOONEST_EXPIRY: SignedDuration = SignedDuration::from_hours(24);

/// Why a part's earlier rows stand in the way of its new ones.
#[derive(PartialEq)]
enum Obstacle {
    /// They should be replaced, but have no `_part_id` to find them by.
    Untagged,
    /// The job does not say whether to replace them or to keep them.
    Undecided,
}

impl PlanInput<'_> {
    pub(super) fn plan_append(&self) -> Plan {
        let is_settled = |object: &Object| {
            self.known(object).is_some_and(|part| {
                let is_live = part.version == object.recorded_version()
                    && part.live_version.as_deref() == Some(object.recorded_version());
                is_live && part.state == PartState::Published && !self.reload
            })
        };
        let unsettled = self.listing.parts.iter().filter(|object| !is_settled(object));
        let (wanted, obstacles): (Vec<_>, Vec<_>) = unsettled.map(|object| self.task(object)).unzip();
        let hindered = |obstacle: Obstacle| {
            let names = wanted.iter().zip(&obstacles).filter(|(_, found)| found.as_ref() == Some(&obstacle));
            Some(listed(names.map(|(task, _)| &task.part.name))).filter(|names| !names.is_empty())
        };
        if let Some(names) = hindered(Obstacle::Untagged) {
            let (what, or_else) = match self.reload {
                true => ("cannot be loaded again", " first"),
                false => ("changed after being appended", ", or keep both with --on-change add"),
            };
            return held(format!(
                "{names} {what}, and the earlier rows have no _part_id to tell them from others. \
                 Empty the table{or_else}"
            ));
        }
        if let Some(names) = hindered(Obstacle::Undecided) {
            return held(format!(
                "{names} changed after being appended. Say whether the new rows replace the old or add to them, \
                 with --on-change replace or --on-change add"
            ));
        }

        let gate = match (&self.job.ready, &self.listing.evidence) {
            (None, Evidence::None | Evidence::Marker { .. }) => Gate::Open("append waits for no gate"),
            (ready, _) => self.gate(ready.as_ref().unwrap_or(&Ready::Auto)),
        };
        let rewritten: HashSet<_> = wanted.iter().filter(|task| task.replaces).map(|task| task.part.id).collect();
        let mut work = self.work(wanted, gate);
        if self.job.ready.is_some() && !work.gate.is_open() {
            work.tasks.clear();
        }
        if let Err(reason) = self.settle_vanished(&mut work) {
            return held(reason);
        }
        if let Err(reason) = self.settle_other_extracts(&mut work) {
            return held(reason);
        }
        self.choose_tasks(&mut work, &rewritten);
        let is_done =
            work.unfinished.is_empty() && work.to_save.is_empty() && work.to_delete.is_empty() && work.gate.is_open();
        let came_under_another_name = self.snapshot.own_parts().next().is_none() && !self.listing.parts.is_empty();
        if is_done && (self.snapshot.drop.published_fingerprint.is_some() || came_under_another_name) {
            Plan::Unchanged
        } else {
            Plan::Work(work)
        }
    }

    /// Leaves this process its share of the tasks, and all of a correction or none of it.
    ///
    /// A row may move from one file to another when a drop is corrected. If only one of the two files were loaded, the
    /// row would be doubled, or be rejected as a duplicate and then deleted. So a correction takes in every unfinished
    /// part of a dated drop, whichever shard it belongs to. In an undated folder it takes in only the rewritten files.
    fn choose_tasks(&self, work: &mut Work, rewritten: &HashSet<i64>) {
        let has_changed =
            |part: &Arc<Part>| rewritten.contains(&part.id) && part.live_version.as_ref() != Some(&part.version);
        let is_corrected = !work.retire.is_empty() || work.unfinished.iter().any(has_changed);
        let takes_all = !work.retire.is_empty() || self.job.grain().is_some();
        let is_in_correction = |part: &Part| is_corrected && (takes_all || rewritten.contains(&part.id));
        work.tasks.iter_mut().for_each(|task| task.is_correction = is_in_correction(&task.part));
        let is_whole = work.tasks.iter().filter(|task| task.is_correction).count()
            == work.unfinished.iter().filter(|part| is_in_correction(part)).count();
        work.tasks.retain(|task| if task.is_correction { is_whole } else { self.is_in_shard(&task.part) });
    }

    fn task(&self, object: &Object) -> (Task, Option<Obstacle>) {
        let known = self.known(object);
        let is_live = known.is_some_and(|part| part.live_version.as_deref() == Some(object.recorded_version()));
        let reloads = self.reload && known.is_some_and(|part| self.is_in_shard(part));
        let part = match known {
            _ if reloads => self.fresh_part(object),
            // The second case is a file that went back to the version whose rows the table has.
            Some(part) if is_live && (part.state.is_finished() || part.version != object.recorded_version()) => {
                Arc::new(Part {
                    state: PartState::Published,
                    version: object.recorded_version().to_string(),
                    size: object.size.unwrap_or(part.size),
                    error: None,
                    ..Part::clone(part)
                })
            }
            Some(part) if !part.state.is_finished() && self.is_current(part, object) => part.clone(),
            _ => self.fresh_part(object),
        };
        let is_dated = self.job.grain().is_some() && known.is_some_and(|part| part.drop_id == self.snapshot.drop.id);
        let policy = match self.job.on_change {
            _ if part.state.is_finished() || part.rows_live == 0 => OnChange::Add,
            _ if is_live || reloads => OnChange::Replace,
            Some(policy) => policy,
            None if is_dated => OnChange::Replace,
            None => OnChange::Hold,
        };
        let obstacle = match policy {
            OnChange::Replace if !self.can_delete_rows_of(&part) => Some(Obstacle::Untagged),
            OnChange::Hold => Some(Obstacle::Undecided),
            _ => None,
        };
        (Task::new(part, object, policy == OnChange::Replace), obstacle)
    }

    /// Files that vanish keep their rows, unless others appear in their place and `on_change` says to replace.
    fn settle_vanished(&self, work: &mut Work) -> Result<(), String> {
        let is_gone = |part: &&Part| !self.listing.left_out.contains(&part.url) && part.state != PartState::Expired;
        let (gone, empty): (Vec<_>, Vec<_>) =
            self.vanished().into_iter().filter(is_gone).cloned().partition(|part| part.rows_live > 0);
        work.to_delete = empty.into_iter().filter(|part| part.state != PartState::Published).collect();
        let is_new = |part: &&Arc<Part>| part.live_version.as_ref() != Some(&part.version);
        let mut arrived: Vec<_> = work.unfinished.iter().filter(is_new).map(|part| part.name.clone()).collect();
        let mut loaded_since = Vec::new();
        if arrived.is_empty() {
            loaded_since = self.uploaded_since(&gone);
            arrived = loaded_since.iter().map(|object| object.name.clone()).collect();
        }
        if arrived.is_empty() {
            return Ok(());
        }
        let appeared = listed(arrived);
        let keeps_rows = |part: &Part| self.job.on_change == Some(OnChange::Add) || self.has_aged_out(part);
        let (expired, replaced): (Vec<_>, Vec<_>) = gone.into_iter().partition(keeps_rows);
        work.to_save.extend(expired.into_iter().map(|part| Arc::new(Part { state: PartState::Expired, ..part })));
        if replaced.is_empty() {
            return Ok(());
        }
        if self.job.on_change != Some(OnChange::Replace) || !replaced.iter().all(|part| self.can_delete_rows_of(part)) {
            return Err(format!(
                "{} vanished and {appeared} appeared or changed, as when an export is run again. \
                 Pass --on-change replace (it needs a _part_id column) or --on-change add",
                listed(replaced.iter().map(|part| &part.name))
            ));
        }
        // Only a transaction that loads a part deletes old rows, so if all parts are finished, one is loaded again.
        if let (Some(object), true) = (loaded_since.first(), work.unfinished.is_empty()) {
            let part = self.fresh_part(object);
            if !self.can_delete_rows_of(&part) {
                return Err(format!("{} cannot be loaded again, since its rows have no _part_id", part.name));
            }
            *work = Work {
                to_delete: std::mem::take(&mut work.to_delete),
                ..self.work(vec![Task::new(part, object, true)], work.gate.clone())
            };
        }
        work.retire = replaced;
        Ok(())
    }

    /// The files that were uploaded after the `gone` parts were loaded. They show an export that was run again, wrote its
    /// new files first, and deleted the surplus ones later. Uploads over a day old count only under `--reload`, because
    /// by then a lifecycle rule is the likelier reason for a file to vanish.
    fn uploaded_since(&self, gone: &[Part]) -> Vec<&Object> {
        let Some(loaded_at) =
            gone.iter().filter_map(|part| part.finished_at).max().filter(|_| self.job.grain().is_some())
        else {
            return Vec::new();
        };
        let is_recent = |object: &Object| self.reload || self.now.duration_since(object.modified) < SOONEST_EXPIRY;
        self.listing.parts.iter().filter(|object| object.modified > loaded_at && is_recent(object)).collect()
    }

    /// Files that were appended with another sheet or scope count as rewritten.
    fn settle_other_extracts(&self, work: &mut Work) -> Result<(), String> {
        let earlier = &self.snapshot.other_extracts;
        match self.job.on_change {
            _ if earlier.is_empty() => {}
            Some(OnChange::Add) => {}
            Some(OnChange::Replace) if earlier.iter().all(|part| self.can_delete_rows_of(part)) => {
                work.retire.extend(earlier.iter().cloned());
            }
            _ => {
                return Err(format!(
                    "{} was appended with another sheet, member, records or scope. Say whether these rows replace those or add to them, \
                     with --on-change replace (it needs a _part_id column) or --on-change add",
                    listed(earlier.iter().map(|part| &part.name))
                ));
            }
        }
        Ok(())
    }

    fn can_delete_rows_of(&self, part: &Part) -> bool {
        part.tag.is_some() && self.snapshot.table.as_ref().is_some_and(crate::table::has_part_id)
    }

    /// Whether a lifecycle rule explains why the part vanished: the source is undated, and every file that stays is newer.
    fn has_aged_out(&self, part: &Part) -> bool {
        let mut staying = self
            .listing
            .parts
            .iter()
            .filter(|object| self.known(object).is_some_and(|known| known.state.is_finished()))
            .peekable();
        self.job.grain().is_none()
            && self.now.duration_since(part.modified_at) >= SOONEST_EXPIRY
            && staying.peek().is_some()
            && staying.all(|object| object.modified > part.modified_at)
    }
}

fn held(reason: String) -> Plan {
    Plan::Held(Vec::new(), reason)
}
