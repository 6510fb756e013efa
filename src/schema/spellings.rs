//! Which header has filled which column, so that `Margin $` never takes the column of `Margin %`.

use super::Target;
use crate::error::{Error, Kind, Result};
use crate::format::names::{contradict, distinct_name, has_symbols, loose};
use crate::model::text::shell_word;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A header in lower case, and the column that it fills by its spelling and not by a rule or a comment.
pub type HeaderColumn = (String, String);

/// The column of each header that a job has met. The ledger stores it as JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spellings(BTreeMap<String, String>);

impl Spellings {
    pub fn column_of(&self, header: &str) -> Option<&String> {
        self.0.get(header)
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.0.values().any(|column| column == name)
    }

    /// The columns of the known headers that contradict a new one.
    fn rivals_of(&self, header: &str) -> impl Iterator<Item = &String> {
        let is_new = has_symbols(header) && !self.0.contains_key(header);
        self.0.iter().filter(move |(known, _)| is_new && contradict(known, header)).map(|(_, column)| column)
    }

    /// The name of a column of its own, for a header that must not share one with a similar header.
    pub(super) fn name_apart(&self, header: &str) -> Option<String> {
        match self.column_of(header) {
            Some(column) => is_apart(header, column).then(|| column.clone()),
            None => self.rivals_of(header).next().map(|_| distinct_name(header)),
        }
    }

    /// Whether one of these would fill the column of a known header that contradicts it.
    pub fn conflict_with(&self, found: &BTreeSet<HeaderColumn>) -> bool {
        found.iter().any(|(header, name)| self.rivals_of(header).any(|column| column == name))
    }

    pub fn with(mut self, found: &BTreeSet<HeaderColumn>) -> Self {
        self.0.extend(found.iter().cloned());
        self
    }
}

/// Whether a column's name has a hash that keeps it apart from those of similar headers.
fn is_apart(header: &str, name: &str) -> bool {
    loose(header) != loose(name)
}

/// Each part names its columns alone, so one with only `Margin %` calls that `margin`, and one that also has `Margin $`
/// does not. Returns the spellings by which all parts would agree, which are none if they already do.
pub fn settle(found: &BTreeSet<HeaderColumn>, target: &Target) -> Result<BTreeSet<HeaderColumn>> {
    let mut alike = BTreeMap::<String, Vec<&HeaderColumn>>::new();
    found.iter().for_each(|spelling| alike.entry(loose(&spelling.0)).or_default().push(spelling));
    let mut settled = BTreeSet::new();
    for group in alike.values().filter(|group| group.len() > 1) {
        for (header, name) in group.iter().filter(|(header, name)| !is_apart(header, name)) {
            let mut rivals = group.iter().filter(|(other, _)| contradict(header, other));
            if let Some(apart) = group.iter().find(|(same, other)| same == header && is_apart(same, other)) {
                settled.insert((*apart).clone());
            } else if target.columns.iter().any(|column| column.name == *name) {
                if let Some((other, _)) = rivals.find(|(_, column)| column == name) {
                    return Err(both_fit(header, other, name));
                }
            } else if rivals.next().is_some() && target.spellings.column_of(header).is_none() {
                settled.insert((header.clone(), distinct_name(header)));
            }
        }
    }
    Ok(settled)
}

pub(super) fn both_fit(one: &str, other: &str, column: &str) -> Error {
    let flag = |header: &str, rule: &str| shell_word(&format!("{header}={rule}"));
    Kind::Data.error(format!("the headers {one:?} and {other:?} both fit the column {column}")).remedy(format!(
        "Say which one fills it, as in --columns {}. Give the other a column too, or leave it out, as in --columns {}.",
        flag(one, &format!("{column}:")),
        flag(other, "-")
    ))
}
