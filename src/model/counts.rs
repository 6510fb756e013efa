//! How many rows a drop had, and what became of them.

use super::text::{counted, grouped};
use serde::{Deserialize, Serialize};

/// Every row that was read is either loaded or rejected. Every loaded row is filtered, duplicate, added, updated or
/// unchanged, so those add up to `loaded` unless `select` makes more rows than it is given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub read: u64,
    pub loaded: u64,
    pub rejected: u64,
    pub filtered: u64,
    pub duplicate: u64,
    pub added: u64,
    pub updated: u64,
    pub removed: u64,
    pub unchanged: u64,
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(all: I) -> Counts {
        all.fold(Counts::default(), |sum, next| Counts {
            read: sum.read + next.read,
            loaded: sum.loaded + next.loaded,
            rejected: sum.rejected + next.rejected,
            filtered: sum.filtered + next.filtered,
            duplicate: sum.duplicate + next.duplicate,
            added: sum.added + next.added,
            updated: sum.updated + next.updated,
            removed: sum.removed + next.removed,
            unchanged: sum.unchanged + next.unchanged,
        })
    }
}

/// For example `11 rows read: 3 added, 2 removed, 8 unchanged`.
impl std::fmt::Display for Counts {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let outcomes = [
            (self.added, "added"),
            (self.updated, "updated"),
            (self.removed, "removed"),
            (self.unchanged, "unchanged"),
            (self.duplicate, "duplicate"),
            (self.filtered, "filtered"),
            (self.rejected, "rejected"),
        ];
        write!(out, "{} read", counted(self.read, "row"))?;
        let mut outcomes = outcomes.iter().filter(|(count, _)| *count > 0).enumerate();
        outcomes.try_for_each(|(index, (count, outcome))| {
            write!(out, "{} {} {outcome}", if index == 0 { ":" } else { "," }, grouped(*count))
        })
    }
}
