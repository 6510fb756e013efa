//! Where a reader sends its rows, and its remarks on the file.

use super::{Block, FileSchema, HeaderBasis, ResumeToken};
use crate::error::Result;
use crate::model::text::counted;
use serde::Serialize;

/// Takes the rows of one file. A file may hold several tables, such as sheets or the members of a zip.
pub trait BlockConsumer {
    /// `place` names the sheet or member, if the file has several.
    fn begin_table(&mut self, schema: FileSchema, place: Option<&str>) -> Result<()>;
    /// Once the block's rows are stored, a later run can go on after them with `resume`.
    fn take(&mut self, block: &Block, resume: Option<ResumeToken>) -> Result<()>;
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
