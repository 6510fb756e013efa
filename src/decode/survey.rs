//! The first pass over a file, which profiles its columns and loads nothing.

use crate::cast::{Cell, CellKind};
use crate::error::Result;
use crate::format::{self, Block, BlockConsumer, FileInfo, FileSchema, ReadOptions, ResumeToken};
use crate::model::text::shorten;
use crate::schema::{ColumnMapping, HeaderGroup, Profile, Survey, Target};
use std::collections::BTreeSet;
use std::io::BufRead;

const FIRST_ROWS: usize = 5;
const MOST_SHOWN_CHARACTERS: usize = 1000;

/// Profiles one file. [`Survey::merge`] joins the surveys of a drop's files.
pub fn survey<'a>(input: &mut dyn BufRead, file: impl Into<FileInfo<'a>>, target: &Target) -> Result<Survey> {
    let file = file.into();
    let mut surveyor = Surveyor { target, survey: Survey::default(), table: None, scratch: Default::default() };
    let reading = format::read(input, &ReadOptions::new(file, &target.format, &target.columns, None), &mut surveyor)?;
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
    /// The current table's columns, each with its profile and whether its type is still open.
    table: Option<(ColumnMapping, Vec<(Profile, bool)>)>,
    scratch: [Vec<u8>; 2],
}

impl Surveyor<'_> {
    fn end_table(&mut self) {
        let Some((mapping, profiles)) = self.table.take() else { return };
        for (index, (profile, _)) in profiles.iter().enumerate() {
            if mapping.is_named(index) || !profile.is_empty() {
                let name = mapping.name(index);
                self.survey.add(&name, profile);
                self.survey.headers.push((mapping.schema.headers.get(index).cloned().unwrap_or_default(), name));
            }
        }
    }
}

impl BlockConsumer for Surveyor<'_> {
    fn begin_table(&mut self, schema: FileSchema, _place: Option<&str>) -> Result<()> {
        self.end_table();
        self.survey.has_semicolons |= schema.has_semicolons;
        let mapping = ColumnMapping::new(schema, self.target)?;
        self.survey.ruled_headers.extend(mapping.ruled_headers(&self.target.format));
        let start = |index| {
            let profile = Profile::new(mapping.schema.types.get(index).cloned().flatten());
            match self.target.columns.iter().find(|column| column.name == mapping.name(index)) {
                Some(column) if self.target.untyped.contains(&column.name) => (profile, true),
                Some(column) if column.kind.is_text() => (Profile::of_text_column(), false),
                column => (profile, column.is_none()),
            }
        };
        let profiles = (0..mapping.width()).map(start).collect();
        self.table = Some((mapping, profiles));
        Ok(())
    }

    fn take(&mut self, block: &Block, _: Option<ResumeToken>) -> Result<()> {
        let Some((mapping, profiles)) = &mut self.table else { return Ok(()) };
        for row in block.rows().filter(|row| mapping.raggedness(*row).is_none()) {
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
                let shown = |(index, cell)| (mapping.name(index), shorten(&row.shown(cell), MOST_SHOWN_CHARACTERS));
                self.survey.first_rows.push(row.filled().map(shown).collect());
            }
        }
        Ok(())
    }
}
