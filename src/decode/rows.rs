//! Casts a file's rows into a table's columns, and accounts for each one.

use super::block::{Block, Cell, CellKind, Row};
use super::body::{self, Consumer, Reading, Resume};
use super::header::{Class, HeaderBasis, classify};
use super::sources::Sources;
use super::survey::{ColumnLocale, ColumnLocales};
use super::{
    CastError, Caster, ColumnClues, FileInfo, Findings, Growth, MOST_KEPT_REJECTS, Target, header::Layout, names,
};
use crate::config::NewColumns;
use crate::error::{Error, Kind, Result};
use crate::model::text::{counted, listed};
use crate::model::{Batch, Column, ColumnType, PART_ID, Reject, Value};
use std::{io::BufRead, sync::Arc};

/// Some consecutive rows of a file.
pub struct Piece {
    /// In the table's order.
    pub columns: Arc<[Column]>,
    pub rows: Batch,
    /// Each row's number in the file.
    pub numbers: Vec<u64>,
    pub rejects: Vec<Reject>,
    /// The rejected rows, with NULL for what did not fit, so that their keys are known.
    pub rejected_rows: Batch,
    pub resume: Option<Resume>,
    /// About how much text they were.
    pub text_bytes: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// None for a file with no header and no rows.
    pub columns: Option<Arc<[Column]>>,
    pub reading: Reading,
    pub findings: Findings,
}

pub enum Decoded {
    Whole(Tally),
    /// Something in the file can only be settled by a survey. What has been handed over so far is void.
    NeedsSurvey,
}

/// `part_id` goes into the table's `_part_id` column. The input starts at the offset of `resume`.
pub fn decode<'a>(
    input: &mut dyn BufRead,
    file: impl Into<FileInfo<'a>>,
    target: &Target,
    part_id: Option<i64>,
    resume: Option<&Resume>,
    sink: &mut dyn FnMut(Piece) -> Result<()>,
) -> Result<Decoded> {
    let file = file.into();
    let locales = resume.map_or(target.locales.as_ref(), |resume| resume.locales.as_ref());
    let mut rows = Rows {
        target,
        locales,
        part_id,
        sink,
        table: None,
        needs_survey: false,
        findings: Findings {
            clues: resume.map(|resume| resume.clues.clone()).unwrap_or_default(),
            ..Findings::default()
        },
        scratch: Default::default(),
        read: 0,
        rejected: 0,
        error_cells: 0,
        notes: Vec::new(),
    };
    let reading = body::read(input, file, &target.format, &target.columns, resume, &mut rows);
    if rows.needs_survey {
        return Ok(Decoded::NeedsSurvey);
    }
    let mut reading = reading?;
    // The rows before a checkpoint are not counted here, and the publish checks the count of all of them.
    file.check_header(reading.header, resume.and(file.promised_rows).unwrap_or(rows.read))?;
    rows.findings.lacks_sure_header = reading.header != HeaderBasis::Sure;
    if target.locales.is_none() && !target.earlier.agree_with(&rows.findings, &target.format) {
        return Ok(Decoded::NeedsSurvey);
    }
    reading.notes.append(&mut rows.notes);
    if rows.error_cells > 0 {
        reading.notes.push(format!("read {} such as #N/A as NULL", counted(rows.error_cells, "error cell")));
    }
    Ok(Decoded::Whole(Tally { columns: rows.table.map(|table| table.columns), reading, findings: rows.findings }))
}

/// Where one of the table's columns gets its value.
struct Slot {
    source: Option<usize>,
    constant: Option<Vec<u8>>,
    caster: Caster,
    is_padded: bool,
    /// Its cells go to the caster just as they are.
    is_plain: bool,
    /// Even a plain value may be a clue to the decimal mark.
    has_decimals: bool,
    clues: ColumnClues,
}

struct Table {
    sources: Sources,
    place: Option<String>,
    columns: Arc<[Column]>,
    slots: Vec<Slot>,
    /// Columns with no header, which must stay empty.
    unnamed: Vec<usize>,
    /// Columns whose first value calls for a survey, which gives them their type.
    untyped: Vec<usize>,
}

