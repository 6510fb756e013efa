//! What one part showed that bears on the whole drop, and the sum of that over the drop's loaded parts.

use super::locale::{self, Clues, Contradiction};
use crate::cast::ColumnLocales;
use crate::config::Format;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Kept in the ledger with the part, and withdrawn when the part starts over.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub(crate) clues: Clues,
    /// How its doubtful values were read.
    pub(crate) decisions: ColumnLocales,
    /// The headers named by the job's `columns` that it has.
    pub(crate) ruled_headers: BTreeSet<String>,
    /// It has no header row, or only a row that was guessed to be one.
    pub lacks_sure_header: bool,
}

#[derive(Debug, Clone, Default)]
pub struct DropFindings {
    pub clues: Clues,
    pub ruled_headers: BTreeSet<String>,
    /// What ledger format 1 kept of the drop's parts.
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

    /// How the drop is read, given these parts and the clues of `others`.
    pub fn locales(&self, others: &Clues, format: &Format) -> ColumnLocales {
        let mut clues = self.clues.clone();
        clues.merge(others);
        clues.locales(format, &self.recorded)
    }

    /// The parts that were read in another way than `locales` say.
    pub fn contradicted(&self, locales: &ColumnLocales) -> Vec<(Contradiction, &[i64])> {
        self.decisions
            .iter()
            .filter_map(|(decisions, parts)| Some((locale::contradiction(decisions, locales)?, &parts[..])))
            .collect()
    }

    /// Whether one more part leaves every decision standing, its own included.
    pub(crate) fn agree_with(&self, part: &Findings, format: &Format) -> bool {
        let locales = self.locales(&part.clues, format);
        self.contradicted(&locales).is_empty() && locale::contradiction(&part.decisions, &locales).is_none()
    }
}
