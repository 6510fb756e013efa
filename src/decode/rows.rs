//! Casts a file's rows into a table's columns, and accounts for each one.

use super::origin::Origin;
use super::{DecodeSummary, Decoded, MOST_KEPT_REJECTS, Piece, Resume};
use crate::cast::{CastError, Caster, Cell, CellKind, ColumnLocale, ColumnLocales};
use crate::config::{NewColumns, ValueMap};
use crate::error::{Error, Kind, Result};
use crate::format::names::{distinct_name, has_symbols};
use crate::format::{
    self, Block, BlockConsumer, ColumnUse, FileInfo, FileSchema, HeaderBasis, ReadOptions, ResumeToken, Row,
};
use crate::model::text::{counted, listed};
use crate::model::{Batch, Column, ColumnType, PART_ID, Reject, Value, lineage};
use crate::schema::{ColumnClues, ColumnMapping, Findings, FolderColumn, Growth, Target, mapped, unmet_rule};
use std::{io::BufRead, sync::Arc};

/// Casts a file's rows for `target`, and hands them to `sink` in pieces. `part_id` fills the table's `_part_id` column.
/// With `resume`, `input` starts at its offset.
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
    let mut encoder = RowEncoder {
        target,
        file,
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
        digits: Vec::new(),
        read: 0,
        rejected: 0,
        error_cells: 0,
        notes: Vec::new(),
    };
    let options = ReadOptions::new(file, &target.format, &target.columns, resume.map(|resume| &resume.token));
    let reading = format::read(input, &options, &mut encoder);
    if encoder.needs_survey {
        return Ok(Decoded::NeedsSurvey);
    }
    let mut reading = reading?;
    // A resumed file has rows that were not counted here. The publish checks their sum against the manifest instead.
    file.check_header(reading.header, resume.and(file.expected_rows).unwrap_or(encoder.read))?;
    encoder.findings.lacks_sure_header = reading.header != HeaderBasis::Sure;
    if target.locales.is_none() && !target.earlier.agree_with(&encoder.findings, &target.format) {
        return Ok(Decoded::NeedsSurvey);
    }
    encoder.notes.dedup();
    reading.notes.append(&mut encoder.notes);
    if encoder.error_cells > 0 {
        reading.notes.push(format!("read {} such as #N/A as NULL", counted(encoder.error_cells, "error cell")));
    }
    Ok(Decoded::Whole(DecodeSummary {
        columns: encoder.table.map(|table| table.columns),
        reading,
        findings: encoder.findings,
    }))
}

/// Fills one of the table's columns, from the file, from a constant, or from both if they agree.
struct ColumnEncoder {
    origin: Option<Origin>,
    /// The index of the file's column, if that is the origin. The fast path needs no more.
    source: Option<usize>,
    map: Option<Arc<ValueMap>>,
    constant: Option<Vec<u8>>,
    caster: Caster,
    is_padded: bool,
    /// It is a column of the file, and no constant, map, padding or `nulls` applies, so its cells
    /// can take the caster's fast path.
    is_plain: bool,
    /// The reader has already encoded its values in the current block.
    is_encoded: bool,
    /// The column has decimals, so even a plain value may be a clue to the decimal mark.
    has_decimals: bool,
    clues: ColumnClues,
}

/// How the rows of one table in the file are encoded.
struct TableEncoder {
    mapping: ColumnMapping,
    place: Option<String>,
    columns: Arc<[Column]>,
    encoders: Vec<ColumnEncoder>,
    /// The file's columns that have no header, and so must stay empty.
    unnamed: Vec<usize>,
    /// The file's columns that have no type in the table yet. A value in one calls for a survey.
    untyped: Vec<usize>,
}

/// Turns the reader's blocks into pieces.
struct RowEncoder<'a> {
    target: &'a Target,
    file: FileInfo<'a>,
    locales: Option<&'a ColumnLocales>,
    part_id: Option<i64>,
    sink: &'a mut dyn FnMut(Piece) -> Result<()>,
    table: Option<TableEncoder>,
    /// The error that stopped the reader is one that a survey may resolve.
    needs_survey: bool,
    findings: Findings,
    scratch: [Vec<u8>; 2],
    digits: Vec<u8>,
    read: u64,
    rejected: usize,
    error_cells: u64,
    notes: Vec<String>,
}