struct Rows<'a> {
    target: &'a Target,
    locales: Option<&'a ColumnLocales>,
    part_id: Option<i64>,
    sink: &'a mut dyn FnMut(Piece) -> Result<()>,
    table: Option<Table>,
    needs_survey: bool,
    findings: Findings,
    scratch: [Vec<u8>; 2],
    read: u64,
    rejected: usize,
    error_cells: u64,
    notes: Vec<String>,
}

impl Rows<'_> {
    /// Fails with `error`, unless a survey might yet settle the matter.
    fn survey_or(&mut self, could_help: bool, error: Error) -> Error {
        self.needs_survey = could_help && self.target.locales.is_none();
        error
    }

    fn unknown_columns(&mut self, names: Vec<String>, matched: usize) -> Result<()> {
        let error = match self.target.new_columns {
            _ if matched == 0 => Kind::Data
                .error(format!("none of the file's columns ({}) is in the table", listed(&names)))
                .remedy("Check --header, --delimiter and --sheet, map them with --columns, or leave the file out with --files."),
            NewColumns::Ignore => {
                self.notes.push(format!("ignored columns that the table lacks: {}", listed(&names)));
                return Ok(());
            }
            _ => Kind::Data
                .error(format!("the table has no column {}", listed(&names)))
                .remedy("Map it with --columns HEADER=NAME, or pass --new-columns add or --new-columns ignore."),
        };
        Err(self.survey_or(matched > 0 && self.target.new_columns == NewColumns::Add, error))
    }

    fn locale(&self, column: &str, layout: &Layout) -> ColumnLocale {
        match self.locales {
            Some(locales) => locales.get(column).copied().unwrap_or_default(),
            None => ColumnLocale {
                presumes_point: layout.delimiter != Some(b';') && self.target.earlier.clues.allow_presuming_point(),
                ..ColumnLocale::default()
            },
        }
    }

    fn slot(&self, column: &Column, sources: &Sources) -> Option<Slot> {
        let source = sources.names.iter().position(|name| name.as_ref() == Some(&column.name));
        let mut constant =
            self.target.constants.iter().find(|(name, _)| *name == column.name).map(|(_, value)| value.clone());
        if let (PART_ID, Some(id)) = (column.name.as_str(), self.part_id) {
            Value::Int(id).encode(constant.insert(Vec::new()));
        }
        let locale = self.locale(&column.name, &sources.layout);
        let origin = source.map(|source| (source, sources.layout.headers[source].as_str()));
        let is_stated = names::stated_kind(&self.target.format, &column.name, origin).is_some();
        let caster = Caster::new(column, &self.target.format, locale, self.target.growth != Growth::None && !is_stated);
        let caster = caster.for_key(self.target.key.contains(&column.name));
        let is_padded = source.is_some_and(|source| sources.layout.padded.contains(&source));
        (!column.generated && (source.is_some() || constant.is_some())).then_some(Slot {
            is_plain: constant.is_none() && !is_padded && self.target.format.nulls.is_empty(),
            has_decimals: matches!(column.kind, ColumnType::Decimal { .. } | ColumnType::Float { .. }),
            clues: ColumnClues::default(),
            source,
            constant,
            caster,
            is_padded,
        })
    }

    /// Encodes a row onto `out`, with NULL for what does not fit, and returns the first cast_error.
    /// The fields of a ragged row may have shifted, so they are no clues.
    #[inline]
    fn cast_row(
        &mut self,
        table: &mut Table,
        row: Row,
        check_nul: bool,
        is_ragged: bool,
        out: &mut Vec<u8>,
    ) -> Option<(usize, CastError)> {
        let mut first_misfit = None;
        for (index, slot) in table.slots.iter_mut().enumerate() {
            let mut cell = slot.source.map_or(Cell::EMPTY, |source| row.cell(source));
            if slot.is_plain && !check_nul && slot.caster.cast_if_clean(cell, out) {
                if slot.has_decimals && !is_ragged {
                    slot.clues.observe_plain(cell);
                }
                continue;
            }
            if !is_ragged && !slot.caster.is_text() {
                slot.clues.observe(cell, &table.columns[index], &self.target.format, &mut self.scratch);
            }
            self.error_cells += u64::from(cell.kind == CellKind::Error);
            let start = out.len();
            let cast = match &slot.constant {
                Some(constant) if cell.is_blank() => {
                    out.extend_from_slice(constant);
                    Ok(())
                }
                _ if check_nul && cell.bytes.contains(&0) => {
                    Err(CastError::Invalid("it has a NUL character, which PostgreSQL cannot keep".into()))
                }
                constant => {
                    let shown = slot.caster.is_text().then(|| row.shown(cell));
                    cell.bytes = shown.as_ref().map_or(cell.bytes, |shown| shown.as_bytes());
                    cell.bytes = if slot.is_padded { cell.bytes.trim_ascii() } else { cell.bytes };
                    slot.caster.cast(cell, out).and_then(|()| match constant {
                        Some(constant) if out[start..] != **constant => {
                            Err(CastError::Invalid("it is outside the job's scope".into()))
                        }
                        _ => Ok(()),
                    })
                }
            };
            if let Err(cast_error) = cast {
                out.truncate(start);
                Value::Null.encode(out);
                first_misfit.get_or_insert((index, cast_error));
            }
        }
        first_misfit
    }

    fn reject(
        &mut self,
        table: &Table,
        row: Row,
        column: Option<usize>,
        cast_error: CastError,
        piece: &mut Piece,
    ) -> Result<()> {
        let is_ambiguous = matches!(cast_error, CastError::Ambiguous(_));
        let could_grow = column.is_some()
            && match self.target.growth {
                Growth::None => false,
                Growth::Wider => matches!(cast_error, CastError::TooNarrow(_)),
                Growth::Any => true,
            };
        // 1.234 may have too many decimals only because its point was presumed.
        let may_be_misread = column.is_some_and(|column| table.slots[column].clues.has_doubtful_number());
        let is_fatal = is_ambiguous || ((could_grow || may_be_misread) && self.target.locales.is_none());
        self.rejected += 1;
        if !is_fatal && self.rejected > MOST_KEPT_REJECTS {
            return Ok(());
        }
        let mut reject = match column.map(|column| (&table.columns[column], table.slots[column].source)) {
            Some((column, source)) => {
                Reject::new(row.number, &column.name, source.map_or("", |source| row.cell(source).text()), cast_error)
            }
            None => Reject::new(row.number, "", &row.joined(), cast_error),
        };
        if is_fatal {
            // An ambiguous value is no reject: the rows that happen to be clear would load, and the others go missing.
            return Err(self.survey_or(true, Kind::Data.error(reject).remedy("")));
        }
        if let Some(place) = &table.place {
            reject.reason = format!("{} (in {place})", reject.reason);
        }
        piece.rejects.push(reject);
        Ok(())
    }

    fn cast_rows(
        &mut self,
        table: &mut Table,
        rows: &mut dyn Iterator<Item = Row>,
        block: &Block,
        piece: &mut Piece,
    ) -> Result<()> {
        let check_nul = block.has_nul();
        for row in rows {
            let has_value = |index: &usize| classify(row.cell(*index), &self.target.format) != Class::Missing;
            if table.untyped.iter().any(has_value) {
                return Err(self.survey_or(true, Kind::Data.error("a column that had no values has some")));
            }
            let start = piece.rows.bytes.len();
            let ragged = table.sources.raggedness(row).map(|reason| (None, CastError::Invalid(reason)));
            let cast_error = self
                .cast_row(table, row, check_nul, ragged.is_some(), &mut piece.rows.bytes)
                .map(|(column, cast_error)| (Some(column), cast_error));
            let mut unnamed = table
                .unnamed
                .iter()
                .copied()
                .take_while(|index| *index < row.width())
                .chain(table.sources.len()..row.width());
            if let (None, Some(index)) = (&ragged, unnamed.find(|index| !row.cell(*index).is_blank())) {
                let place = format!("row {}, value {:?}, under no header", row.number, row.cell(index).text());
                self.unknown_columns(vec![table.sources.name(index)], 1).map_err(|error| error.at(place))?;
                self.notes.dedup();
            }
            match ragged.or(cast_error) {
                None => {
                    piece.rows.end_row();
                    piece.numbers.push(row.number);
                }
                Some((column, cast_error)) => {
                    piece.rejected_rows.push(&piece.rows.bytes[start..]);
                    piece.rows.discard_open_row();
                    self.reject(table, row, column, cast_error, piece)?;
                }
            }
        }
        Ok(())
    }
}

