//! Which rows a job takes from its source.

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Compiles the `member` setting. Letter case is ignored, and `*` also matches `/`.
pub fn member_glob(glob: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(glob).case_insensitive(true).build()?.compile_matcher())
}

/// The settings that choose which rows a job takes, as opposed to how they are parsed. The ledger stores them with each
/// drop, to tell whether two jobs that read one file into one table would load the same rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extract {
    /// The `sheet` setting, in lower case.
    pub sheet: Option<String>,
    /// The `member` glob, in lower case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    /// The `records` path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<String>,
    /// The columns of `scope` whose value has no date in it, in lower case, with their values.
    pub scope: BTreeMap<String, String>,
    /// The `files` glob.
    pub files: Option<String>,
}

impl Extract {
    /// Whether both get the same rows from any one file.
    pub fn overlaps_fully(&self, other: &Extract) -> bool {
        (&self.sheet, &self.member, &self.records, &self.scope)
            == (&other.sheet, &other.member, &other.records, &other.scope)
    }

    /// Whether it chooses among the tables that one file may hold.
    pub fn chooses_table(&self) -> bool {
        self.sheet.is_some() || self.member.is_some() || self.records.is_some()
    }

    /// Whether they are certain to get different rows from any one file. A sheet's name and a sheet's number are not
    /// certain to differ. Two globs are taken to match different members, unless one matches the other. The zip is checked when it is read.
    pub fn is_disjoint_from(&self, other: &Extract) -> bool {
        let is_number = |sheet: &str| sheet.parse::<u32>().is_ok();
        let sheets_differ = self.sheet.as_deref().zip(other.sheet.as_deref()).is_some_and(|(one, other)| {
            one != other && one != "*" && other != "*" && is_number(one) == is_number(other)
        });
        let covers = |glob: &str, other: &str| {
            member_glob(glob)
                .is_ok_and(|glob| glob.is_match(other) || glob.is_match(other.rsplit('/').next().unwrap_or(other)))
        };
        let members = self.member.as_deref().zip(other.member.as_deref());
        sheets_differ
            || members.is_some_and(|(one, other)| one != other && !covers(one, other) && !covers(other, one))
            || self.records.as_ref().zip(other.records.as_ref()).is_some_and(|(one, other)| one != other)
            || self.scope.iter().any(|(column, value)| other.scope.get(column).is_some_and(|own| own != value))
    }
}
