//! Which rows a job takes from its source.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The settings that choose rows, as against those that only say how rows are spelled.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extract {
    /// In lower case.
    pub sheet: Option<String>,
    /// The scope columns that hold no date, in lower case, with their values.
    pub scope: BTreeMap<String, String>,
    pub files: Option<String>,
}

impl Extract {
    /// Whether both make the same rows of one file.
    pub fn overlaps_fully(&self, other: &Extract) -> bool {
        self.sheet == other.sheet && self.scope == other.scope
    }

    /// Whether they surely make different rows of one file. A sheet's name and a sheet's number may mean the same sheet.
    pub fn is_disjoint_from(&self, other: &Extract) -> bool {
        let is_number = |sheet: &str| sheet.parse::<u32>().is_ok();
        let sheets_differ = self.sheet.as_deref().zip(other.sheet.as_deref()).is_some_and(|(one, other)| {
            one != other && one != "*" && other != "*" && is_number(one) == is_number(other)
        });
        sheets_differ
            || self.scope.iter().any(|(column, value)| other.scope.get(column).is_some_and(|own| own != value))
    }
}
