//! What a later run needs to go on in the middle of a file.

use crate::cast::ColumnLocales;
use crate::format::ResumeToken;
use crate::schema::Clues;
use serde::{Deserialize, Serialize};

/// The ledger stores this as JSON with each checkpoint of a large part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    #[serde(flatten)]
    pub(super) token: ResumeToken,
    /// The locales by which the rows so far were read, so that the rest are read in the same way.
    #[serde(rename = "habits")]
    pub(super) locales: Option<ColumnLocales>,
    /// The clues in the rows so far, which will not be seen again.
    #[serde(default)]
    pub(super) clues: Clues,
}

impl Resume {
    /// The byte of the file at which the download starts.
    pub fn offset(&self) -> u64 {
        self.token.offset().unwrap_or(0)
    }
}
