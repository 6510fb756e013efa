//! A first pass over a drop, for what one row cannot tell: the types of new columns, and how doubtful values are meant.

use super::block::{Block, Cell, CellKind, Row};
use super::body::{self, Consumer, Reading, Resume};
use super::header::Layout;
use super::sources::Sources;
use super::{Caster, Clues, FileInfo, Profile, Target, moment::Order, names};
use crate::config::{DecimalMark, Format};
use crate::error::Result;
use crate::model::{Column, ColumnType, text::shorten};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

/// How one column spells its numbers and dates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnLocale {
    pub mark: Option<DecimalMark>,
    pub order: Option<Order>,
    /// Until a decimal comma turns up, 1.234 is a fraction.
    pub presumes_point: bool,
}

/// By column name.
pub type ColumnLocales = BTreeMap<String, ColumnLocale>;

#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// In the order in which they were met, under the table's names where it has them.
    pub columns: Vec<(String, Profile)>,
    pub rows: u64,
    pub first_rows: Vec<BTreeMap<String, String>>,
    /// Each header with its column.
    pub headers: Vec<(String, String)>,
    pub reading: Reading,
    /// The parts, by the columns that they have.
    pub groups: Vec<HeaderGroup>,
    /// The headers named by the job's `columns` that some part has.
    pub ruled_headers: BTreeSet<String>,
    has_semicolons: bool,
}

/// Parts that have the same columns.
#[derive(Debug, Clone)]
pub struct HeaderGroup {
    pub columns: BTreeSet<String>,
    pub first_part: String,
    pub parts: usize,
}

const FIRST_ROWS: usize = 5;
const MOST_SHOWN_CHARACTERS: usize = 1000;

pub fn survey<'a>(input: &mut dyn BufRead, file: impl Into<FileInfo<'a>>, target: &Target) -> Result<Survey> {
    let file = file.into();
    let mut surveyor = Surveyor { target, survey: Survey::default(), table: None, scratch: Default::default() };
    let reading = body::read(input, file, &target.format, &target.columns, None, &mut surveyor)?;
    surveyor.end_table();
    let mut survey = surveyor.survey;
    file.check_header(reading.header, survey.rows)?;
    let columns: BTreeSet<_> = survey.columns.iter().map(|(name, _)| name.clone()).collect();
    survey.groups.extend((!columns.is_empty()).then(|| HeaderGroup {
        columns,
        first_part: file.name.into(),
        parts: 1,
    }));
    Ok(Survey { reading, ..survey })
}

struct Surveyor<'a> {
    target: &'a Target,
    survey: Survey,
    table: Option<(Sources, Vec<(Profile, bool)>)>,
    scratch: [Vec<u8>; 2],
}

impl Surveyor<'_> {
    fn end_table(&mut self) {
        let Some((sources, profiles)) = self.table.take() else { return };
        for (index, (profile, _)) in profiles.iter().enumerate() {
            if sources.is_named(index) || !profile.is_empty() {
                let name = sources.name(index);
                self.survey.add(&name, profile);
                self.survey.headers.push((sources.layout.headers.get(index).cloned().unwrap_or_default(), name));
            }
        }
    }
}

impl Consumer for Surveyor<'_> {
    fn begin_table(&mut self, layout: &Layout, _place: Option<&str>) -> Result<()> {
        self.end_table();
        self.survey.has_semicolons |= layout.delimiter == Some(b';');
        let sources = Sources::new(layout, self.target)?;
        self.survey.ruled_headers.extend(sources.ruled_headers(&self.target.format));
        let start = |index| match self.target.columns.iter().find(|column| column.name == sources.name(index)) {
            Some(column) if self.target.untyped.contains(&column.name) => (Profile::default(), true),
            Some(column) if column.kind.is_text() => (Profile::of_text_column(), false),
            column => (Profile::default(), column.is_none()),
        };
        let profiles = (0..sources.len()).map(start).collect();
        self.table = Some((sources, profiles));
        Ok(())
    }

    fn take(&mut self, rows: &mut dyn Iterator<Item = Row>, _: &Block, _: Option<Resume>) -> Result<()> {
        let Some((sources, profiles)) = &mut self.table else { return Ok(()) };
        for row in rows.filter(|row| sources.raggedness(*row).is_none()) {
            if row.width() > profiles.len() {
                profiles.resize(row.width(), (Profile::default(), true));
            }
            for (cell, (profile, is_new)) in row.cells().zip(profiles.iter_mut()) {
                let code = row.format_of(cell).filter(|format| format.is_for_codes()).map(|_| row.shown(cell));
                let cell = code.as_deref().map_or(cell, |code| Cell { bytes: code.as_bytes(), kind: CellKind::Text });
                profile.observe(cell, &self.target.format, *is_new, &mut self.scratch);
            }
            self.survey.rows += 1;
            if self.survey.first_rows.len() < FIRST_ROWS {
                let shown = |(index, cell)| (sources.name(index), shorten(&row.shown(cell), MOST_SHOWN_CHARACTERS));
                self.survey.first_rows.push(row.filled().map(shown).collect());
            }
        }
        Ok(())
    }
}

impl Survey {
    fn add(&mut self, name: &str, profile: &Profile) {
        match self.columns.iter_mut().find(|(known, _)| known == name) {
            Some((_, known)) => known.merge(profile),
            None => self.columns.push((name.into(), profile.clone())),
        }
    }

    pub fn has_values(&self, column: &str) -> bool {
        self.columns.iter().any(|(name, profile)| name == column && profile.has_values())
    }

    /// Takes in the survey of the drop's next part.
    pub fn merge(&mut self, part: Survey) {
        if self.columns.is_empty() {
            *self = part;
            return;
        }
        part.columns.iter().for_each(|(name, profile)| self.add(name, profile));
        self.rows += part.rows;
        self.has_semicolons |= part.has_semicolons;
        self.ruled_headers.extend(part.ruled_headers);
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

    /// The values that an import would ask about.
    pub fn doubts(&self, format: &Format, locales: &ColumnLocales) -> Vec<String> {
        let doubt = |(name, profile): &(String, Profile)| {
            let column = Column::new(name, self.kind(name, profile, format, locales));
            let locale = locales.get(name).copied().unwrap_or_default();
            let mut caster = Caster::new(&column, &format.clone().into(), locale, false);
            profile.doubtful_values().find_map(|value| {
                Some(format!(
                    "column {name}, value {value:?}: {}",
                    caster.cast(Cell::typed(value), &mut Vec::new()).err()?
                ))
            })
        };
        self.columns.iter().filter_map(doubt).collect()
    }

    /// The type that the job's `columns` give a column.
    pub fn stated_kind(&self, name: &str, format: &Format) -> Option<ColumnType> {
        let origin = self.headers.iter().enumerate().find(|(_, (_, column))| column == name);
        names::stated_kind(format, name, origin.map(|(index, (header, _))| (index, header.as_str()))).cloned()
    }

    /// The columns that `existing` lacks, typed to fit every row.
    pub fn new_columns(&self, existing: &[Column], format: &Format, locales: &ColumnLocales) -> Vec<Column> {
        let new = self.columns.iter().filter(|(name, _)| existing.iter().all(|column| column.name != *name));
        new.map(|(name, profile)| Column::new(name, self.kind(name, profile, format, locales))).collect()
    }

    /// The column with more room, if it needs that. `whole_digits` is the most that its numbers now have before the point.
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

pub fn mark_of(name: &str, format: &Format, locales: &ColumnLocales) -> Option<DecimalMark> {
    format.decimal.or(locales.get(name).and_then(|locale| locale.mark))
}
