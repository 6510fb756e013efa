//! What one import is asked to do, beyond the job's settings.

use crate::config::{Job, Shard};
use crate::model::{DropDate, Hold};
use crate::source::Links;
use std::time::Duration;

/// Stands in for the source's URL where a drop is given as links.
pub const LINKS: &str = "links";

#[derive(Clone, Default)]
pub struct Request {
    pub date: Option<DropDate>,
    /// Holds to lift, besides those that the job allows.
    pub allow: Vec<Hold>,
    /// If this is set, `allow` applies only while the drop's files are at this version.
    pub if_version: Option<String>,
    /// The table's former name, under which the ledger knows it.
    pub renamed_from: Option<String>,
    /// Load finished parts again.
    pub reload: bool,
    pub shard: Option<Shard>,
    /// The drop's files, in place of those at the job's source.
    pub links: Option<Links>,
    /// The request comes from a watcher. It never waits, and does not retry what only a person can mend.
    pub unattended: bool,
    /// How long to keep trying for a drop that is not ready yet.
    pub wait: Option<Duration>,
}

impl Request {
    /// Where the drop is: the job's source with the date filled in.
    pub(super) fn place(&self, job: &Job) -> String {
        let source = job.source.as_ref().filter(|_| self.links.is_none());
        source.map_or_else(|| LINKS.into(), |source| source.on(self.date).to_string())
    }

    pub(super) fn is_for_other_version(&self, version: &str) -> bool {
        self.if_version.as_ref().is_some_and(|wanted| wanted != version)
    }

    /// The holds that are lifted for this version of the drop's files.
    pub(super) fn allowed(&self, job: &Job, version: &str) -> Vec<Hold> {
        let own = self.allow.iter().filter(|_| !self.is_for_other_version(version));
        job.allow.iter().chain(own).copied().collect()
    }
}
