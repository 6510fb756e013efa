//! A reader's record of how far it has come in a file.

use crate::error::{Kind, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A JSON object that the ledger keeps for a reader, and gives back to it in a later run.
///
/// Only one field has a meaning outside the reader. If `position.offset` is there, the later run downloads the file
/// from that byte. Otherwise the reader gets the whole file again, and must skip the rows that it has given before.
/// The fields `habits` and `clues` are reserved for `decode`, which stores them in the same object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResumeToken(serde_json::Map<String, serde_json::Value>);

impl ResumeToken {
    /// Returns `None` unless `state` serializes as a JSON object.
    pub fn new(state: &impl Serialize) -> Option<Self> {
        match serde_json::to_value(state) {
            Ok(serde_json::Value::Object(fields)) => Some(ResumeToken(fields)),
            _ => None,
        }
    }

    /// The state that the token was made from.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.0).map_err(|_| unreadable_token())
    }

    pub fn offset(&self) -> Option<u64> {
        self.0.get("position")?.get("offset")?.as_u64()
    }
}

pub(super) fn unreadable_token() -> crate::error::Error {
    Kind::Data
        .error("the ledger's record of how far this file was read is damaged, or is from a later release")
        .remedy("Read the drop again from its start, with --reload.")
}
