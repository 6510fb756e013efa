//! The first pass over a file, which profiles its columns and loads nothing.

use crate::cast::{Cell, CellKind};
use crate::config::Format;
use crate::error::Result;
use crate::format::{self, Block, BlockConsumer, ColumnUse, FileInfo, FileSchema, ReadOptions, ResumeToken, Row};
use crate::model::{ColumnType, lineage, text::shorten};
use crate::schema::{ColumnMapping, HeaderGroup, Profile, Survey, Target, Treatment, mapped, replacement_cell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

const FIRST_ROWS: usize = 5;
const MOST_SHOWN_CHARACTERS: usize = 1000;

/// Profiles one file. [`Survey::merge`] joins the surveys of a drop's files.
pub fn survey<'a>(input: &mut dyn BufRead, file: impl Into<FileInfo<'a>>, target: &Target) -> Result<Survey> {
    let file = file.into();
    let mut surveyor =
        Surveyor { target, part_name: file.name, survey: Survey::default(), table: None, scratch: Default::default() };
    let reading = format::read(input, &ReadOptions::new(file, &target.format, &target.columns, None), &mut surveyor)?;
    surveyor.end_table();
    let mut survey = surveyor.survey;
    file.check_header(reading.header, survey.rows)?;
    let names = survey.columns.iter().map(|(name, _)| name.clone());
    let columns: BTreeSet<_> = names.filter(|name| !survey.folder_columns.contains(name)).collect();
    if target.format.lineage && !columns.is_empty() {
        lineage::COLUMNS.iter().for_each(|(name, kind)| survey.add(name, &Profile::new(Some(kind.clone()))));
    }
    survey.groups.extend((!columns.is_empty()).then(|| HeaderGroup {
        columns,
        first_part: file.name.into(),
        parts: 1,
    }));
    Ok(Survey { reading, ..survey })
}

struct Surveyor<'a> {
    target: &'a Target,
    part_name: &'a str,
    survey: Survey,
    /// The current table's columns.
    table: Option<(ColumnMapping, Vec<ColumnSurvey>)>,
    scratch: [Vec<u8>; 2],
}

#[derive(Clone, Default)]
struct ColumnSurvey {
    profile: Profile,
    /// Its type is still open.
    is_new: bool,
    /// Its cells are cast as they are, so they go into the profile.
    is_observed: bool,
}

/// A row as `inspect` shows it: each value that would be cast, under the name of its column.
fn shown_row(row: Row, mapping: &ColumnMapping, format: &Format) -> BTreeMap<String, String> {
    let own = row.cells().enumerate().filter(|(index, _)| !mapping.is_skipped(*index));
    let own = own.map(|(index, cell)| (mapping.name(index), cell, mapping.treatments.get(index)));
    let folders = mapping.folders.iter();
    let folders =
        folders.map(|folder| (folder.name.clone(), Cell::from_folder(&folder.value), Some(&folder.treatment)));
    let mut shown = BTreeMap::new();
    for (name, cell, treatment) in own.chain(folders) {
        let map = treatment.and_then(|treatment| treatment.map.as_deref());
        let cell = map.and_then(|map| mapped(map, row, cell, format)).unwrap_or(cell);
        shown.extend((!cell.is_blank()).then(|| (name, shorten(&row.shown(cell), MOST_SHOWN_CHARACTERS))));
    }
    shown
}

