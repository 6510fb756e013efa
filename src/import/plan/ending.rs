//! The ending that a plan comes to if no more is loaded or published.

use super::{Plan, PlanInput, Work, gate::Gate};
use crate::import::ending::{Ending, time_until};
use crate::model::text::counted;
use crate::model::{DropState, Hold, Outcome, PartState};

impl PlanInput<'_> {
    /// Returns None if the drop has parts to load or is ready to be published. `found_work` says that this run has seen
    /// the drop unfinished.
    pub fn ending(&self, plan: &Plan, found_work: bool) -> Option<Ending> {
        let drop = &self.snapshot.drop;
        Some(match plan {
            Plan::Absent => Ending::new(Outcome::Absent, ""),
            // Another process published the drop that this run helped to load.
            Plan::Unchanged if found_work => Ending {
                rows: self.job.mode.is_staged().then_some(drop.counts.0),
                ..Ending::new(Outcome::Published, "")
            },
            Plan::Unchanged => self.unchanged(),
            Plan::Superseded(live) => Ending {
                holds: vec![Hold::Older],
                ..Ending::new(Outcome::Superseded, format!("the table holds the drop of {live}"))
            },
            Plan::Withdrawn(live) => Ending::withdrawn(live),
            Plan::Held(holds, reason) => Ending::held(holds.clone(), reason),
            Plan::StillHeldOrFailed => Ending {
                outcome: if drop.state == DropState::Held { Outcome::Held } else { Outcome::Failed },
                look_again_in: drop.retry_at.map(|at| time_until(at, self.now)),
                ..Ending::held(drop.holds.0.clone(), &drop.message)
            },
            Plan::Work(work) if !work.tasks.is_empty() => return None,
            Plan::Work(work) => return self.failure(work).or_else(|| self.waiting(work)),
        })
    }

    fn unchanged(&self) -> Ending {
        let mut parts = self.listing.parts.iter().filter_map(|object| self.known(object));
        let note = "settings that shape the rows have changed since this drop was loaded: apply them with --reload";
        let message = if self.listing.is_absent() { "its files are gone, and its rows stay" } else { "nothing is new" };
        Ending {
            note: parts.any(|part| part.settings != self.settings).then(|| note.into()),
            ..Ending::new(Outcome::Unchanged, message)
        }
    }

    /// The ending if any part has failed that belongs to this shard, or that this run has tried.
    fn failure(&self, work: &Work) -> Option<Ending> {
        let failed: Vec<_> = work
            .unfinished
            .iter()
            .filter(|part| {
                part.state == PartState::Failed && (self.is_in_shard(part) || self.failed.contains_key(&part.id))
            })
            .collect();
        let first = failed.first()?;
        let others = if failed.len() > 1 { format!(" (and {} more)", failed.len() - 1) } else { String::new() };
        let message = format!("{}{others}: {}", first.name, first.error.as_deref().unwrap_or_default());
        Some(Ending {
            look_again_in: failed.iter().filter_map(|part| part.retry_at).min().map(|at| time_until(at, self.now)),
            ..Ending::new(Outcome::Failed, message)
        })
    }

    /// The ending if the drop still waits for files, or for other shards.
    fn waiting(&self, work: &Work) -> Option<Ending> {
        let incomplete =
            |reason: &str| Ending { holds: vec![Hold::Incomplete], ..Ending::new(Outcome::Incomplete, reason) };
        match &work.gate {
            _ if self.listing.is_absent() => Some(Ending::new(Outcome::Absent, work.gate.reason())),
            Gate::Closed(reason) => Some(incomplete(reason)),
            Gate::Quiet(left, reason) => Some(Ending { look_again_in: Some(*left), ..incomplete(reason) }),
            Gate::Open(_) if work.unfinished.is_empty() => None,
            Gate::Open(_) => {
                let left = counted(work.unfinished.len(), "part");
                Some(Ending::new(Outcome::Loaded, format!("{left} left to other shards")))
            }
        }
    }
}