impl Consumer for Rows<'_> {
    fn begin_table(&mut self, layout: &Layout, place: Option<&str>) -> Result<()> {
        let sources = Sources::new(layout, self.target)?;
        self.findings.clues.has_semicolons |= layout.delimiter == Some(b';');
        self.findings.ruled_headers.extend(sources.ruled_headers(&self.target.format));
        let has_header = |header: &str| {
            self.findings.ruled_headers.contains(header) || self.target.earlier.ruled_headers.contains(header)
        };
        if self.target.locales.is_none() && names::unmet_rule(&self.target.format, has_header).is_some() {
            return Err(self.survey_or(true, Kind::Data.error("only another part could have a header that is named")));
        }
        let all = &self.target.columns;
        let (matched, unknown): (Vec<_>, Vec<_>) =
            sources.names.iter().flatten().cloned().partition(|name| all.iter().any(|column| column.name == *name));
        if !unknown.is_empty() {
            self.unknown_columns(unknown, matched.len())?;
        }
        let (mut columns, mut slots, mut lacking) = (Vec::new(), Vec::new(), Vec::new());
        for column in all {
            match self.slot(column, &sources) {
                Some(slot) => {
                    columns.push(column.clone());
                    slots.push(slot);
                }
                None if column.not_null && !column.has_default && !column.generated => lacking.push(&column.name),
                None => {}
            }
        }
        if !lacking.is_empty() {
            return Err(Kind::Data
                .error(format!("the file has no column {}, which the table needs", listed(lacking)))
                .remedy("Map a header to it with --columns HEADER=NAME, or fill it in with --scope."));
        }
        if self.table.as_ref().is_some_and(|before| *before.columns != columns) {
            return Err(Kind::Data
                .error("its columns differ from those before it")
                .remedy("Import it on its own, as with --sheet."));
        }
        let unnamed = (0..sources.len()).filter(|index| !sources.is_named(*index)).collect();
        let is_untyped =
            |index: &usize| self.target.locales.is_none() && self.target.untyped.contains(&sources.name(*index));
        let untyped = (0..sources.len()).filter(is_untyped).collect();
        self.table =
            Some(Table { sources, place: place.map(Into::into), columns: columns.into(), slots, unnamed, untyped });
        Ok(())
    }

    fn take(&mut self, rows: &mut dyn Iterator<Item = Row>, block: &Block, after: Option<Resume>) -> Result<()> {
        let Some(mut table) = self.table.take() else { return Ok(()) };
        let mut piece = Piece {
            columns: table.columns.clone(),
            rows: Batch::with_capacity(block.size(), block.len()),
            numbers: Vec::with_capacity(block.len()),
            text_bytes: block.size(),
            rejects: Vec::new(),
            rejected_rows: Batch::default(),
            resume: after,
        };
        self.cast_rows(&mut table, rows, block, &mut piece)?;
        self.read += (piece.rows.len() + piece.rejected_rows.len()) as u64;
        for (column, slot) in table.columns.iter().zip(&table.slots) {
            self.findings.clues.add(column, slot.clues, &self.target.format);
        }
        self.findings.decisions = self.findings.clues.decisions(|column| self.locale(column, &table.sources.layout));
        if let Some(resume) = &mut piece.resume {
            (resume.locales, resume.clues) = (self.locales.cloned(), self.findings.clues.clone());
        }
        self.table = Some(table);
        (self.sink)(piece)
    }
}
