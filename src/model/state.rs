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
