//! What each loaded part showed that matters to the rest of its drop.

use super::locale::{self, Clues, Contradiction};
use crate::cast::ColumnLocales;
use crate::config::Format;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// One part's findings. The ledger keeps them with the part, and removes them if the part starts over.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub(crate) clues: Clues,
    /// The locales by which its ambiguous values were read.
    pub(crate) decisions: ColumnLocales,
    /// Those of the headers in the job's `columns` that it has.
    pub(crate) ruled_headers: BTreeSet<String>,
    /// It has no header row, or only a row that was guessed to be one.
    pub lacks_sure_header: bool,
}

/// The findings of all of a drop's loaded parts.
#[derive(Debug, Clone, Default)]
pub struct DropFindings {
    pub clues: Clues,
    pub ruled_headers: BTreeSet<String>,
    /// The locales that version 1 of the ledger stored for the drop, in place of findings for each part.
    recorded: ColumnLocales,
    /// Each distinct set of decisions, with the parts that made it.
    decisions: Vec<(ColumnLocales, Vec<i64>)>,
}

impl DropFindings {
    pub fn new(recorded: ColumnLocales) -> Self {
        DropFindings { recorded, ..DropFindings::default() }
    }

    pub fn add(&mut self, part_id: i64, findings: Findings) {
        self.clues.merge(&findings.clues);
        self.ruled_headers.extend(findings.ruled_headers);
        match self.decisions.iter_mut().find(|(decisions, _)| *decisions == findings.decisions) {
            Some((_, parts)) => parts.push(part_id),
            None if findings.decisions.is_empty() => {}
            None => self.decisions.push((findings.decisions, vec![part_id])),
        }
    }

    /// The drop's locales, by the clues of these parts together with `others`.
    pub fn locales(&self, others: &Clues, format: &Format) -> ColumnLocales {
        let mut clues = self.clues.clone();
        clues.merge(others);
        clues.locales(format, &self.recorded)
    }

    /// The ids of the parts that were read in a way that `locales` contradict.
    pub fn contradicted(&self, locales: &ColumnLocales) -> Vec<(Contradiction, &[i64])> {
        self.decisions
            .iter()
            .filter_map(|(decisions, parts)| Some((locale::contradiction(decisions, locales)?, &parts[..])))
            .collect()
    }

    /// Whether every part's decisions still hold once this part is added, including its own.
    pub(crate) fn agree_with(&self, part: &Findings, format: &Format) -> bool {
        let locales = self.locales(&part.clues, format);
        self.contradicted(&locales).is_empty() && locale::contradiction(&part.decisions, &locales).is_none()
    }
}