impl RowEncoder<'_> {
    /// Returns `error` to stop the reader. If a survey could help and none has been made, the caller is asked for one
    /// instead.
    fn survey_or(&mut self, could_help: bool, error: Error) -> Error {
        self.needs_survey = could_help && self.target.locales.is_none();
        error
    }

    /// Handles columns that the table lacks. `matched` is how many of the file's columns it does have.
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

    /// Checks the file's columns against the table's, and stops the reader if they call for a survey or a setting.
    fn check_columns(&mut self, mapping: &ColumnMapping) -> Result<()> {
        let target = self.target;
        let is_in_table = |name: &str| target.columns.iter().any(|column| column.name == name);
        let named = mapping.names.iter().zip(&mapping.schema.headers);
        let named = named.filter_map(|(name, header)| Some((name.as_ref()?, header)));
        let (matched, unknown): (Vec<_>, Vec<_>) = named.partition(|(name, _)| is_in_table(name));
        if !unknown.is_empty() {
            let describe = |(name, header): (&String, &String)| match *name == distinct_name(header) {
                true => format!("for {header:?}"),
                false => name.clone(),
            };
            self.unknown_columns(unknown.into_iter().map(describe).collect(), matched.len())?;
        }

        let folders: Vec<_> =
            mapping.folders.iter().map(|folder| &folder.name).filter(|name| !is_in_table(name)).collect();
        let lineage = lineage::COLUMNS.iter().filter(|(name, _)| target.format.lineage && !is_in_table(name)).count();
        // Only a survey can see whether another part fills the same column from a header with other symbols.
        let is_unrecorded = |(header, name): &(String, String)| {
            has_symbols(header)
                && !has_symbols(name)
                && is_in_table(name)
                && target.spellings.column_of(header) != Some(name)
        };
        let is_untyped = |folder: &FolderColumn| target.untyped.contains(&folder.name) && !folder.value.is_empty();
        let may_change_table = (target.new_columns == NewColumns::Add && (!folders.is_empty() || lineage > 0))
            || mapping.folders.iter().any(is_untyped);
        if target.locales.is_none() && (may_change_table || mapping.spellings.iter().any(is_unrecorded)) {
            return Err(self.survey_or(true, Kind::Data.error("its columns are new to the table")));
        }
        if lineage == lineage::COLUMNS.len() && !matched.is_empty() {
            return Err(Kind::Data
                .error("lineage fills the columns _file and _row, and the table has neither")
                .remedy("Add them as text and bigint, or pass --new-columns add."));
        }
        if !folders.is_empty() {
            self.notes.push(format!("ignored folders for columns that the table lacks: {}", listed(folders)));
        }
        Ok(())
    }

    fn locale(&self, column: &str, schema: &FileSchema) -> ColumnLocale {
        match self.locales {
            Some(locales) => locales.get(column).copied().unwrap_or_default(),
            None => ColumnLocale {
                presumes_point: !schema.has_semicolons && self.target.earlier.clues.allow_presuming_point(),
                ..ColumnLocale::default()
            },
        }
    }

    /// Returns `None` for a column that this file does not fill.
    fn column_encoder(&self, column: &Column, mapping: &ColumnMapping, place: Option<&str>) -> Option<ColumnEncoder> {
        let (origin, treatment) = Origin::of(&column.name, mapping, self.target, self.file, place).unzip();
        let (source, treatment) = (origin.as_ref().and_then(Origin::field), treatment.unwrap_or_default());
        let mut constant =
            self.target.constants.iter().find(|(name, _)| *name == column.name).map(|(_, value)| value.clone());
        if let (PART_ID, Some(id)) = (column.name.as_str(), self.part_id) {
            Value::Int(id).encode(constant.insert(Vec::new()));
        }
        let locale = self.locale(&column.name, &mapping.schema);
        let is_stated = treatment.kind.is_some();
        let caster = Caster::new(column, &self.target.format, locale, self.target.growth != Growth::None && !is_stated);
        let caster = caster.for_key(self.target.key.contains(&column.name));
        let is_padded = source.is_some_and(|source| mapping.schema.padded.contains(&source));
        (!column.generated && (origin.is_some() || constant.is_some())).then_some(ColumnEncoder {
            is_plain: source.is_some()
                && constant.is_none()
                && treatment.map.is_none()
                && !is_padded
                && self.target.format.nulls.is_empty(),
            is_encoded: false,
            has_decimals: matches!(column.kind, ColumnType::Decimal { .. } | ColumnType::Float { .. }),
            clues: ColumnClues::default(),
            map: treatment.map,
            origin,
            source,
            constant,
            caster,
            is_padded,
        })
    }

    /// Encodes a row onto `out`, with NULL for each cell that does not fit, and returns the first such column and its
    /// error. The fields of a ragged row may have shifted, so no clues are taken from it.
    #[inline]
    fn cast_row(
        &mut self,
        table: &mut TableEncoder,
        row: Row,
        check_nul: bool,
        is_ragged: bool,
        out: &mut Vec<u8>,
    ) -> Option<(usize, CastError)> {
        let mut first_error = None;
        for (index, encoder) in table.encoders.iter_mut().enumerate() {
            let cell = encoder.source.map_or(Cell::EMPTY, |source| row.cell(source));
            if encoder.is_encoded && cell.kind != CellKind::Null {
                out.extend_from_slice(cell.bytes);
                continue;
            }
            if encoder.is_plain && !check_nul && encoder.caster.cast_if_clean(cell, out) {
                if encoder.has_decimals && !is_ragged {
                    encoder.clues.observe_plain(cell);
                }
                continue;
            }
            let mut cell = encoder.origin.as_ref().map_or(cell, |origin| origin.cell(row, &mut self.digits));
            if let Some(map) = &encoder.map {
                let Some(new) = mapped(map, row, cell, &self.target.format) else {
                    Value::Null.encode(out);
                    first_error.get_or_insert((index, CastError::Invalid("the column's map has no such value".into())));
                    continue;
                };
                cell = new;
            }
            if !is_ragged && !encoder.caster.is_text() {
                encoder.clues.observe(cell, &table.columns[index], &self.target.format, &mut self.scratch);
            }
            self.error_cells += u64::from(cell.kind == CellKind::Error);
            let start = out.len();
            let cast = match &encoder.constant {
                Some(constant) if cell.is_blank() => {
                    out.extend_from_slice(constant);
                    Ok(())
                }
                _ if check_nul && cell.bytes.contains(&0) => {
                    Err(CastError::Invalid("it has a NUL character, which PostgreSQL cannot keep".into()))
                }
                constant => {
                    let shown = encoder.caster.is_text().then(|| row.shown(cell));
                    cell.bytes = shown.as_ref().map_or(cell.bytes, |shown| shown.as_bytes());
                    cell.bytes = if encoder.is_padded { cell.bytes.trim_ascii() } else { cell.bytes };
                    encoder.caster.cast(cell, out).and_then(|()| match constant {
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
                first_error.get_or_insert((index, cast_error));
            }
        }
        first_error
    }

    /// Records a rejected row, or stops the reader if the error needs a survey or a setting.
    fn reject(
        &mut self,
        table: &TableEncoder,
        row: Row,
        column: Option<usize>,
        cast_error: CastError,
        piece: &mut Piece,
    ) -> Result<()> {
        let is_ambiguous = matches!(cast_error, CastError::Ambiguous(_));
        let could_widen = column.is_some()
            && match self.target.growth {
                Growth::None => false,
                Growth::Wider => matches!(cast_error, CastError::TooNarrow(_)),
                Growth::Any => true,
            };
        // 1.234 may have too many decimals only because its point was presumed.
        let may_be_misread = column.is_some_and(|column| table.encoders[column].clues.has_doubtful_number());
        let is_fatal = is_ambiguous || ((could_widen || may_be_misread) && self.target.locales.is_none());
        self.rejected += 1;
        if !is_fatal && self.rejected > MOST_KEPT_REJECTS {
            return Ok(());
        }
        let mut reject = match column.map(|column| (&table.columns[column], &table.encoders[column].origin)) {
            Some((column, origin)) => {
                let value = origin.as_ref().map_or("", |origin| origin.cell(row, &mut self.digits).text());
                Reject::new(row.number, &column.name, value, cast_error)
            }
            None => Reject::new(row.number, "", &row.joined(), cast_error),
        };
        if is_fatal {
            // An ambiguous value must not be a mere reject, or the rows that happen to be clear would load without the
            // others.
            return Err(self.survey_or(true, Kind::Data.error(reject).remedy("")));
        }
        if let Some(place) = &table.place {
            reject.reason = format!("{} (in {place})", reject.reason);
        }
        piece.rejects.push(reject);
        Ok(())
    }

    fn cast_rows(&mut self, table: &mut TableEncoder, block: &Block, piece: &mut Piece) -> Result<()> {
        let check_nul = block.has_nul();
        for encoder in &mut table.encoders {
            encoder.is_encoded = encoder.source.is_some_and(|source| block.is_encoded(source));
        }
        for row in block.rows() {
            let has_value = |index: &usize| !row.cell(*index).is_missing(&self.target.format);
            if table.untyped.iter().any(has_value) {
                return Err(self.survey_or(true, Kind::Data.error("a column that had no values has some")));
            }
            let start = piece.rows.bytes.len();
            let ragged = table.mapping.raggedness(row).map(|reason| (None, CastError::Invalid(reason)));
            let cast_error = self
                .cast_row(table, row, check_nul, ragged.is_some(), &mut piece.rows.bytes)
                .map(|(column, cast_error)| (Some(column), cast_error));
            let mut unnamed = table
                .unnamed
                .iter()
                .copied()
                .take_while(|index| *index < row.width())
                .chain(table.mapping.width()..row.width());
            if let (None, Some(index)) = (&ragged, unnamed.find(|index| !row.cell(*index).is_blank())) {
                let place = format!("row {}, value {:?}, under no header", row.number, row.cell(index).text());
                self.unknown_columns(vec![table.mapping.name(index)], 1).map_err(|error| error.at(place))?;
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

impl BlockConsumer for RowEncoder<'_> {
    fn begin_table(&mut self, schema: FileSchema, place: Option<&str>) -> Result<()> {
        let mapping = ColumnMapping::new(schema, self.file.name, self.target)?;
        self.findings.clues.has_semicolons |= mapping.schema.has_semicolons;
        self.findings.clues.has_commas |= mapping.schema.has_commas;
        self.findings.ruled_headers.extend(mapping.ruled_headers.iter().cloned());
        let has_header = |header: &str| {
            self.findings.ruled_headers.contains(header) || self.target.earlier.ruled_headers.contains(header)
        };
        if self.target.locales.is_none() && unmet_rule(&self.target.format, has_header).is_some() {
            return Err(self.survey_or(true, Kind::Data.error("only another part could have a header that is named")));
        }
        self.check_columns(&mapping)?;
        let (mut columns, mut encoders, mut lacking) = (Vec::new(), Vec::new(), Vec::new());
        for column in &self.target.columns {
            match self.column_encoder(column, &mapping, place) {
                Some(encoder) => {
                    columns.push(column.clone());
                    encoders.push(encoder);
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
        let loaded = || (0..mapping.width()).filter(|index| !mapping.is_skipped(*index));
        let unnamed = loaded().filter(|index| !mapping.is_named(*index)).collect();
        let is_untyped =
            |index: &usize| self.target.locales.is_none() && self.target.untyped.contains(&mapping.name(*index));
        let untyped = loaded().filter(is_untyped).collect();
        self.table = Some(TableEncoder {
            mapping,
            place: place.map(Into::into),
            columns: columns.into(),
            encoders,
            unnamed,
            untyped,
        });
        Ok(())
    }

    /// The rows so far were cast without the new columns, so they have to be read again if one of those is loaded.
    fn add_columns(&mut self, schema: FileSchema, place: Option<&str>) -> Result<()> {
        let sources = |table: &TableEncoder| table.encoders.iter().map(|encoder| encoder.source).collect::<Vec<_>>();
        let before = self.table.take();
        self.begin_table(schema, place)?;
        if before.as_ref().map(sources) == self.table.as_ref().map(sources) {
            return Ok(());
        }
        let error = Kind::Data
            .error("a key that first appears in a late row changes how the columns are matched")
            .remedy("Name its column with --columns KEY=NAME.");
        Err(self.survey_or(true, error))
    }

    /// After a survey there is no starting over, so every key that could fill a column has to be found first.
    fn awaits_columns(&self, schema: &FileSchema) -> bool {
        let is_open = |column: &Column, mapping: &ColumnMapping| {
            let is_filled_in =
                column.name == PART_ID || (self.target.format.lineage && lineage::is_column(&column.name));
            !column.generated && !is_filled_in && !mapping.names.iter().flatten().any(|name| *name == column.name)
        };
        self.target.locales.is_some()
            && ColumnMapping::new(schema.clone(), self.file.name, self.target)
                .map_or(true, |mapping| self.target.columns.iter().any(|column| is_open(column, &mapping)))
    }

    fn use_of(&self, index: usize) -> ColumnUse<'_> {
        let Some(table) = &self.table else { return ColumnUse::Profiled };
        match table.encoders.iter().position(|encoder| encoder.source == Some(index)) {
            Some(at) => ColumnUse::Cast { column: &table.columns[at], is_plain: table.encoders[at].is_plain },
            None if table.unnamed.contains(&index) => ColumnUse::Profiled,
            None => ColumnUse::Unused,
        }
    }

    fn take(&mut self, block: &Block, token: Option<ResumeToken>) -> Result<()> {
        let Some(mut table) = self.table.take() else { return Ok(()) };
        let mut piece = Piece {
            columns: table.columns.clone(),
            rows: Batch::with_capacity(block.size(), block.len()),
            numbers: Vec::with_capacity(block.len()),
            text_bytes: block.size(),
            rejects: Vec::new(),
            rejected_rows: Batch::default(),
            resume: None,
        };
        self.cast_rows(&mut table, block, &mut piece)?;
        self.read += (piece.rows.len() + piece.rejected_rows.len()) as u64;
        for (column, encoder) in table.columns.iter().zip(&table.encoders) {
            self.findings.clues.add(column, encoder.clues, &self.target.format);
        }
        self.findings.decisions = self.findings.clues.decisions(|column| self.locale(column, &table.mapping.schema));
        piece.resume =
            token.map(|token| Resume { token, locales: self.locales.cloned(), clues: self.findings.clues.clone() });
        self.table = Some(table);
        (self.sink)(piece)
    }
}
