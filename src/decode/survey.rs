//! A first pass over a drop, for what one row cannot tell: the types of new columns, and how doubtful values are meant.

use super::block::{Block, Cell, CellKind, Row};
use super::body::{self, Consumer, Reading, Resume};
use super::header::Layout;
use super::rows::Target;
use super::sources::Sources;
use super::{Caster, Profile, moment::Order, names};
use crate::config::{DecimalMark, Format};
use crate::error::{Kind, Result};
use crate::model::{Column, ColumnType, text::listed};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, io::BufRead};

/// How one column spells its numbers and dates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Habit {
    pub mark: Option<DecimalMark>,
    pub order: Option<Order>,
    /// Until a decimal comma turns up, 1.234 is a fraction.
    pub presumes_point: bool,
    /// No survey has been made. One date that shows its order calls for one, as it may speak for another part.
    pub is_unsurveyed: bool,
}

/// By column name.
pub type Habits = BTreeMap<String, Habit>;

#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// In the order in which they were met, under the table's names where it has them.
    pub columns: Vec<(String, Profile)>,
    pub rows: u64,
    pub first_rows: Vec<BTreeMap<String, String>>,
    /// Each header with its column.
    pub headers: Vec<(String, String)>,
    pub reading: Reading,
    /// Semicolons between fields are the sign of a locale with decimal commas.
    has_semicolons: bool,
}

const FIRST_ROWS: usize = 5;

pub fn survey(input: &mut dyn BufRead, name: &str, target: &Target) -> Result<Survey> {
    let mut surveyor = Surveyor { target, survey: Survey::default(), table: None, scratch: Default::default() };
    let reading = body::read(input, name, &target.format, &target.columns, None, &mut surveyor)?;
    surveyor.end_table();
    Ok(Survey { reading, ..surveyor.survey })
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
        let start = |index| match self.target.columns.iter().find(|column| column.name == sources.name(index)) {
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
                self.survey
                    .first_rows
                    .push(row.filled().map(|(index, cell)| (sources.name(index), row.shown(cell).into())).collect());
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

    /// Takes in the survey of the drop's next part.
    pub fn merge(&mut self, part: Survey) -> Result<()> {
        let is_shared = |(name, _): &(String, Profile)| self.columns.iter().any(|(known, _)| known == name);
        if self.columns.is_empty() {
            *self = part;
        } else if part.columns.is_empty() || part.columns.iter().any(is_shared) {
            part.columns.iter().for_each(|(name, profile)| self.add(name, profile));
            self.rows += part.rows;
            self.has_semicolons |= part.has_semicolons;
        } else {
            return Err(Kind::Data
                .error(format!(
                    "its columns ({}) have nothing in common with those of the parts before it",
                    listed(part.columns.iter().map(|(name, _)| name))
                ))
                .remedy(
                    "If it is not a part, leave it out with --files. If the parts have no header, pass --header none.",
                ));
        }
        Ok(())
    }

    /// `earlier` is what the drop's other parts showed, when they were surveyed.
    pub fn habits(&self, columns: &[Column], format: &Format, earlier: &Habits) -> Habits {
        let numeric = self.columns.iter().map(|(_, profile)| profile).filter(|profile| profile.is_all_numbers());
        let marks: Vec<_> = numeric.filter_map(Profile::proven_mark).collect();
        let (points, commas) = (marks.contains(&DecimalMark::Point), marks.contains(&DecimalMark::Comma));
        let habit = |name: &str, profile: &Profile| {
            let is_integer =
                columns.iter().any(|column| column.name == name && matches!(column.kind, ColumnType::Int { .. }));
            // The column's own values come first, then those of its neighbours, then what the column can hold.
            let by_context = profile.doubtful_number().and_then(|value| match (value.contains(','), points, commas) {
                (_, true, false) => Some(DecimalMark::Point),
                (true, false, true) => Some(DecimalMark::Comma),
                (false, false, true) if self.has_semicolons => Some(DecimalMark::Comma),
                (false, false, false) if !self.has_semicolons => Some(DecimalMark::Point),
                (true, false, false) if is_integer && !self.has_semicolons => Some(DecimalMark::Point),
                _ => None,
            });
            let earlier = earlier.get(name).copied().unwrap_or_default();
            let mark = format
                .decimal
                .or(profile.proven_mark())
                .or(earlier.mark.filter(|_| profile.doubtful_number().is_some()))
                .or(by_context);
            Habit {
                mark,
                order: profile.proven_order().or(earlier.order.filter(|_| !profile.has_mixed_orders())),
                ..Habit::default()
            }
        };
        self.columns.iter().map(|(name, profile)| (name.clone(), habit(name, profile))).collect()
    }

    /// The values that an import would ask about.
    pub fn doubts(&self, format: &Format, habits: &Habits) -> Vec<String> {
        let doubt = |(name, profile): &(String, Profile)| {
            let column = Column::new(
                name,
                self.stated_kind(name, format).unwrap_or_else(|| profile.kind(name, habits[name].mark)),
            );
            let mut caster = Caster::new(&column, &format.clone().into(), habits[name], false);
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
    pub fn new_columns(&self, existing: &[Column], format: &Format, habits: &Habits) -> Vec<Column> {
        let new = self.columns.iter().filter(|(name, _)| existing.iter().all(|column| column.name != *name));
        new.map(|(name, profile)| {
            Column::new(name, self.stated_kind(name, format).unwrap_or_else(|| profile.kind(name, habits[name].mark)))
        })
        .collect()
    }

    /// The column with more room, if it needs that. `whole_digits` is the most that its numbers now have before the point.
    pub fn widened(
        &self,
        column: &Column,
        format: &Format,
        habits: &Habits,
        is_unused: bool,
        whole_digits: u16,
    ) -> Option<Column> {
        let (name, profile) = self.columns.iter().find(|(name, _)| *name == column.name)?;
        let kind = profile.widen(&column.kind, habits[name].mark, is_unused, whole_digits)?;
        self.stated_kind(name, format).is_none().then(|| Column { kind, declared: String::new(), ..column.clone() })
    }
}