impl Surveyor<'_> {
    fn end_table(&mut self) {
        let Some((mapping, profiles)) = self.table.take() else { return };
        self.survey.spellings.extend(mapping.spellings.iter().cloned());
        for (index, ColumnSurvey { profile, .. }) in profiles.iter().enumerate() {
            if mapping.is_named(index) || !profile.is_empty() {
                let header = mapping.schema.headers.get(index).map_or("", String::as_str);
                self.add(header, mapping.name(index), profile, mapping.treatments.get(index));
            }
        }
        for folder in mapping.folders.iter().filter(|_| !profiles.is_empty()) {
            let mut column = self.begin_column(&folder.name, None, &folder.treatment);
            if column.is_observed {
                let cell = Cell::from_folder(&folder.value);
                column.profile.observe(cell, &self.target.format, column.is_new, &mut self.scratch);
            }
            self.add(&folder.key, folder.name.clone(), &column.profile, Some(&folder.treatment));
            self.survey.folder_columns.insert(folder.name.clone());
        }
    }

    fn add(&mut self, header: &str, name: String, profile: &Profile, treatment: Option<&Treatment>) {
        self.survey.add(&name, profile);
        let kind = treatment.and_then(|treatment| treatment.kind.clone());
        self.survey.stated_kinds.extend(kind.map(|kind| (name.clone(), kind)));
        self.survey.headers.push((header.into(), name));
    }

    /// A column that has a map is profiled by all that the map can give, and not by its own values or declared type.
    fn begin_column(&mut self, name: &str, declared: Option<ColumnType>, treatment: &Treatment) -> ColumnSurvey {
        let profile = Profile::new(declared.filter(|_| treatment.map.is_none()));
        let (mut profile, is_new) = match self.target.columns.iter().find(|column| column.name == name) {
            Some(column) if self.target.untyped.contains(&column.name) => (profile, true),
            Some(column) if column.kind.is_text() => (Profile::of_text_column(), false),
            column => (profile, column.is_none()),
        };
        for new in treatment.map.iter().flat_map(|map| map.values()) {
            profile.observe(replacement_cell(new), &self.target.format, is_new, &mut self.scratch);
        }
        ColumnSurvey { profile, is_new, is_observed: treatment.map.is_none() }
    }
}

impl BlockConsumer for Surveyor<'_> {
    fn begin_table(&mut self, schema: FileSchema, _place: Option<&str>) -> Result<()> {
        self.end_table();
        self.survey.has_semicolons |= schema.has_semicolons;
        self.survey.has_commas |= schema.has_commas;
        let mapping = ColumnMapping::new(schema, self.part_name, self.target)?;
        self.survey.ruled_headers.extend(mapping.ruled_headers.iter().cloned());
        let start = |index| {
            let declared = mapping.schema.types.get(index).cloned().flatten();
            match mapping.is_skipped(index) {
                true => ColumnSurvey::default(),
                false => self.begin_column(&mapping.name(index), declared, &mapping.treatments[index]),
            }
        };
        let profiles = (0..mapping.width()).map(start).collect();
        self.table = Some((mapping, profiles));
        Ok(())
    }

    fn add_columns(&mut self, schema: FileSchema, place: Option<&str>) -> Result<()> {
        let before = self.table.take().map(|(_, columns)| columns).unwrap_or_default();
        self.begin_table(schema, place)?;
        let columns = self.table.iter_mut().flat_map(|(_, columns)| columns);
        columns.zip(before).for_each(|(column, so_far)| *column = so_far);
        Ok(())
    }

    fn use_of(&self, column: usize) -> ColumnUse<'_> {
        let is_skipped = self.table.as_ref().is_some_and(|(mapping, _)| mapping.is_skipped(column));
        if is_skipped { ColumnUse::Unused } else { ColumnUse::Profiled }
    }

    fn take(&mut self, block: &Block, _: Option<ResumeToken>) -> Result<()> {
        let Some((mapping, profiles)) = &mut self.table else { return Ok(()) };
        for row in block.rows().filter(|row| mapping.raggedness(*row).is_none()) {
            if row.width() > profiles.len() {
                profiles.resize(row.width(), ColumnSurvey { is_new: true, is_observed: true, ..Default::default() });
            }
            for (cell, ColumnSurvey { profile, is_new, is_observed }) in row.cells().zip(profiles.iter_mut()) {
                if !*is_observed {
                    continue;
                }
                let code = row.format_of(cell).filter(|format| format.is_for_codes()).map(|_| row.shown(cell));
                let cell = code.as_deref().map_or(cell, |code| Cell { bytes: code.as_bytes(), kind: CellKind::Text });
                profile.observe(cell, &self.target.format, *is_new, &mut self.scratch);
            }
            self.survey.rows += 1;
            if self.survey.first_rows.len() < FIRST_ROWS {
                self.survey.first_rows.push(shown_row(row, mapping, &self.target.format));
            }
        }
        Ok(())
    }
}
