//! The plan under `replace` and `upsert`.

use super::{Plan, PlanInput, Task, Work};
use crate::config::Ready;
use crate::import::mode::ModeRules;
use crate::import::snapshot::LedgerSnapshot;
use crate::model::text::{counted, listed};
use crate::model::{DropState, Hold, PartState};
use crate::source::Object;

impl PlanInput<'_> {
    pub(super) fn plan_staged(&self) -> Plan {
        let PlanInput { snapshot: LedgerSnapshot { drop, .. }, reload, unattended, .. } = self;
        let replaces_scope = ModeRules::of(self.job).replaces_scope;
        let is_published = |object: &Object| {
            self.known(object).is_some_and(|part| {
                part.drop_id == drop.id
                    && part.state == PartState::Published
                    && part.version == object.recorded_version()
            })
        };
        let (vanished, none_is_new) = (self.vanished(), self.listing.parts.iter().all(is_published));
        // A shard that has no parts has nothing to reload, and must not reset what the others have just published.
        let has_no_share = self.shard.is_some() && !self.snapshot.own_parts().any(|part| self.is_in_shard(part));
        let was_published = drop.published_fingerprint.is_some() && (!reload || has_no_share);
        let is_same = was_published
            && (drop.published_fingerprint == Some(self.listing.fingerprint()) || (none_is_new && vanished.is_empty()));

        // A watcher must not undo a person's choice, even where the job allows older drops.
        let may_publish_withdrawn = !unattended && (self.allows(Hold::Withdrawn) || self.allows(Hold::Older));
        if let Some(live) = self.snapshot.older_live()
            && (replaces_scope && !may_publish_withdrawn)
            && match drop.published_fingerprint {
                Some(_) => none_is_new,
                // This drop was never published, but its files already existed when a person chose the earlier drop.
                None => {
                    matches!(drop.state, DropState::Superseded | DropState::Withdrawn)
                        && Some(self.listing.last_change) <= live.published_at
                }
            }
        {
            return Plan::Withdrawn(live.date.clone());
        }
        // The table has lost the rows of the drop that a person chose, and that is no reason to publish this one.
        if replaces_scope
            && !may_publish_withdrawn
            && (drop.state == DropState::Withdrawn && self.snapshot.live.is_none())
            && (drop.published_fingerprint.is_none() || none_is_new)
        {
            let reason = "a person went back from it to an earlier drop, whose rows the table has since lost. \
                          Import that earlier date again";
            return Plan::Held(vec![Hold::Withdrawn], reason.into());
        }
        // A watcher leaves in place the drop that a person went back to.
        if *unattended && is_same {
            return Plan::Unchanged;
        }
        let is_older = self.snapshot.newer_live().is_some() && !self.allows(Hold::Older);
        if replaces_scope && (is_older || (*unattended && drop.state == DropState::Superseded)) {
            return Plan::Superseded(self.snapshot.live.as_ref().map(|live| live.date.clone()).unwrap_or_default());
        }
        if is_same && (drop.is_live || !replaces_scope) {
            return Plan::Unchanged;
        }
        if was_published && !is_same && none_is_new && !(replaces_scope && self.allows(Hold::Parts)) {
            let reason = format!(
                "{} removed since it was published, and none added: {}",
                counted(vanished.len(), "part"),
                listed(vanished.iter().map(|part| &part.name))
            );
            return if replaces_scope { Plan::Held(vec![Hold::Parts], reason) } else { Plan::Unchanged };
        }

        let wanted = |object: &Object| {
            let kept = self.known(object).filter(|part| {
                !(*reload && self.is_in_shard(part))
                    && part.state <= PartState::Staged
                    && self.fits_table(part)
                    && self.is_current(part, object)
            });
            Task::new(kept.cloned().unwrap_or_else(|| self.fresh_part(object)), object, false)
        };
        let gate = self.gate(self.job.ready.as_ref().unwrap_or(&Ready::Auto));
        let mut work = Work {
            is_table_altered: self.is_table_altered(),
            to_delete: vanished.into_iter().cloned().collect(),
            ..self.work(self.listing.parts.iter().map(wanted).collect(), gate)
        };
        work.tasks.retain(|task| self.is_in_shard(&task.part));
        let is_waiting = match drop.state {
            DropState::Held => true,
            _ => drop.retry_at.is_some_and(|at| at > self.now),
        };
        let is_untouched = work.to_save.is_empty() && work.to_delete.is_empty() && work.unfinished.is_empty();
        if *unattended && is_waiting && is_untouched && !self.observation.is_new {
            Plan::StillHeldOrFailed
        } else {
            Plan::Work(work)
        }
    }
}
