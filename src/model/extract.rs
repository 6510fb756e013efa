//! Which rows a job takes from its source.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The settings that choose which rows a job takes, as opposed to how they are parsed. The ledger stores them with each
/// drop, to tell whether two jobs that read one file into one table would load the same rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extract {
    /// The `sheet` setting, in lower case.
    pub sheet: Option<String>,
    /// The columns of `scope` whose value has no date in it, in lower case, with their values.
    pub scope: BTreeMap<String, String>,
    /// The `files` glob.
    pub files: Option<String>,
}

impl Extract {
    /// Whether both get the same rows from any one file.
    pub fn overlaps_fully(&self, other: &Extract) -> bool {
        self.sheet == other.sheet && self.scope == other.scope
    }

    /// Whether they are certain to get different rows from any one file. A sheet's name and a sheet's number are not
    /// certain to differ.
    pub fn is_disjoint_from(&self, other: &Extract) -> bool {
        let is_number = |sheet: &str| sheet.parse::<u32>().is_ok();
        let sheets_differ = self.sheet.as_deref().zip(other.sheet.as_deref()).is_some_and(|(one, other)| {
            one != other && one != "*" && other != "*" && is_number(one) == is_number(other)
        });
        sheets_differ
            || self.scope.iter().any(|(column, value)| other.scope.get(column).is_some_and(|own| own != value))
    }
}
