//! The result of a first pass over a drop, which finds what one row cannot tell: the types of new columns, and how
//! doubtful values are meant.

use super::{Clues, HeaderColumn, Profile, matching};
use crate::cast::{Caster, Cell, ColumnLocales};
use crate::config::{DecimalMark, Format};
use crate::format::Reading;
use crate::model::{Column, ColumnType};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// The columns in the order in which they were found, under the table's names if it has them.
    pub columns: Vec<(String, Profile)>,
    pub rows: u64,
    pub first_rows: Vec<BTreeMap<String, String>>,
    /// Each header, with the name of its column.
    pub headers: Vec<(String, String)>,
    pub reading: Reading,
    /// The parts, grouped by the columns that they have.
    pub groups: Vec<HeaderGroup>,
    /// Those of the headers in the job's `columns` that some part has.
    pub ruled_headers: BTreeSet<String>,
    pub spellings: BTreeSet<HeaderColumn>,
    /// Those of the columns that `key=value` folders supply.
    pub folder_columns: BTreeSet<String>,
    /// The types that the job's settings give the columns.
    pub(crate) stated_kinds: BTreeMap<String, ColumnType>,
    pub(crate) has_semicolons: bool,
    pub(crate) has_commas: bool,
}

/// Parts that have the same columns.
#[derive(Debug, Clone)]
pub struct HeaderGroup {
    pub columns: BTreeSet<String>,
    pub first_part: String,
    pub parts: usize,
}

impl Survey {
    pub(crate) fn add(&mut self, name: &str, profile: &Profile) {
        match self.columns.iter_mut().find(|(known, _)| known == name) {
            Some((_, known)) => known.merge(profile),
            None => self.columns.push((name.into(), profile.clone())),
        }
    }

    pub fn has_values(&self, column: &str) -> bool {
        self.columns.iter().any(|(name, profile)| name == column && profile.has_values())
    }

    /// Adds the survey of the drop's next part.
    pub fn merge(&mut self, part: Survey) {
        if self.columns.is_empty() {
            *self = part;
            return;
        }
        part.columns.iter().for_each(|(name, profile)| self.add(name, profile));
        self.rows += part.rows;
        self.has_semicolons |= part.has_semicolons;
        self.has_commas |= part.has_commas;
        self.ruled_headers.extend(part.ruled_headers);
        self.spellings.extend(part.spellings);
        self.folder_columns.extend(part.folder_columns);
        self.stated_kinds.extend(part.stated_kinds);
        let known = self.headers.len();
        for (index, header) in part.headers.into_iter().enumerate() {
            if self.headers[..known].get(index) != Some(&header) && !self.headers.contains(&header) {
                self.headers.push(header);
            }
        }
        for group in part.groups {
            match self.groups.iter_mut().find(|known| known.columns == group.columns) {
                Some(known) => known.parts += group.parts,
                None => self.groups.push(group),
            }
        }
    }

    /// The clues of the columns that are loaded: those in `columns`, and with `takes_new` the others too.
    pub fn clues(&self, columns: &[Column], takes_new: bool, format: &Format) -> Clues {
        let mut clues = Clues::default();
        clues.has_semicolons = self.has_semicolons;
        clues.has_commas = self.has_commas;
        for (name, profile) in &self.columns {
            let column = match columns.iter().find(|column| column.name == *name) {
                Some(column) if !column.generated => column.clone(),
                None if takes_new => Column::new(name, self.kind(name, profile, format, &ColumnLocales::new())),
                _ => continue,
            };
            clues.add(&column, profile.clues(), format);
        }
        clues
    }

    /// The type that is stated for a new column, or else the one that fits every row.
    fn kind(&self, name: &str, profile: &Profile, format: &Format, locales: &ColumnLocales) -> ColumnType {
        self.stated_kind(name, format).unwrap_or_else(|| profile.kind(name, mark_of(name, format, locales)))
    }

    /// A message for each column with an ambiguous value, on which an import would stop.
    pub fn doubts(&self, format: &Format, locales: &ColumnLocales) -> Vec<String> {
        let doubt = |(name, profile): &(String, Profile)| {
            let column = Column::new(name, self.kind(name, profile, format, locales));
            let locale = locales.get(name).copied().unwrap_or_default();
            let mut caster = Caster::new(&column, &format.clone().into(), locale, false);
            profile.doubtful_values().find_map(|value| {
                Some(format!(
                    "column {name}, value {value:?}: {}",
                    caster.cast(Cell::from_text(value), &mut Vec::new()).err()?
                ))
            })
        };
        self.columns.iter().filter_map(doubt).collect()
    }

    /// The type that the job's `columns` give a column.
    pub fn stated_kind(&self, name: &str, format: &Format) -> Option<ColumnType> {
        match self.headers.iter().any(|(_, column)| column == name) {
            true => self.stated_kinds.get(name).cloned(),
            false => matching::stated_kind(format, name, None).cloned(),
        }
    }

    /// The columns that `existing` lacks, typed to fit every row.
    pub fn new_columns(&self, existing: &[Column], format: &Format, locales: &ColumnLocales) -> Vec<Column> {
        let new = self.columns.iter().filter(|(name, _)| existing.iter().all(|column| column.name != *name));
        new.map(|(name, profile)| Column::new(name, self.kind(name, profile, format, locales))).collect()
    }

    /// The column with a wider type, if it needs one. [`Profile::widen`] explains the last two arguments.
    pub fn widened(
        &self,
        column: &Column,
        format: &Format,
        locales: &ColumnLocales,
        is_unused: bool,
        whole_digits: u16,
    ) -> Option<Column> {
        let (name, profile) = self.columns.iter().find(|(name, _)| *name == column.name)?;
        let kind = profile.widen(&column.kind, mark_of(name, format, locales), is_unused, whole_digits)?;
        self.stated_kind(name, format).is_none().then(|| Column { kind, declared: String::new(), ..column.clone() })
    }
}

/// A column's decimal mark: the job's, or else the one that was found for it.
pub fn mark_of(name: &str, format: &Format, locales: &ColumnLocales) -> Option<DecimalMark> {
    format.decimal.or(locales.get(name).and_then(|locale| locale.mark))
}
