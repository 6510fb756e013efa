//! Where a reader sends its rows, and its remarks on the file.

use super::{Block, FileSchema, HeaderBasis, ResumeToken};
use crate::error::Result;
use crate::model::{Column, text::counted};
use serde::Serialize;

/// Takes the rows of one file. A file may hold several tables, such as sheets or the members of a zip.
pub trait BlockConsumer {
    /// `place` names the sheet or member, if the file has several.
    fn begin_table(&mut self, schema: FileSchema, place: Option<&str>) -> Result<()>;
    /// Once the block's rows are stored, a later run can go on after them with `resume`.
    fn take(&mut self, block: &Block, resume: Option<ResumeToken>) -> Result<()>;

    /// The current table has more columns than it began with, as when a JSON key first appears in a late row. `schema`
    /// starts with the earlier ones.
    fn add_columns(&mut self, schema: FileSchema, place: Option<&str>) -> Result<()> {
        self.begin_table(schema, place)
    }

    /// Whether a reader that may find more columns than `schema` has must look for them before it gives any row.
    fn awaits_columns(&self, _schema: &FileSchema) -> bool {
        false
    }

    /// What becomes of a column of the current table.
    fn use_of(&self, _column: usize) -> ColumnUse<'_> {
        ColumnUse::Profiled
    }
}

/// What a consumer does with one of a file's columns.
#[derive(Clone, Copy)]
pub enum ColumnUse<'a> {
    /// Its cells are never looked at, so the reader need not read them.
    Unused,
    /// Its cells are looked at, but no type has been chosen for them.
    Profiled,
    /// Its cells are cast for `column`. With `is_plain`, no setting changes them on the way, and so the reader may give
    /// values that are already encoded. See [`Block::is_encoded`].
    Cast { column: &'a Column, is_plain: bool },
}

/// What was learned about a file while reading it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Reading {
    /// The format as the user is shown it, such as `CSV, UTF-8, delimiter ','`.
    pub description: String,
    pub notes: Vec<String>,
    /// The least sure of the headers of the file's tables.
    #[serde(skip)]
    pub(crate) header: HeaderBasis,
}

/// Passes a reader's rows on to the consumer, and gathers the [`Reading`].
pub struct ReadOutput<'a> {
    consumer: &'a mut dyn BlockConsumer,
    reading: Reading,
    /// The sheet or zip member that is being read, if the file has several.
    place: Option<String>,
    repeated_headers: u64,
}

impl<'a> ReadOutput<'a> {
    pub(super) fn new(consumer: &'a mut dyn BlockConsumer) -> Self {
        ReadOutput { consumer, reading: Reading::default(), place: None, repeated_headers: 0 }
    }

    /// Sets [`Reading::description`].
    pub fn describe(&mut self, description: String) {
        self.reading.description = description;
    }

    /// Tells the user of a choice that the reader made.
    pub fn note(&mut self, note: String) {
        self.reading.notes.push(note);
    }

    /// Names the next of a file's several tables, for errors and rejects.
    pub fn enter(&mut self, place: String) {
        self.place = Some(place);
    }

    /// Gives the columns of the rows that follow.
    pub fn begin_table(&mut self, schema: FileSchema) -> Result<()> {
        self.reading.header = self.reading.header.max(schema.header);
        self.consumer.begin_table(schema, self.place.as_deref())
    }

    /// See [`BlockConsumer::add_columns`].
    pub fn add_columns(&mut self, schema: FileSchema) -> Result<()> {
        self.consumer.add_columns(schema, self.place.as_deref())
    }

    /// See [`BlockConsumer::awaits_columns`].
    pub fn awaits_columns(&self, schema: &FileSchema) -> bool {
        self.consumer.awaits_columns(schema)
    }

    /// See [`BlockConsumer::use_of`].
    pub fn use_of(&self, column: usize) -> ColumnUse<'_> {
        self.consumer.use_of(column)
    }

    /// Hands over some rows. `resume` lets a later run go on after them, and is ignored in a file with several tables.
    pub fn take(&mut self, block: &Block, resume: Option<ResumeToken>) -> Result<()> {
        self.consumer.take(block, resume.filter(|_| self.place.is_none()))
    }

    /// Counts rows that were left out because they repeat the header. One note tells the sum for the whole file.
    pub(super) fn count_repeated_headers(&mut self, rows: u64) {
        self.repeated_headers += rows;
    }

    /// Returns what was learned, or the reader's error with the sheet or member in which it arose.
    pub(super) fn finish(mut self, result: Result<()>) -> Result<Reading> {
        result.map_err(|error| match &self.place {
            Some(place) => error.at(place),
            None => error,
        })?;
        if self.repeated_headers > 0 {
            self.note(format!("skipped {} that repeated the header", counted(self.repeated_headers, "row")));
        }
        Ok(self.reading)
    }
}
