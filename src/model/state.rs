//! States, outcomes and counts.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Append,
    Replace,
    Upsert,
}

impl Mode {
    pub fn is_staged(self) -> bool {
        self != Mode::Append
    }
}

/// Why a drop is not published, in the words that `--allow` takes.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Hold {
    Incomplete,
    Empty,
    Shrink,
    Parts,
    Columns,
    Older,
    Withdrawn,
    Emptied,
    Moved,
    Copies,
    Table,
    Ledger,
    Job,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PartState {
    #[default]
    Pending,
    Loading,
    Failed,
    Staged,
    Published,
    /// Its rows were appended, and its file has left the bucket.
    Expired,
}

impl PartState {
    pub fn is_finished(self) -> bool {
        self >= PartState::Staged
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DropState {
    #[default]
    Loading,
    Incomplete,
    Failed,
    Held,
    Published,
    Superseded,
    /// It was published, and then a person went back to an older drop.
    Withdrawn,
}

impl DropState {
    pub fn is_finished(self) -> bool {
        self >= DropState::Published
    }
}

/// How one run of one drop ended, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Published,
    Unchanged,
    Superseded,
    Withdrawn,
    /// This shard's parts are in, and other shards' are not.
    Loaded,
    Absent,
    Incomplete,
    Paused,
    Stopped,
    Held,
    Failed,
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Outcome::Published | Outcome::Unchanged | Outcome::Superseded | Outcome::Withdrawn | Outcome::Loaded => 0,
            Outcome::Failed => 1,
            Outcome::Absent | Outcome::Incomplete | Outcome::Paused | Outcome::Stopped => 3,
            Outcome::Held => 4,
        }
    }
}

/// Where a drop's rows went: read = loaded + rejected, and
/// loaded = filtered + duplicate + added + updated + unchanged, unless `select` makes more rows than it is given.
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

/// `11 rows read: 3 added, 2 removed, 8 unchanged`
impl std::fmt::Display for Counts {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let fates = [
            (self.added, "added"),
            (self.updated, "updated"),
            (self.removed, "removed"),
            (self.unchanged, "unchanged"),
            (self.duplicate, "duplicate"),
            (self.filtered, "filtered"),
            (self.rejected, "rejected"),
        ];
        write!(out, "{} read", super::text::counted(self.read, "row"))?;
        let mut fates = fates.iter().filter(|(count, _)| *count > 0).enumerate();
        fates.try_for_each(|(index, (count, fate))| {
            write!(out, "{} {} {fate}", if index == 0 { ":" } else { "," }, super::text::grouped(*count))
        })
    }
}

/// A row that did not load.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reject {
    pub row: u64,
    pub column: String,
    pub value: String,
    pub reason: String,
}

impl Reject {
    pub fn new(row: u64, column: &str, value: &str, reason: impl ToString) -> Self {
        Reject { row, column: column.into(), value: super::text::shorten(value, 1000), reason: reason.to_string() }
    }
}

impl std::fmt::Display for Reject {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "row {}", self.row)?;
        if !self.column.is_empty() {
            write!(out, ", column {}", self.column)?;
        }
        write!(out, ", value {:?}: {}", super::text::shorten(&self.value, 80), self.reason)
    }
}
