//! Modes, holds, states and outcomes. Each variant is written as its name in lower case in settings, JSON and the
//! ledger, so none can be renamed.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// How a drop changes the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Append,
    Replace,
    Upsert,
}

impl Mode {
    /// Whether rows wait in staging until the whole drop is published. Under `append` each part goes straight into the
    /// table.
    pub fn is_staged(self) -> bool {
        self != Mode::Append
    }
}

/// A reason not to publish a drop until a person confirms it with `--allow`.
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

/// The finished states come last: `is_finished` relies on the order.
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

/// The finished states come last: `is_finished` relies on the order.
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

/// How one import of one drop ended. The variants go from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Published,
    Unchanged,
    Superseded,
    Withdrawn,
    /// This shard's parts are loaded, and the drop waits for other shards.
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
